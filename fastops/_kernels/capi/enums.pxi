"""Stops the build if the header's types or modes differ from the kernels', to which they are simply cast."""

cimport fastops.capi as c
from fastops._kernels.core.borders cimport CONSTANT, MIRROR, NEAREST, REFLECT, WRAP
from fastops._kernels.core.micro.convert cimport F32, F64, I16, I32, I64, I8, TYPES, U16, U32, U64, U8


cdef extern from *:
    """
    #define assert_same(a, b) static_assert(int(a) == int(b), #a " differs from the kernels' value")
    """
    void assert_same(int published, int own)

assert_same(c.FASTOPS_UINT8, U8)
assert_same(c.FASTOPS_INT8, I8)
assert_same(c.FASTOPS_UINT16, U16)
assert_same(c.FASTOPS_INT16, I16)
assert_same(c.FASTOPS_UINT32, U32)
assert_same(c.FASTOPS_INT32, I32)
assert_same(c.FASTOPS_UINT64, U64)
assert_same(c.FASTOPS_INT64, I64)
assert_same(c.FASTOPS_FLOAT32, F32)
assert_same(c.FASTOPS_FLOAT64, F64)
assert_same(c.FASTOPS_FLOAT64 + 1, TYPES)  # `accept` takes every type below this

assert_same(c.FASTOPS_REFLECT, REFLECT)
assert_same(c.FASTOPS_MIRROR, MIRROR)
assert_same(c.FASTOPS_NEAREST, NEAREST)
assert_same(c.FASTOPS_WRAP, WRAP)
assert_same(c.FASTOPS_CONSTANT, CONSTANT)
