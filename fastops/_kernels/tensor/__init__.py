"""Operators that move or combine the elements of arrays, whatever those stand for.

elementwise     arithmetic and comparison of two arrays
math            exp, log, powers, trigonometry and their like, which `elementwise` runs
transpose       a batch of matrices, in blocks that fit the cache; other subjects use its micro-kernel too
permute         any order of axes: by `transpose` where that serves, and otherwise by a strided copy
reverse_axes    from Fortran's order to C's, for any rank
copy4d          a threaded copy between parts of float32 images

An operator's plan is in its `.pxd`, its `prepare`, `run` and Python function are in its `.pxi`, and its
micro-kernels are in `micro/`. `micro/pointwise` has no driver here: its chains of arithmetic, choices,
copies and casts are the steps of a stage in `fusion`.

The path of `fastops.layout.convert_layout`: Python checks the arguments and calls `try_permute` in
`permute.pxi`. There `prepare_permute` sees a batch of matrices, for which `prepare_transpose` sizes the
blocks. `run_permute` hands them to the threads, which call the `transpose` of the context's tier. The C
interface starts at the same `prepare_permute`.
"""
