"""The micro-kernels of `tensor`. A .pxd has the types that drivers see, and its .pxi the code."""
