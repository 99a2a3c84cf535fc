"""The functions behind `fastops/capi/fastops.h`. They need no GIL, and have no micro-kernels of their own.

calls.pxd   checks a caller's array, and turns what stopped a call into a status
options     makes a context from the caller's options
enums       stops the build if the header's types or modes differ from the kernels'
filters     gaussian, box, correlate1d, correlate and sobel
tensors     matmul and convert_layout
table       the table of functions that the header imports, and the statuses' texts and exceptions

The path of `fastops_convert_layout`: the header calls `convert_layout` in `tensors.pxi` through the table.
That checks the arrays with `accept`, gets a context from `open_call`, and copies a source that overlaps the
target. It then calls `prepare_permute` and `run_permute` of `tensor`, as Python does, and returns `outcome`.
"""
