import json
import math
from itertools import pairwise, product

import pytest
from hypothesis import given
from hypothesis import strategies as st

import fastops
from fastops.cli import main
from fastops.layout import DataLayout, LayoutOptimizer, Operation, OperationType, _calibration
from fastops.layout._search import cheapest_plan

pytestmark = pytest.mark.native
FIRST, LAST = DataLayout.NCHW, DataLayout.NHWC
SHAPE = (2, 40, 30, 50)
VALUES = math.prod(SHAPE)


@pytest.fixture
def machine(monkeypatch):
    """A made-up machine, with nanoseconds for each input value in the two layouts. Records what is timed."""
    rates = {"conversion": (1, 2), "depthwise": (1.4, 1), "reduction": (1, 9), "3x3": (90, 50), "timed": []}

    def time(name, step, *_):
        rates["timed"].append(name)
        return [rate * 1e-9 * math.prod(step.shape) for rate in rates.get(name, (1, 1))]

    monkeypatch.setattr(_calibration, "_time", time)
    return rates


def test_costs_follow_the_measurements(machine):
    optimizer = LayoutOptimizer()
    for shape in (SHAPE, (2, 40, 1500), (2, 40, 3, 10, 50), (64, 300, 100, 100)):
        first, last = (layout for layout in DataLayout if layout.ndim == len(shape))
        there = pytest.approx(1e-9 * math.prod(shape), rel=1e-4)
        assert optimizer.conversion_cost(first, last, shape=shape) == there
        assert optimizer.conversion_cost(last, first, shape=shape) == pytest.approx(
            2e-9 * math.prod(shape), rel=1e-4
        )
        assert optimizer.conversion_cost(last, last, shape=shape) == 0
        assert optimizer.preferred_layout("CPU", "reduction", shape=shape) is first
    assert optimizer.preferred_layout("cpu", OperationType.CONVOLUTION) is LAST
    machine["3x3"] = 50, 90
    assert optimizer.preferred_layout("cpu", "convolution") is LAST
    optimizer.calibrate()
    assert optimizer.preferred_layout("cpu", "convolution") is FIRST


def test_converting_must_pay(machine):
    machine["batch norm"] = 1.3, 1
    optimizer = LayoutOptimizer()
    cost = optimizer.conversion_cost(FIRST, LAST, shape=SHAPE)
    assert [optimizer.should_convert(FIRST, LAST, gain, shape=SHAPE) for gain in (cost, cost * 1.01)] == [
        False,
        True,
    ]
    assert [optimizer.auto_layout(FIRST, "cpu", "normalization", n) for n in (0, 3, 4)] == [
        FIRST,
        FIRST,
        LAST,
    ]
    assert optimizer.auto_layout("NCDHW", "cpu", "normalization", 4) is DataLayout.NDHWC
    assert optimizer.auto_layout(LAST, "cpu", "activation", math.inf) is LAST


def test_a_plan_looks_ahead_and_explains_itself(machine, capsys):
    """No one step repays the conversion, but three do."""
    optimizer, step = LayoutOptimizer(), Operation("convolution", SHAPE, kernel_size=3, groups=40)
    assert optimizer.plan([step] * 2, input_layout=FIRST).layouts == (FIRST, FIRST)
    plan = optimizer.plan([step] * 3, input_layout="nchw")
    assert plan.layouts == (LAST,) * 3
    assert [(one.index, one.source, one.target) for one in plan.conversions] == [(0, FIRST, LAST)]
    assert plan.total_cost == pytest.approx(4e-9 * VALUES)
    lines = plan.explain().splitlines()
    assert capsys.readouterr().out.splitlines() == lines
    assert "NHWC    0.120  from NCHW, 0.120 ms: the best plan without it is 0.024 ms slower" in lines[1]
    assert "none: the best plan with one is 0.048 ms slower" in lines[2]
    pooled = optimizer.plan([Operation("reduction", SHAPE)], input_layout=FIRST, output_layout=LAST)
    assert pooled.conversions[0].index == 1
    assert pooled.conversions[0].cost == optimizer.conversion_cost(FIRST, LAST, shape=(2, 40, 1, 1))
    assert optimizer.plan([], input_layout=FIRST).total_cost == 0


@pytest.mark.parametrize("winner", [FIRST, LAST])
def test_disturbed_rungs_turn_no_convolution_to_the_other_layout(monkeypatch, winner):
    def time(name, step, *_):
        values = math.prod(step.shape)
        times = [1.05, 1.4 if values > 2**16 else 1]  # two rungs of five
        return [1e-9 * values * one for one in times[:: 1 if winner is LAST else -1]]

    monkeypatch.setattr(_calibration, "_time", time)
    optimizer = LayoutOptimizer()
    for side in (7, 14, 28, 56, 112):
        step = Operation("convolution", (1, 512, side, side))
        assert min((FIRST, LAST), key=lambda layout: optimizer.operation_cost(step, layout)) is winner


costs = st.fixed_dictionaries({FIRST: st.integers(0, 9), LAST: st.integers(0, 9)})


@given(
    st.lists(st.tuples(costs, costs), min_size=1, max_size=7),
    st.sampled_from([FIRST, LAST]),
    st.sampled_from([FIRST, LAST, None]),
)
def test_the_search_agrees_with_brute_force(steps, start, end):
    running, leaving = [step[0] for step in steps[:-1]], [step[1] for step in steps]

    def total(path):
        moves = sum(cost[a] for cost, (a, b) in zip(leaving, pairwise(path), strict=True) if a is not b)
        return moves + sum(cost[layout] for cost, layout in zip(running, path[1:-1], strict=True))

    paths = [(start, *rest) for rest in product((FIRST, LAST), repeat=len(steps)) if end in (None, rest[-1])]
    plan = cheapest_plan([Operation("activation", SHAPE)] * len(running), running, leaving, start, end)
    converts = {conversion.index: conversion.target for conversion in plan.conversions}
    path = (start, *plan.layouts)
    path += (converts.get(len(running), path[-1]),)
    assert path in paths
    assert plan.total_cost == total(path) == min(map(total, paths))
    assert plan.total_cost == sum(plan.costs) + sum(conversion.cost for conversion in plan.conversions)
    for i, margin in enumerate(plan.margins):
        others = [total(other) for other in paths if (other[i] is other[i + 1]) == (i in converts)]
        assert margin == min(others, default=math.inf) - plan.total_cost


def test_calibration_is_stored_by_threads_and_renewed_if_damaged(machine, cache_dir):
    def measures():
        machine["timed"].clear()
        LayoutOptimizer().conversion_cost(FIRST, LAST)
        return bool(machine["timed"])

    assert [measures(), measures()] == [True, False]
    (path,) = cache_dir.iterdir()
    stored = json.loads(path.read_text())
    stored["data"]["pooling"]["NHWC"][0][-1] = math.nan
    for damaged in (json.dumps(stored), "{"):
        path.write_text(damaged)
        assert [measures(), measures()] == [True, False]
    with fastops.use_threads(fastops.get_num_threads() + 1):
        assert measures()


def test_a_calibrated_device_has_its_own_answers(machine):
    machine["3x3"] = 1, 5
    _calibration.measure("Card")
    machine["3x3"] = 5, 1
    optimizer = LayoutOptimizer()
    optimizer.calibrate()
    assert [optimizer.preferred_layout(device, "convolution") for device in ("card", "cpu")] == [FIRST, LAST]


def test_the_command_measures_for_real(capsys, monkeypatch):
    assert main(["calibrate", "--threads", "1", "--cpu-only"]) == 0
    assert "conversion to the other layout" in capsys.readouterr().out
    monkeypatch.delattr(_calibration, "measure")
    with fastops.use_threads(1):
        for kind, shape in product(OperationType, [(1, 1, 1, 1), SHAPE, (1000, 5000, 900, 900)]):
            assert (
                0 < LayoutOptimizer().plan([Operation(kind, shape)], input_layout=LAST).total_cost < math.inf
            )


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda it: it.conversion_cost("NCHW", "NLC"), ValueError, "no conversion between ranks"),
        (lambda it: it.conversion_cost("NCHW", "NHWC", shape=(1, 2, 3)), ValueError, "NCHW has 4 axes"),
        (lambda it: it.preferred_layout("gpu", "pooling"), ValueError, "device is 'gpu'"),
        (lambda it: it.preferred_layout("cpu", "pool"), ValueError, "op_type is 'pool'"),
        (lambda it: it.preferred_layout("cpu", "pooling", shape=(1, 0, 3)), ValueError, r"shape\[1\] is 0"),
        (lambda it: it.should_convert("NCHW", "NHWC", math.nan), ValueError, "operation_benefit"),
        (lambda it: it.auto_layout("NCHW", "cpu", "pooling", -1), ValueError, "operation_intensity"),
        (lambda it: it.plan(["pooling"], input_layout="NCL"), TypeError, r"operations\[0\]"),
        (lambda it: it.plan([Operation("pooling", SHAPE)], input_layout="NCL"), ValueError, "NCL has 3 axes"),
        (lambda it: it.plan([], input_layout="NCL", output_layout="NHWC"), ValueError, "between ranks"),
        (lambda it: Operation("convolution", SHAPE, groups=3), ValueError, "groups is 3"),
        (lambda it: Operation("pooling", SHAPE, out_channels=3), ValueError, "out_channels is 3"),
    ],
)
def test_errors(machine, call, error, message):
    with pytest.raises(error, match=message):
        call(LayoutOptimizer())


def test_the_shapes_of_a_chain_must_connect(machine):
    first = Operation("convolution", (1, 3, 32, 32), out_channels=8, kernel_size=3)

    def plan(kind, shape):
        return LayoutOptimizer().plan([first, Operation(kind, shape)], input_layout="NCHW")

    for shape in ((1, 3, 32, 32), (2, 8, 32, 32), (1, 8, 16, 16), (1, 8192, 1, 1)):
        with pytest.raises(ValueError, match=r"operations\[1\] has shape .* gives \(1, 8, 32, 32\)"):
            plan("activation", shape)
    assert plan("activation", (1, 8, 30, 30)).total_cost > 0  # without padding
    assert plan("fully_connected", (1, 8192, 1, 1)).total_cost > 0
