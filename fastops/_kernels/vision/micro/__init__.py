"""The micro-kernels of `vision`. A .pxd has the types that drivers see, and its .pxi the code."""
