"""OpenCV's warps and colour spaces, and the pipeline that is made of them."""

from functools import partial
from typing import Any

import numpy as np

from fastops.runner.suites.augmentation import MEAN, SIGMA, STD
from fastops.runtime.timing import Call

_BORDERS = {
    "reflect": "REFLECT",
    "mirror": "REFLECT_101",
    "nearest": "REPLICATE",
    "wrap": "WRAP",
    "constant": "CONSTANT",
}
_SPACES = {"lab": "Lab", "ycrcb": "YCrCb"}


class OpenCVAugmentation:
    cv: Any

    def _warping(self, function: Any, method: str, mode: str, *arguments: Any) -> "partial[Any]":
        """`arguments` are those up to the output, which is left to OpenCV."""
        border, flags = (
            getattr(self.cv, f"BORDER_{_BORDERS[mode]}"),
            getattr(self.cv, f"INTER_{method.upper()}"),
        )
        name = "interpolation" if function is self.cv.remap else "flags"
        return partial(function, *arguments, borderMode=border, **{name: flags})

    def image_warp_affine(
        self, image: Any, matrix: Any, shape: Any, method: str = "linear", mode: str = "constant"
    ) -> Call:
        return self._warping(self.cv.warpAffine, method, mode, image, matrix, shape[::-1])

    def image_warp_perspective(
        self, image: Any, matrix: Any, shape: Any, method: str = "linear", mode: str = "constant"
    ) -> Call:
        return self._warping(self.cv.warpPerspective, method, mode, image, matrix, shape[::-1])

    def image_remap(self, image: Any, x: Any, y: Any, method: str = "linear", mode: str = "constant") -> Call:
        return self._warping(self.cv.remap, method, mode, image, x, y)

    def image_convert_color(self, image: Any, source: str, target: str) -> Call:
        names = (_SPACES.get(space, space.upper()) for space in (source, target))
        return partial(self.cv.cvtColor, image, getattr(self.cv, "COLOR_{}2{}".format(*names)))

    def pipeline_augment(
        self, photos: Any, masks: Any, boxes: Any, matrices: Any, hues: Any, size: Any, mode: str
    ) -> Call:
        """Take each photograph through all steps while it is in the cache."""
        cv, window, dsize = self.cv, (2 * int(4 * SIGMA + 0.5) + 1,) * 2, size[::-1]
        linear, nearest = (self._warping(cv.warpAffine, method, mode) for method in ("linear", "nearest"))

        def call() -> object:
            blurred, labels = [], np.empty((len(masks), *size, 1), masks.dtype)
            for i, (photo, mask, matrix, hue) in enumerate(zip(photos, masks, matrices, hues, strict=True)):
                if len(boxes):
                    top, left, side = boxes[i]
                    box = np.s_[top : top + side, left : left + side]
                    photo = cv.resize(photo[box], dsize)
                    mask = cv.resize(mask[box], dsize, interpolation=cv.INTER_NEAREST_EXACT)
                hsv = cv.cvtColor(linear(photo, matrix, dsize), cv.COLOR_RGB2HSV)
                hsv[..., 0] += hue
                rgb = cv.cvtColor(hsv, cv.COLOR_HSV2RGB)
                blurred.append(cv.GaussianBlur(rgb, window, SIGMA, borderType=cv.BORDER_REFLECT))
                nearest(mask, matrix, dsize, labels[i])
            return cv.dnn.blobFromImages(blurred, 1 / 255 / STD, mean=(255 * MEAN,) * 3), labels

        return call
