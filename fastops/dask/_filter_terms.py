"""Turns the calls that the filters would make to their drivers into terms, each with its halo."""

import sys
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from fastops import image
from fastops._arrays import Array
from fastops._filtering.borders import CONSTANT, WRAP
from fastops._kernels.core.drivers import MODES
from fastops._kernels.filters.drivers import SOBEL_HALO, halo_of_passes, halo_of_window
from fastops.dask._stages import Term
from fastops.image._batches import row_axis
from fastops.runtime.precision import active_precision, use_precision

Reach = tuple[Mapping[int, float], Sequence[int]]  # the halo by axis, and the border modes


def _passes(ndim: int, passes: list[Any], *_: Any) -> Reach:
    return halo_of_passes(passes, ndim), [one[3] for one in passes]


def _windows(ndim: int, windows: list[Any], *_: Any) -> Reach:
    return {axis: max(one[:2]) for axis, one in enumerate(windows)}, [one[2] for one in windows]


def _of_image(ndim: int, down: int, across: int, mode: int) -> Reach:
    return {row_axis(ndim): down, row_axis(ndim) + 1: across}, [mode]


def _binary(ndim: int, stages: list[Any], count: int, *_: Any) -> Reach:
    if count < 1:
        raise ValueError(
            "morphology that repeats until nothing changes has no bounded window, so it cannot be fused on "
            "Dask arrays; call its namesake in fastops.dask"
        )
    halos = np.sum([structure.halo() for _, structure in stages], 0, int) * count
    return dict(enumerate(halos.tolist())), [CONSTANT]


# By the name of a `fusable` function: its reach, from the number of axes and the arguments after the target.
_REACH: dict[str, Callable[..., Reach]] = {
    "run_passes": _passes,
    "run_dense": lambda ndim, weights, origins, mode, *_: (halo_of_window(weights.shape, origins), [mode]),
    "run_fft": lambda ndim, kernel, before, mode, *_: _of_image(
        ndim,
        max(before[0], len(kernel) - 1 - before[0]),
        max(before[1], kernel.shape[1] - 1 - before[1]),
        mode,
    ),
    "_convolve_by_fft": lambda ndim, kernel, mode, *_: _of_image(
        ndim, len(kernel) // 2, kernel.shape[1] // 2, mode
    ),
    "_blur_by_fft": lambda ndim, steps, *_: _passes(ndim, [one for one, _, _ in steps]),
    "run_minmax_box": _windows,
    "run_minmax_footprint": _windows,
    "run_rank": _windows,
    "run_stages": _binary,
}


def _filtered(
    source: Array, function: Callable[..., Any], dtype: Any, rest: Any, options: Any, precision: str
) -> Array:
    target = np.empty_like(source, dtype, "C")
    with use_precision(precision):
        function(source, target, *rest, **options)
    return target


def _gradient(gradients: Any, which: int) -> Any:
    return list(gradients)[which]


def _term(
    source: Term, dtype: Any, reach: Reach, function: Callable[..., Any], /, *rest: Any, **options: Any
) -> Term:
    halo = [int(reach[0].get(axis, 0)) for axis in range(len(source.shape))]
    return Term(
        source.shape, dtype, None, function, [source, *rest], options, halo, WRAP in reach[1], source.is_given
    )


def _mode_name(mode: int) -> str:
    return next(name for name, code in MODES.items() if code == mode)


def filter_terms(
    function: Callable[..., Any], source: Term, dtype: Any, rest: Sequence[Any], options: Any
) -> list[Term]:
    """Return a term for each target of a `fusable` function; none if its caller is to take another way."""
    name, ndim = function.__name__, len(source.shape)
    if name == "run_two_terms":
        return []
    if name == "run_sobel":
        *_, mode, cval = rest
        reach = _of_image(ndim, SOBEL_HALO, SOBEL_HALO, mode)
        three = _term(source, dtype, reach, image.sobel_gradients, mode=_mode_name(mode), cval=cval)
        return [_term(three, dtype, ({}, []), _gradient, which) for which in range(3)]
    if name == "_integer_box":
        height, width, mode, cval = rest
        reach, shared = (
            _of_image(ndim, height // 2, width // 2, mode),
            {"mode": _mode_name(mode), "cval": cval},
        )
        return [_term(source, dtype, reach, image.box_blur, (height, width), dtype=dtype, **shared)]
    if name not in _REACH or (name == "run_stages" and rest[-1] is not None):
        raise TypeError(
            "a filter with these arguments cannot be fused on Dask arrays; call it in fastops.dask"
        )
    kept = [one.copy() if type(one) is np.ndarray else one for one in rest]
    public = getattr(sys.modules[function.__module__], name)  # which can be pickled, and fused again
    reach = _REACH[name](ndim, *rest)
    return [_term(source, dtype, reach, _filtered, public, dtype, kept, options, str(active_precision()))]
