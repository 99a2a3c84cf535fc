"""Sources of the micro-kernels. Each .pxd declares the table that its .pyx fills on every tier."""
