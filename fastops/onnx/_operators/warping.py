"""Operators that read images between their pixels: GridSample, DeformConv and RoiAlign."""

import math

import numpy as np

from fastops._arrays import FLOAT64, Array, output_for
from fastops._kernels.operators import drivers
from fastops.onnx._graph import MOST_PLACES, Node, Shape, Tensor, checked_shape
from fastops.onnx._operators.arguments import by_place, numbers, unknown_choice
from fastops.onnx._operators.matmul import multiply
from fastops.onnx._operators.registry import Kernel, calling, operator

_TAPS = {"nearest": 1, "linear": 2, "bilinear": 2, "cubic": 4, "bicubic": 4}
_EXACT = 2**24  # float32 holds every integer up to this
_BILINEAR_AT_PIXELS = _TAPS["linear"], drivers.PADDINGS["zeros"], drivers.UNITS["pixels"]


def _lacks_mode(node: Node, _: object) -> str | None:
    if node.dtype.kind in "biu" and node.attributes["mode"] != "nearest":
        return f"interpolation of {node.dtype}"
    return unknown_choice(node, {"mode": _TAPS, "padding_mode": drivers.PADDINGS})


def _sample_integers(images: Array, points: Array, out: Array, *how: int) -> None:
    """Sample an image of the pixels' numbers, in which 0 is outside, and then take those pixels."""
    size = math.prod(images.shape[2:])
    dtype = points.dtype if size <= _EXACT else FLOAT64
    numbered = np.arange(1, size + 1, dtype=dtype).reshape(1, 1, *images.shape[2:])
    chosen = np.empty(points.shape[1], dtype)
    for image, some, result in zip(images, points, out, strict=True):
        drivers.sample_points(numbered, some[None].astype(dtype), chosen, *how)
        taken = image.reshape(len(image), size)[:, chosen.astype(np.intp) - 1]
        result[...] = (taken * (chosen > 0)).reshape(result.shape)


@operator("GridSample", lacks=_lacks_mode, limits="linear and cubic take floats")
def grid_sample(node: Node, x: Tensor, grid: Tensor) -> Kernel:
    lengths = x.shape[2:]
    if not 1 <= len(lengths) <= 3 or 0 in lengths:
        raise ValueError("X must have one to three spatial axes, none of them empty")
    if grid.ndim != x.ndim or (grid.shape[0], grid.shape[-1]) != (x.shape[0], len(lengths)):
        raise ValueError(f"grid must have the axes and the batch of X, and {len(lengths)} coordinates")

    how = (
        _TAPS[node.attributes["mode"]],
        drivers.PADDINGS[node.attributes["padding_mode"]],
        drivers.UNITS["centres" if node.attributes["align_corners"] else "edges"],
    )

    def run(images: Array, grids: Array, *, out: Array) -> None:
        points = grids.reshape(len(images), -1, len(lengths))[..., ::-1]  # they are given as (x, y, z)
        if x.dtype.kind == "f":
            drivers.sample_points(images, points.astype(x.dtype, copy=False), out, *how)
        else:
            _sample_integers(images, points, out, *how)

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
        (biases, masks), samples = by_place(rest, 2), output_for(None, patches, x.dtype)
        places = np.empty((fields, 2, *window, *size), x.dtype)
        points = places.reshape(fields, 2, -1).swapaxes(1, 2)
        for entry in range(batch):
            shifts = offsets[entry].reshape(fields, *window, 2, *size)
            np.add(shifts[:, :, :, 0], rows[:, None, :, None].astype(x.dtype), out=places[:, 0])
            np.add(shifts[:, :, :, 1], columns[:, None].astype(x.dtype), out=places[:, 1])
            planes = images[entry].reshape(*patches[:2], *lengths)
            drivers.sample_points(planes, points, samples, *_BILINEAR_AT_PIXELS)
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
        # A row of the grid is (1, y, z) times three rows: the offset plus x's share, and the two slopes.
        *outer, across = (
            (
                2 * np.arange(n) / max(n - 1, 1)
                if node.attributes["align_corners"]
                else (2 * np.arange(n) + 1) / n
            )
            - 1
            for n in lengths
        )
        left = np.ones((*lengths[:-1], rank), theta.dtype)
        right = np.empty((len(matrices), rank, len(across), rank), theta.dtype)
        right[:, 0] = across[:, None] * matrices[:, None, :, 0] + matrices[:, None, :, -1]
        for axis, units in enumerate(np.ix_(*outer)[::-1], 1):
            left[..., axis], right[:, axis] = units, matrices[:, None, :, axis]
        left, right = left.reshape(-1, rank), right.reshape(len(matrices), rank, -1)
        multiply(left, right, out=out.reshape(len(matrices), len(left), -1))

    return Kernel((given[0], *lengths, rank), calling(run))


def _spans(node: Node, boxes: Array, bins: tuple[int, int]) -> Array:
    """Return each region's left, top, width and height, in pixels. `bins` is across and down."""
    corners = boxes * boxes.dtype.type(node.attributes["spatial_scale"])
    if node.attributes.get("coordinate_transformation_mode") == "half_pixel":
        corners -= 0.5
        extents = corners[:, 2:] - corners[:, :2]
    else:
        extents = np.maximum(corners[:, 2:] - corners[:, :2], 1)
    counts = node.attributes["sampling_ratio"] or np.ceil(extents / bins)
    if not (
        fine := (np.isfinite(extents) & (np.multiply(counts, bins, dtype=float) <= MOST_PLACES)).all(1)
    ).all():
        raise ValueError(
            f"the region {boxes[fine.argmin()].tolist()} takes more than {MOST_PLACES:,} samples"
        )
    return np.hstack([corners[:, :2], extents])


_ROI_CHOICES = {"mode": ("avg", "max"), "coordinate_transformation_mode": ("half_pixel", "output_half_pixel")}


@operator("RoiAlign", lacks=lambda node, _: unknown_choice(node, _ROI_CHOICES))
def roi_align(node: Node, x: Tensor, rois: Tensor, batch_indices: Tensor) -> Kernel:
    if x.ndim != 4 or 0 in x.shape[2:] or batch_indices.ndim != 1 or rois.shape != (batch_indices.size, 4):
        raise ValueError("X must be images, rois (regions, 4) and batch_indices (regions,)")
    height, width = node.attributes["output_height"], node.attributes["output_width"]
    if node.attributes["sampling_ratio"] < 0:
        raise ValueError("sampling_ratio is negative")
    how = node.attributes["sampling_ratio"], node.attributes["mode"] == "max"

    def run(images: Array, boxes: Array, owners: Array, *, out: Array) -> None:
        drivers.align_regions(images, _spans(node, boxes, (width, height)), owners, out, *how)

    return Kernel((rois.shape[0], x.shape[1], height, width), calling(run))
