"""The micro-kernels of `measure`. A .pxd has the types that drivers see, and its .pxi the code."""
