"""A row pipeline, with the copy of its source that working in place may need. The copy is workspace."""

from fastops._kernels.core.context cimport Context, View
from fastops._kernels.core.drivers cimport copy_values, describe_like, needs_copy, run_pipeline
from fastops._kernels.core.strided_copy cimport Held
from fastops._kernels.core.workspace cimport Workspace, carve
from fastops._kernels.filters.stage cimport FilterStage


cdef bint plan_copy(FilterStage* stage, View* source, Held* copy) noexcept nogil:
    """Note whether the stage's planned pipeline needs a copy. If so, plan it again to read `copy.view`."""
    stage.copy_size = describe_like(source, copy, False) if needs_copy(&stage.pipeline) else 0
    return stage.copy_size != 0


cdef (char*, char*) lay_out_stage(FilterStage* stage, Workspace* workspace) noexcept nogil:
    """Carve the stage's memory, and return that of its copy and that of its pipeline."""
    cdef char* copy = carve(workspace, stage.copy_size)
    return copy, carve(workspace, stage.pipeline.workspace)


cdef int run_stage(
    FilterStage* stage, Context* context, void* job, View* source, View* target, Workspace* workspace
) noexcept nogil:
    """Copy the source if the stage needs that, and return what `run_pipeline` does."""
    cdef Held copy
    cdef char* copied
    cdef char* scratch
    copied, scratch = lay_out_stage(stage, workspace)
    if stage.copy_size:
        describe_like(source, &copy, False)
        copy.view.data = copied
        copy_values(source, &copy.view)
        source = &copy.view
    return run_pipeline(&stage.pipeline, context, job, source.data, &target.data, scratch)
