"""Peaks, edges, templates and local structure, as in `skimage.feature`."""

from fastops.skimage._library import other_names as _other_names

__all__ = []  # type: list[str]

__getattr__, __dir__ = _other_names(__name__)
