"""The micro-kernels of `pixels`. A .pxd has the types that drivers see, and its .pxi the code."""
