import pickle

import numpy as np
import pytest

import fastops
from fastops.onnx import InferenceSession, SessionOptions
from tests.kernels.stand_in_kernels import use_bfloat16
from tests.onnx.models import noise, parsed

pytest.importorskip("onnx")

FEED = {"x": noise(2, 8, 6, 6)}


def session(precision):
    """Convolutions of three kinds with a residual sum, and a linear layer."""
    model = parsed(
        "(float[n, 8, 6, 6] x) => (float[n, 5] y)",
        """
        a = Conv<pads=[1, 1, 1, 1]>(x, w)  b = Add(a, x)  c = Relu(b)  d = Conv<group=8>(c, depthwise)
        e = Reshape(d, signal)  f = Conv(e, along)  g = Flatten(f)  y = Gemm<transB=1>(g, matrix, bias)
        """,
        w=noise(8, 8, 3, 3) / 8,
        depthwise=noise(8, 1, 3, 3) / 3,
        signal=[-1, 8, 16],
        along=noise(4, 8, 2) / 4,
        matrix=noise(5, 60) / 8,
        bias=noise(5),
    )
    return InferenceSession(model.SerializeToString(), SessionOptions(precision=precision))


@pytest.mark.native
@pytest.mark.slow
def test_bfloat16_rounds_the_layers_only_when_it_is_asked_for(monkeypatch):
    (exact,) = session("float32").run(None, FEED)
    use_bfloat16(monkeypatch)
    assert np.array_equal(session(SessionOptions().precision).run(None, FEED)[0], exact)
    fast = session("BFloat16")
    (found,) = fast.run(None, FEED)
    assert 1e-4 < np.abs(found - exact).max() < 3e-2
    assert np.array_equal(pickle.loads(pickle.dumps(fast)).run(None, FEED)[0], found)


def test_bfloat16_is_float32_where_the_cpu_gains_nothing():
    with fastops.use_tier("scalar"):
        assert np.array_equal(session("bfloat16").run(None, FEED), session("float32").run(None, FEED))


@pytest.mark.parametrize("precision", ["float16", None, 16])
def test_another_precision_is_refused(precision):
    with pytest.raises(ValueError, match=r"sess_options.precision is .*, not 'float32' or 'bfloat16'"):
        session(precision)
