"""Files that are damaged, hostile or beyond what is supported."""

import random
from functools import partial

import numpy as np
import pytest

from fastops.onnx import InferenceSession, ModelError
from fastops.onnx._operators.registry import OPERATORS, Kernel, Operator, Signature
from tests.onnx.models import noise, parsed, session_of

pytestmark = pytest.mark.peer
VECTOR = "(float[4] x) => (float[4] y)"


@pytest.fixture(autouse=True)
def channels_last(set_layouts):
    set_layouts(1)


def small_network():
    body = """a = Conv<pads=[1,1,1,1], strides=[2,2]>(x, w, b)  c = MaxPool<kernel_shape=[2,2]>(a)
              d = ConvTranspose<strides=[2,2]>(c, w)  e = Reshape(d, to)  y = Gemm<transB=1>(e, m)"""
    weights = {"w": noise(2, 2, 3, 3), "b": noise(2), "to": [-1, 5], "m": noise(1, 5)}
    return parsed("(float[1,2,6,6] x) => (float[] y)", body, **weights)


def test_all_that_is_missing_is_listed_at_once():
    signature = "(float[2,2] x, complex64[2] h, double[2,2] d) => (float[] y, complex64[] z, double[] p)"
    body = "a = com.example.Blur(x)  y = ImageDecoder(a)  z = Neg(h)  p = Conv(d, d)"
    with pytest.raises(ModelError) as raised:
        session_of(signature, body, 20)
    listed = str(raised.value).partition("lacks: ")[2].split(", ")
    assert listed == ["Conv on tensor(double)", "ImageDecoder", "com.example.Blur", "tensor(complex64)"]


@pytest.mark.parametrize(
    ("body", "options", "message"),
    [
        ("a = Add(x, b)  b = Neg(a)  y = Neg(b)", {}, "cycle"),
        ("y = Add(x, y)", {}, "cycle"),
        ("y = Add(x, nothing)", {}, "'nothing' is used, but nothing defines it"),
        ("y = Neg(x)  y = Abs(x)", {}, "'y' is defined twice"),
        ("y = Add(x)", {}, "Add node .* malformed"),
        ("y = Add(x, k)", {"k": 1}, r"'k' as a tensor\(int64\)"),
        ("y = Add(x, k)", {"k": noise(3)}, r"Add node 'y', with inputs of shape \(4,\), \(3,\)"),
        ("y = MatMul(x, k)", {"k": noise(5, 4)}, "rows of 5 values"),
        ("y = Expand(x, k)", {"k": [2**40, 4]}, "beyond the limit"),
        ("y = Resize(x, , , k)", {"k": [2**31]}, "places on an axis"),
        ('y = Pad<mode="edge">(x, k)', {"k": [2**30, 0]}, "limit of .* for this mode"),
        (
            "a = Expand(one, k)  n = ReduceMax(a)  y = Tile(x, n)",
            {"one": 1, "k": [2**31]},
            "shapes depend on over 1 GiB",
        ),
        ("y = Clip(k)", {"opset": 7, "k": [1]}, "Clip node .* gets"),
        ("y = Neg(x)", {"opset": 1000}, "opset 1000"),
        ("y = Add<broadcast=1>(x, x)", {"opset": 6}, "Add of opset 6"),
        ("y = PackedConv(x)", {}, "lacks: PackedConv"),
    ],
)
def test_a_broken_graph_is_refused_at_load(body, options, message):
    with pytest.raises(ModelError, match=message):
        session_of(VECTOR, body, **options)


def test_an_operator_of_another_domain_is_checked_against_its_signature(monkeypatch):
    def scale(node, x, _=None):
        return Kernel(x.shape, lambda out, xs, _: partial(np.multiply, xs[0], node.attributes["by"], out))

    signature = Signature("float int32|int64?", "float", {"by": 2.0, "axes": tuple})
    monkeypatch.setitem(OPERATORS, "com.example.Scale", Operator(scale, signature=signature))
    for call, first in [("(x)", 2), ("<by=3.0, axes=[0]>(x, k)", 3)]:
        assert (
            session_of(VECTOR, f"y = com.example.Scale{call}", k=1).run(None, {"x": [1] * 4})[0][0] == first
        )
    refusals = {
        "<by=3>(x)": "no float",
        "<to=1>(x)": "with to",
        "(x, x)": "as a tensor",
        "(x, k, k)": "3 inputs",
    }
    for call, message in refusals.items():
        with pytest.raises(ModelError, match=message):
            session_of(VECTOR, f"y = com.example.Scale{call}", k=1)


def test_nodes_may_come_in_any_order():
    assert session_of(VECTOR, "y = Neg(a)  a = Abs(x)").run(None, {"x": [1, -2, 3, 0]})[0][1] == -2


def test_every_truncation_is_refused():
    whole = small_network().SerializeToString()
    for length in range(len(whole)):
        with pytest.raises(ModelError, match="truncated"):
            InferenceSession(whole[:length])


def test_a_changed_byte_gives_a_result_or_a_clear_error():
    whole, dice, refused = small_network().SerializeToString(), random.Random(0), 0
    for place in range(len(whole)):
        damaged = bytearray(whole)
        damaged[place] = dice.choice([0, 1, 3, 127, 255, whole[place] ^ 1])
        try:
            session = InferenceSession(damaged)
        except ModelError:
            refused += 1
            continue
        try:
            session.run(None, {"x": noise(1, 2, 6, 6)})
        except (ValueError, TypeError) as error:
            if "input_feed" not in str(error) and " node " not in str(error):
                raise
    assert len(whole) / 4 < refused < len(whole)


@pytest.mark.parametrize("lengths", [[2**40], [2**20] * 4, [-4], [2**30], [1] * 100])
def test_an_absurd_tensor_is_refused(lengths):
    model = parsed(VECTOR, "y = Add(x, k)", k=noise(4))
    model.graph.initializer[0].dims[:] = lengths
    with pytest.raises(ModelError, match="the tensor 'k' cannot be read"):
        InferenceSession(model.SerializeToString())


def test_an_absurd_input_is_refused():
    with pytest.raises(ModelError, match="beyond the limit"):
        session_of("(float[n,1000000,1000000] x) => (float[] y)", "y = Neg(x)")


@pytest.fixture
def external(tmp_path):
    """Writes a model whose weight is said to be in some file. There is one beside it and one above it."""
    (folder := tmp_path / "my model").mkdir()
    for place in (folder, tmp_path):
        np.arange(4, dtype="<f4").tofile(place / "k.bin")

    def write(**entries):
        model = parsed(VECTOR, "y = Add(x, k)", k=noise(4))
        tensor = model.graph.initializer[0]
        tensor.ClearField("raw_data")
        tensor.data_location = tensor.EXTERNAL
        for key, value in entries.items():
            tensor.external_data.add(key=key, value=str(value))
        (folder / "model.onnx").write_bytes(model.SerializeToString())
        return folder / "model.onnx"

    return write


def test_external_weights_are_read_beside_the_model(external):
    path = external(location="k.bin")
    assert InferenceSession(str(path)).run(None, {"x": [1] * 4})[0].tolist() == [1, 2, 3, 4]
    with pytest.raises(ModelError, match="must be given by its path"):
        InferenceSession(path.read_bytes())


def test_external_weights_elsewhere_or_beyond_their_file_are_refused(external, tmp_path):
    (tmp_path / "my model/link.bin").symlink_to(tmp_path / "k.bin")
    places = ["../k.bin", tmp_path / "k.bin", "link.bin", "absent.bin", ".", ""]
    spans = [{"offset": 8}, {"offset": -1}, {"length": 2**60}, {"offset": "soon"}]
    for entries in [{"location": one} for one in places] + [{"location": "k.bin", **one} for one in spans]:
        with pytest.raises(ModelError, match="the tensor 'k' cannot be read"):
            InferenceSession(external(**entries))


def test_what_is_no_model_is_named(tmp_path):
    (tmp_path / "notes.onnx").write_text("These are notes.")
    with pytest.raises(ModelError, match=r"notes\.onnx' is truncated, or is not an ONNX file"):
        InferenceSession(tmp_path / "notes.onnx")
    with pytest.raises(FileNotFoundError, match="path_or_bytes"):
        InferenceSession(tmp_path)
    with pytest.raises(TypeError, match="path_or_bytes must be a path or a serialized model"):
        InferenceSession(7)
