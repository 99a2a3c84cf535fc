"""Reconstruction, extrema and the removal of small objects, as in `skimage.morphology`."""

from fastops.skimage._extrema import local_maxima, local_minima, reconstruction
from fastops.skimage._labels import label as label  # listed in `measure`
from fastops.skimage._labels import remove_small_holes, remove_small_objects
from fastops.skimage._library import other_names as _other_names

__all__ = ["local_maxima", "local_minima", "reconstruction", "remove_small_holes", "remove_small_objects"]

__getattr__, __dir__ = _other_names(__name__)
