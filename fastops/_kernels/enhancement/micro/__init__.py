"""The micro-kernels of `enhancement`. A .pxd has the types that drivers see, and its .pxi the code."""
