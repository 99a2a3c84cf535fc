from numpy cimport dtype, ndarray, npy_intp


cdef ndarray new_array(int ndim, npy_intp* shape, dtype kind)
