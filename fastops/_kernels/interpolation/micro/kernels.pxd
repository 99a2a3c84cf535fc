from fastops._kernels.interpolation.micro.bspline cimport SplineKernels
from fastops._kernels.interpolation.micro.map_coordinates cimport MapKernels
from fastops._kernels.interpolation.micro.resize cimport ResizeKernels


cdef struct InterpolationKernels:
    SplineKernels* bspline
    MapKernels* map_coordinates
    ResizeKernels* resize
