"""A stage: its plan, the memory of its workers, and the sweep over each tile."""

cimport cython
cimport numpy as cnp
from libc.string cimport memcpy

from fastops._kernels.core.context cimport LINE, Context, View, round_up
from fastops._kernels.core.drivers cimport check, keep_going, open_context, release, reserve, view_of
from fastops._kernels.core.micro.convert cimport BLOCK
from fastops._kernels.core.parallel cimport ELEMENTS_PER_PIECE, share_tasks
from fastops._kernels.core.workspace cimport Workspace, carve, measuring, within
from fastops._kernels.fusion.stage cimport (
    AXES, IN_SCALARS, IN_SCRATCH, NO_BORDER, PAD, PIECE, POINTWISE, STENCIL, WIDEST_VECTOR, WRAP_AROUND,
    Operand, Operation, Progress, Region, Scalar, StagePlan, Step, Worker,
)
from fastops._kernels.morphology.micro.rank_network cimport MOST_WIRES, WIRE_BYTES
from fastops._kernels.tensor.micro.pointwise cimport REPEATED_BYTES

import numpy as np


cdef struct StageJob:
    Worker** workers
    char** arrays
    char* scalars

cdef dict OPERATION_KINDS = {"pointwise": POINTWISE, "stencil": STENCIL, "pad": PAD, "wrap": WRAP_AROUND}

MOST_STAGE_AXES, PIECE_LENGTH, WIDEST_LANES = <int> AXES, <int> PIECE, <int> WIDEST_VECTOR
SCRATCH, SCALARS, OPEN_BORDER = <int> IN_SCRATCH, <int> IN_SCALARS, <int> NO_BORDER
SCALAR_BYTES = <int> REPEATED_BYTES


def type_of(dtype):
    """Return a dtype's index in the tables of kernels."""
    cdef View view
    view_of(np.empty(0, dtype), &view)
    return <int> view.kind


cdef Worker* lay_out_worker(StagePlan* plan, Workspace* parts) noexcept nogil:
    """Carve one worker's memory, and return the worker; NULL while measuring."""
    cdef Worker* worker = <Worker*> carve(parts, sizeof(Worker))
    cdef Worker fresh
    fresh.plan, fresh.out_of_range = plan, False
    fresh.progress = <Progress*> carve(parts, plan.operation_count * sizeof(Progress))
    fresh.bases = <char**> carve(parts, plan.operand_count * sizeof(char*))
    fresh.slices = <char**> carve(parts, plan.operand_count * sizeof(char*))
    fresh.rows = <char**> carve(parts, plan.operand_count * sizeof(char*))
    fresh.steps = <Py_ssize_t*> carve(parts, plan.operand_count * sizeof(Py_ssize_t))
    fresh.pointers = <void**> carve(parts, (plan.most_cells + <int> LONGEST_BOX) * sizeof(void*))
    fresh.tables = <Py_ssize_t*> carve(parts, plan.ndim * plan.longest_table * sizeof(Py_ssize_t))
    fresh.spare = carve(
        parts,
        <int> SPARE_ROWS * plan.row_bytes + min(plan.most_cells + 1, <int> MOST_WIRES + 1) * <int> WIRE_BYTES,
    )
    fresh.scratch = carve(parts, plan.scratch_bytes)
    if worker != NULL:
        worker[0] = fresh
    return worker


cdef void enter_tile(Worker* worker, StageJob* job, Py_ssize_t task) noexcept nogil:
    """Place the worker on a tile, and find its operands there."""
    cdef StagePlan* plan = worker.plan
    cdef Operand* operand
    cdef Py_ssize_t index[<int> AXES]
    cdef Py_ssize_t k
    cdef char* base
    cdef int axis
    for axis in range(plan.ndim - 1, -1, -1):
        index[axis], task = task % plan.tiles[axis], task // plan.tiles[axis]
        worker.origin[axis], worker.extent[axis] = index[axis] * plan.tile[axis], plan.tile[axis]
        if index[axis] == plan.tiles[axis] - 1:
            worker.extent[axis] = plan.shape[axis] - worker.origin[axis]
    for k in range(plan.operand_count):
        operand = &plan.operands[k]
        if operand.array >= 0:
            base = job.arrays[operand.array]
        else:
            base = worker.scratch if operand.array == IN_SCRATCH else job.scalars
        for axis in range(plan.ndim):
            base += index[axis] * operand.tile_strides[axis]
        worker.bases[k], worker.steps[k] = base + operand.offset, operand.step


cdef Py_ssize_t begin_operations(Worker* worker) noexcept nogil:
    """Find each operation's region in the worker's tile, and return the z at which the sweep starts."""
    cdef Operation* operation
    cdef Region* region
    cdef Progress* progress
    cdef Py_ssize_t z = 0, into_grid, k
    cdef int axis
    for k in range(worker.plan.operation_count):
        operation = &worker.plan.operations[k]
        region, progress = &operation.region, &worker.progress[k]
        for axis in range(worker.plan.ndim):
            progress.start[axis] = max(region.low[axis], region.first[axis] - worker.origin[axis])
            progress.stop[axis] = min(
                worker.extent[axis] + region.high[axis], region.end[axis] - worker.origin[axis]
            )
            progress.wanted[axis] = progress.start[axis]
            if axis == operation.grid_axis:
                into_grid = worker.origin[axis] + progress.start[axis] - operation.grid_origin
                progress.start[axis] -= into_grid % BLOCK
        progress.next = progress.start[0]
        z = min(z, progress.next - operation.lead)
    return z


cdef void sweep_tile(void* argument, Py_ssize_t task, int number) noexcept nogil:
    """Compute one tile. At each z, every operation that is due makes its next slices."""
    cdef StageJob* job = <StageJob*> argument
    cdef Worker* worker = job.workers[number]
    cdef Operation* operation
    cdef Progress* progress
    cdef Py_ssize_t work = worker.plan.operand_count, z, k
    enter_tile(worker, job, task)
    for k in range(1, worker.plan.ndim):
        work *= worker.extent[k]
    cdef Py_ssize_t start = begin_operations(worker), between_polls = 1 + 8 * <int> ELEMENTS_PER_PIECE // work
    for z in range(start, worker.extent[0]):
        if (z - start) % between_polls == 0 and not keep_going(worker.context, number):
            return
        for k in range(worker.plan.operation_count):
            operation, progress = &worker.plan.operations[k], &worker.progress[k]
            if progress.next > z + operation.lead or progress.next >= progress.stop[0]:
                continue
            if operation.kind == POINTWISE:
                pointwise_slice(worker, operation, progress)
            elif operation.kind == STENCIL:
                stencil_slices(worker, operation, progress)
            elif operation.kind == PAD:
                pad_slices(worker, operation, progress)
            else:
                wrap_slice(worker, operation, progress)
            progress.next += operation.period


cdef int unpack_lengths(Py_ssize_t* target, object given) except -1:
    cdef Py_ssize_t axis
    for axis, length in enumerate(given):
        target[axis] = length
    return 0


cdef int unpack_operand(Operand* operand, object given) except -1:
    operand.array, operand.offset, operand.step = given.array, given.offset, given.step
    operand.ring, operand.phase = given.ring, given.phase
    unpack_lengths(operand.strides, given.strides)
    return unpack_lengths(operand.tile_strides, given.tile_strides)


cdef int unpack_operation(Operation* operation, object given, Context* context, list kept) except -1:
    """Fill all but the operands of an operation from its description in `_fusion/assembly.py`."""
    cdef Py_ssize_t k
    operation.kind, operation.lead, operation.period = OPERATION_KINDS[given.kind], given.lead, given.period
    operation.grid_axis, operation.grid_origin = given.grid
    for k, bounds in enumerate(given.region):
        operation.region.low[k], operation.region.high[k] = bounds[:2]
        operation.region.first[k], operation.region.end[k] = bounds[2:]
    for k, border in enumerate(given.borders):
        operation.borders.modes[k], operation.borders.halo[k] = border[:2]
        operation.borders.first[k], operation.borders.end[k] = border[2:]
    if given.constant is not None:
        kept.append(given.constant)
        operation.constant = <char*> cnp.PyArray_DATA(<cnp.ndarray?> given.constant)
    operation.step_count = len(given.steps)
    operation.steps = <Step*> kept_zeros(kept, operation.step_count * sizeof(Step))
    for k, step in enumerate(given.steps):
        unpack_step(&operation.steps[k], step, kept)
    if operation.kind == STENCIL:
        unpack_stencil(&operation.stencil, given.kernel, context, kept)
    return 0


@cython.final
cdef class PreparedStage:
    """A stage's plan for the present tier. It runs on any arrays that have the layouts it was made for."""

    cdef StagePlan plan
    cdef Scalar* scalars
    cdef Py_ssize_t scalar_count
    cdef list kept  # what the plan points at
    cdef readonly Py_ssize_t worker_bytes

    def __init__(self, given):
        cdef StagePlan* plan = &self.plan
        cdef Operation* operation
        cdef Context context
        cdef Workspace parts = measuring()
        cdef Py_ssize_t k
        if not 2 <= len(given.shape) <= AXES:
            raise ValueError(f"a stage cannot have {len(given.shape)} axes")
        open_context(&context)
        self.kept = kept = []
        plan.ndim, plan.operation_count = len(given.shape), len(given.operations)
        unpack_lengths(plan.shape, given.shape)
        unpack_lengths(plan.tile, given.tile)
        unpack_lengths(plan.tiles, given.tiles)
        plan.scratch_bytes, plan.row_bytes = given.scratch_bytes, round_up(8 * given.longest_side, LINE)
        plan.longest_table = given.longest_side + 2 * BLOCK
        plan.operations = <Operation*> kept_zeros(kept, plan.operation_count * sizeof(Operation))
        k = sum([len(one.operands) for one in given.operations])
        plan.operands = <Operand*> kept_zeros(kept, k * sizeof(Operand))
        for k, one in enumerate(given.operations):
            operation = &plan.operations[k]
            unpack_operation(operation, one, &context, kept)
            plan.most_cells = max(plan.most_cells, operation.stencil.cell_count)
            operation.first_operand, operation.operand_count = plan.operand_count, len(one.operands)
            for operand in one.operands:
                unpack_operand(&plan.operands[plan.operand_count], operand)
                plan.operand_count += 1
        self.scalar_count = len(given.scalars)
        self.scalars = <Scalar*> kept_zeros(kept, self.scalar_count * sizeof(Scalar))
        for k, (array, offset, size) in enumerate(given.scalars):
            self.scalars[k] = Scalar(array, offset, size)
        lay_out_worker(plan, &parts)
        self.worker_bytes = <Py_ssize_t> parts.size

    cdef void lay_out(self, StageJob* job, Workspace* parts, Py_ssize_t arrays, int threads) noexcept:
        """Carve the job's memory."""
        cdef Worker* worker
        cdef int number
        job.arrays = <char**> carve(parts, arrays * sizeof(char*))
        job.scalars = carve(parts, self.scalar_count * <int> REPEATED_BYTES)
        job.workers = <Worker**> carve(parts, threads * sizeof(Worker*))
        for number in range(threads):
            worker = lay_out_worker(&self.plan, parts)
            if worker != NULL:
                job.workers[number] = worker

    cdef void repeat_scalars(self, StageJob* job) noexcept:
        cdef Scalar* scalar
        cdef char* block
        cdef Py_ssize_t k, filled
        for k in range(self.scalar_count):
            scalar, block = &self.scalars[k], job.scalars + k * <int> REPEATED_BYTES
            memcpy(block, job.arrays[scalar.array] + scalar.offset, scalar.size)
            filled = scalar.size
            while filled < REPEATED_BYTES:
                memcpy(block + filled, block, filled)
                filled *= 2

    def run(self, list arrays not None, Py_ssize_t threads):
        """Compute the stage on up to `threads`. Return False if a watched sum has left its type's range."""
        cdef Context context
        cdef StageJob job
        cdef Workspace parts = measuring()
        cdef Py_ssize_t tasks = 1, k
        cdef bint out_of_range = False
        cdef list checked = [<cnp.ndarray?> array for array in arrays]
        open_context(&context)
        for k in range(self.plan.ndim):
            tasks *= self.plan.tiles[k]
        threads = max(1, min(threads, context.threads, tasks))
        self.lay_out(&job, &parts, len(checked), threads)
        cdef char* workspace = reserve(&context, parts.size)
        if workspace != NULL:
            parts = within(workspace)
            self.lay_out(&job, &parts, len(checked), threads)
            for k in range(len(checked)):
                job.arrays[k] = <char*> cnp.PyArray_DATA(<cnp.ndarray> checked[k])
            for k in range(threads):
                job.workers[k].context = &context
            self.repeat_scalars(&job)
            with nogil:
                share_tasks(&context, sweep_tile, &job, tasks, threads)
            for k in range(threads):
                out_of_range |= job.workers[k].out_of_range
            release(workspace)
        check(&context)
        return not out_of_range
