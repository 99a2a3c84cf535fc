"""Colour spaces and coloured labels, as in `skimage.color`."""

from fastops.skimage._library import other_names as _other_names

__all__ = []  # type: list[str]

__getattr__, __dir__ = _other_names(__name__)
