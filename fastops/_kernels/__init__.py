"""The compiled core.

`micro/` holds arithmetic on contiguous rows, compiled once per tier into `<tier>/`. `drivers/` holds
everything around it (strides, borders, scratch memory, threads), compiled once. `include/` is the only
place that knows an instruction set. docs/architecture.md explains how to add a kernel.
"""
