from fastops._kernels.measure.micro.descriptor_match cimport DescriptorKernels
from fastops._kernels.measure.micro.histogram cimport HistogramKernels
from fastops._kernels.measure.micro.label cimport LabelKernels
from fastops._kernels.measure.micro.label_statistics cimport LabelStatisticsKernels
from fastops._kernels.measure.micro.moments cimport MomentKernels
from fastops._kernels.measure.micro.nms cimport NmsKernels
from fastops._kernels.measure.micro.rescale cimport RescaleKernels
from fastops._kernels.measure.micro.short_groups cimport ShortGroupKernels
from fastops._kernels.measure.micro.slic cimport SlicKernels


cdef struct MeasureKernels:
    LabelKernels* label
    LabelStatisticsKernels* label_statistics
    MomentKernels* moments
    RescaleKernels* rescale
    ShortGroupKernels* short_groups
    HistogramKernels* histogram
    NmsKernels* nms
    DescriptorKernels* descriptor_match
    SlicKernels* slic
