"""Calls fastops without the GIL, from Cython and from C."""

from blobs._in_c import edges
from blobs._in_cython import difference_of_gaussians, mix_channels

__all__ = ["difference_of_gaussians", "edges", "mix_channels"]
