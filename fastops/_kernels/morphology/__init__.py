"""Filters that choose among a window's values, binary morphology, and the Euclidean distance transform.

minmax_filter      minima and maxima over boxes and footprints, by chords
rank_filter        any other rank: chooses between the next two
rank_network       selection networks, for small footprints
rank_sliding       a window that slides over a sorted block, or over column histograms
window_statistics  sums, variances and ranks over footprints, which can leave out NaN
binary_morphology  packs booleans into bits, unites shifted copies of them, and floods
transpose_bits     turns the bits of a mask in Fortran's order into rows
edt                the exact Euclidean distance transform
edt_blocks         its passes on one block of a larger array, and what they carry to the next block

They build on `footprints` (the arguments that the filters share), `block_pipeline` (the loops around a
sliding window) and `radix_sort`. A `.pxd` holds the plan of the driver of its name, and
`drivers.pxd` lists each `prepare` and `run`.

The path of `ndimage.median_filter`: `_filtering.ordering` settles the types and calls `rank_filter`, where
`prepare_rank_filter` chooses a network for a small footprint. `run_rank_filter` hands that to core's row
pipeline, and each of its steps calls a kernel of `micro/rank_network`.
"""
