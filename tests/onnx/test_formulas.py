"""Runs of elementwise nodes, fused."""

import numpy as np
import pytest

from fastops.onnx import InferenceSession
from tests.onnx.models import noise, parsed
from tests.onnx.random_graphs import reference

pytestmark = pytest.mark.peer
SIGNATURE = "(float[n,24,h,w] x, float[] s) => (float[] y)"
BODIES = {
    "Mul+Add+Clip+Div": "a = Mul(x, s)  b = Add(a, three)  c = Clip(b, s, six)  y = Div(a, c)",
    "Neg+Exp+Add+Reciprocal": "a = Neg(x)  b = Exp(a)  c = Add(b, s)  y = Reciprocal(c)",
    "Abs+Sqrt+Pow+Erf+Tanh": "a = Abs(x)  b = Sqrt(a)  c = Pow(b, two)  d = Erf(c)  y = Tanh(d)",
    "Greater+LeakyRelu+Where": "a = Greater(x, s)  b = LeakyRelu<alpha=0.2>(x)  y = Where(a, s, b)",
    "HardSigmoid+Min+Relu+Clip": 'a = HardSigmoid(x)  b = Min(a, x)  c = Relu(b)  y = Clip(c, "", s)',
    "Sub+Less": "a = Sub(s, x)  b = Less(a, x)  y = Cast<to=1>(b)",
    "Sin+Mul+Add": "c = Conv(x, w)  a = Sin(c)  b = Mul(a, by_channel)  y = Add(b, c)",
    "Cos+Max": "a = Neg(x)  b = Cos(a)  c = Max(b, a)  d = Softmax(a)  y = Concat<axis=0>(c, d)",
}


@pytest.mark.parametrize("name", BODIES)
def test_a_run_is_one_node_at_any_size(tier, set_layouts, name):
    set_layouts(1)
    constants = {
        "two": 2.0,
        "three": 3.0,
        "six": 6.0,
        "w": noise(24, 24, 1, 1),
        "by_channel": noise(24, 1, 1),
    }
    model = parsed(SIGNATURE, BODIES[name], **constants)
    session = InferenceSession(model.SerializeToString())
    for shape, scalar in [((5, 24, 37, 41), 0.5), ((2, 24, 19, 23), 1.5), ((1, 24, 2, 3), 0.25)]:
        feed = {"x": noise(*shape), "s": np.array(scalar, np.float32)}
        (found,), (right,) = session.run(None, feed), reference(model, feed)
        np.testing.assert_allclose(found, right, rtol=1e-5, atol=2e-5, strict=True)
        assert f" {name} " in session.explain()
