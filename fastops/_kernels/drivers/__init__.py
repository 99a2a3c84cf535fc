"""Loops around the micro-kernels: each a thin `def` over a core that runs without the GIL."""
