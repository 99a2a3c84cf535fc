"""The filters, for a backend that can correlate an image with one array of weights."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from fastops._arrays import Array
from fastops._filtering.windows import gaussian_weights
from fastops.image._filters import gaussian_radii
from fastops.planner._stencils import arithmetic_for


class Filters(ABC):
    @abstractmethod
    def _dtype(self, array: Any) -> np.dtype[Any]: ...

    @abstractmethod
    def _correlate(
        self,
        image: Any,
        weights: Array,
        mode: str,
        cval: float,
        arithmetic: np.dtype[Any],
        dtype: np.dtype[Any],
    ) -> Any: ...

    def _convolve(
        self,
        image: Any,
        kernel: ArrayLike,
        mode: str = "reflect",
        cval: float = 0.0,
        dtype: DTypeLike | None = None,
    ) -> Any:
        weights, dtype = np.asarray(kernel, np.float64), np.dtype(dtype or self._dtype(image))
        arithmetic = arithmetic_for(self._dtype(image), dtype, weights, cval)
        return self._correlate(image, weights[::-1, ::-1], mode, cval, arithmetic, dtype)

    def _gaussian_blur(
        self,
        image: Any,
        sigma: float | Sequence[float],
        mode: str = "reflect",
        cval: float = 0.0,
        dtype: DTypeLike | None = None,
    ) -> Any:
        dtype = np.dtype(dtype or self._dtype(image))
        arithmetic = arithmetic_for(self._dtype(image), dtype, None, cval)
        down, across = (
            gaussian_weights(width, 0, radius) if radius else np.ones(1)
            for width, radius in gaussian_radii(sigma, image.shape)
        )
        between = self._correlate(image, down[:, None], mode, cval, arithmetic, arithmetic)
        return self._correlate(between, across[None], mode, cval, arithmetic, dtype)
