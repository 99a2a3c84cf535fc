"""The micro-kernels of `enhancement`, compiled as one module for each tier."""

from cpython.pycapsule cimport PyCapsule_New

include "eigenvalues.pxi"
include "canny.pxi"
include "total_variation.pxi"
include "nl_means.pxi"
include "bilateral.pxi"
include "homography.pxi"
include "rolling_ball.pxi"

cdef EnhancementKernels all_tables
all_tables.eigenvalues = eigenvalues_3x3
all_tables.canny = &canny_table
all_tables.total_variation = &total_variation_table
all_tables.nl_means = &nl_means_table
all_tables.bilateral = &bilateral_table
all_tables.homography = &homography_table
all_tables.rolling_ball = &rolling_ball_table
KERNELS = PyCapsule_New(&all_tables, "enhancement", NULL)
