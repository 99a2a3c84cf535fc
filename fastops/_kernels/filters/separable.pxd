from fastops._kernels.core.context cimport MOST_AXES
from fastops._kernels.filters.arithmetic cimport Arithmetic, SumOptions
from fastops._kernels.filters.separable_steps cimport SeparableJob
from fastops._kernels.filters.stage cimport FilterStage
from fastops._kernels.filters.weights cimport AxisPass


cdef enum:
    # A stage takes 5 KB, and a chain can have 64. This many serve any volume, and keep the plan small enough
    # for a thread's stack. `prepare` only measures any further ones, and `run` plans them again.
    KEPT_STAGES = 3

cdef struct SeparableStage:
    FilterStage filter
    SeparableJob job
    int count  # of the passes that it takes: one or two

# The first stage filters the source into the target, and the others filter the target in place. They take
# turns in one workspace.
cdef struct SeparablePlan:
    double workspace  # bytes
    Py_ssize_t halo[<int> MOST_AXES]  # by axis
    int threads  # of the stage with the most
    Arithmetic arithmetic
    SeparableStage stages[<int> KEPT_STAGES]
    # What the stages are planned from:
    AxisPass passes[<int> MOST_AXES]
    int count
    int threads_allowed
    SumOptions options
