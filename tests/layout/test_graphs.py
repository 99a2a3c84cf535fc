import math
from itertools import product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastops.layout import DataLayout, LayoutOptimizer, Operation, _calibration
from fastops.layout._graphs import cheapest_graph_plan, checked_graph

FIRST, LAST = DataLayout.NCHW, DataLayout.NHWC
SHAPE = (2, 40, 30, 50)
DEPTHWISE = Operation("convolution", SHAPE, kernel_size=3, groups=40)
MEAN, ADD = Operation("reduction", SHAPE), Operation("elementwise", SHAPE)
INPUT = {"x": (SHAPE, FIRST)}


@pytest.fixture
def optimizer(monkeypatch):
    """On a made-up machine, with nanoseconds for each input value in the two layouts."""
    rates = {"conversion": (1, 2), "depthwise": (1.4, 1), "reduction": (1, 9), "3x3": (90, 50)}
    monkeypatch.setattr(
        _calibration,
        "_time",
        lambda name, step, *_: [rate * 1e-9 * math.prod(step.shape) for rate in rates.get(name, (1, 1))],
    )
    return LayoutOptimizer()


@st.composite
def graphs(draw):
    """The number of a value is its count of channels, by which its costs are found."""
    layouts, costs = st.sampled_from([FIRST, LAST]), st.tuples(st.integers(0, 9), st.integers(0, 9))
    inputs = {str(i): ((1, i, 2, 2), draw(layouts)) for i in range(1, draw(st.integers(2, 3)))}
    names, steps = list(inputs), {}
    for i in range(3, draw(st.integers(3, 11))):
        steps[str(i)] = (
            Operation("elementwise", (1, i, 2, 2)),
            draw(st.lists(st.sampled_from(names), max_size=3)),
        )
        names.append(str(i))
    outputs = draw(st.lists(st.tuples(st.sampled_from(names), layouts), max_size=3))
    return (
        steps,
        inputs,
        outputs,
        {name: draw(costs) for name in steps},
        {name: draw(costs) for name in names},
    )


@given(graphs())
def test_the_cut_agrees_with_brute_force(case):
    steps, inputs, outputs, running, leaving = case

    def converted(layouts):
        made = {name: layout for name, (_, layout) in inputs.items()} | layouts
        wanted = [*outputs, *((read, layouts[name]) for name in steps for read in steps[name][1])]
        return {(name, made[name], layout) for name, layout in wanted if layout is not made[name]}

    def total(layouts):
        moves = sum(leaving[name][source is LAST] for name, source, _ in converted(layouts))
        return moves + sum(running[name][layout is LAST] for name, layout in layouts.items())

    plan = cheapest_graph_plan(
        checked_graph(steps, inputs, outputs),
        lambda operation: running[str(operation.shape[1])],
        lambda shape: leaving[str(shape[1])],
    )
    every = [dict(zip(steps, each, strict=True)) for each in product((FIRST, LAST), repeat=len(steps))]
    assert plan.total_cost == total(plan.layouts) == min(map(total, every))
    assert plan.total_cost == sum(plan.costs.values()) + sum(one.cost for one in plan.conversions)
    assert {(one.value, one.source, one.target) for one in plan.conversions} == converted(plan.layouts)
    ties = [layouts for layouts in every if total(layouts) == plan.total_cost]
    assert plan.layouts == {name: LAST if all(tie[name] is LAST for tie in ties) else FIRST for name in steps}


def test_readers_share_a_conversion(optimizer, capsys):
    """No one branch repays it, but three do."""

    def plan(branches):
        steps = {name: (DEPTHWISE, ["x"]) for name in branches} | {"mean": (MEAN, ["x"])}
        return optimizer.plan_graph(steps, inputs=INPUT, outputs=[("mean", "nchw")])

    assert plan("ab").conversions == ()
    shared = plan("abc")
    assert shared.layouts == {"a": LAST, "b": LAST, "c": LAST, "mean": FIRST}
    assert shared.costs["a"] == optimizer.operation_cost(DEPTHWISE, LAST)
    assert [(one.value, one.source, one.target) for one in shared.conversions] == [("x", FIRST, LAST)]
    assert shared.total_cost == pytest.approx(5e-9 * math.prod(SHAPE), rel=1e-4)
    lines = shared.explain().splitlines()
    assert capsys.readouterr().out.splitlines() == lines
    assert " ".join(lines[1].split()) == "x input NCHW to NHWC, 0.120 ms"
    assert " ".join(lines[2].split()) == f"a {DEPTHWISE} NHWC 0.120"
    assert lines[-1].split() == ["total", "0.600"]


@pytest.mark.parametrize(("first", "last"), [("NCL", "NLC"), ("NCDHW", "NDHWC")])
def test_a_conversion_costs_by_the_shape_that_was_made(optimizer, first, last):
    shape = SHAPE[:2] + (30,) * (len(first) - 2)
    steps = {
        "mean": (Operation("reduction", shape), ["x"]),
        "y": (Operation("elementwise", shape), ["x", "mean"]),
    }
    plan = optimizer.plan_graph(
        steps, inputs={"x": (shape, first)}, outputs=[("mean", first), ("mean", last)]
    )
    (conversion,) = plan.conversions
    assert (conversion.value, conversion.target) == ("mean", last)
    assert conversion.cost == optimizer.conversion_cost(first, last, shape=steps["mean"][0].output_shape)


def test_a_chain_of_thousands_gets_the_shortest_path(optimizer):
    chain = [DEPTHWISE, ADD] * 2500
    steps = {f"{i + 1}": (step, [f"{i}"]) for i, step in enumerate(chain)}
    plan = optimizer.plan_graph(steps, inputs={"0": (SHAPE, FIRST)}, outputs=[("5000", FIRST)])
    path = optimizer.plan(chain, input_layout=FIRST, output_layout=FIRST)
    assert plan.total_cost == pytest.approx(path.total_cost, rel=1e-9)
    assert len(plan.conversions) == len(path.conversions) == 2


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"steps": [ADD]}, TypeError, "steps must be a mapping"),
        ({"steps": {"y": ADD}}, TypeError, r"steps\['y'\] must be a pair"),
        ({"steps": {"y": (ADD, "x")}}, TypeError, "a sequence of names"),
        ({"steps": {"y": ("pooling", ["x"])}}, TypeError, "must be an Operation"),
        ({"steps": {"y": (ADD, ["y"])}}, ValueError, "reads 'y', which is neither an input nor an earlier"),
        ({"steps": {"x": (ADD, [])}}, ValueError, "the name of an input"),
        ({"steps": {"y": (Operation("pooling", (1, 2, 3)), ["x"])}}, ValueError, "has 3 axes, but 'x'"),
        ({"inputs": {"x": SHAPE}}, TypeError, r"inputs\['x'\] must be a pair"),
        ({"inputs": {"x": (SHAPE, "NCL")}}, ValueError, "NCL has 3 axes"),
        ({"inputs": {"x": (SHAPE, "HW")}}, ValueError, r"the layout of inputs\['x'\] is 'HW'"),
        ({"outputs": None}, TypeError, "outputs must be pairs"),
        ({"outputs": ["x"]}, TypeError, "each of outputs must be a pair"),
        ({"outputs": [("z", FIRST)]}, ValueError, "outputs has 'z'"),
        ({"outputs": [("x", "NLC")]}, ValueError, "NLC has 3 axes"),
        ({"device": "gpu"}, ValueError, "device is 'gpu'"),
    ],
)
def test_errors(optimizer, arguments, error, message):
    with pytest.raises(error, match=message):
        optimizer.plan_graph(**{"steps": {}, "inputs": INPUT, **arguments})
