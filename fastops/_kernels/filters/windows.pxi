"""Where a window lies around its output, how long it may be, and the halo that follows."""

from fastops._kernels.core.axes cimport Window
from fastops._kernels.core.borders cimport REFLECT, Mode


cdef enum:  # A window may be as long as the larger of these two; a longer one is taken for a mistake.
    LONGEST_WINDOW = 1 << 20
    LONGEST_WINDOW_IN_AXES = 16


cpdef double longest_window(Py_ssize_t length) noexcept nogil:
    """Return the size of the longest window that a caller may ask for along an axis of this length."""
    return max(<double> LONGEST_WINDOW, <double> LONGEST_WINDOW_IN_AXES * length)


cdef bint place_window(Window* window, Py_ssize_t size, Py_ssize_t origin, Mode mode) noexcept nogil:
    """Lay a window of `size` pixels around its output, shifted by SciPy's `origin`.

    Return False if the output would lie outside the window.
    """
    if size < 1 or not -(size // 2) <= origin <= (size - 1) // 2:
        return False
    window[0] = Window(size // 2 + origin, (size - 1) // 2 - origin, mode, True)
    return True


cdef Window checked_window(Py_ssize_t size, Py_ssize_t origin, int mode) except *:
    """Return the window that `place_window` makes, and raise if there is none."""
    cdef Window window
    if not place_window(&window, size, origin, <Mode> mode):
        raise ValueError(f"a window of {size} cannot have the origin {origin}")
    return window


cdef inline Py_ssize_t halo_of(const Window* window) noexcept nogil:
    """Return how far the window extends from its output, on its longer side."""
    return max(window.before, window.after)


def halo_of_window(sizes, origins):
    """Return by axis the halo of `correlate_nd`'s plan for weights with this shape and these origins."""
    cdef Window window
    halo = {}
    for axis, size in enumerate(sizes):
        window = checked_window(size, origins[axis], REFLECT)
        halo[axis] = halo_of(&window)
    return halo
