"""The tests that a backend must pass: its results against the CPU's. They need NumPy only.

Call `check_backend(backend)`, or give each case a test of its own::

    @pytest.mark.parametrize("case", cases(), ids=str)
    def test_conforms(case):
        if not check(MyBackend(), case):
            pytest.skip("not supported")
"""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import Any

import numpy as np

from fastops._arrays import Array
from fastops.nn import Activation
from fastops.planner._interface import AccelerateBackend
from fastops.planner._jobs import BINARY, OPERATORS, describe
from fastops.planner._running import fetch, lacking, start
from fastops.planner._stencils import MODES

__all__ = ["Case", "cases", "check", "check_backend"]

_SPECIAL = [0.0, -0.0, 1, -1, 0.5, -2.5, 3, 1e30, -1e-30, np.inf, -np.inf, np.nan]


@dataclass(frozen=True, eq=False)
class Case:
    """A call to check.

    Floats may be off by `tolerance` times the largest result, or with `each` times their own.
    """

    op: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any] = field(default_factory=dict)
    tolerance: float = 2e-5  # for float32; float64 is held 1e8 times closer
    each: bool = False

    def __str__(self) -> str:
        def brief(value: Any) -> str:
            return f"{value.dtype}{list(value.shape)}" if isinstance(value, np.ndarray) else str(value)

        words = [*map(brief, self.args), *(f"{name}={brief(value)}" for name, value in self.kwargs.items())]
        return f"{self.op}({', '.join(words)})"


def _noise(dtype: str, *shape: int) -> Array:
    rng = np.random.default_rng([len(shape), *shape])
    if dtype in "fd":
        return np.asarray(rng.standard_normal(shape), dtype)
    return np.asarray(rng.integers(2 if dtype == "?" else np.iinfo(dtype).max + 1, size=shape), dtype)


def _elementwise() -> Iterator[Case]:
    shapes = [((1037,), (1037,)), ((3, 1, 37), (5, 1)), ((70, 3), (3,)), ((), (2, 19)), ((), ())]
    for op, dtype in product(BINARY, "fd"):
        pairs: list[tuple[Any, Any]] = [
            (_noise(dtype, *a).round(1), _noise(dtype, 1, *b)[0, ...].round(1)) for a, b in shapes
        ]
        pairs += [(np.array(_SPECIAL, dtype)[:, None], np.array(_SPECIAL, dtype)), (_noise(dtype, 50), 3)]
        for pair in pairs:
            yield Case(op, pair, tolerance=2e-6, each=True)
    for a, b in ("Bf", "f?", "fd", "Hf"):
        yield Case("multiply", (_noise(a, 9, 21), _noise(b, 21)), tolerance=0)


def _matrices() -> Iterator[Case]:
    for a, b in [
        ((37, 530), (530, 41)), ((1, 1), (1, 1)), ((50,), (50, 19)), ((19, 50), (50,)), ((50,), (50,)),
        ((2, 1, 9, 7), (3, 7, 18)), ((7,), (3, 7, 2)), ((3, 9, 1), (1, 5)), ((2, 20_000), (20_000, 3)),
    ]:  # fmt: skip
        yield Case("matmul", (_noise("f", *a) + 1, _noise("f", *b) + 1))
    yield Case("matmul", (_noise("f", 128, 192), _noise("f", 192, 64)))  # of a size that suits TF32 units
    for dtype in "?BHfd":
        yield Case("transpose", (_noise(dtype, 37, 70),), tolerance=0)
    for axes in (None, (0, 2, 3, 1), (0, 1, 2, 3), (-1, 1, 0, 2)):
        yield Case("transpose", (_noise("f", 2, 19, 1, 5), axes), tolerance=0)
    yield Case("transpose", (_noise("f"),), tolerance=0)


def _filters() -> Iterator[Case]:
    kernel = np.array([[1, 0, -2, 3], [0, 4, 1, -1], [2, 1, 0, 0]]) / 7
    filters = [("convolve", kernel), ("gaussian_blur", (1.5, 0.7)), ("sobel_gradients",)]
    spoiled = _noise("f", 20, 40)
    spoiled[3, 4], spoiled[15, 30] = np.nan, np.inf
    for op, *rest in filters:
        for dtype, shape in product("BHfd", [(23, 41), (9, 19, 3)]):
            yield Case(str(op), (_noise(dtype, *shape), *rest))
        for mode, shape in product(MODES, [(11, 37), (2, 1, 2)]):
            yield Case(str(op), (_noise("f", *shape), *rest), {"mode": mode, "cval": 2.5})
        yield Case(str(op), (spoiled, *rest))
    for wanted in "fd":
        yield Case("convolve", (_noise("B", 9, 33), kernel), {"dtype": wanted})
        yield Case("gaussian_blur", (_noise("H", 9, 33), 1), {"dtype": wanted})
    for sigma in (0, (0, 2), 9):
        yield Case("gaussian_blur", (_noise("B", 7, 20), sigma))
    no_data = np.full((5, 20), -3e38, np.float32)
    yield Case("convolve", (no_data, [[2, 2, -3]]))
    yield Case("convolve", (_noise("f", 5, 20), [[0]]))
    yield Case("convolve", (_noise("f", 5, 20) * 1e30, [[1e-50, 3e-50]]))
    yield Case("convolve", (_noise("H", 5, 20) // 4096 + 65000, [[-1000.3, 1000.8]]))
    yield Case("gaussian_blur", (no_data, 1))
    yield Case("sobel_gradients", (no_data,))
    for dtype, scale in (("f", 1e30), ("f", 1e-30), ("d", 1e200), ("d", 1e-200)):
        yield Case("sobel_gradients", (_noise(dtype, 5, 20) * scale,))


def _rescalings() -> Iterator[Case]:
    hard: list[list[float]] = [
        [7, 7, 7],
        [1e6, 1e6 + 1, 1e6 + 3],
        [-3e38, 0, 3e38],
        [0, 1e-30, 4e-30],
        [1, np.nan, 2],
        [0, 0, 0],
    ]
    hard += [[1, np.inf, 2], [np.inf] * 3, [-np.inf, 0, 1]]
    for op in ("normalize", "standardize"):
        for dtype in "BHfd":
            yield Case(op, (_noise(dtype, 71, 53),))
        for axis in ((0, 1), -1, (0, 2), 1, ()):
            yield Case(op, (_noise("f", 9, 37, 3),), {"axis": axis})
        yield Case(op, (_noise("f", 1_000_003) + 1000,))
        yield Case(op, (_noise("f", 2, 300_007) + np.array([[5], [-90]], "f"),), {"axis": 1})
        for row, dtype in product(hard, "fd"):
            yield Case(op, (np.array(row * 7, dtype),))


def _convolutions() -> Iterator[Case]:
    layers: list[tuple[tuple[int, ...], dict[str, Any]]] = [
        ((19, 6, 3, 3), {"padding": 1}),
        ((8, 6, 1, 1), {"stride": 2}),
        ((4, 3, 2, 3), {"groups": 2, "padding": ((0, 2), (1, 0)), "stride": (1, 2)}),
        ((6, 1, 3, 3), {"groups": 6, "padding": "same", "dilation": (2, 1)}),
    ]
    for (weight, options), layout in product(layers, ("NCHW", "NHWC")):
        x = _noise("f", *((2, 6, 9, 11) if layout == "NCHW" else (2, 9, 11, 6)))
        yield Case(
            "conv2d", (x, _noise("f", *weight), _noise("f", weight[0])), {**options, "layout": layout}, 1e-4
        )
        yield Case("conv2d", (x[0], _noise("f", *weight)), {**options, "layout": layout}, 1e-4)
    for layout in ("NCHW", "NHWC"):  # of a size that suits TF32 units
        yield Case("conv2d", (_noise("f", 32, 32, 32), _noise("f", 64, 32, 3, 3)), {"layout": layout}, 1e-4)
    for activation in Activation:
        options = {"activation": activation, "residual": _noise("f", 1, 20, 4, 5)}
        yield Case("conv2d", (_noise("f", 1, 64, 4, 5), _noise("f", 20, 64, 1, 1) / 3), options)


def cases() -> list[Case]:
    return [*_elementwise(), *_matrices(), *_filters(), *_rescalings(), *_convolutions()]


def _compare(case: Case, found: Array, right: Array) -> None:
    if right.dtype.kind != "f":
        levels = int(right.dtype.kind == "u" and case.tolerance > 0)  # either side may be the one to round up
        np.testing.assert_allclose(found.astype(int), right.astype(int), 0, levels, err_msg=str(case))
        return
    tolerance = case.tolerance * (1e-8 if right.itemsize == 8 else 1)
    largest = float(np.abs(right[np.isfinite(right)]).max(initial=0))
    relative, absolute = (tolerance, 0.0) if case.each else (0.0, tolerance * largest)
    absolute += float(np.finfo(right.dtype).tiny)  # a device may flush smaller values to zero
    np.testing.assert_allclose(found, right, relative, absolute, err_msg=str(case))


def check(backend: AccelerateBackend, case: Case) -> bool:
    """Run a case, and raise AssertionError for a wrong result.

    Return False if the backend does not support it.
    """
    job = describe(case.op, case.args, case.kwargs)
    if lacking(backend, case.op, job) is not None:
        return False
    given = job.arrays[0].copy()
    first = backend.upload(given)
    given[...] = 0
    result = start(backend, case.op, job, {}, first)
    backend.synchronize()
    found, right = fetch(backend, job, result), OPERATORS[case.op].on_cpu(*case.args, **case.kwargs)
    for pair in zip(found, right, strict=True) if job.results > 1 else [(found, right)]:
        _compare(case, *pair)
    np.testing.assert_array_equal(backend.download(first), job.arrays[0], f"{case} changed its input")
    return True


def check_backend(backend: AccelerateBackend) -> list[str]:
    """Check every case, and return the names of those that the backend does not support."""
    everything = cases()
    unsupported = [str(case) for case in everything if not check(backend, case)]
    if len(unsupported) == len(everything):
        raise AssertionError("the backend supports no case")
    return unsupported
