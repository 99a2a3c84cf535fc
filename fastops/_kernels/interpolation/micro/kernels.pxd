from fastops._kernels.interpolation.micro.bspline cimport SplineKernels
from fastops._kernels.interpolation.micro.map_coordinates cimport PointKernels
from fastops._kernels.interpolation.micro.resize cimport ResampleKernels


cdef struct InterpolationKernels:
    SplineKernels* bspline
    PointKernels* map_coordinates
    ResampleKernels* resize
