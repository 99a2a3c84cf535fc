"""The micro-kernels of `filters`. A .pxd has the types that drivers see, and its .pxi the code."""
