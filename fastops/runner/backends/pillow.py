"""Pillow, which has one thread. Its own image is made before the clock starts, and not copied back."""

from functools import partial
from typing import Any

from fastops._support.extras import require
from fastops.runner.backends.adapters import Adapters
from fastops.runtime.timing import Call

_FILTERS = {
    "nearest": "NEAREST",
    "linear": "BILINEAR",
    "cubic": "BICUBIC",
    "lanczos": "LANCZOS",
    "area": "BOX",
}


class PillowBackend(Adapters):
    name = "pillow"

    def __init__(self) -> None:
        self.images = require("PIL.Image", "the backend pillow", "peers")
        self.packages = {"pillow": self.images.__version__}

    def image_resize(
        self, image: Any, shape: Any, method: str = "lanczos", antialias: bool = True
    ) -> Call | None:
        """Prepare a resize. Pillow always antialiases, and would take a fourth channel for alpha."""
        has_mode = (image.dtype.char, image.shape[2:]) in (("B", ()), ("B", (3,)), ("f", ()))
        if not (has_mode and antialias and method in _FILTERS):
            return None
        if method == "area" and (image.shape[0] % shape[0] or image.shape[1] % shape[1]):
            return None  # BOX counts a pixel wholly or not at all, even where an output covers a part of it
        return partial(
            self.images.fromarray(image).resize, shape[::-1], self.images.Resampling[_FILTERS[method]]
        )
