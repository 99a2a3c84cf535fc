"""Reconstruction, extrema and the removal of small objects, as in `skimage.morphology`."""

from fastops.skimage._library import other_names as _other_names

__all__ = []  # type: list[str]

__getattr__, __dir__ = _other_names(__name__)
