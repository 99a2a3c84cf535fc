"""The micro-kernels of `morphology`. A .pxd has the types that drivers see, and its .pxi the code."""
