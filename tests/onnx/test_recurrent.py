"""LSTM, GRU and RNN against ONNX Runtime."""

import numpy as np
import pytest

from fastops.nn._matrices import LinearWeights
from fastops.onnx import InferenceSession
from tests.onnx.models import noise, parsed
from tests.onnx.nodes import compare_node, run_node

pytestmark = pytest.mark.peer
GATES = {"LSTM": 4, "GRU": 3, "RNN": 1}
OUTPUTS = {"LSTM": 3, "GRU": 2, "RNN": 2}


def inputs_of(op, directions=1, steps=5, batch=3, hidden=19, lengths=None):
    rows = GATES[op] * hidden
    weights = (
        noise(directions, rows, 7) / 3,
        noise(directions, rows, hidden) / 5,
        noise(directions, 2 * rows) / 3,
    )
    states = [noise(directions, batch, hidden, seed=seed) for seed in range(OUTPUTS[op] - 1)]
    return [noise(steps, batch, 7), *weights, lengths and np.int32(lengths), *states]


@pytest.mark.parametrize("op", GATES)
@pytest.mark.parametrize("direction", ["forward", "reverse", "bidirectional"])
@pytest.mark.parametrize("lengths", [None, [5, 5, 5], [2, 5, 0]])
@pytest.mark.parametrize("fed", [1, 7])
def test_directions_and_lengths(op, direction, lengths, fed):
    inputs = inputs_of(op, 1 + (direction == "bidirectional"), lengths=lengths)
    compare_node(op, *inputs, outputs=OUTPUTS[op], fed=fed, direction=direction, hidden_size=19)


@pytest.mark.parametrize("op", GATES)
@pytest.mark.parametrize(("steps", "batch", "hidden"), [(1, 1, 1), (1, 1, 128), (40, 13, 33)])
def test_sizes(op, steps, batch, hidden, tier):
    compare_node(op, *inputs_of(op, 1, steps, batch, hidden)[:3], hidden_size=hidden)


@pytest.mark.parametrize(
    ("op", "attributes"),
    [
        *[(op, {"clip": 0.4}) for op in GATES],
        ("LSTM", {"input_forget": 1}),
        ("GRU", {"linear_before_reset": 1}),
        ("GRU", {"linear_before_reset": 1, "clip": 0.5}),
        ("RNN", {"activations": ["Relu"]}),
        (
            "LSTM",
            {
                "activations": ["HardSigmoid", "Softsign", "Elu"],
                "activation_alpha": [0.3, 0.7],
                "activation_beta": [0.4],
            },
        ),
        (
            "GRU",
            {"activations": ["Sigmoid", "ScaledTanh"], "activation_alpha": [0.8], "activation_beta": [1.5]},
        ),
        ("GRU", {"activations": ["HardSigmoid", "LeakyRelu"]}),
    ],
)
def test_options(op, attributes):
    compare_node(op, *inputs_of(op), outputs=OUTPUTS[op], hidden_size=19, **attributes)


@pytest.mark.parametrize("attributes", [{}, {"clip": 0.7}, {"input_forget": 1}])
def test_peepholes_and_a_single_output(attributes):
    inputs = *inputs_of("LSTM", 2), noise(2, 57)
    compare_node("LSTM", *inputs, outputs=[0, 0, 1], hidden_size=19, direction="bidirectional", **attributes)


def test_the_batch_may_come_first():
    x, w, r, b, lengths, h, c = inputs_of("LSTM", 2, lengths=[1, 5, 3])
    options = {"outputs": 3, "direction": "bidirectional"}
    wanted = run_node("LSTM", x, w, r, b, lengths, h, c, **options)
    x, h, c = (one.swapaxes(0, 1) for one in (x, h, c))
    for found, right in zip(
        run_node("LSTM", x, w, r, b, lengths, h, c, layout=1, **options), wanted, strict=True
    ):
        np.testing.assert_array_equal(found, np.moveaxis(right, -2, 0))


def test_weights_are_packed_once_for_all_shapes(monkeypatch):
    packed, pack = [], LinearWeights._pack
    monkeypatch.setattr(LinearWeights, "_pack", lambda *arguments: packed.append(1) or pack(*arguments))
    _, w, r = inputs_of("RNN")[:3]
    model = parsed("(float[T, 1, 7] x) => (float[T, 1, 1, 19] y)", "y = RNN(x, w, r)", w=w, r=r)
    session = InferenceSession(model.SerializeToString())
    for steps in (1, 4, 9):
        session.run(None, {"x": noise(steps, 1, 7)})
    assert len(packed) == 2


@pytest.mark.parametrize(
    ("place", "value", "cause"),
    [
        (0, noise(5, 3, 8), "7 values on the last"),
        (1, noise(1, 75, 7), "W and R do not suit"),
        (3, noise(1, 76), "B must have the shape"),
        (4, np.int32([1, 6, 1]), "sequence_lens must be from 0 to 5"),
        (6, noise(1, 2, 19), "initial_c must have the shape"),
    ],
)
def test_bad_inputs_are_refused(place, value, cause):
    inputs = inputs_of("LSTM")
    inputs[place] = value
    with pytest.raises(ValueError, match=cause):
        run_node("LSTM", *inputs)
