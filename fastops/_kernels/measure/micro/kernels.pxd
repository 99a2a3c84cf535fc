from fastops._kernels.measure.micro.descriptor_match cimport DescriptorKernels
from fastops._kernels.measure.micro.label cimport ComponentKernels
from fastops._kernels.measure.micro.label_statistics cimport RegionKernels
from fastops._kernels.measure.micro.moments cimport MomentKernels
from fastops._kernels.measure.micro.pixels cimport PixelKernels
from fastops._kernels.measure.micro.rescale cimport RescaleKernels


cdef struct MeasureKernels:
    ComponentKernels* label
    RegionKernels* label_statistics
    MomentKernels* moments
    RescaleKernels* rescale
    PixelKernels* pixels
    DescriptorKernels* descriptor_match
