"""Contrast and histograms, as in `skimage.exposure`."""

from fastops.skimage._contrast import equalize_adapthist, equalize_hist, rescale_intensity
from fastops.skimage._library import other_names as _other_names

__all__ = ["equalize_adapthist", "equalize_hist", "rescale_intensity"]

__getattr__, __dir__ = _other_names(__name__)
