"""Answers questions about layouts from a calibration."""

import math
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from fastops._arrays import real_number
from fastops._support.progress import Progress, no_progress
from fastops.formats import DataLayout, layouts_of_rank, same_rank
from fastops.layout import _calibration
from fastops.layout._calibration import Calibration, conversion_seconds, operation_seconds
from fastops.layout._graphs import Costs, GraphPlan, cheapest_graph_plan, checked_graph
from fastops.layout._operations import Operation, OperationType, follows, tensor_shape
from fastops.layout._search import LayoutPlan, cheapest_plan
from fastops.runtime.threads import get_num_threads
from fastops.runtime.tiers import Tier, active_tier

_TYPICAL_SHAPES = {3: (1, 64, 3136), 4: (1, 64, 56, 56), 5: (1, 64, 4, 28, 28)}


def _shape_for(layout: DataLayout, shape: Sequence[int] | None) -> tuple[int, ...]:
    lengths = _TYPICAL_SHAPES[layout.ndim] if shape is None else tensor_shape(shape)
    if len(lengths) != layout.ndim:
        raise ValueError(f"shape is {lengths}, but {layout} has {layout.ndim} axes")
    return lengths


def _typical(op_type: OperationType | str, shape: tuple[int, ...]) -> Operation:
    kind = OperationType.parse(op_type, "op_type")
    if kind is OperationType.POOLING:
        return Operation(kind, shape, kernel_size=3, stride=2)
    return Operation(kind, shape, kernel_size=3 if kind is OperationType.CONVOLUTION else 1)


class LayoutOptimizer:
    """Chooses layouts from what fastops' float32 operators cost here, on the active tier and thread count.

    Costs are in seconds. A shape is (N, C, *spatial) whatever the layout; without one, the answer is for
    (1, 64, 56, 56), (1, 64, 3136) or (1, 64, 4, 28, 28). Where only a type of operation is named, a
    convolution is 3x3 and keeps its channels, and pooling is 3x3 with a stride of 2. A device is "cpu" or a
    calibrated device's name. The first answer takes up to three seconds if there is no stored calibration.

    Examples
    --------
    >>> LayoutOptimizer().conversion_cost("NCHW", "NCHW")
    0.0
    """

    def __init__(self) -> None:
        self._calibrations: dict[tuple[str, Tier, int], Calibration] = {}

    def __getstate__(self) -> dict[str, object]:
        """Leave out the calibrations, since the optimizer may be loaded on another machine."""
        return {**vars(self), "_calibrations": {}}

    def calibrate(self, progress: Progress = no_progress) -> None:
        """Measure the CPU again, and replace its stored calibration."""
        self._calibrations["cpu", active_tier(), get_num_threads()] = _calibration.measure(progress=progress)

    def _calibration(self, device: str, argument: str = "device") -> Calibration:
        if not isinstance(device, str):
            raise TypeError(f"{argument} must be a name such as 'cpu', not {device!r}")
        key = device.strip().lower(), active_tier(), get_num_threads()
        if key not in self._calibrations:
            found = _calibration.stored(key[0])
            if found is None and key[0] != "cpu":
                raise ValueError(f"{argument} is {device!r}, which is neither 'cpu' nor a calibrated device")
            self._calibrations[key] = found or _calibration.measure()
        return self._calibrations[key]

    def operation_cost(self, operation: Operation, layout: DataLayout | str, *, device: str = "cpu") -> float:
        """Return the seconds that `operation` takes in `layout`."""
        if not isinstance(operation, Operation):
            raise TypeError(f"operation must be an Operation, not {operation!r}")
        layout = DataLayout.parse(layout, "layout")
        _shape_for(layout, operation.shape)
        return operation_seconds(self._calibration(device), operation, not layout.is_channels_first)

    def preferred_layout(
        self, device: str, op_type: OperationType | str, *, shape: Sequence[int] | None = None
    ) -> DataLayout:
        """Return the quicker layout of the shape's rank; channels first where it makes no difference."""
        step = _typical(op_type, _TYPICAL_SHAPES[4] if shape is None else tensor_shape(shape))
        return min(
            layouts_of_rank(len(step.shape)), key=lambda each: self.operation_cost(step, each, device=device)
        )

    def conversion_cost(
        self,
        source: DataLayout | str,
        target: DataLayout | str,
        *,
        shape: Sequence[int] | None = None,
        device: str = "cpu",
    ) -> float:
        """Return the seconds that `convert_layout`, or a device's transpose, takes; 0 for the same layout."""
        source = DataLayout.parse(source, "source")
        target, shape = same_rank(source, target, "target"), _shape_for(source, shape)
        if source is target:
            return 0.0
        return conversion_seconds(self._calibration(device), shape, target.is_channels_first)

    def should_convert(
        self,
        source: DataLayout | str,
        target: DataLayout | str,
        operation_benefit: float,
        *,
        shape: Sequence[int] | None = None,
    ) -> bool:
        """Whether saving `operation_benefit` seconds is worth more than the conversion."""
        benefit = real_number(operation_benefit, "operation_benefit")
        if math.isnan(benefit):
            raise ValueError("operation_benefit is NaN, not a number of seconds")
        return benefit > self.conversion_cost(source, target, shape=shape)

    def auto_layout(
        self,
        current_layout: DataLayout | str,
        target_device: str,
        op_type: OperationType | str,
        operation_intensity: float,
        *,
        shape: Sequence[int] | None = None,
    ) -> DataLayout:
        """Return the other layout if `operation_intensity` such operations repay converting; else this."""
        current = DataLayout.parse(current_layout, "current_layout")
        count = real_number(operation_intensity, "operation_intensity")
        if not count >= 0:
            raise ValueError(f"operation_intensity is {count}, not a number of operations")
        step, channels_last = _typical(op_type, _shape_for(current, shape)), not current.is_channels_first
        calibration = self._calibration(target_device, "target_device")
        saving = operation_seconds(calibration, step, channels_last) - operation_seconds(
            calibration, step, not channels_last
        )
        if count * saving > conversion_seconds(calibration, step.shape, channels_last):
            return layouts_of_rank(current.ndim)[not channels_last]
        return current

    def plan(
        self,
        operations: Iterable[Operation],
        *,
        input_layout: DataLayout | str,
        output_layout: DataLayout | str | None = None,
        device: str = "cpu",
    ) -> LayoutPlan:
        """Return the cheapest layouts for a chain, conversions included.

        Without `output_layout`, either will do.
        """
        start = DataLayout.parse(input_layout, "input_layout")
        end = None if output_layout is None else same_rank(start, output_layout, "output_layout")
        if not isinstance(operations, Iterable):
            raise TypeError(f"operations must be a sequence of Operation, not {operations!r}")
        steps = tuple(operations)
        for i, step in enumerate(steps):
            if not isinstance(step, Operation):
                raise TypeError(f"operations[{i}] must be an Operation, not {step!r}")
            if len(step.shape) != start.ndim:
                raise ValueError(
                    f"operations[{i}] has shape {step.shape}, but input_layout {start} has {start.ndim} axes"
                )
            if i and not follows(step, steps[i - 1]):
                raise ValueError(
                    f"operations[{i}] has shape {step.shape}, but operations[{i - 1}] gives "
                    f"{steps[i - 1].output_shape}; for a concatenation or a branch, use plan_graph"
                )
        calibration, sides = (
            self._calibration(device),
            list(zip(layouts_of_rank(start.ndim), (False, True), strict=True)),
        )
        shapes = [
            *(step.shape for step in steps),
            steps[-1].output_shape if steps else _TYPICAL_SHAPES[start.ndim],
        ]
        running = [
            {each: operation_seconds(calibration, step, channels_last) for each, channels_last in sides}
            for step in steps
        ]
        leaving = [
            {each: conversion_seconds(calibration, shape, channels_last) for each, channels_last in sides}
            for shape in shapes
        ]
        return cheapest_plan(steps, running, leaving, start, end)

    def plan_graph(
        self,
        steps: Mapping[str, tuple[Operation, Sequence[str]]],
        *,
        inputs: Mapping[str, tuple[Sequence[int], DataLayout | str]],
        outputs: Iterable[tuple[str, DataLayout | str]] = (),
        device: str = "cpu",
    ) -> GraphPlan:
        """Return the cheapest layouts for a graph with branches; channels first where it makes no difference.

        A value is converted at most once, however many want it in the other layout. That costs by the shape
        it was made with, which need not be the shape of the steps that read it.

        Parameters
        ----------
        steps
            By the name of its result: an operation, and the inputs or earlier steps that it reads. It reads
            them all in its own layout.
        inputs
            By name: a shape and a layout.
        outputs
            Names, each with a layout in which it is wanted. A name may come twice.
        """
        graph, calibration = checked_graph(steps, inputs, outputs), self._calibration(device)

        @cache  # networks repeat their layers
        def running(step: Operation) -> Costs:
            return operation_seconds(calibration, step, False), operation_seconds(calibration, step, True)

        @cache
        def leaving(shape: tuple[int, ...]) -> Costs:
            return conversion_seconds(calibration, shape, False), conversion_seconds(calibration, shape, True)

        return cheapest_graph_plan(graph, running, leaving)
