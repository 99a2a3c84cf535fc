"""Operators that cut an image into objects and measure those, for `fastops.skimage`.

arguments        checks of the flat arrays that these drivers take
runs             an image as runs of equal pixels: finding, joining and painting them
region_measures  moments, intensities, perimeters and convex hulls, from each region's runs
volume_hull      the convex hull of a region in three axes
region_peaks     the pixels that are the highest of their region within a window
region_changes   whether a region's labels or intensities have been written to since
level_queue      a priority queue for levels that never fall, first in and first out among equals
tie_heap         the binary heap whose layout decides between equal markers
watershed        flooding from markers, with those two
reconstruction   grey reconstruction: sweeps, and then the level queue
peak_spacing     drops the points that lie too near an earlier one
slic             k-means on tiles, and the joining of fragments

These follow queues and runs rather than rows of vectors, so the subject has no micro-kernels of its own;
SLIC's one is in `measure`. A queue's size depends on the pixels, so the drivers have no separate plan, and
allocate as they go. Positions are 32-bit, which limits an image to MOST_PIXELS.

The path of one call: `skimage.measure.label` gets the starts of the runs from `drivers.find_runs`, their
components from `join_runs`, and the result from `paint_runs`.
"""
