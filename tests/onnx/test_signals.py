"""Stacks of 1-D convolutions, which run channels-last."""

import pytest

from tests.onnx.models import assert_as_onnx_runtime, noise, parsed

pytestmark = pytest.mark.peer
STACK = """a = Conv<pads=[1,2], strides=[2]>(x, w, b)  r = LeakyRelu(a)
           c = Conv<pads=[2,2], dilations=[2]>(r, v)  d = Add(c, a)  e = Mul(d, gains)
           m = ReduceMean<axes=[1]>(e)  f = Sub(e, m)  g = Div(f, two)  h = Tanh(g)
           u = ConvTranspose<strides=[3], pads=[1,0]>(h, v, b)  k = Sigmoid(u)
           p = Conv<pads=[1,1]>(k, v)  q = Relu(p)  y = Conv<pads=[1,1]>(q, v)"""
WEIGHTS = {"w": noise(19, 5, 3) / 4, "v": noise(19, 19, 3) / 8, "b": noise(19), "gains": noise(1, 19, 1)}


def layouts(session):
    return {node.channels_last for node in session._executor.latest.graph.nodes if "Packed" in node.op}


@pytest.mark.parametrize("chance", [0, 1])
def test_a_stack_with_other_readers_at_changing_lengths(set_layouts, chance):
    set_layouts(chance)
    body = (
        STACK
        + """  last = Gather<axis=2>(q, end)
        wide = Unsqueeze(y, front)  image = Relu(wide)  z = Add(image, y)"""
    )
    signature = "(float[n,5,m] x) => (float[] y, float[] last, float[] z)"
    model = parsed(signature, body, two=2.0, end=-1, front=[0], **WEIGHTS)
    feeds = [{"x": noise(n, 5, m)} for n in (3, 1) for m in (7, 1, 2, 40, 11)]
    assert layouts(assert_as_onnx_runtime(model, *feeds)) == {True}


def test_a_constant_signal_is_converted_once():
    body = "a = Conv(x, v)  e = Conv(a, v)  c = Add(table, e)  d = Mul(c, table)  y = Conv(d, v)"
    model = parsed("(float[2,19,9] x) => (float[] y)", body, table=noise(1, 19, 5), **WEIGHTS)
    session = assert_as_onnx_runtime(model, {"x": noise(2, 19, 9)})
    assert layouts(session) == {True}
    assert "Layout conversions: 2." in session.explain()


def test_one_convolution_is_not_worth_two_conversions():
    model = parsed("(float[1,5,9] x) => (float[] y)", "y = Conv(x, w)", **WEIGHTS)
    assert layouts(assert_as_onnx_runtime(model, {"x": noise(1, 5, 9)})) == {False}
