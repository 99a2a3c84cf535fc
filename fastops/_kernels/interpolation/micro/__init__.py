"""The micro-kernels of `interpolation`. A .pxd has the types that drivers see, and its .pxi the code."""
