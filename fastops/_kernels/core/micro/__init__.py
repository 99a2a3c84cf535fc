"""The micro-kernels of `core`. A .pxd has the types that drivers see, and its .pxi the code."""
