"""Files as exporters and hubs leave them: linked weights, old opsets, functions and float16."""

import os
import shutil

import numpy as np
import pytest

from fastops.onnx import InferenceSession, ModelError
from fastops.onnx._operators import OPERATORS
from tests.allocations import peak_memory
from tests.onnx.models import assert_as_onnx_runtime, noise, parsed, session_of

pytestmark = pytest.mark.peer
VECTOR = "(float[4] x) => (float[4] y)"
ONES = {"x": np.ones(4, np.float32)}


@pytest.fixture(autouse=True)
def channels_last(set_layouts):
    set_layouts(1)


@pytest.fixture
def saved(tmp_path):
    """The folder of a model whose weight and whose attribute are both in the file "weights"."""
    import onnx

    model = parsed(VECTOR, "c = ConstantOfShape(n)  a = Add(x, c)  y = Add(a, k)", k=np.arange(4.0), n=[4])
    value = onnx.numpy_helper.from_array(np.float32([10]), "ten")
    model.graph.node[0].attribute.append(onnx.helper.make_attribute("value", value))
    (folder := tmp_path / "entry/blobs").mkdir(parents=True)
    options = {"location": "weights", "size_threshold": 0, "convert_attribute": True}
    onnx.save(model, folder / "model", save_as_external_data=True, **options)
    return folder


def test_weights_with_a_second_hard_link_and_an_external_attribute(saved):
    os.link(saved / "weights", saved.parent / "copy")
    assert InferenceSession(saved / "model").run(None, ONES)[0].tolist() == [11, 12, 13, 14]


def test_external_weights_with_spaces_and_accents_in_their_names(tmp_path):
    (folder := tmp_path / "modèles d'été 画像/poids légers").mkdir(parents=True)
    model = parsed(VECTOR, "y = Add(x, k)", k=np.arange(4.0))
    tensor = model.graph.initializer[0]
    (folder / "poids 重.bin").write_bytes(tensor.raw_data)
    tensor.ClearField("raw_data")
    tensor.data_location = tensor.EXTERNAL
    tensor.external_data.add(key="location", value="poids légers/poids 重.bin")
    (path := folder.with_name("réseau 1.onnx")).write_bytes(model.SerializeToString())
    session = InferenceSession(path)
    shutil.rmtree(folder.parent)  # which Windows refuses while a file is open or mapped
    assert session.run(None, ONES)[0].tolist() == [1, 2, 3, 4]


@pytest.fixture
def large(tmp_path):
    """A file with 4 MB in a weight and 4 MB in a branch's constant, and those two tables."""
    import onnx

    body = """g = Gather(k, x)  y = If(yes) <then_branch = a () => (float[4,1024] t) { t = Gather(c, x) },
              else_branch = b () => (float[4,1024] e) { e = Neg(g) }>"""
    tables = noise(1024, 1024), noise(1024, 1024, seed=1)
    model = parsed("(int64[4] x, bool yes) => (float[4,1024] y)", body, k=tables[0])
    constant = onnx.helper.make_node("Constant", [], ["c"], value=onnx.numpy_helper.from_array(tables[1]))
    model.graph.node[1].attribute[0].g.node.insert(0, constant)
    onnx.save(model, path := tmp_path / "modèle 1.onnx")
    return path, tables


def test_a_files_tensors_are_in_memory_once(large):
    (path, tables), rows, sessions = large, np.array([0, 5, 1023, 7]), []
    assert peak_memory(lambda: sessions.append(InferenceSession(path))) < 1.25 * path.stat().st_size
    for yes, right in ((False, -tables[0][rows]), (True, tables[1][rows])):
        np.testing.assert_array_equal(sessions[0].run(None, {"x": rows, "yes": np.array(yes)})[0], right)


def test_a_large_file_that_is_cut_short_or_replaced_is_refused(large, monkeypatch):
    path, whole = large[0], large[0].read_bytes()
    for length in (3, 70_000, len(whole) // 2 + 999, len(whole) - 1):
        path.write_bytes(whole[:length])
        with pytest.raises(ModelError, match="truncated"):
            InferenceSession(path)
    path.write_bytes(whole)
    read = np.fromfile
    monkeypatch.setattr(np, "fromfile", lambda *a, **k: os.utime(path, (1, 1)) or read(*a, **k))
    with pytest.raises(ModelError, match="changed while the model was loading"):
        InferenceSession(path)


def test_a_hubs_cache_of_symbolic_links(saved, tmp_path):
    (snapshot := saved.parent / "snapshots/r").mkdir(parents=True)
    (snapshot / "model.onnx").symlink_to("../../blobs/model")
    (snapshot / "weights").symlink_to("../../blobs/weights")
    assert InferenceSession(snapshot / "model.onnx").run(None, ONES)[0].tolist() == [11, 12, 13, 14]
    (other := tmp_path / "other entry/blobs").mkdir(parents=True)
    (saved / "weights").rename(other / "weights")
    (saved / "weights").symlink_to(other / "weights")
    with pytest.raises(ModelError, match="'weights' leads out of the model's folder"):
        InferenceSession(snapshot / "model.onnx")


@pytest.mark.parametrize(
    ("opset", "body"),
    [
        (7, "y = Clip<min=-0.5>(x)"),
        (7, "y = Pad<pads=[0,0,1,2,0,0,0,1], value=3.0>(x)"),
        (10, 'y = Pad<pads=[0,0,1,2,0,0,0,1], mode="reflect">(x)'),
        (9, "y = Slice<starts=[1,-3], ends=[1000,-1], axes=[2,3]>(x)"),
        (9, "y = Slice<starts=[0,1], ends=[1,2]>(x)"),
        (10, "y = Slice(x, one, two, two)"),
        (9, "y, i = TopK<k=2>(x)"),
        (10, "y, i = TopK<axis=2>(x, two)"),
        (7, "y = Upsample<scales=[1.0,1.0,2.0,3.0]>(x)"),
        (9, 'y = Upsample<mode="linear">(x, up)'),
        (9, "y = Upsample(x, up)"),
        (10, "y = Resize(x, up)"),
        (10, "y = Resize(x, down)"),
        (10, 'y = Resize<mode="linear">(x, down)'),
        (7, "a = Conv(x, w)  b = BatchNormalization(a, s, s, s, s)  y = MaxPool<kernel_shape=[2,2]>(b)"),
        (7, "a = AveragePool<kernel_shape=[2,2]>(x)  b = Dropout(a)  y = Softmax(b)"),
        (8, "a, b = Split<axis=1>(x)  c = Max(a, b)  y = ReduceMean<axes=[2]>(c)"),
    ],
)
def test_old_opsets(opset, body):
    weights = {"one": [1], "two": [2], "up": [1, 1, 1.5, 2.25], "down": [1, 1, 0.6, 0.8]}
    weights |= {"w": noise(2, 2, 2, 2), "s": [0.5, 2.0]}
    model = parsed("(float[1,2,5,7] x) => (float[] y)", body, opset, **weights)
    assert_as_onnx_runtime(model, {"x": noise(1, 2, 5, 7)})


def test_weights_among_the_inputs_of_an_old_file():
    signature = "(float[1,1,2,2] x, float[1,1,2,2] w) => (float[] y)"
    model = parsed(signature, "y = Conv(x, w)", 9, w=np.ones((1, 1, 2, 2)))
    model.ir_version = 3
    assert InferenceSession(model.SerializeToString()).run(None, {"x": np.ones((1, 1, 2, 2), "f")})[0] == 4


def with_functions(body, *functions):
    from onnx import helper, parser

    model = parsed(VECTOR, body)
    model.opset_import.append(helper.make_opsetid("my", 1))
    header = '<domain: "my", opset_import: ["": 17, "my": 1]> '
    model.functions.extend(parser.parse_function(header + text) for text in functions)
    return model


def test_functions_with_attributes_defaults_and_inputs_left_out():
    leaky = """Leaky<slope: float = 0.5>(x, top) => (y) {
        a = LeakyRelu<alpha: float = @slope>(x)  y = Clip(a, , top) }"""
    twice = "Twice<s>(a) => (y, x) { x = my.Leaky<slope: float = @s>(a)  y = my.Leaky(x) }"
    body = """a, b = my.Twice<s=0.25>(x)  c = my.Twice(b)  k = Constant<value_float=0.1>()
              d = my.Leaky(c, k)  y = Add(a, d)"""
    x = np.float32([-16, -8, 0, 1])
    (y,) = InferenceSession(with_functions(body, leaky, twice).SerializeToString()).run(None, {"x": x})
    np.testing.assert_allclose(y, [-2.5, -1.25, 0, 1.1])


def test_functions_without_end_are_refused(monkeypatch):
    with pytest.raises(ModelError, match="a function calls itself"):
        InferenceSession(with_functions("y = my.F(x)", "F(x) => (y) { y = my.F(x) }").SerializeToString())
    monkeypatch.setattr("fastops.onnx._reading._MOST_EXPANDED", 500)
    levels = [f"F{i}(x) => (y) {{ a = my.F{i + 1}(x)  y = my.F{i + 1}(a) }}" for i in range(30)]
    model = with_functions("y = my.F0(x)", *levels, "F30(x) => (y) { y = Neg(x) }")
    with pytest.raises(ModelError, match="expand to over 500 nodes"):
        InferenceSession(model.SerializeToString())


@pytest.mark.parametrize("call", ["Selu<alpha=2.0>(x)", "Softsign(x)", "LogSoftmax<axis=0>(x)"])
def test_a_missing_operator_runs_by_its_definition(call, monkeypatch):
    op = call.replace("<", "(").partition("(")[0]
    monkeypatch.delitem(OPERATORS, op, raising=False)
    model = parsed(VECTOR, f"y = {call}", 18)
    assert_as_onnx_runtime(model, {"x": noise(4)})
    for name in ("Exp", "Abs"):
        monkeypatch.delitem(OPERATORS, name)
    with pytest.raises(ModelError, match=f"lacks: {op}$"):
        InferenceSession(model.SerializeToString())


def test_float16_is_computed_in_float32():
    x, w = noise(1, 8, 6, 6).astype("e"), noise(8, 8, 3, 3).astype("e")
    body = "a = Conv(x, w)  b = Mul(a, big)  y = Div(b, big)"
    half = session_of("(float16[1,8,6,6] x) => (float16[] y)", body, w=w, big=np.float16(60000))
    full = session_of("(float[1,8,6,6] x) => (float[] y)", body, w=w.astype("f"), big=60000.0)
    assert [one.type for one in (*half.get_inputs(), *half.get_outputs())] == ["tensor(float16)"] * 2
    wanted = full.run(None, {"x": x.astype("f")})[0].astype("e")
    np.testing.assert_array_equal(half.run(None, {"x": x})[0], wanted, strict=True)


@pytest.mark.parametrize("cast", ["Cast<to=10>(x)", "CastLike(x, h)"])
def test_a_cast_to_float16_rounds(cast):
    x = np.float32([2049, 2051, 1e5, 1e-9])
    (y,) = session_of(VECTOR, f"a = {cast}  y = Cast<to=1>(a)", h=np.float16(0)).run(None, {"x": x})
    assert y.tolist() == [2048, 2052, np.inf, 0]


def test_an_output_without_a_declared_type_gets_its_own():
    model = parsed(VECTOR, "y = Greater(x, x)")
    model.graph.output[0].ClearField("type")
    session = InferenceSession(model.SerializeToString())
    assert session.get_outputs()[0].type == "tensor(bool)"
    assert session.run(None, ONES)[0].dtype == bool
