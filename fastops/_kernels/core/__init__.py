"""What the drivers of all subjects share.

context        a call's tier, threads and cancellation; views of arrays; memory from the heap
workspace      the scratch memory of a prepared operator, carved from one block
caches         the cache sizes that blocks and tiles are planned for
parallel       ranges and pieces of work for the thread pool, kept open to Ctrl-C
schedule       the threads that a plan has room for, and the ranges that they share
borders        the border modes, and the index that stands for one beyond an edge
axes           an array of any rank and strides, seen as planes of rows of pixels of channels
row_io         one row between an array and scratch memory: strides, byte order, type and borders
row_pipeline   the loops around a windowed filter, which feed it a ring of rows that stays in cache
strided_copy   copies of views, without NumPy
ufunc_loops    the inner loops of NumPy's functions, for native code that must have their bits
aligned_alloc  new arrays that start on a cache line
roofline       probes of the machine's peak arithmetic and bandwidth
micro/convert  the element types, and rows from one to another; `micro/dtypes` fuses them for templates

A windowed filter's `prepare` gives the axes their roles (`assign_roles`), sets its step on a `RowPipeline`
and calls `plan_pipeline`. Its `run` calls `run_pipeline`, which hands strips to the pool. Each worker loads
rows with `read_row`, has the step make BLOCK output rows from them, and stores those with `write_row`.
"""
