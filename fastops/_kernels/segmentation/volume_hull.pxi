"""Counts the voxels in the convex hull of a region, which is around the midpoints of its voxels' faces.

The hull grows by one point at a time, in integers, so a voxel on its surface is never misjudged. Coordinates
are doubled and start at the region's box; their products of three are then at most 48 times its volume.
"""

from libc.stdint cimport int32_t, int64_t

from fastops._kernels.core.context cimport Context
from fastops._kernels.core.drivers cimport keep_going, release, reserve


cdef struct Corner:
    int64_t z, y, x

cdef struct Face:
    Corner normal  # outwards
    int64_t level  # a point p is beyond the face if normal . p exceeds this
    int32_t corners[3]  # anticlockwise from outside

cdef struct Hull:
    Corner* points
    Face* faces  # room for twice the points, by Euler's formula
    int32_t* edges  # of the faces that a new point sees: from and to
    Py_ssize_t point_count, face_count


cdef inline int64_t height_over(Face* face, Corner* point) noexcept nogil:
    return face.normal.z * point.z + face.normal.y * point.y + face.normal.x * point.x - face.level


cdef Face face_through(Corner* points, int32_t a, int32_t b, int32_t c) noexcept nogil:
    cdef Corner p = points[a]
    cdef Corner u = Corner(points[b].z - p.z, points[b].y - p.y, points[b].x - p.x)
    cdef Corner v = Corner(points[c].z - p.z, points[c].y - p.y, points[c].x - p.x)
    cdef Face face
    face.normal, face.level = Corner(u.y * v.x - u.x * v.y, u.x * v.z - u.z * v.x, u.z * v.y - u.y * v.z), 0
    face.level = height_over(&face, &p)
    face.corners[0], face.corners[1], face.corners[2] = a, b, c
    return face


cdef bint start_hull(Hull* hull) noexcept nogil:
    """Make a tetrahedron of four points. Return False if all lie in one plane.

    The first and the last point must differ, if any do.
    """
    cdef int32_t last = hull.point_count - 1, third, fourth
    cdef Face face
    for third in range(1, last):
        face = face_through(hull.points, 0, last, third)
        if face.normal.z or face.normal.y or face.normal.x:
            for fourth in range(1, last):
                if height_over(&face, hull.points + fourth):
                    hull.faces[0], hull.faces[1] = face, face_through(hull.points, last, 0, third)
                    hull.face_count = 2
                    add_to_hull(hull, fourth)
                    return True
            break
    return False


cdef void add_to_hull(Hull* hull, int32_t point) noexcept nogil:
    """Replace the faces that a point sees by a cone from their rim."""
    cdef Corner place = hull.points[point]
    cdef Py_ssize_t edge_count = 0, k, j
    cdef int32_t* edges = hull.edges
    for k in range(hull.face_count - 1, -1, -1):
        if height_over(hull.faces + k, &place) > 0:
            for j in range(3):
                edges[2 * edge_count] = hull.faces[k].corners[j]
                edges[2 * edge_count + 1] = hull.faces[k].corners[(j + 1) % 3]
                edge_count += 1
            hull.face_count -= 1
            hull.faces[k] = hull.faces[hull.face_count]
    for k in range(edge_count):
        for j in range(edge_count):
            if edges[2 * j] == edges[2 * k + 1] and edges[2 * j + 1] == edges[2 * k]:
                break
        else:
            hull.faces[hull.face_count] = face_through(hull.points, edges[2 * k], edges[2 * k + 1], point)
            hull.face_count += 1


cdef bint open_hull(Context* context, Hull* hull, Py_ssize_t room) noexcept nogil:
    hull.points = <Corner*> reserve(context, <double> room * (sizeof(Corner) + 2 * (sizeof(Face) + 6 * 4)))
    hull.point_count = hull.face_count = 0
    if hull.points != NULL:
        hull.faces = <Face*> (hull.points + room)
        hull.edges = <int32_t*> (hull.faces + 2 * room)
    return hull.points != NULL


cdef bint build_hull(Measuring* job, Hull* hull) noexcept nogil:
    """Add the points in a scattered order, in which most are already inside when their turn comes.

    The golden ratio needs all its digits: near a simple fraction, the order is a few sweeps across the hull.
    """
    cdef int64_t k, stride = <int64_t> (0.6180339887498949 * hull.point_count) | 1
    if not start_hull(hull):
        return False
    while greatest_divisor(stride, hull.point_count) > 1:
        stride += 1
    for k in range(hull.point_count):
        if k % 256 == 255 and not keep_going(job.context, job.worker):
            return False
        add_to_hull(hull, k * stride % hull.point_count)
    return True


cdef int64_t greatest_divisor(int64_t a, int64_t b) noexcept nogil:
    while b:
        a, b = b, a % b
    return a


cdef inline void add_point(Hull* hull, int64_t z, int64_t y, int64_t x) noexcept nogil:
    hull.points[hull.point_count] = Corner(z, y, x)
    hull.point_count += 1


cdef Run* add_outline(Hull* hull, Run* run, Run* end, int side, int32_t* low) noexcept nogil:
    """List the corners of the left (-1) or right side of one plane's hull, and return the next plane's runs.

    No other voxel of the plane can be a corner of the volume's hull.
    """
    cdef Py_ssize_t base = hull.point_count
    cdef int64_t plane = run.z, y, x
    cdef Run* first
    cdef Corner a, b
    while run < end and run.z == plane:
        first = run
        while run < end and run.z == plane and run.y == first.y:
            run += 1
        y = 2 * <int64_t> (first.y - low[1])
        x = 2 * <int64_t> ((first.start if side < 0 else run[-1].stop - 1) - low[2])
        while hull.point_count - base >= 2:
            a, b = hull.points[hull.point_count - 2], hull.points[hull.point_count - 1]
            if side * ((b.x - a.x) * (y - a.y) - (x - a.x) * (b.y - a.y)) > 0:
                break
            hull.point_count -= 1
        add_point(hull, 2 * (plane - low[0]), y, x)
    return run


cdef void widen_corners(Hull* inner, Hull* outer) noexcept nogil:
    """List the midpoints of the faces of the voxels at the inner hull's corners, which are used up."""
    cdef Py_ssize_t k
    cdef int side
    cdef Corner* corner
    for k in range(3 * inner.face_count):
        corner = inner.points + inner.faces[k // 3].corners[k % 3]
        if corner.z >= 0:
            for side in range(-1, 2, 2):
                add_point(outer, corner.z + side, corner.y, corner.x)
                add_point(outer, corner.z, corner.y + side, corner.x)
                add_point(outer, corner.z, corner.y, corner.x + side)
            corner.z = -1


cdef int64_t count_in_row(Hull* hull, int64_t z, int64_t y, int64_t width) noexcept nogil:
    cdef int64_t first = 0, last = width - 1, room, slope
    cdef Corner start = Corner(2 * z, 2 * y, 0)
    cdef Py_ssize_t k
    for k in range(hull.face_count):
        room, slope = -height_over(hull.faces + k, &start), 2 * hull.faces[k].normal.x
        if max(slope * first, slope * last) > room:
            if min(slope * first, slope * last) > room:
                return 0
            if slope > 0:
                last = floor_divide(room, slope)
            else:
                first = -floor_divide(room, -slope)
    return last - first + 1


cdef void measure_volume_hull(Measuring* job, Run* run, Run* end, Py_ssize_t region) noexcept nogil:
    """Count the voxels within or on the hull, or none if the region lies in one plane."""
    cdef int32_t* low = job.boxes[region].low
    cdef int32_t* high = job.boxes[region].high
    cdef Hull centres, faces
    cdef int64_t z, y
    if not open_hull(job.context, &centres, 2 * (end - run)):
        return
    while run < end:
        add_outline(&centres, run, end, -1, low)
        run = add_outline(&centres, run, end, 1, low)
    if build_hull(job, &centres) and open_hull(job.context, &faces, 3 * centres.face_count + 12):
        widen_corners(&centres, &faces)
        if build_hull(job, &faces):
            for z in range(high[0] - low[0]):
                if not keep_going(job.context, job.worker):
                    break
                for y in range(high[1] - low[1]):
                    job.results[region] += count_in_row(&faces, z, y, high[2] - low[2])
        release(<char*> faces.points)
    release(<char*> centres.points)


def region_hulls(regions, bint volume):
    """Return the number of pixels or voxels in each region's convex hull."""
    cdef Measuring job
    return measure_regions(&job, measure_volume_hull if volume else measure_hull, regions, None, 1)
