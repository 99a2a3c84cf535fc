"""Filters on each window's histogram, as in `skimage.filters.rank`."""

from fastops.skimage._library import other_names as _other_names
from fastops.skimage._rank_filters import entropy, mean, median

__all__ = ["entropy", "mean", "median"]

__getattr__, __dir__ = _other_names(__name__)
