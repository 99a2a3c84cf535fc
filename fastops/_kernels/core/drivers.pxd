# What native code outside `core` may call.

from numpy cimport dtype, ndarray, npy_intp

from fastops._kernels.core.axes cimport Roles, Window
from fastops._kernels.core.context cimport Context, View
from fastops._kernels.core.micro.convert cimport Type
from fastops._kernels.core.row_io cimport RowCodec, Tile
from fastops._kernels.core.row_pipeline cimport RowPipeline
from fastops._kernels.core.strided_copy cimport Held


# axes.pxi
cdef void assign_roles(View* source, View* target, Window* windows, int along, Roles* roles) noexcept nogil
cdef bint assign_pair(View* source, View* target, Window* windows, int fallback, Roles* roles) noexcept nogil
cdef Py_ssize_t locate_plane(
    Roles* roles, Py_ssize_t plane, char* source, Py_ssize_t slabs, char** planes
) noexcept nogil

# context.pxi
cdef int view_pair(ndarray source, ndarray target, View* reading, View* writing) except -1
cdef int view_groups(
    ndarray array, View* view, Py_ssize_t outer, Py_ssize_t length, Py_ssize_t inner
) except -1
cdef float* floats_of(ndarray array, Py_ssize_t count) except? NULL
cdef int view_of(ndarray array, View* view) except -1
cdef int open_context(Context* context) except -1
cdef int check(Context* context) except -1
cdef bint keep_going(Context* context, int worker) noexcept nogil
cdef int threads_for(Context* context, double nanoseconds) noexcept nogil
cdef char* allocate(Context* context, double size) noexcept nogil
cdef char* reserve(Context* context, double size) noexcept nogil
cdef void release(char* memory) noexcept nogil

# strided_copy.pxi
cdef void hold(Held* held, View* view) noexcept nogil
cdef void copy_values(View* source, View* target) noexcept nogil
cdef double describe_like(View* model, Held* held, bint c_order) noexcept nogil
cdef bint make_like(Context* context, View* model, Held* held, bint c_order) noexcept nogil
cdef bint detach(Context* context, Held* held, bint c_order) noexcept nogil
cdef bint is_contiguous(View* view) noexcept nogil
cdef bint may_overlap(View* a, View* b) noexcept nogil

# aligned_alloc.pxi
cdef ndarray new_array(int ndim, npy_intp* shape, dtype kind)

# parallel.pxi
ctypedef void (*Range)(void* job, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil
cdef void for_ranges(
    Context* context, Range work, void* job, Py_ssize_t count, double nanoseconds_each
) noexcept nogil

# row_io.pxi
cdef RowCodec reader(Context* context, View* source, Roles* roles, Type work) noexcept nogil
cdef RowCodec writer(Context* context, View* target, Roles* roles, Type work, bint rounds) noexcept nogil
cdef void place_tile(Tile* tile, Roles* roles, Py_ssize_t start, Py_ssize_t pixels) noexcept nogil
cdef void read_row(
    RowCodec* codec, Tile* tile, char* source, double cval, char* raw, char* row
) noexcept nogil
cdef void write_row(RowCodec* codec, Tile* tile, char* row, char* raw, char* target) noexcept nogil
cdef void fill(char* row, Py_ssize_t count, Type kind, double value) noexcept nogil
cdef void fill_borders(RowCodec* codec, Tile* tile, double cval, char* row) noexcept nogil

# row_pipeline.pxi
cdef void begin_pipeline(
    RowPipeline* pipeline, Context* context, View* source, View* target, Type work
) noexcept nogil
cdef void plan_pipeline(RowPipeline* pipeline) noexcept nogil
cdef bint needs_copy(RowPipeline* pipeline) noexcept nogil
cdef int run_pipeline(
    RowPipeline* plan, Context* context, void* job, char* source, char** targets, char* workspace
) noexcept nogil
