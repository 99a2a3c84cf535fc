"""Edge and ridge filters, sharpening and thresholds, as in `skimage.filters`."""

from fastops.skimage._edges import sobel, unsharp_mask
from fastops.skimage._library import other_names as _other_names
from fastops.skimage._ridges import frangi, sato
from fastops.skimage._thresholds import threshold_niblack, threshold_otsu, threshold_sauvola

__all__ = [
    "frangi",
    "sato",
    "sobel",
    "threshold_niblack",
    "threshold_otsu",
    "threshold_sauvola",
    "unsharp_mask",
]

__getattr__, __dir__ = _other_names(__name__)
