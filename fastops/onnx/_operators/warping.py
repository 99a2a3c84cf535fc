"""Operators that read images between their pixels: GridSample, DeformConv and RoiAlign."""

import math
from collections.abc import Sequence
from functools import reduce
from itertools import product
from typing import Any

import numpy as np

from fastops import formats
from fastops._arrays import Array
from fastops.onnx._graph import MOST_PLACES, Node, Shape, Tensor, checked_shape
from fastops.onnx._operators.arguments import by_place, numbers, unknown_choice
from fastops.onnx._operators.matmul import multiply
from fastops.onnx._operators.registry import Kernel, calling, operator

Tap = tuple[Array, Any]  # indices and their weights

_TAPS = {"nearest": 1, "linear": 2, "bilinear": 2, "cubic": 4, "bicubic": 4}
_CUBIC = -0.75  # Keys' parameter
_FAR = 2**30  # pixels; coordinates are clipped to this, so that they convert to integers
_POINTS, _BLOCK = (
    2**14,
    2**16,
)  # points, and values in all their channels, that are sampled at once: within L2


def _weights(taps: int, t: Array) -> list[Any]:
    """Return the weights of the taps around a point that is `t` beyond a pixel."""
    if taps == 2:
        return [1 - t, t]
    near = [((_CUBIC + 2) * d - (_CUBIC + 3)) * d * d + 1 for d in (t, 1 - t)]
    return [_CUBIC * t * (1 - t) ** 2, *near, _CUBIC * (1 - t) * t * t]


def _padded(node: Node, pixels: Array, length: int, outside: int) -> Array:
    """Return the pixels that stand for `pixels` under the padding mode, with `outside` for a zero."""
    mode = node.attributes.get("padding_mode", "zeros")
    if mode == "zeros":
        return np.where(pixels.view(np.uintp) < length, pixels, outside)
    if mode == "border":
        return pixels.clip(0, length - 1)
    repeated = not node.attributes["align_corners"]  # whether the edge's pixel is seen twice
    period = max(2 * (length - 1 + repeated), 1)
    pixels = pixels % period
    return np.where(pixels < length, pixels, period - repeated - pixels)


def _in_pixels(node: Node, points: Array, lengths: Sequence[int]) -> list[Array]:
    """Return the coordinates along each axis of points that are given as (x, y, z), each from -1 to 1."""
    pairs = zip(points.T[::-1] + 1, lengths, strict=True)
    if node.attributes["align_corners"]:
        return [unit / 2 * (length - 1) for unit, length in pairs]
    return [(unit * length - 1) / 2 for unit, length in pairs]


def _taps(node: Node, places: Sequence[Array], lengths: Sequence[int]) -> list[Tap]:
    """Return the taps of points in a flattened image. An index beyond the image stands for a zero."""
    taps, size, axes = _TAPS[node.attributes.get("mode", "linear")], math.prod(lengths), []
    for axis, length in enumerate(lengths):
        place, stride = places[axis].clip(-_FAR, _FAR), math.prod(lengths[axis + 1 :])
        whole = np.rint(place) if taps == 1 else np.floor(place)
        first = np.fmax(whole, -_FAR).astype(np.intp) - (taps == 4)  # a NaN counts as far outside
        weights = [1] if taps == 1 else _weights(taps, place - whole)
        axes.append([(_padded(node, first + i, length, size) * stride, one) for i, one in enumerate(weights)])
    return [
        (reduce(np.add, (tap[0] for tap in corner)), reduce(np.multiply, (tap[1] for tap in corner)))
        for corner in product(*axes)
    ]


def _sample(planes: Array, taps: Sequence[Tap], out: Array) -> None:
    """Set `out` to the weighted sum of the taps in each plane, whose last value is the zero outside it."""
    count = max(_BLOCK // out.shape[1], 1)
    for first in range(0, len(planes), count):
        some, total = planes[first : first + count], None
        for indices, weights in taps:
            term = some.take(indices, 1, mode="clip")
            if len(taps) > 1:
                term *= weights
            total = term if total is None else np.add(total, term, out=total)
        out[first : first + count] = total


def _lacks_mode(node: Node, _: object) -> str | None:
    if node.dtype.kind in "biu" and node.attributes["mode"] != "nearest":
        return f"interpolation of {node.dtype}"
    return unknown_choice(node, {"mode": _TAPS, "padding_mode": ("zeros", "border", "reflection")})


@operator("GridSample", lacks=_lacks_mode, limits="linear and cubic take floats")
def grid_sample(node: Node, x: Tensor, grid: Tensor) -> Kernel:
    lengths = x.shape[2:]
    if not 1 <= len(lengths) <= 3 or 0 in lengths:
        raise ValueError("X must have one to three spatial axes, none of them empty")
    if grid.ndim != x.ndim or (grid.shape[0], grid.shape[-1]) != (x.shape[0], len(lengths)):
        raise ValueError(f"grid must have the axes and the batch of X, and {len(lengths)} coordinates")

    def run(images: Array, grids: Array, *, out: Array) -> None:
        planes = np.zeros((x.shape[1], math.prod(lengths) + 1), x.dtype)
        for image, points, result in zip(images, grids, out, strict=True):
            planes[:, :-1] = image.reshape(len(planes), -1)
            points, result = points.reshape(-1, len(lengths)), result.reshape(len(planes), -1)
            for some in (slice(first, first + _POINTS) for first in range(0, len(points), _POINTS)):
                _sample(
                    planes, _taps(node, _in_pixels(node, points[some], lengths), lengths), result[:, some]
                )

    return Kernel((*x.shape[:2], *grid.shape[1:-1]), calling(run))


def _undeformed(node: Node, lengths: Shape, window: Shape) -> list[Array]:
    """Return, for each axis, the pixels that a plain convolution reads, as (window, outputs)."""
    rank = len(lengths)
    strides, dilations = (node.attributes.get(name, (1,) * rank) for name in ("strides", "dilations"))
    pads = node.attributes.get("pads", (0, 0) * rank)
    if not len(strides) == len(dilations) == len(pads) / 2 == rank or min(*strides, *dilations) < 1:
        raise ValueError(f"strides, dilations and pads must suit {rank} axes")
    if max(map(abs, pads)) > MOST_PLACES:
        raise ValueError(f"pads is {list(pads)}, beyond the limit of {MOST_PLACES:,}")
    ends = [lengths[i] + pads[rank + i] - dilations[i] * (window[i] - 1) for i in range(rank)]
    return [
        np.add.outer(np.arange(window[i]) * dilations[i], np.arange(-pads[i], ends[i], strides[i]))
        for i in range(rank)
    ]


@operator("DeformConv", limits="two spatial axes")
def deformable_conv(node: Node, x: Tensor, w: Tensor, offset: Tensor, *others: Tensor | None) -> Kernel:
    (bias, mask), groups, fields = (
        by_place(others, 2),
        node.attributes["group"],
        node.attributes["offset_group"],
    )
    if x.ndim != 4 or w.ndim != 4 or 0 in (*x.shape[1:], *w.shape):
        raise ValueError("X must be images and W their filters, neither of them empty")
    (batch, channels), lengths, window = x.shape[:2], x.shape[2:], w.shape[2:]
    if min(groups, fields) < 1 or channels != groups * w.shape[1] or w.shape[0] % groups or channels % fields:
        raise ValueError(f"group is {groups} and offset_group is {fields}, which do not suit X and W")
    rows, columns = _undeformed(node, lengths, window)
    size, count = (rows.shape[1], columns.shape[1]), fields * math.prod(window)
    wanted = {"offset": (batch, 2 * count, *size), "B": w.shape[:1], "mask": (batch, count, *size)}
    for (name, shape), given in zip(wanted.items(), (offset, bias, mask), strict=True):
        if given and given.shape != shape:
            raise ValueError(f"{name} must have the shape {shape}")
    patches = checked_shape((fields, channels // fields, math.prod(window) * math.prod(size)))

    def run(images: Array, filters: Array, offsets: Array, *rest: Array, out: Array) -> None:
        (biases, masks), samples = by_place(rest, 2), np.empty(patches, x.dtype)
        planes = np.zeros((*patches[:2], math.prod(lengths) + 1), x.dtype)
        for entry in range(batch):
            planes[..., :-1] = images[entry].reshape(*patches[:2], -1)
            for field, shifts in enumerate(offsets[entry].reshape(fields, *window, 2, *size)):
                down = shifts[:, :, 0] + rows[:, None, :, None].astype(x.dtype)
                across = shifts[:, :, 1] + columns[:, None].astype(x.dtype)
                _sample(planes[field], _taps(node, (down.ravel(), across.ravel()), lengths), samples[field])
            if masks is not None:
                samples *= masks[entry].reshape(fields, 1, -1)
            matrices = filters.reshape(groups, len(filters) // groups, -1)
            result = out[entry].reshape(*matrices.shape[:2], -1)
            multiply(matrices, samples.reshape(groups, matrices.shape[2], -1), out=result)
        if biases is not None:
            out += biases[:, None, None]

    return Kernel((batch, w.shape[0], *size), calling(run))


@operator("AffineGrid", reads=(1,))
def affine_grid(node: Node, theta: Tensor, size: Tensor) -> Kernel:
    given = numbers(size, "size")
    lengths, rank = given[2:], len(given) - 2
    if rank not in (2, 3) or theta.shape != (given[0], rank, rank + 1):
        raise ValueError(
            f"size is {list(given)}, but theta must be (batch, 2, 3) for 4 values or (batch, 3, 4) for 5"
        )

    def run(matrices: Array, _: Array, *, out: Array) -> None:
        columns = np.expand_dims(matrices, tuple(range(1, rank + 1)))
        total = columns[..., -1]
        for axis, (steps, n) in enumerate(zip(np.indices(lengths, sparse=True), lengths, strict=True)):
            unit = 2 * steps / max(n - 1, 1) if node.attributes["align_corners"] else (2 * steps + 1) / n
            total = total + (unit[..., None] - 1) * columns[..., rank - 1 - axis]
        out[...] = total

    return Kernel((given[0], *lengths, rank), calling(run))


def _bin_taps(node: Node, start: Any, end: Any, bins: int, length: int) -> Tap:
    """Return the pixels and weights of a region's samples along one axis, each as (bins, taps)."""
    if node.attributes.get("coordinate_transformation_mode") == "half_pixel":
        start, extent = start - 0.5, (end - 0.5) - (start - 0.5)
    else:
        extent = max(end - start, 1)
    width = extent / bins
    count = node.attributes["sampling_ratio"] or np.ceil(width)
    if not (np.isfinite(extent) and count * bins <= MOST_PLACES):
        raise ValueError(f"a region from {start} to {end} takes more than {MOST_PLACES:,} samples")
    within_bin = (np.arange(max(count, 1), dtype=start.dtype) + 0.5) * width / max(count, 1)
    places = start + np.arange(bins, dtype=start.dtype)[:, None] * width + within_bin
    inside = (places >= -1) & (places <= length) & (count > 0)
    places = places.clip(0, length - 1)
    low = places.astype(np.intp)
    beyond = np.where(inside, places - low, 0)
    return np.hstack([low, np.minimum(low + 1, length - 1)]), np.hstack([inside - beyond, beyond])


def _averaging(pixels: Array, weights: Array, dtype: Any) -> tuple[slice, Array]:
    """Return the span of pixels that the taps cover, and the (bins, span) matrix that averages them."""
    first, end, bins = pixels.min(), pixels.max() + 1, len(pixels)
    cells = np.arange(bins)[:, None] * (end - first) + (pixels - first)
    sums = np.bincount(cells.ravel(), weights.ravel(), bins * (end - first))
    return slice(first, end), (sums.reshape(bins, -1) / (pixels.shape[1] // 2)).astype(dtype)


def _average_region(image: Array, rows: Tap, columns: Tap, out: Array) -> None:
    """Pool a region of a channels-last image. Samples on a grid separate into two matrix products."""
    (span_y, down), (span_x, across) = _averaging(*rows, image.dtype), _averaging(*columns, image.dtype)
    region = image[span_y, span_x]
    strips = np.empty((len(down), *region.shape[1:]), image.dtype)
    multiply(down, region.reshape(len(region), -1), out=strips.reshape(len(down), -1))
    multiply(across, strips, out=(bins := np.empty((*out.shape[1:], len(out)), image.dtype)))
    out[...] = bins.transpose(2, 0, 1)


def _max_region(image: Array, rows: Tap, columns: Tap, out: Array) -> None:
    """Pool as ONNX's reference does: by the largest weighted tap, not the largest interpolated sample."""
    out.fill(-np.inf)
    for pixels, weights in zip(rows[0].T, rows[1].T, strict=True):
        terms = image[pixels[:, None, None], columns[0]] * (weights[:, None, None] * columns[1])[..., None]
        np.maximum(out, terms.max(2).transpose(2, 0, 1), out=out)


_POOLS = {"avg": _average_region, "max": _max_region}
_ROI_CHOICES = {"mode": tuple(_POOLS), "coordinate_transformation_mode": ("half_pixel", "output_half_pixel")}


@operator("RoiAlign", lacks=lambda node, _: unknown_choice(node, _ROI_CHOICES))
def roi_align(node: Node, x: Tensor, rois: Tensor, batch_indices: Tensor) -> Kernel:
    if x.ndim != 4 or 0 in x.shape[2:] or batch_indices.ndim != 1 or rois.shape != (batch_indices.size, 4):
        raise ValueError("X must be images, rois (regions, 4) and batch_indices (regions,)")
    height, width = node.attributes["output_height"], node.attributes["output_width"]
    if node.attributes["sampling_ratio"] < 0:
        raise ValueError("sampling_ratio is negative")
    pool = _POOLS[node.attributes["mode"]]

    def run(images: Array, boxes: Array, owners: Array, *, out: Array) -> None:
        for owner in np.unique(owners):
            if not 0 <= owner < len(images):
                raise ValueError(f"batch_indices has {owner}, but there are {len(images)} images")
            image = formats.transpose(images[owner], (1, 2, 0))
            for region in np.flatnonzero(owners == owner):
                left, top, right, bottom = boxes[region] * node.attributes["spatial_scale"]
                rows = _bin_taps(node, top, bottom, height, x.shape[2])
                pool(image, rows, _bin_taps(node, left, right, width, x.shape[3]), out[region])

    return Kernel((rois.shape[0], x.shape[1], height, width), calling(run))
