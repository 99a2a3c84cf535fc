"""Both Sobel gradients of an image and their magnitude, in one walk."""

cimport numpy as cnp

from fastops._kernels.drivers.axes cimport Mode, Window, assign_roles
from fastops._kernels.drivers.context cimport Context, View, check, open_context, view_pair
from fastops._kernels.drivers.strips cimport Strip, Walk, begin, plan, run
from fastops._kernels.micro.convert cimport F32, F64
from fastops._kernels.micro.linear cimport BLOCK

cnp.import_array()


cdef void step(Strip* strip) noexcept nogil:
    cdef Walk* walk = strip.walk
    cdef Py_ssize_t channels = walk.roles.channel.length, i, k
    cdef void* rows[3]
    cdef void* out[3]
    for i in range(strip.height):
        for k in range(3):
            rows[k] = <char*> strip.rows[i + k] + channels * walk.reader.work_size
            out[k] = strip.out[k * BLOCK + i]
        walk.context.stencil.sobel[walk.work == F64](rows, channels, out, strip.count, &strip.ahead[i])


cdef void sobel_core(
    Walk* walk, Context* context, View* source, View* targets, Mode mode, double cval, bint wide
) noexcept nogil:
    cdef Window windows[3]
    cdef int k
    windows[:] = [Window(1, 1, mode, True), Window(1, 1, mode, True), Window(0, 0, mode, False)]
    assign_roles(source, targets, windows, 1, &walk.roles)
    begin(walk, context, source, targets, F64 if wide else F32)
    walk.step, walk.cval, walk.cost, walk.targets = step, cval, 0.5 * (1 + wide), 3
    for k in range(3):
        walk.target_data[k] = targets[k].data
    plan(walk)
    run(walk)


def sobel(cnp.ndarray source, tuple targets, int mode, double cval, bint wide):
    """Fill three new arrays with gx, gy and the magnitude. Returns whether a value left the float range."""
    cdef Context context
    cdef View reading
    cdef View writing[3]
    cdef Walk walk
    cdef int k
    if not 2 <= source.ndim <= 3:
        raise ValueError("the source is not an image")
    for k in range(3):
        if not view_pair(source, targets[k], &reading, &writing[k]):
            return False
    open_context(&context)
    with nogil:
        sobel_core(&walk, &context, &reading, writing, <Mode> mode, cval, wide)
    check(&context)
    return walk.overflowed or walk.underflowed
