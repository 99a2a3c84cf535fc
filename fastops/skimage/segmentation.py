"""Watersheds, superpixels and the borders of labels, as in `skimage.segmentation`."""

from fastops.skimage._boundaries import expand_labels, find_boundaries
from fastops.skimage._labels import clear_border
from fastops.skimage._library import other_names as _other_names
from fastops.skimage._superpixels import slic
from fastops.skimage._watershed import watershed

__all__ = ["clear_border", "expand_labels", "find_boundaries", "slic", "watershed"]

__getattr__, __dir__ = _other_names(__name__)
