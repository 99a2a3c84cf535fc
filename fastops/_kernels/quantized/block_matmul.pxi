"""Linear layers on float32, whose weights have 4 or 8 bits and a scale for each block of the inputs.

A few rows read the weights as they are stored. For more, `nn/gemm` widens one block at a time in the cache.
"""

cimport numpy as cnp
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy, memset

from fastops._kernels.core.context cimport Context, divide_up
from fastops._kernels.core.drivers cimport check, floats_of, for_ranges, open_context, release, reserve
from fastops._kernels.core.workspace cimport within
from fastops._kernels.nn.dispatch cimport nn_kernels
from fastops._kernels.nn.drivers cimport describe_linear, prepare_gemm, run_gemm
from fastops._kernels.nn.epilogue cimport spec_of
from fastops._kernels.nn.gemm cimport GemmBlock, GemmData, GemmJob, GemmPlan
from fastops._kernels.nn.micro.activation cimport ActivationSpec
from fastops._kernels.quantized.micro.block_matmul cimport BLOCK_ROWS, PANEL, BlockMatrix, prepared_size
from fastops._kernels.quantized.micro.kernels cimport QuantizedKernels


cdef enum:
    MOST_DIRECT_ROWS = 24  # on Zen 3, widening pays from about here on

cdef double NANOSECONDS_PER_WEIGHT = 0.04  # an estimate

BLOCK_PANEL = PANEL

cdef struct BlockJob:
    Context context
    QuantizedKernels* kernels
    BlockMatrix matrix
    GemmData data
    ActivationSpec activation
    Py_ssize_t rows, prepared_step
    float* prepared


cdef void multiply_panels(void* argument, Py_ssize_t start, Py_ssize_t end, int worker) noexcept nogil:
    cdef BlockJob* job = <BlockJob*> argument
    cdef float sums[BLOCK_ROWS * PANEL]
    cdef Py_ssize_t panel, row, taken, count, at, y
    for panel in range(start, end):
        row, count = 0, min(job.matrix.columns - panel * PANEL, <Py_ssize_t> PANEL)
        while row < job.rows:
            for y in range(min(job.rows - row, <Py_ssize_t> BLOCK_ROWS)):
                memset(sums + y * PANEL, 0, PANEL * sizeof(float))
                if job.data.bias != NULL:
                    memcpy(sums + y * PANEL, job.data.bias + panel * PANEL, count * sizeof(float))
            taken = job.kernels.block_matmul.multiply_rows(
                &job.matrix, job.prepared + row * job.prepared_step, job.rows - row, panel, sums
            )
            for y in range(taken):
                at = (row + y) * job.matrix.columns + panel * PANEL
                nn_kernels(&job.context).activation.activate(
                    &job.activation, sums + y * PANEL,
                    job.data.residual + at if job.data.residual != NULL else NULL, job.data.out + at, count,
                )
            row += taken


cdef void multiply_few_rows(BlockJob* job) noexcept nogil:
    cdef BlockMatrix* matrix = &job.matrix
    cdef Py_ssize_t row
    job.prepared_step = prepared_size(matrix)
    job.prepared = <float*> reserve(&job.context, 4.0 * job.rows * job.prepared_step)
    if job.prepared == NULL:
        return
    for row in range(job.rows):
        job.kernels.block_matmul.prepare_row(
            matrix, job.data.left + row * matrix.depth, job.prepared + row * job.prepared_step
        )
    for_ranges(
        &job.context, multiply_panels, job, divide_up(matrix.columns, PANEL),
        NANOSECONDS_PER_WEIGHT * job.rows * matrix.depth * <int> PANEL,
    )
    release(<char*> job.prepared)


cdef void widen_block(GemmJob* gemm, GemmBlock* block, float* target) noexcept nogil:
    """Serve as `GemmPlan.pack`."""
    cdef BlockJob* job = <BlockJob*> gemm.owner
    cdef Py_ssize_t nr = gemm.plan.nr, lanes = nn_kernels(&job.context).gemm.lanes, vector, x
    if block.columns % nr:
        memset(target + block.columns // nr * nr * block.depth, 0, block.depth * nr * sizeof(float))
    for vector in range(divide_up(block.columns, lanes)):
        x = vector * lanes
        job.kernels.block_matmul.unpack(
            &job.matrix, block.first_column + x, block.offset, block.offset + block.depth,
            target + x // nr * nr * block.depth + x % nr, nr,
        )


cdef void multiply_many_rows(BlockJob* job) noexcept nogil:
    cdef GemmPlan plan
    describe_linear(&plan, job.rows, job.matrix.depth, job.matrix.columns, job.activation)
    plan.pack = widen_block
    prepare_gemm(&plan, &job.context)
    cdef char* workspace = reserve(&job.context, plan.workspace)
    if workspace != NULL:
        run_gemm(&plan, &job.context, job.data, job, within(workspace))
    release(workspace)


def multiply_blocks(
    tuple matrix not None, cnp.ndarray bias, Py_ssize_t rows, cnp.ndarray x not None, cnp.ndarray residual,
    cnp.ndarray out not None, tuple activation not None, /,
):
    """Set out = activation(x @ weights + bias + residual). `matrix` has the fields of a `BlockMatrix`."""
    cdef BlockJob job
    cdef BlockMatrix* weights = &job.matrix
    words, scales, zero_levels, zero_reals = matrix[:4]
    weights.depth, weights.columns, weights.block_size, weights.bits = matrix[4:]
    if weights.bits not in (4, 8) or weights.block_size % 8 or min(weights.block_size, weights.depth) < 1:
        raise ValueError("the weights must have 4 or 8 bits, in one or more blocks of a multiple of 8")
    if not cnp.PyArray_ISWRITEABLE(out):
        raise ValueError("out must be writable")
    weights.blocks = divide_up(weights.depth, weights.block_size)
    cdef Py_ssize_t count = divide_up(weights.columns, PANEL) * weights.blocks * PANEL
    weights.words = <int32_t*> data_of(
        words, count * (weights.block_size * weights.bits // 32), cnp.NPY_INT32
    )
    weights.scales, weights.zero_reals = floats_of(scales, count), floats_of(zero_reals, count)
    weights.zero_levels = <uint8_t*> data_of(zero_levels, count, cnp.NPY_UINT8)
    job.data = GemmData(
        floats_of(x, rows * weights.depth), weights.scales, floats_of(bias, weights.columns),
        floats_of(residual, rows * weights.columns), floats_of(out, rows * weights.columns),
    )
    job.kernels, job.activation, job.rows = active_kernels(), spec_of(activation), rows
    open_context(&job.context)
    with nogil:
        if rows <= MOST_DIRECT_ROWS:
            multiply_few_rows(&job)
        else:
            multiply_many_rows(&job)
    check(&job.context)
