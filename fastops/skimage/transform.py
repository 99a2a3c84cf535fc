"""Warps and rotations, as in `skimage.transform`."""

from fastops.skimage._library import other_names as _other_names
from fastops.skimage._warps import rotate, warp

__all__ = ["rotate", "warp"]

__getattr__, __dir__ = _other_names(__name__)
