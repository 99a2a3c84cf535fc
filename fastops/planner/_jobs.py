"""The operations: each one's CPU operator, and a function of the same signature that describes a call.

Describing looks at shapes and dtypes only, and raises the operator's own errors.
"""

import inspect
import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from fastops import elementwise, image, nn
from fastops._arrays import FLOAT32, Array, unmasked
from fastops._cost_model.ladders import Load
from fastops._filtering.nan_policy import NanPolicy, as_nan_policy
from fastops._kernels.tensor.drivers import swaps_last_runs
from fastops.formats import permutation, transpose
from fastops.image._arguments import filter_dtype, float_dtype
from fastops.image._batches import as_images, as_values, row_axis
from fastops.image._filters import as_kernel, border, gaussian_radii
from fastops.image._normalization import Axis, reduced_axes
from fastops.nn._arguments import as_float32
from fastops.nn._convolution import describe_convolution
from fastops.nn._matrices import product_shape
from fastops.planner._stencils import MODES, arithmetic_for

# Estimates, which weigh the parts of a call's work against each other. The times come from the probes.
_PIXEL_OVERHEAD = 8  # taps that take as long as the rest of a filter's work on a pixel
_WEIGHT_PACKING = 20  # multiplications by a weight that take as long as rearranging it
# Estimates of where one probe stands for a call better than another.
_LANES = 16  # of the widest vector, which a product with fewer columns does not fill
_STEM_CHANNELS = 4  # at most, in a network's first layer, which is not timed as a 3x3 one

COMPARISONS = ("equal", "not_equal")
BINARY = ("add", "subtract", "multiply", "divide", "power", *COMPARISONS)
LIKE = {"subtract": "add", "multiply": "add", "not_equal": "equal"}  # in cost
_NAMES = {"B": "levels", "H": "levels", "h": "float32", "e": "float32", "f": "float32", "d": "float64"}


class Job(NamedTuple):
    """A call in the form that backends take, which is also a valid call of the CPU's operator."""

    arrays: tuple[Array, ...]
    options: dict[str, Any]
    shape: tuple[int, ...]  # of each result
    dtype: np.dtype[Any]
    arithmetic: np.dtype[Any]
    load: Load
    scratch: float = 0  # bytes on the device, at most
    results: int = 1
    named: tuple[tuple[str, Array], ...] = ()  # arrays that go by keyword
    cpu_load: Load | None = None  # if the CPU has a short cut
    padded_bytes: int = 0  # of a filter's image with its border, which is a part of the scratch
    cpu_only: str = ""  # why no device may take it

    @property
    def inputs(self) -> tuple[Array, ...]:
        return self.arrays + tuple([array for _, array in self.named]) if self.named else self.arrays

    @property
    def result_bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def _binary(op: str, a: ArrayLike, b: ArrayLike) -> Job:
    left, right, dtype = elementwise.promoted(a, b)
    shape = left.shape if left.shape == right.shape else elementwise.broadcast_shape(left, right)
    size, name = math.prod(shape), _NAMES[dtype.char]
    load, cpu_load = Load(f"{LIKE.get(op, op)} {name}", 1, size, size), None
    if op == "power" and type(b) in (int, float) and b in (-1, 0, 0.5, 1, 2):  # which take one operation
        cpu_load = load._replace(kind=f"divide {name}")
    return Job(
        (left, right),
        {},
        shape,
        np.dtype(bool) if op in COMPARISONS else dtype,
        dtype,
        load,
        cpu_load=cpu_load,
    )


def _matmul(a: ArrayLike, b: ArrayLike) -> Job:
    a, b = as_float32(a, "a"), as_float32(b, "b")
    shape, depth = product_shape(a, b)[1], a.shape[-1]
    rows, columns = a.shape[-2] if a.ndim > 1 else 1, b.shape[-1] if b.ndim > 1 else 1
    size = math.prod(shape)
    kind, count = ("narrow matmul", columns) if columns < _LANES else ("matmul", min(rows, depth))
    return Job((a, b), {}, shape, FLOAT32, FLOAT32, Load(kind, count, a.size + b.size + size, size * depth))


def _transpose(x: ArrayLike, axes: Sequence[int] | None = None) -> Job:
    x = unmasked(x, "x")
    order = permutation(x, axes)
    load = Load("transpose" if swaps_last_runs(order) else "permute", x.itemsize, x.size, x.size)
    return Job((x,), {"axes": order}, x.transpose(order).shape, x.dtype, x.dtype, load)


def _filter(
    op: str,
    source: Array,
    options: dict[str, Any],
    windows: Sequence[tuple[int, ...]],
    taps: int,
    mode: str,
    cval: float,
    dtype: DTypeLike | None,
) -> Job:
    (code, cval), dtype = border(mode, cval), filter_dtype(source, dtype)
    arithmetic = arithmetic_for(source.dtype, dtype, options.get("kernel"), cval)
    name = _NAMES[(dtype if arithmetic is FLOAT32 else arithmetic).char]
    height, width, *channels = source.shape[row_axis(source.ndim) :]
    padded = max((height + h) * (width + w) for h, w in windows) * math.prod(channels)
    load = Load(f"{op} {name}", max(taps, 1), source.size, source.size * (taps + _PIXEL_OVERHEAD))
    options |= {"mode": MODES[code], "cval": cval, "dtype": dtype}
    scratch, padded_bytes = (padded + 2 * source.size) * arithmetic.itemsize, padded * arithmetic.itemsize
    job = Job((source,), options, source.shape, dtype, arithmetic, load, scratch, padded_bytes=padded_bytes)
    return job._replace(cpu_only="image is a batch") if source.ndim == 4 else job


def _convolve(
    image: ArrayLike,
    kernel: ArrayLike,
    *,
    mode: str = "reflect",
    cval: float = 0.0,
    dtype: DTypeLike | None = None,
) -> Job:
    source, weights = as_images(image), as_kernel(kernel).astype(np.float64)
    taps = int(np.count_nonzero(weights))
    return _filter("convolve", source, {"kernel": weights}, [weights.shape], taps, mode, cval, dtype)


def _gaussian_blur(
    image: ArrayLike,
    sigma: float | Sequence[float],
    *,
    mode: str = "reflect",
    cval: float = 0.0,
    dtype: DTypeLike | None = None,
) -> Job:
    source = as_images(image)
    (down, above), (across, beside) = gaussian_radii(sigma, source.shape)
    windows, taps = [(2 * above, 0), (0, 2 * beside)], 2 * (above + beside + 1)
    return _filter("gaussian_blur", source, {"sigma": (down, across)}, windows, taps, mode, cval, dtype)


def _sobel_gradients(image: ArrayLike, *, mode: str = "reflect", cval: float = 0.0) -> Job:
    source = as_images(image)
    job = _filter("sobel_gradients", source, {}, [(2, 2)], 1, mode, cval, float_dtype(source))
    del job.options["dtype"]
    return job._replace(results=3)


def _rescaling(op: str, image: ArrayLike, *, axis: Axis = None, nan_policy: str = "propagate") -> Job:
    source = as_values(image)
    axes, dtype = tuple(sorted(reduced_axes(axis, source.ndim))), float_dtype(source)
    kind = f"{op} {_NAMES[source.dtype.char]}"
    if axes and axes[0] != source.ndim - len(axes):
        kind += " interleaved"
    load = Load(kind, 1, source.size, source.size)
    job = Job((source,), {"axis": axes}, source.shape, dtype, dtype, load, 4 * source.size * dtype.itemsize)
    if (policy := as_nan_policy(nan_policy)) is NanPolicy.PROPAGATE:
        return job
    return job._replace(options={"axis": axes, "nan_policy": policy}, cpu_only=f"nan_policy is '{policy}'")


def _conv2d(x: ArrayLike, weight: ArrayLike, bias: ArrayLike | None = None, **options: Any) -> Job:
    x, weight, named, options, shape = describe_convolution(x, weight, bias, **options)
    size, (filters, channels, *window), groups = math.prod(shape), weight.shape, options["groups"]
    kind = "depthwise" if channels == 1 and groups > 1 else "conv2d"
    plain = groups == 1 and options["stride"] == options["dilation"] == (1, 1)
    if plain and window == [3, 3] and channels > _STEM_CHANNELS:
        kind = "3x3"
    work = (size + _WEIGHT_PACKING * filters) * (weight.size // filters)
    load = Load(f"{kind} {options['layout']}", filters // groups, (x.size + size) / 2, work)
    return Job(
        (x, weight), options, shape, FLOAT32, FLOAT32, load, weight.nbytes + x.nbytes + 4 * size, named=named
    )


class Operator(NamedTuple):
    on_cpu: Callable[..., Any]
    describe: Callable[..., Job]


OPERATORS = {
    **{op: Operator(getattr(elementwise, op), partial(_binary, op)) for op in BINARY},
    "matmul": Operator(nn.matmul, _matmul),
    "transpose": Operator(transpose, _transpose),
    "convolve": Operator(image.convolve, _convolve),
    "gaussian_blur": Operator(image.gaussian_blur, _gaussian_blur),
    "sobel_gradients": Operator(image.sobel_gradients, _sobel_gradients),
    "normalize": Operator(image.normalize, partial(_rescaling, "normalize")),
    "standardize": Operator(image.standardize, partial(_rescaling, "standardize")),
    "conv2d": Operator(nn.conv2d, _conv2d),
}


def operation_name(op: str) -> str:
    name = op.strip().lower() if isinstance(op, str) else None
    if name is None or name not in OPERATORS:
        raise ValueError(f"op is {op!r}, not one of {', '.join(OPERATORS)}")
    return name


def describe(op: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Job:
    for value in (*args, *kwargs.values()):
        if isinstance(value, Iterator):
            raise TypeError(f"{op}: the planner reads arguments twice, so {value!r} must be a tuple or list")
    try:
        return OPERATORS[op].describe(*args, **kwargs)
    except TypeError:
        try:
            inspect.signature(OPERATORS[op].on_cpu).bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{op}: {error}") from None
        raise
