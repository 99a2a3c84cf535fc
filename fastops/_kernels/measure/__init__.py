"""Operators that reduce an image to numbers, and the rescalings and look-ups that follow from them.

label              connected components of a bitmap; the bounding boxes of labels
label_statistics   one pass that adds each pixel to a table, by its label
segment_median     the medians of the segments that such a pass has dealt out
moments            minimum, maximum, mean and standard deviation of groups (see reduction_groups.pxd)
present_moments    the same of the values that are not NaN
block_reduce       sums, means and extremes of blocks that lie side by side
rescale            (x - centre) * scale + bias for each group: normalize, standardize and to_tensor
short_groups       both of those in one pass, for many groups of a few members
histogram          counts by bin, and the look-up by bin that equalizes them
nms                non-maximum suppression
descriptor_match   nearest neighbours between two sets of descriptors

For each, `X.pxd` has the plan, `X.pxi` has `prepare`, `run` and the Python function, and `micro/X.pxi` has
the loops that are compiled for each tier. `drivers.pxd` lists what native code may call. `micro/slic` serves
a driver of `segmentation`.

The path of one call: `image.statistics` orders the axes and calls `drivers.measure_moments`. There
`prepare_moments` cuts the groups into tasks and sizes the workspace, and `run_moments` shares the tasks among
threads. Each task hands blocks of rows to the kernels of `micro/moments.pxi`, and the parts are then merged.
"""
