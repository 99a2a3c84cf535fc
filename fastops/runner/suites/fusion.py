"""The cases for `fuse`: whole programs, as a user would write them for images and volumes.

A program's first argument is the module of its filters, so that each backend can give its own.
"""

import itertools
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np

from fastops._arrays import Array
from fastops.runner.engine.config import DatasetMode
from fastops.runner.suites.cases import Case

Shape = tuple[int, ...]

_TINY, _SMALLEST_FUSED, _IMAGE, _VOLUME = (64, 64), (512, 512), (2048, 2048), (128, 256, 256)
_FLOATS = ("float64", "float32")


def _axis_pairs(ndim: int) -> Iterator[tuple[int, int]]:
    """Yield the entries of a symmetric matrix's upper triangle, row by row."""
    return itertools.combinations_with_replacement(range(ndim), 2)


def _determinant(zz: Array, zy: Array, zx: Array, yy: Array, yx: Array, xx: Array) -> Any:
    return zz * (yy * xx - yx * yx) - zy * (zy * xx - yx * zx) + zx * (zy * yx - yy * zx)


def harris(ndi: Any, a: Array, k: float = 0.05) -> Any:
    """Return Harris's corner response, from the determinant and the trace of the structure tensor."""
    gradients = [ndi.sobel(a, axis) for axis in range(a.ndim)]
    tensor = [ndi.gaussian_filter(gradients[i] * gradients[j], 1) for i, j in _axis_pairs(a.ndim)]
    if a.ndim == 2:
        yy, xy, xx = tensor
        return xx * yy - xy * xy - k * (xx + yy) ** 2
    trace = tensor[0] + tensor[3] + tensor[5]
    return _determinant(*tensor) - k**2 * trace * trace**2


def ssim(ndi: Any, a: Array, b: Array) -> Any:
    """Return the mean structural similarity of values in [0, 1], with scikit-image's default constants."""
    box, count = partial(ndi.uniform_filter, size=7), 7**a.ndim
    unbiased, c1, c2 = count / (count - 1), 0.01**2, 0.03**2
    ua, ub = box(a), box(b)
    va, vb = unbiased * (box(a * a) - ua * ua), unbiased * (box(b * b) - ub * ub)
    vab = unbiased * (box(a * b) - ua * ub)
    similarity = (2 * ua * ub + c1) * (2 * vab + c2) / ((ua**2 + ub**2 + c1) * (va + vb + c2))
    return similarity[(slice(3, -3),) * a.ndim].mean()


def unsharp_mask(ndi: Any, a: Array) -> Any:
    return np.clip(a + 1.5 * (a - ndi.gaussian_filter(a, 2)), 0, 1)


def local_variance(ndi: Any, a: Array) -> Any:
    return np.maximum(ndi.uniform_filter(a * a, 5) - ndi.uniform_filter(a, 5) ** 2, 0)


def difference_of_gaussians(ndi: Any, a: Array) -> Any:
    return ndi.gaussian_filter(a, 1) - ndi.gaussian_filter(a, 1.6) > 0.02


def _eigenvalues_3x3(zz: Array, zy: Array, zx: Array, yy: Array, yx: Array, xx: Array) -> Any:
    """Return a symmetric matrix's eigenvalues in descending order, by the trigonometric roots of a cubic."""
    mean = (zz + yy + xx) / 3
    zz, yy, xx = zz - mean, yy - mean, xx - mean
    spread = np.sqrt((zz**2 + yy**2 + xx**2 + 2 * (zy**2 + zx**2 + yx**2)) / 6)
    cosine = _determinant(zz, zy, zx, yy, yx, xx) / np.maximum(2 * spread * spread**2, 1e-30)
    angle = np.arccos(np.clip(cosine, -1, 1)) / 3
    largest, smallest = mean + 2 * spread * np.cos(angle), mean + 2 * spread * np.cos(angle + 2 * np.pi / 3)
    return largest, 3 * mean - largest - smallest, smallest


def hessian_eigenvalues(ndi: Any, a: Array) -> Any:
    """Return the eigenvalues of the Hessian at a scale of 1.5 pixels, in descending order."""
    orders = [[pair.count(axis) for axis in range(a.ndim)] for pair in _axis_pairs(a.ndim)]
    hessian = [ndi.gaussian_filter(a, 1.5, order=order) for order in orders]
    if a.ndim == 3:
        return _eigenvalues_3x3(*hessian)
    yy, xy, xx = hessian
    mean, radius = (xx + yy) / 2, np.sqrt(xy**2 + ((xx - yy) / 2) ** 2)
    return mean + radius, mean - radius


def ten_operations(ndi: Any, a: Array, b: Array) -> Any:
    """Return ten operations' result. The constants are whole, since others would make numexpr use float64."""
    return ((a + b) * (a - b) + 2 * a * b - 3) / (a * a + 1)


_WITH_FILTERS = (harris, ssim, unsharp_mask, local_variance, difference_of_gaussians, hessian_eigenvalues)
PROGRAMS: dict[str, Callable[..., Any]] = {
    f"fuse/{program.__name__}": program for program in (*_WITH_FILTERS, ten_operations)
}


def _inputs(shape: Shape, dtype: str, paired: bool, rng: np.random.Generator) -> tuple[Array, ...]:
    """Make noise in [0, 1] and, if `paired`, a distorted copy of it."""
    a = rng.random(shape, np.dtype(dtype))
    return (a, 0.75 * a + 0.25 * rng.random(shape, a.dtype)) if paired else (a,)


def _case(mode: DatasetMode, program: Callable[..., Any], shape: Shape, dtype: str) -> Case:
    group = "fused programs, " + ("64x64 pixels" if shape == _TINY else dtype)
    return Case(
        f"fuse/{program.__name__}",
        {"shape": shape, "dtype": dtype},
        partial(_inputs, shape, dtype, program in (ssim, ten_operations)),
        mode=mode,
        group="ten elementwise operations" if program is ten_operations else group,
    )


def fusion_cases() -> Iterator[Case]:
    for program in PROGRAMS.values():
        yield _case(DatasetMode.PRECOMMIT, program, _SMALLEST_FUSED, "float32")
    for shape, dtype, program in itertools.product((_IMAGE, _VOLUME), _FLOATS, PROGRAMS.values()):
        yield _case(DatasetMode.NIGHTLY, program, shape, dtype)
    for dtype, program in itertools.product(_FLOATS, _WITH_FILTERS):
        yield _case(DatasetMode.NIGHTLY, program, _TINY, dtype)
