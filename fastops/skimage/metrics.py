"""The likeness of two images, as in `skimage.metrics`."""

from fastops.skimage._library import other_names as _other_names
from fastops.skimage._similarity import structural_similarity

__all__ = ["structural_similarity"]

__getattr__, __dir__ = _other_names(__name__)
