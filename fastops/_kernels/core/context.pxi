"""What a driver's nogil core is given: array views, a tier's kernels, threads, memory and Ctrl-C."""

cimport numpy as cnp
from cpython.mem cimport PyMem_RawFree, PyMem_RawMalloc
from cpython.pycapsule cimport PyCapsule_GetPointer
from numpy cimport ndarray

from fastops._kernels.core.context cimport (
    CORE, FILTERS, INTERPOLATION, LINE, MEASURE, MORPHOLOGY, NN, TENSOR, Context, View, load_flag, raise_flag,
)
from fastops._kernels.core.dispatch cimport core_kernels
from fastops._kernels.core.micro.convert cimport (
    F32, F64, I16, I32, I64, I8, TYPES, U16, U32, U64, U8, Type, size_of,
)
from fastops._kernels.core.workspace cimport forbid
from fastops.runtime._pool cimport now

from importlib import import_module

from fastops.runtime.threads import get_num_threads
from fastops.runtime.tiers import active_tier


cdef extern from "Python.h":
    int pending_signals "PyErr_CheckSignals"()
    void* PyMem_RawCalloc(size_t count, size_t size) nogil

cdef double POLL_SECONDS = 0.1  # taking the GIL back can cost a switch interval, 5 ms
# Several times what it costs to hand work to a worker that is awake. Waking one can cost more than this.
cdef double NANOSECONDS_PER_THREAD = 10e3


cdef class Loaded:
    cdef Context context


cdef dict SUBJECT_NAMES = {
    CORE: "core", FILTERS: "filters", MORPHOLOGY: "morphology", INTERPOLATION: "interpolation",
    MEASURE: "measure", NN: "nn", TENSOR: "tensor",
}
cdef dict loaded = {}
cdef Py_ssize_t until_refusal = 0


cdef bint signalled() noexcept with gil:
    return pending_signals() != 0  # the handler's exception stays set until `check`


cdef Context* active_context() except NULL:
    """Return a context with the kernels of the caller's tier, which are loaded on first use."""
    tier = active_tier()
    cdef Loaded kernels = loaded.get(tier)
    if kernels is None:
        kernels = Loaded()
        for subject, name in SUBJECT_NAMES.items():
            capsule = import_module(f"fastops._kernels.{tier}.{name}").KERNELS
            kernels.context.tables[<int> subject] = PyCapsule_GetPointer(capsule, name.encode())
        kernels.context.convert = core_kernels(&kernels.context).convert
        kernels.context.interrupted = signalled
        kernels = loaded.setdefault(tier, kernels)
    return &kernels.context


cdef int open_context(Context* context) except -1:
    """Fill `context` from the caller's tier and thread count."""
    context[0] = active_context()[0]
    context.threads = get_num_threads()
    return 0


cdef int check(Context* context) except -1:
    """Raise what stopped the core, if anything did."""
    if context.out_of_memory:
        raise MemoryError("not enough memory for the operator's scratch rows")
    return -1 if context.cancelled else 0


cdef bint keep_going(Context* context, int worker) noexcept nogil:
    """Return whether the call is still wanted. It reads the clock, so ask about once a millisecond."""
    cdef double time
    if worker == 0 and not load_flag(&context.cancelled):
        time = now()
        if time > context.next_poll:
            if context.next_poll != 0 and context.interrupted():
                raise_flag(&context.cancelled)
            context.next_poll = time + POLL_SECONDS
    return not load_flag(&context.cancelled)


cdef int threads_for(Context* context, double nanoseconds) noexcept nogil:
    """Return how many threads are worth using on work of about this length."""
    return <int> max(1.0, min(<double> context.threads, nanoseconds / NANOSECONDS_PER_THREAD))


def refuse_allocation(Py_ssize_t number):
    """For tests, on one thread: fail the allocation with this number, from 1 on, or none for 0.

    Returns whether the last refusal that was asked for is still to come.
    """
    global until_refusal
    pending, until_refusal = until_refusal > 0, number
    return pending


cdef bint worth_asking(double size) noexcept nogil:
    global until_refusal
    if until_refusal:
        until_refusal -= 1
        if until_refusal == 0:
            return False
    return size < 2.0 ** 52


cdef char* reserve(Context* context, double size) noexcept nogil:
    """Return memory that starts on a cache line and that tracemalloc sees; NULL if there is none.

    The size is a double so that a product of lengths cannot wrap around.
    """
    return on_a_line(context, PyMem_RawMalloc(<size_t> size + LINE) if worth_asking(size) else NULL, size)


cdef char* allocate(Context* context, double size) noexcept nogil:
    """Return memory as `reserve` does, but zeroed."""
    return on_a_line(context, PyMem_RawCalloc(<size_t> size + LINE, 1) if worth_asking(size) else NULL, size)


cdef char* on_a_line(Context* context, void* block, double size) noexcept nogil:
    if block == NULL:
        context.out_of_memory = True
        return NULL
    cdef int offset = LINE - <size_t> block % LINE
    (<char*> block)[offset - 1] = offset
    forbid(<char*> block + offset + <size_t> size, LINE - offset)  # or the slack would hide an overrun
    return <char*> block + offset


cdef void release(char* memory) noexcept nogil:
    if memory != NULL:
        PyMem_RawFree(memory - memory[-1])


cdef int view_of(ndarray array, View* view) except -1:
    """Describe `array`, which must outlive the view. Booleans are seen as uint8."""
    cdef char letter = array.descr.kind
    cdef Py_ssize_t size = cnp.PyArray_ITEMSIZE(array)
    cdef Type[4] unsigned_types = [U8, U16, U32, U64]
    cdef Type[4] signed_types = [I8, I16, I32, I64]
    cdef int i
    view.kind = TYPES
    if letter == c'f' and (size == 4 or size == 8):
        view.kind = F32 if size == 4 else F64
    elif letter == c'u' or letter == c'b' or letter == c'i':
        for i in range(4):
            if size == size_of(unsigned_types[i]):
                view.kind = signed_types[i] if letter == c'i' else unsigned_types[i]
    if view.kind == TYPES:
        raise TypeError(f"no kernel takes {array.dtype}")
    view.data = <char*> cnp.PyArray_DATA(array)
    view.ndim = cnp.PyArray_NDIM(array)
    view.shape = <Py_ssize_t*> cnp.PyArray_DIMS(array)
    view.strides = <Py_ssize_t*> cnp.PyArray_STRIDES(array)
    view.swapped = cnp.PyArray_ISBYTESWAPPED(array)
    view.aligned = cnp.PyArray_ISALIGNED(array)
    return 0


cdef int view_pair(ndarray source, ndarray target, View* reading, View* writing) except -1:
    """View a filter's input and output. Returns whether there is anything in them."""
    if not cnp.PyArray_SAMESHAPE(source, target) or not cnp.PyArray_ISWRITEABLE(target):
        raise ValueError("the target must be writable and have the source's shape")
    view_of(source, reading)
    view_of(target, writing)
    return cnp.PyArray_SIZE(source) != 0


cdef int view_groups(
    ndarray array, View* view, Py_ssize_t outer, Py_ssize_t length, Py_ssize_t inner
) except -1:
    """View an array that will be read as (outer, length, inner) pixels in a row."""
    view_of(array, view)
    if not cnp.PyArray_ISCARRAY_RO(array) or not 0 < cnp.PyArray_SIZE(array) == outer * length * inner:
        raise ValueError("the array must be contiguous, native, not empty and of the size given")
    if view.kind != U8 and view.kind != U16 and view.kind != F32 and view.kind != F64:
        raise TypeError(f"no kernel takes {array.dtype}")
    return 0


cdef float* floats_of(ndarray array, Py_ssize_t count) except? NULL:
    """Return the data of a contiguous array of `count` float32; NULL for None."""
    if array is None:
        return NULL
    if cnp.PyArray_TYPE(array) != cnp.NPY_FLOAT or not cnp.PyArray_ISCARRAY_RO(array):
        raise ValueError("the array must be float32, contiguous and native")
    if cnp.PyArray_SIZE(array) != count:
        raise ValueError(f"the array has {cnp.PyArray_SIZE(array)} elements, not {count}")
    return <float*> cnp.PyArray_DATA(array)
