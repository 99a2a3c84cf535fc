"""Records the calls that the filters would make to their drivers, as chains of steps that round alike.

Each rule takes the source's node, the target and the call's other arguments. It returns the steps, or the
reason why the filter runs on its own.
"""

import copy
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

import numpy as np

from fastops._arrays import FLOAT32, FLOAT64, Array
from fastops._filtering import execution, ordering
from fastops._filtering.borders import CONSTANT
from fastops._filtering.execution import AxisPass
from fastops._filtering.ordering import Window
from fastops._fusion.graph import (
    FUSED_DTYPES,
    Dtype,
    Node,
    empty_in_order,
    in_c_order,
    leaf,
    memory_order,
    packed_strides,
)
from fastops._fusion.pointwise import BOOL
from fastops._fusion.stencils import Conversion, Stencil
from fastops._fusion.trace import StandIn, Trace, are_small, lend, replaced, values_of
from fastops._kernels.filters.drivers import inspect_correlate, inspect_separable
from fastops._kernels.fusion.drivers import LONGEST_FUSED_BOX
from fastops.image import _filters as image_filters
from fastops.image._batches import row_axis
from fastops.ndimage import _binary
from fastops.ndimage._propagation import Structure
from fastops.runtime.precision import Precision, active_precision, use_precision

Steps = list[Conversion | Stencil]

# Beyond these, the filters' own methods save more than an array between costs.
_MOST_WEIGHTS = 1024
_MOST_EXTREME_CELLS = 64
_MOST_RANKED_CELLS = 32
_MOST_BINARY_CELLS = 128  # of all iterations together
_TOO_LARGE = "its window is large enough to be faster on its own"
_LAYOUT = "its rounding depends on the layout of its arrays"
_UINT8 = np.dtype(np.uint8)


def _window(size: int, origin: int, mode: int) -> Window:
    return size // 2 + origin, (size - 1) // 2 - origin, mode


def _filtered(windows: Sequence[Window]) -> tuple[tuple[int, Window], ...]:
    return tuple((axis, window) for axis, window in enumerate(windows) if window[0] + window[1])


def _layout(array: Any) -> tuple[Any, Any, Dtype]:
    return array.shape, array.strides, array.dtype


def _is_exact(source: Node, target: Any, rounds: bool) -> bool:
    return not rounds and not (
        active_precision() is Precision.FAST and source.dtype.kind == target.dtype.kind == "f"
    )


def _stored(stencils: Sequence[Stencil], source: Dtype, target: Dtype, rounds: bool) -> Steps:
    """Return stencils of one work type between their conversions, from the source and to the target."""
    first: Steps = [] if source == stencils[0].work else [Conversion("load", source, stencils[0].work)]
    result = stencils[-1].result
    last: Steps = [] if result == target else [Conversion("round" if rounds else "truncate", result, target)]
    return [*first, *stencils, *last]


def _sums(family: Any, windows: Any, work: Dtype, cval: float, target: Dtype, exact: bool) -> Stencil:
    """Return a stencil of weighted sums, as yet without its weights."""
    constant = work.type(cval if any(mode == CONSTANT for _, (_, _, mode) in windows) else 0).tobytes()
    stencil = Stencil(family, windows, work, constant, exact=exact, divides=exact and target.kind != "f")
    if target != FLOAT32:
        return stencil
    return (
        stencil._replace(store="narrowed")
        if exact
        else stencil._replace(watched="overflow" if work == FLOAT32 else "")
    )


def _passes(
    source: Node, target: Any, passes: list[AxisPass], cval: float, rounds: bool = False
) -> Steps | str:
    if any(weights.is_box and weights.size > LONGEST_FUSED_BOX for _, weights, _, _ in passes):
        return _TOO_LARGE
    if not passes:
        return "it only copies"
    exact, in_float64 = _is_exact(source, target, rounds), True
    stages = [passes] if target.dtype.kind == "f" else [[one] for one in passes]
    if not exact:
        found = inspect_separable(_layout(source), _layout(target), passes, cval, rounds, True)
        if found is None:
            return _LAYOUT
        in_float64, stages = found
    work = FLOAT64 if in_float64 else FLOAT32
    return _chain(tuple(map(tuple, stages)), source.dtype, work, target.dtype, cval.hex(), exact, rounds)


@lru_cache(maxsize=256)
def _chain(
    stages: tuple[tuple[AxisPass, ...], ...],
    source: Dtype,
    work: Dtype,
    target: Dtype,
    cval: str,
    exact: bool,
    rounds: bool,
) -> Steps:
    """Return the steps of passes that are stored in the target's type after each stage.

    `cval` is in hexadecimal, so that the cache tells 0.0 from -0.0.
    """
    steps: Steps = []
    for stage in stages:
        stencils: list[Stencil] = []
        for axis, weights, origin, mode in stage:
            windows = ((axis, _window(weights.size, origin, mode)),)
            stencil = _sums("pass", windows, work, float.fromhex(cval), target, exact)
            between = stencil.store == "narrowed" and len(stencils) < len(stage) - 1
            stencils.append(stencil._replace(weights=weights, store="rounded" if between else stencil.store))
        steps += _stored(stencils, target if steps else source, target, rounds)
    return steps


def _dense(
    source: Node,
    target: Any,
    weights: Array,
    origins: Sequence[int],
    mode: int,
    cval: float,
    rounds: bool = False,
) -> Steps | str:
    windows = _filtered(
        [_window(size, origin, mode) for size, origin in zip(weights.shape, origins, strict=False)]
    )
    if weights.size > _MOST_WEIGHTS:
        return _TOO_LARGE
    exact = _is_exact(source, target, rounds)
    in_float64, negligible, down = inspect_correlate(
        _layout(source), _layout(target), (weights, origins, mode), cval, rounds, not exact
    )
    members = ~(np.abs(weights) <= negligible)
    if not windows or not members.any():
        return "it has no neighbours to add"
    if down is None:
        return _LAYOUT
    stencil = _sums("weights", windows, FLOAT64 if in_float64 else FLOAT32, cval, target.dtype, exact)
    values = weights[members].astype(stencil.work).tobytes()
    stencil = stencil._replace(members=b"" if members.all() else members.tobytes(), values=values, down=down)
    return _stored([stencil], source.dtype, target.dtype, rounds)


def _box_extreme(
    source: Node, target: Any, windows: list[Window], constant: Array, largest: bool
) -> Steps | str:
    if any(before + after >= _MOST_EXTREME_CELLS for before, after, _ in windows):
        return _TOO_LARGE
    return [
        Stencil("extreme", (window,), constant.dtype, constant.tobytes(), choice=largest)
        for window in _filtered(windows)
    ] or "it only copies"


def _over_cells(
    family: Any, windows: Sequence[Window], cells: Array, constant: Array, choice: int
) -> Stencil:
    members = np.asarray(cells != 0).tobytes()
    return Stencil(
        family, _filtered(windows), constant.dtype, constant.tobytes(), members=members, choice=choice
    )


def _footprint_extreme(
    source: Node,
    target: Any,
    windows: list[Window],
    cells: Array,
    heights: Array | None,
    constant: Array,
    largest: bool,
) -> Steps | str:
    if np.count_nonzero(cells) > _MOST_EXTREME_CELLS or cells.size > _MOST_WEIGHTS:
        return _TOO_LARGE
    if not _filtered(windows):
        return "it has no neighbours"
    stencil = _over_cells("extreme", windows, cells, constant, largest)
    return [stencil if heights is None else stencil._replace(values=heights[cells].tobytes())]


def _rank(
    source: Node, target: Any, windows: list[Window], cells: Array, constant: Array, rank: int
) -> Steps | str:
    if np.count_nonzero(cells) > _MOST_RANKED_CELLS or cells.size > _MOST_WEIGHTS:
        return _TOO_LARGE
    return [_over_cells("rank", windows, cells, constant, rank)]


def _binary_steps(structure: Structure, erodes: bool, border: bool) -> Steps | None:
    """Return one erosion or dilation of zeros and ones, as their minimum or maximum."""
    cells, constant = np.frombuffer(structure.elements, bool), np.array(border, _UINT8)
    windows = [
        (at, size - 1 - at, CONSTANT) for at, size in zip(structure.centre, structure.shape, strict=True)
    ]
    if not cells.any() or not _filtered(windows):
        return None
    if cells.all():
        return [
            Stencil("extreme", (one,), _UINT8, constant.tobytes(), choice=not erodes)
            for one in _filtered(windows)
        ]
    return [_over_cells("extreme", windows, cells, constant, not erodes)]


def _binary_stages(
    source: Node,
    target: Any,
    stages: Sequence[tuple[bool, Structure]],
    count: int,
    border: bool,
    allowed: Any,
) -> Steps | str:
    if allowed is not None or count < 1:
        return "it has a mask, or repeats until nothing changes"
    if count * sum(len(structure.elements) for _, structure in stages) > _MOST_BINARY_CELLS:
        return _TOO_LARGE
    steps: Steps = [Conversion("truth", source.dtype, BOOL)]
    for erodes, structure in stages:
        if (once := _binary_steps(structure, erodes, border)) is None:
            return "it has no neighbours"
        steps += once * count
    return steps


def _sobel(source: Node, target: Any, result: int, mode: int, cval: float) -> Steps | str:
    first = row_axis(len(source.shape))
    work, windows = target.dtype, ((first, (1, 1, mode)), (first + 1, (1, 1, mode)))
    if not abs(cval) <= np.finfo(work).max.item():
        return "its border is beyond the range of its type"
    stencil = Stencil("sobel", windows, work, work.type(cval).tobytes(), choice=result, watched="range")
    return _stored([stencil], source.dtype, work, False)


def _one_gradient(source: Array, target: Array, result: int, mode: int, cval: float) -> None:
    targets = [target if i == result else np.empty_like(target) for i in range(3)]
    image_filters.run_sobel(source, targets[0], targets[1], targets[2], mode, cval)


_RULES: dict[Callable[..., Any], Callable[..., Steps | str]] = {
    getattr(function, "__wrapped__", function): rule
    for function, rule in (
        (execution.run_passes, _passes),
        (execution.run_dense, _dense),
        (ordering.run_minmax_box, _box_extreme),
        (ordering.run_minmax_footprint, _footprint_extreme),
        (ordering.run_rank, _rank),
        (_binary.run_stages, _binary_stages),
        (_one_gradient, _sobel),
    )
}


def _rounds_by_layout(step: Conversion | Stencil) -> bool:
    return isinstance(step, Stencil) and step.family in ("pass", "weights") and not step.exact


def _are_in_c_order(source: Node, target: Any) -> bool:
    is_packed: bool = target.strides == packed_strides(source.shape, target.dtype.itemsize)
    return is_packed and min(source.strides) >= 0 and in_c_order(source.shape, source.strides)


def _node(
    function: Callable[..., Any],
    source: Node,
    target: Any,
    rest: Sequence[Any],
    options: dict[str, Any],
    in_place: Callable[[], bool],
) -> Node | str:
    """Return the node of a filter's result, or the reason why there is none."""
    rule = _RULES.get(function)
    if rule is None:
        return "it is faster on its own"
    if target.dtype not in FUSED_DTYPES or (target.dtype == BOOL and rule in (_passes, _dense)):
        return f"its output has the dtype {target.dtype}"
    steps = rule(source, target, *rest, **options)
    if isinstance(steps, str):
        return steps
    if any(map(_rounds_by_layout, steps)) and (in_place() or not _are_in_c_order(source, target)):
        return _LAYOUT
    precision, kept = active_precision(), [copy.copy(one) if type(one) is np.ndarray else one for one in rest]

    def run(target: Array, source: Array) -> None:
        with use_precision(precision):
            function(source, target, *kept, **options)

    dtype = BOOL if rule is _binary_stages else target.dtype
    strides = packed_strides(source.shape, dtype.itemsize)
    return Node("filter", tuple(steps), [source], source.shape, dtype, strides, run)


def _run_alone(
    trace: Trace, function: Callable[..., Any], cause: str, source: Any, *args: Any, **options: Any
) -> Any:
    """Call a filter on true arrays. It overwrites its targets, so what they held need not be computed."""
    trace.compute(source, f"a filter is not fused, since {cause}")
    for target in args:
        if trace.is_replaceable(target) and target._storage.node.array is None:
            old = target._storage.node
            target._storage.node = leaf(empty_in_order(old.shape, old.dtype, memory_order(old.strides)))
    return function(
        replaced(source, values_of),
        *(lend(one) if isinstance(one, StandIn) else one for one in args),
        **options,
    )


def record(
    trace: Trace, function: Callable[..., Any], source: Any, target: Any, *rest: Any, **options: Any
) -> Any:
    """Record a call of a `fusable` function, or else make it."""
    is_plain = isinstance(target, StandIn) or type(target) is np.ndarray
    node = None if are_small([source, target]) else trace.operand(source)
    if not isinstance(node, Node) or not node.shape or not is_plain:
        return _run_alone(trace, function, "a stage cannot take its arrays", source, target, *rest, **options)
    if function is execution.run_two_terms.__wrapped__ and _is_exact(node, target, False):  # type: ignore[attr-defined]
        return False  # the caller then makes each term, and adds them
    calls = [(function, target, rest)]
    if function is image_filters.run_sobel.__wrapped__:  # type: ignore[attr-defined]
        calls = [(_one_gradient, one, (i, *rest[2:])) for i, one in enumerate((target, *rest[:2]))]
    in_place = partial(np.may_share_memory, source, target)
    results = [_node(one, node, written, others, options, in_place) for one, written, others in calls]
    for (_, written, _), result in zip(calls, results, strict=True):
        if isinstance(result, str):
            return _run_alone(trace, function, result, source, target, *rest, **options)
        trace.write(written, result, is_new=True)
    return None
