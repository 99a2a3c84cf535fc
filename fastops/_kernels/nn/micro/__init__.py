"""The micro-kernels of `nn`. A .pxd has the types that drivers see, and its .pxi the code."""
