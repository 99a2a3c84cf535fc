"""Frangi's and Sato's filters for vessels and other ridges."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import Array, real_number
from fastops._fusion import fuse
from fastops._kernels.enhancement import drivers
from fastops._refusals import Uncovered
from fastops.skimage._dtypes import as_float
from fastops.skimage._library import stands_for
from fastops.skimage._pictures import picture
from fastops.skimage._tensors import GaussianHessian, eigenvalues_2x2

_FLATTEST = 1e-10  # the curvature that stands for any smaller or negative one across a vessel
_MATRICES = 1 << 14  # that LAPACK gets at a time
_ELEMENT_AT = np.array([[0, 1, 2], [1, 3, 4], [2, 4, 5]])


def _dark_ridges(image: ArrayLike, black_ridges: bool) -> Array:
    pixels = as_float(picture(image, (2, 3)), preserve_range=True)
    return pixels if black_ridges else -pixels


def _to_eigenvalues(elements: list[Array]) -> None:
    """Overwrite the first three of a volume's six Hessian elements with the eigenvalues, the largest first.

    Where the filters would magnify their rounding, they come from LAPACK as scikit-image's do.
    """
    flat, skipped = [one.reshape(-1) for one in elements], np.empty(elements[0].size, bool)
    drivers.eigenvalues_3x3([*flat, *flat[:3]], skipped)
    delicate = np.flatnonzero(skipped)
    for start in range(0, len(delicate), _MATRICES):
        places = delicate[start : start + _MATRICES]
        matrices = np.stack([one[places] for one in flat], axis=1)[:, _ELEMENT_AT]
        flat[2][places], flat[1][places], flat[0][places] = np.linalg.eigvalsh(matrices).T


def _curvatures(
    pixels: Array, sigmas: Iterable[Any], mode: Any, cval: Any
) -> Iterator[tuple[Any, tuple[Array, Array, Array]]]:
    """Yield each sigma with three arrays: an image's Hessian, or the eigenvalues of a volume's."""
    hessian = GaussianHessian(pixels, mode, cval)
    for sigma in sigmas:
        elements = hessian(sigma)
        if pixels.ndim == 3:
            _to_eigenvalues(elements)
        yield sigma, (elements[0], elements[1], elements[2])


def _descending(a: Array, b: Array, c: Array) -> tuple[Array, ...]:
    """Return the eigenvalues, the largest first, from the arrays that `_curvatures` yields."""
    return eigenvalues_2x2(a, b, c) if a.ndim == 2 else (a, b, c)


def _by_size(values: tuple[Array, ...]) -> list[Array]:
    """Sort descending eigenvalues by their absolute values. Equal ones keep their order."""
    found = list(values)
    for i in (0,) if len(found) == 2 else (0, 1, 0):
        first, second = found[i : i + 2]
        swap = np.abs(second) < np.abs(first)
        found[i : i + 2] = np.where(swap, second, first), np.where(swap, first, second)
    return found


def _sum_of_squares(values: list[Array]) -> Array:
    return sum((one * one for one in values[1:]), values[0] * values[0])


@fuse
def _largest_norm(a: Array, b: Array, c: Array) -> Any:
    return np.sqrt(_sum_of_squares(_by_size(_descending(a, b, c))).max())


@fuse
def _frangi_step(best: Array, a: Array, b: Array, c: Array, alpha: float, beta: float, gamma: float) -> Array:
    values = _by_size(_descending(a, b, c))
    along, across = values[0], [np.maximum(one, _FLATTEST) for one in values[1:]]
    blobness = np.abs(along) / (across[0] if a.ndim == 2 else np.sqrt(across[0] * across[1]))
    response = np.exp(blobness * blobness / (-2 * beta**2))
    if a.ndim == 3:
        roundness = across[0] / across[1]
        response = (1 - np.exp(roundness * roundness / (-2 * alpha**2))) * response
    return np.maximum(best, response * (1 - np.exp(_sum_of_squares(values) / (-2 * gamma**2))))  # type: ignore[no-any-return]


@stands_for("filters")
def frangi(
    image: ArrayLike,
    sigmas: Iterable[float] = range(1, 10, 2),
    scale_range: tuple[float, float] | None = None,
    scale_step: float | None = None,
    alpha: float = 0.5,
    beta: float = 0.5,
    gamma: float | None = None,
    black_ridges: bool = True,
    mode: str = "reflect",
    cval: float = 0,
) -> Array:
    """Return Frangi's vesselness of an image or a volume: the largest over all `sigmas`, from 0 to 1.

    `alpha` tells lines from plates, `beta` from blobs, and `gamma` from the background. By default `gamma` is
    half of the Hessian's largest norm at the first sigma.

    Examples
    --------
    >>> image = np.ones((9, 9))
    >>> image[4] = 0
    >>> float(frangi(image, [1])[4, 4].round(2))
    0.86
    """
    if scale_range is not None and scale_step is not None:
        raise Uncovered("scale_range and scale_step are deprecated, and fastops covers only sigmas")
    alpha, beta = real_number(alpha, "alpha"), real_number(beta, "beta")
    pixels = _dark_ridges(image, black_ridges)
    best = np.zeros(pixels.shape, pixels.dtype)
    for _, arrays in _curvatures(pixels, sigmas, mode, cval):
        if gamma is None:
            gamma = _largest_norm(*arrays) / 2 or 1
        best = _frangi_step(best, *arrays, alpha, beta, real_number(gamma, "gamma"))
    return best


@fuse
def _sato_step(best: Array, a: Array, b: Array, c: Array, sigma: Any) -> Array:
    across = [np.maximum(one, 0) for one in _descending(a, b, c)[:-1]]
    mean = across[0] if a.ndim == 2 else np.sqrt(across[0] * across[1])
    return np.maximum(best, sigma**2 * mean)  # type: ignore[no-any-return]


@stands_for("filters")
def sato(
    image: ArrayLike,
    sigmas: Iterable[float] = range(1, 10, 2),
    black_ridges: bool = True,
    mode: str = "reflect",
    cval: float = 0,
) -> Array:
    """Return Sato's tubeness of an image or a volume: the largest over all `sigmas`.

    Examples
    --------
    >>> image = np.ones((9, 9))
    >>> image[4] = 0
    >>> int(sato(image, [1])[:, 4].argmax())
    4
    """
    pixels = _dark_ridges(image, black_ridges)
    best = np.zeros(pixels.shape, pixels.dtype)
    for sigma, arrays in _curvatures(pixels, sigmas, mode, cval):
        best = _sato_step(best, *arrays, sigma)
    return best
