from fastops._kernels.drivers.context cimport MOST_AXES, Context, View


cdef struct Held:  # a view with its own shape and strides, which must not be moved
    View view
    Py_ssize_t shape[<int> MOST_AXES]
    Py_ssize_t strides[<int> MOST_AXES]
    char* memory  # to release; NULL if the values are another's

cdef void hold(Held* held, View* view) noexcept nogil
cdef void copy_values(View* source, View* target) noexcept nogil
cdef bint make_like(Context* context, View* model, Held* held, bint c_order) noexcept nogil
cdef bint detach(Context* context, Held* held, bint c_order) noexcept nogil
cdef bint is_contiguous(View* view) noexcept nogil
cdef bint may_overlap(View* a, View* b) noexcept nogil
