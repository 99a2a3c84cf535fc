"""The micro-kernels of `quantized`, compiled for each tier."""
