"""`fastops.fuse`: records NumPy and filter code on lazy arrays, and runs it over tiles that stay in cache.

What the user's function sees:

decorator    wraps the arguments, calls the function, and computes its results
aliases      finds arguments that the function could also reach under another name
lazy_array   the stand-in for an ndarray, and the route of each call on it
trace        one call's arrays: what each holds, who else can see it, and what a write must compute first

What it records:

graph        nodes, their memory layouts, and the structure by which schedules are cached
views        slices, picks and transposes, as maps between axes
pointwise    ufuncs, casts and `where`
functions    NumPy's other functions, and the methods of arrays
reductions   sums, means, extremes and deviations
filters      the filters' calls, as chains of the steps in `stencils`

How that runs:

evaluation   cuts the graph into stages at the breaks, and keeps their schedules
planning     makes one stage's schedule, by the next five
lowering     pushes views down to the arrays, and makes a value for each step
scheduling   how far around and ahead of a tile each value is needed, and the order of the operations
tiling       the size of a tile
registers    the steps of a pointwise group
assembly     lays out the memory, and describes the stage to `_kernels/fusion`
formulas     stages of elementwise terms that are bound once, for `fastops.onnx`
prepared     the same for strided arrays and several results, such as the cell of an LSTM
explanation  what `explain` prints

In `ndi.sobel(a) ** 2`, `sobel` checks its arguments and hands its passes to `filters`, and the power goes
through `pointwise`. Each adds a node. When the function returns, `evaluation` finds the graph's schedule in
its cache or has it made, from `lowering` to `assembly`, and runs it once.
"""

from fastops._fusion.decorator import Fused, fuse

__all__ = ["Fused", "fuse"]
