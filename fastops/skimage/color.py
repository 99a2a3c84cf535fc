"""Colour spaces and coloured labels, as in `skimage.color`."""

from fastops.skimage._color_spaces import hsv2rgb, lab2rgb, rgb2hsv, rgb2lab
from fastops.skimage._grey import gray2rgb, rgb2gray
from fastops.skimage._label_colors import label2rgb
from fastops.skimage._library import other_names as _other_names

__all__ = ["gray2rgb", "hsv2rgb", "lab2rgb", "label2rgb", "rgb2gray", "rgb2hsv", "rgb2lab"]

__getattr__, __dir__ = _other_names(__name__)
