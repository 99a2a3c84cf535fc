"""Runs a stage of `fastops.fuse`: many operations over one tile after another, with no array between them.

stage       the plan that `_fusion/assembly.py` describes, and the loops over tiles and slices
operands    where a value's rows lie: in an array, in a ring of slices, or in a register
pointwise   a group of steps that need no neighbours, run over pieces of a row that fit the first-level cache
stencil     a filter's slice, from pointers to the rows that its window covers
padding     the borders that pointers cannot supply: the ends of rows, and arrays that wrap around

The first axis is z and the last is x. A task is one tile. It sweeps along z, and each operation makes its
slices as far ahead of the sweep, its `lead`, as the windows after it need. This subject has no micro-kernels
of its own. It calls those of `filters`, `morphology` and `tensor`, and the inner loops of NumPy's ufuncs.
"""
