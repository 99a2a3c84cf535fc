"""Models of volumes, and pools, against ONNX Runtime."""

import numpy as np
import pytest

from fastops.onnx import InferenceSession
from tests.onnx.models import noise, parsed, session_of

pytestmark = pytest.mark.peer


def assert_as_onnxruntime(model, feed, tolerance=1e-4):
    import onnxruntime

    data = model.SerializeToString()
    found, right = (kind(data).run(None, feed) for kind in (InferenceSession, onnxruntime.InferenceSession))
    for one, other in zip(found, right, strict=True):
        assert (one.shape, one.dtype) == (other.shape, other.dtype)
        room = tolerance * np.abs(other).max(initial=0) if other.dtype.kind == "f" else 0
        np.testing.assert_allclose(one, other, rtol=0, atol=room)


U_NET = """
    a = Conv<pads = [1, 1, 1, 1, 1, 1]>(x, first, bias)
    b = InstanceNormalization(a, gain, bias)
    c = PRelu(b, slope)
    d = MaxPool<kernel_shape = [2, 2, 2], strides = [2, 2, 2]>(c)
    e = Pad(d, pads)
    f = Conv(e, second)
    g = Add(f, d)
    h = Relu(g)
    means = GlobalAveragePool(h)
    i = Mul(h, means)
    j = Conv<group = 16, auto_pad = "SAME_UPPER">(i, depthwise, bias)
    k = ConvTranspose<strides = [2, 2, 2]>(j, up, bias)
    l = BatchNormalization(k, gain, bias, bias, variance)
    m = AveragePool<kernel_shape = [3, 3, 3], pads = [1, 1, 1, 1, 1, 1]>(h)
    n = Resize<mode = "linear">(m, , scales)
    o = Concat<axis = 1>(c, l, n)
    p = Conv(o, last)
    q = Add(p, field)
    squeezed = ReduceMax<axes = [0], keepdims = 0>(q)
    r = Sub(q, squeezed)
    y = Softmax<axis = 1>(r)
"""


@pytest.mark.parametrize("chance", [0, 0.3, 0.5, 0.7, 1])
def test_a_u_net_in_any_layouts(set_layouts, chance):
    set_layouts(chance)
    weights = {
        "first": noise(16, 2, 3, 3, 3),
        "second": noise(16, 16, 3, 3, 3) / 20,
        "depthwise": noise(16, 1, 3, 3, 3) / 5,
        "up": noise(16, 16, 2, 2, 2) / 4,
        "last": noise(3, 48, 1, 1, 1) / 20,
        "bias": noise(16),
        "gain": noise(16, seed=1),
        "variance": noise(16) ** 2 + 1,
        "slope": noise(16, 1, 1, 1),
        "field": noise(3, 6, 16, 24),
        "pads": [0, 0, 1, 1, 1] * 2,
        "scales": [1.0, 1, 2, 2, 2],
    }
    model = parsed(
        "(float[n, 2, 6, 16, 24] x) => (float[n, 3, 6, 16, 24] y, float[n, 48, 6, 16, 24] o)",
        U_NET,
        **weights,
    )
    for batch in (1, 2):
        assert_as_onnxruntime(model, {"x": noise(batch, 2, 6, 16, 24)})


@pytest.mark.parametrize("op", ["MaxPool<", "AveragePool<", "AveragePool<count_include_pad = 1, "])
@pytest.mark.parametrize(
    ("height", "window"),
    [
        (1, "[2, 2], strides = [2, 2]"),
        (2, "[3, 2], strides = [3, 2]"),
        (1, "[3, 2], strides = [2, 2]"),
        (1, "[2, 2], strides = [2, 2], ceil_mode = 1"),
        (1, "[4, 2], strides = [2, 2], pads = [1, 0, 1, 0]"),
    ],
)
def test_a_window_taller_than_its_input(set_layouts, op, height, window):
    set_layouts(0.5)
    model = parsed(
        "(float[1, 3, h, 6] x) => (float[1, 3, r, 3] y)", f"y = {op}kernel_shape = {window}>(x)", 19
    )
    assert_as_onnxruntime(model, {"x": noise(1, 3, height, 6)})


@pytest.mark.parametrize("order", [0, 1])
@pytest.mark.parametrize("dtype", ["float", "int8"])
@pytest.mark.parametrize("sides", [(9,), (7, 9), (5, 7, 9)])
def test_the_indices_of_a_max_pool(set_layouts, sides, dtype, order):
    set_layouts(1)
    rank, x = len(sides), (2 * noise(2, 3, *sides)).round().astype(dtype.replace("float", "f4"))
    window = f"kernel_shape = {[3] * rank}, strides = {[2] * rank}, pads = {[1] * 2 * rank}"
    window += f", dilations = {[1, 2, 1][:rank]}"
    free = ", ".join("abcde"[: rank + 2])
    signature = f"({dtype}{list(x.shape)} x) => ({dtype}[{free}] y, int64[{free}] i)"
    assert_as_onnxruntime(
        parsed(signature, f"y, i = MaxPool<{window}, storage_order = {order}>(x)"), {"x": x}
    )


@pytest.mark.parametrize("order", [1, 2, 3])
def test_a_pool_of_norms(set_layouts, order):
    set_layouts(1)
    body = f"y = LpPool<kernel_shape = [2, 3, 2], pads = [0, 1, 1, 0, 1, 0], p = {order}>(x)"
    assert_as_onnxruntime(
        parsed("(float[2, 3, 4, 5, 6] x) => (float[2, 3, 3, 5, 6] y)", body), {"x": noise(2, 3, 4, 5, 6)}
    )


@pytest.mark.parametrize("op", ["Conv", "ConvTranspose"])
def test_only_subnormal_weights_count_as_zero(set_layouts, op):
    set_layouts(1)
    weight = np.float32([1e-40, -1e-39, 2e-38, np.nan]).reshape(4, 1, 1, 1, 1)
    session = session_of(
        "(float[1, 4, 1, 1, 1] x) => (float[1, 4, 1, 1, 1] y)", f"y = {op}<group = 4>(x, w)", w=weight
    )
    (found,) = session.run(None, {"x": np.full((1, 4, 1, 1, 1), 1e38, np.float32)})
    np.testing.assert_allclose(found.ravel(), [0, 0, 2, np.nan], rtol=1e-6)
