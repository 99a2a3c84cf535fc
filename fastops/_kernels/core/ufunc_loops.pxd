# The inner loops of NumPy's functions, which need no Python, for results that must have NumPy's bits.

from numpy cimport npy_intp, ufunc


ctypedef void (*UfuncFunction)(
    char** arrays, const npy_intp* count, const npy_intp* steps, void* extra
) noexcept nogil

cdef struct UfuncLoop:
    UfuncFunction function
    void* extra  # the function's last argument


cdef inline UfuncLoop find_ufunc_loop(object function, str inputs) except *:
    """Return a ufunc's inner loop for inputs with these dtype letters, such as "dd"."""
    cdef Py_ssize_t i = [types.partition("->")[0] for types in function.types].index(inputs)
    cdef ufunc loops = <ufunc> function
    cdef UfuncLoop loop = UfuncLoop(<UfuncFunction> <void*> loops.functions[i], NULL)
    if loop.function == NULL:
        raise ImportError(f"this NumPy has no C loop for {function.__name__}; upgrade fastops-simd")
    if loops.data != NULL:
        loop.extra = loops.data[i]
    return loop
