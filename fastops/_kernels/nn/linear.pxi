"""Linear layers: matrix products whose right matrix is packed ahead."""

cimport numpy as cnp

from fastops._kernels.core.context cimport Context, divide_up
from fastops._kernels.core.drivers cimport floats_of, new_array, open_context
from fastops._kernels.core.workspace cimport within
from fastops._kernels.nn.epilogue cimport epilogue_of, spec_of
from fastops._kernels.nn.gemm cimport GemmBlock, GemmData, GemmJob, GemmPlan
from fastops._kernels.nn.layer_data cimport LayerData
from fastops._kernels.nn.micro.activation cimport ActivationSpec


cdef void describe_linear(
    GemmPlan* plan, Py_ssize_t rows, Py_ssize_t inputs, Py_ssize_t outputs, ActivationSpec activation
) noexcept nogil:
    """Describe a single product of contiguous rows with packed weights."""
    plan.rows, plan.columns, plan.runs, plan.depth = rows, outputs, 1, inputs
    plan.left_step, plan.out_step = inputs if rows > 1 else 0, outputs
    plan.bias_by_row, plan.epilogue, plan.batch_axes = False, epilogue_of(activation, True), 0
    plan.point = point_at_rows
    plan.pack = NULL


cdef void prepare_linear(
    GemmPlan* plan, Context* context, Py_ssize_t rows, Py_ssize_t inputs, Py_ssize_t outputs,
    ActivationSpec activation,
) noexcept nogil:
    """Plan out = activation(source @ weights.T + bias + residual), with at least one input."""
    describe_linear(plan, rows, inputs, outputs, activation)
    prepare_gemm(plan, context)


cdef void run_linear(GemmPlan* plan, Context* context, LayerData* data, char* workspace) noexcept nogil:
    """Multiply by weights that were packed on this tier. `out` overlaps nothing, but may be the residual."""
    cdef GemmData matrices = GemmData(data.source, data.weights, data.bias, data.residual, data.out)
    run_gemm(plan, context, matrices, NULL, within(workspace))


cdef class PreparedLinear(PreparedLayer):
    """A linear layer, whose weights come from `pack_matrix`."""

    cdef GemmPlan plan

    def __cinit__(self, Py_ssize_t rows, Py_ssize_t inputs, Py_ssize_t outputs, tuple activation not None, /):
        if inputs < 1:
            raise ValueError("the layer must have something to sum")
        prepare_linear(&self.plan, &self.context, rows, inputs, outputs, spec_of(activation))
        self.source_size, self.bias_size, self.out_size = rows * inputs, outputs, rows * outputs
        self.weights_size, self.nr = packed_size(&self.context, inputs, outputs), self.plan.nr
        self.workspace = self.plan.workspace

    cdef void run(self, Context* context, LayerData* data, char* workspace) noexcept nogil:
        run_linear(&self.plan, context, data, workspace)


def pack_matrix(cnp.ndarray weights not None):
    """Return (outputs, inputs) weights, in C's or Fortran's order, as (1, panels, inputs, NR)."""
    cdef Context context
    cdef GemmPlan plan
    cdef GemmJob job
    cdef GemmBlock block
    cdef bint by_rows = not cnp.PyArray_IS_C_CONTIGUOUS(weights)
    open_context(&context)
    block.columns, block.depth = (<object> weights).shape
    block.right = floats_of(weights.T if by_rows else weights, cnp.PyArray_SIZE(weights))
    block.offset = block.first_column = 0
    plan.nr, plan.right_step = nr_for(&context, block.columns), block.columns if by_rows else block.depth
    job.plan, job.context = &plan, &context
    cdef cnp.npy_intp[4] shape = [1, divide_up(block.columns, plan.nr), block.depth, plan.nr]
    cdef cnp.ndarray packed = new_array(4, shape, weights.descr)
    cdef float* target = <float*> cnp.PyArray_DATA(packed)
    with nogil:
        if by_rows:
            pack_rows(&job, &block, target)
        else:
            pack_columns(&job, &block, target)
    return packed
