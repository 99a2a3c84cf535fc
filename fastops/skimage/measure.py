"""Labels and the properties of regions, as in `skimage.measure`."""

from fastops.skimage._blocks import block_reduce
from fastops.skimage._labels import label
from fastops.skimage._library import other_names as _other_names
from fastops.skimage._regionprops import regionprops, regionprops_table

__all__ = ["block_reduce", "label", "regionprops", "regionprops_table"]

__getattr__, __dir__ = _other_names(__name__)
