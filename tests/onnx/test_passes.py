"""Each rewrite by itself: what it takes, what it must leave, and that the results stay right."""

import itertools
import math

import pytest

from fastops.onnx._passes import folding
from fastops.onnx._passes.attention import recognise_attention
from fastops.onnx._passes.fold_affine import fold_scales
from fastops.onnx._passes.folding import fold_constants, follow_shapes, shape_inputs
from fastops.onnx._passes.fusion import fuse_layers
from fastops.onnx._passes.layouts import choose_layouts
from fastops.onnx._passes.memory_planning import assign_buffers
from fastops.onnx._passes.packing import pack_weights
from fastops.onnx._passes.pattern_fusion import fuse_patterns
from fastops.onnx._passes.transposes import fold_transposes
from tests.onnx.models import assert_as_reference, graph_of, noise, parsed, tensors_of

pytestmark = pytest.mark.peer
X = {"x": noise(2, 4, 6, 6)}
IMAGES = "(float[n,4,6,6] x) => (float[] y)"
W, BY_CHANNEL = noise(4, 4, 1, 1), noise(4, 1, 1, seed=1)
NORM = {name: 1 + noise(4, seed=i) ** 2 for i, name in enumerate("gbmv")}


@pytest.fixture(autouse=True)
def channels_last(set_layouts):
    set_layouts(1)


def names(graph):
    return ["+".join((node.op.removeprefix("Packed"), *node.absorbed)) for node in graph.nodes]


def fold_shapes(graph, inputs):
    return follow_shapes(graph, inputs).graph


def with_shapes(model, feed):
    return fold_shapes(pack_weights(fold_scales(graph_of(model))), tensors_of(feed))


def test_constants_are_folded_and_what_is_unused_goes():
    body = "s = Add(a, a)  t = Identity(x)  unused = Relu(x)  y = Mul(t, s)"
    graph = fold_constants(graph_of(parsed(IMAGES, body, a=1.5)))
    assert [(node.op, node.inputs) for node in graph.nodes] == [("Mul", ("x", "s"))]
    assert graph.constants == {"s": 3}


def test_a_constant_that_would_grow_large_is_left_to_the_run():
    model = parsed(IMAGES, "big = Expand(a, shape)  y = ReduceSum(big)", a=1.0, shape=[2**15, 2**15])
    assert names(fold_constants(graph_of(model))) == ["Expand", "ReduceSum"]


def test_shape_arithmetic_is_folded_for_each_shape():
    body = "s = Shape(x)  n = Gather(s, first)  to = Concat<axis=0>(n, rest)  y = Reshape(x, to)"
    graph = graph_of(parsed(IMAGES, body, first=[0], rest=[-1]))
    assert "x" not in shape_inputs(graph)
    for batch in (1, 3):
        folded = fold_shapes(graph, tensors_of({"x": noise(batch, 4, 6, 6)}))
        assert (names(folded), folded.tensors["y"].shape) == (["Reshape"], (batch, 144))


@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        ("c = Conv(x, w)  y = BatchNormalization(c, g, b, m, v)", ["Conv+BatchNormalization"]),
        ("c = Conv(x, w, b)  d = Mul(k, c)  y = Sub(d, k)", ["Conv+Mul+Sub"]),
        (
            "c = ConvTranspose(x, w, b)  y = BatchNormalization(c, g, b, m, v)",
            ["ConvTranspose+BatchNormalization"],
        ),
        ("c = MatMul(x, matrix)  y = Add(row, c)", ["Linear+Add"]),
        ("c = Conv(x, w)  y = Sub(k, c)", ["Conv", "Sub"]),
        ("c = Conv(x, w)  y = Mul(c, row)", ["Conv", "Mul"]),  # along the width, not the channels
        ("c = MatMul(x, matrix)  y = BatchNormalization(c, g, b, m, v)", ["Linear", "BatchNormalization"]),
        ("c = Conv(x, w)  d = Mul(c, k)  y = Add(c, d)", ["Conv", "Mul", "Add"]),
        ("c = Conv(x, w)  y = Mul(c, huge)", ["Conv", "Mul"]),
    ],
)
def test_scales_are_folded_into_weights(body, wanted):
    model = parsed(IMAGES, body, w=W, k=BY_CHANNEL, row=noise(6), matrix=noise(6, 6), huge=1e30, **NORM)
    assert names(fold_scales(graph_of(model))) == wanted
    assert_as_reference(model, X)


def test_tied_weights_are_packed_once_and_leave_the_graph():
    model = parsed(IMAGES, "a = Conv(x, w)  c = Conv(a, w)  y = Conv(c, w, b)", w=W, b=noise(4))
    graph = pack_weights(fold_scales(graph_of(model)))
    first, second, third = (node.attributes["packed"] for node in graph.nodes)
    assert first is second is not third
    assert not graph.constants
    assert_as_reference(model, X)


NUMBERS = {"half": 0.5, "one": 1.0, "two": 2.0, "three": 3.0, "six": 6.0, "zero": 0.0, "root": math.sqrt(2)}
ERF = "a = Div(x, {})  e = Erf(a)  s = Add(e, one)  t = Mul(x, s)  y = Mul(t, half)"
TANH = """c = Pow(x, three)  d = Mul(c, small)  e = Add(x, d)  f = Mul(e, slope)  t = Tanh(f)
          s = Add(one, t)  h = Mul(x, half)  y = Mul(h, s)"""
RMS_NORM = "p = Pow(x, two)  v = ReduceMean<axes=[-1]>(p)  e = Add(v, half)  s = Sqrt(e)  {}  y = {}(row, n)"
LAYER_NORM = """m = ReduceMean<axes=[{0}]>(x)  d = Sub(x, m)  p = Pow(d, two)  v = ReduceMean<axes=[{0}]>(p)
                e = Add(v, half)  s = Sqrt(e)  n = Div(d, s)  t = Mul(n, row)  y = Add(t, row)"""


@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        (ERF.format("root"), "Gelu"),
        (TANH, "Gelu"),
        ("s = Sigmoid(x)  y = Mul(s, x)", "Swish"),
        ("a = Add(x, three)  c = Clip(a, zero, six)  m = Mul(x, c)  y = Div(m, six)", "HardSwish"),
        (LAYER_NORM.format(-1), "LayerNormalization"),
        (RMS_NORM.format("n = Div(x, s)", "Mul"), "RMSNormalization"),
        (RMS_NORM.format("r = Div(one, s)  n = Mul(x, r)", "Add"), "RMSNormalization"),
        (RMS_NORM.format("r = Div(two, s)  n = Mul(x, r)", "Mul"), None),
        (ERF.format("two"), None),
        (LAYER_NORM.format(2), None),
        ("n = Neg(x)  s = Sigmoid(n)  y = Mul(s, x)", None),
    ],
)
def test_formulas_are_recognised(body, wanted):
    model = parsed(IMAGES, body, row=noise(6), small=0.044715, slope=math.sqrt(2 / math.pi), **NUMBERS)
    graph = with_shapes(model, X)
    assert names(fuse_patterns(graph)) == ([wanted] if wanted else names(graph))
    assert_as_reference(model, X)


@pytest.mark.parametrize(
    ("axis", "outputs", "fused"), [(-1, "", True), (2, "", False), (-1, ", float[] p", False)]
)
def test_attention_is_recognised_with_its_transposes(axis, outputs, fused):
    body = f"""q = Transpose<perm=[0,2,1,3]>(x)  k = Transpose<perm=[0,2,3,1]>(z)
               v = Transpose<perm=[0,2,1,3]>(z)
               s = MatMul(q, k)  t = Div(s, two)  u = Add(t, mask)  p = Softmax<axis={axis}>(u)
               o = MatMul(p, v)  y = Transpose<perm=[0,2,1,3]>(o)"""
    feed = {"x": noise(2, 5, 3, 8), "z": noise(2, 7, 3, 8), "mask": noise(2, 1, 1, 7)}
    model = parsed(f"(float[] x, float[] z, float[] mask) => (float[] y{outputs})", body, two=2.0)
    graph = with_shapes(model, feed)
    assert names(recognise_attention(graph)) == (["FusedAttention"] if fused else names(graph))
    assert_as_reference(model, feed)


@pytest.mark.parametrize(
    ("body", "wanted"),
    [
        ("c = Conv(x, w)  s = Add(x, c)  y = Relu(s)", ["Conv+Add+Relu"]),
        ("p = Pad(x, pads)  c = Conv(p, w)  y = Clip(c, zero, six)", ["Conv+Pad+Clip"]),
        ("c = MatMul(x, matrix)  s = Add(c, x)  y = Tanh(s)", ["Linear+Add+Tanh"]),
        ("c = ConvTranspose(x, w)  y = Relu(c)", ["ConvTranspose+Relu"]),
        ("c = ConvTranspose(x, w)  y = Add(c, x)", ["ConvTranspose", "Add"]),
        ("c = Conv(x, w)  r = Relu(c)  y = Add(r, x)", ["Conv+Relu", "Add"]),
        ("c = Conv(x, w)  r = Relu(c)  y = Add(r, c)", ["Conv", "Relu", "Add"]),
        ("c = Conv(x, w)  m = GlobalMaxPool(x)  y = Add(c, m)", ["Conv", "GlobalMaxPool", "Add"]),
        ("p = Pad(x, pads, six)  y = Conv(p, w)", ["Pad", "Conv"]),
    ],
)
def test_layers_take_over_their_neighbours(body, wanted):
    model = parsed(IMAGES, body, w=W, matrix=noise(6, 6), pads=[0, 0, 1, 0, 0, 0, 2, 1], **NUMBERS)
    assert names(fuse_layers(with_shapes(model, X))) == wanted
    assert_as_reference(model, X)


def test_a_value_is_converted_once_for_all_its_readers():
    model = parsed(IMAGES, "a = Conv(x, w)  b = Relu(x)  c = Mul(a, b)  y = Softmax(c)", w=W)
    graph = choose_layouts(with_shapes(model, X))
    assert names(graph) == ["Convert", "Conv", "Relu", "Mul", "Convert", "Softmax"]
    assert [node.channels_last for node in graph.nodes] == [True] * 4 + [False] * 2
    assert_as_reference(model, X)


def test_a_transpose_of_the_channels_costs_nothing_in_the_right_layout():
    model = parsed(IMAGES, "a = Conv(x, w)  y = Transpose<perm=[0,2,3,1]>(a)", w=W)
    assert names(choose_layouts(with_shapes(model, X))) == ["Convert", "Conv", "Rename"]
    assert_as_reference(model, X)


def placed(graph, views=(), in_place=()):
    sizes = {name: graph.tensors[name].nbytes for name in graph.uses().keys() - {*views, *graph.constants}}
    return assign_buffers(graph, sizes, views, in_place)


def test_a_chain_of_any_length_needs_two_buffers():
    body = "  ".join(f"v{i + 1} = Neg(v{i})" for i in range(30))
    graph = with_shapes(parsed("(float[] v0) => (float[] v30)", body), {"v0": noise(64)})
    assert placed(graph)[1] == 2 * 256


@pytest.mark.parametrize(
    ("first", "end", "shared"), [("a", "Neg(s)", True), ("a", "Mul(s, x)", False), ("x", "Neg(s)", False)]
)
def test_a_sum_replaces_its_residual_if_nothing_else_reads_that(first, end, shared):
    model = parsed(IMAGES, f"a = Neg(x)  c = Conv({first}, w)  s = Add(c, x)  y = {end}", w=W)
    offsets, _ = placed(fuse_layers(with_shapes(model, X)), in_place={"s"})
    assert (offsets["s"] == offsets["x"]) == shared
    assert_as_reference(model, X)


def test_no_value_is_overwritten_while_a_view_of_it_is_still_read():
    body = "a = Neg(x)  f = Flatten(a)  b = Relu(x)  c = Abs(b)  g = Flatten(c)  y = Add(f, g)"
    model = parsed(IMAGES, body)
    offsets, _ = placed(with_shapes(model, X), {"f", "g"})
    assert offsets["f"] == offsets["a"]
    for one, other in itertools.chain(itertools.combinations("abc", 2), ("ay", "cy")):
        assert abs(offsets[one] - offsets[other]) >= X["x"].nbytes
    assert_as_reference(model, X)


def test_an_attention_may_read_the_transposed_result_of_another():
    body = """k = Transpose<perm=[0,1,3,2]>(x)  s = MatMul(x, k)  p = Softmax(s)  o = MatMul(p, x)
              z = Transpose<perm=[0,2,1,3]>(o)
              l = Transpose<perm=[0,1,3,2]>(z)  t = MatMul(z, l)  q = Softmax(t)  y = MatMul(q, z)"""
    model = parsed(IMAGES, body)
    assert names(recognise_attention(with_shapes(model, X))).count("FusedAttention") == 2
    assert_as_reference(model, X)


def test_a_cast_does_not_depend_on_the_values_that_give_its_dtype():
    model = parsed(IMAGES, "s = CastLike(k, x)  y = Resize(x, , s)", k=[1, 1, 2, 2])
    assert "x" not in shape_inputs(graph_of(model))
    assert names(fold_constants(graph_of(model))) == ["Resize"]
    assert_as_reference(model, X)


def test_what_folding_cannot_afford_is_left_to_the_run(monkeypatch):
    monkeypatch.setattr(folding, "_ALLOWANCE", 1000)
    doubling = "  ".join(f"c{i + 1} = Concat<axis=0>(c{i}, c{i})" for i in range(16))
    model = parsed(IMAGES, f"{doubling}  m = ReduceMax(c16)  y = Mul(x, m)", c0=[3.0])
    graph = fold_shapes(fold_constants(graph_of(model)), tensors_of(X))
    assert sum(value.nbytes for value in graph.constants.values()) <= 1000
    assert_as_reference(model, X)


def test_freed_room_is_joined_with_its_neighbours():
    body = "a = Neg(x)  b = Abs(x)  c = Add(a, b)  y = Concat<axis=0>(c, c, c)"
    offsets, size = placed(with_shapes(parsed(IMAGES, body), X))
    assert (offsets["c"], offsets["y"], size) == (0, X["x"].nbytes, 4 * X["x"].nbytes)


@pytest.mark.parametrize(
    ("axis", "shape", "is_shared"), [(2, [2, 2, 3, 6, 8], True), (1, [2, 3, 2, 6, 8], False)]
)
def test_heads_that_are_repeated_for_several_queries_are_read_in_place(axis, shape, is_shared):
    body = """u = Unsqueeze(z, axis)  e = Expand(u, shape)  r = Reshape(e, heads)
              k = Transpose<perm=[0,1,3,2]>(r)  s = MatMul(x, k)  m = Add(s, mask)  p = Softmax(m)
              y = MatMul(p, r)"""
    constants = {"axis": [axis], "shape": shape, "heads": [2, 6, 6, 8], "mask": noise(2, 6, 1, 6)}
    model = parsed("(float[] x, float[] z) => (float[] y)", body, **constants)
    for queries in 1, 5:
        feed = {"x": noise(2, 6, queries, 8), "z": noise(2, 2, 6, 8)}
        assert (names(recognise_attention(with_shapes(model, feed))) == ["FusedAttention"]) == is_shared
        assert_as_reference(model, feed)


@pytest.mark.parametrize(
    ("left", "right", "wanted"),
    [
        ("[0,2,1,3]", "[0,2,3,1]", ["MatMul+Transpose+Transpose"]),
        ("[0,1,3,2]", "[1,0,2,3]", ["Transpose", "MatMul+Transpose"]),
        ("[3,2,1,0]", "[3,0,1,2]", ["Transpose", "Transpose", "MatMul"]),
    ],
)
def test_a_product_reads_through_the_transposes_that_leave_it_contiguous_lines(left, right, wanted):
    body = f"a = Transpose<perm={left}>(x)  b = Transpose<perm={right}>(z)  y = MatMul(a, b)"
    model, feed = parsed("(float[] x, float[] z) => (float[] y)", body), {"x": noise(5, 5, 5, 5)}
    feed["z"] = noise(5, 5, 5, 5, seed=1)
    assert names(fold_transposes(with_shapes(model, feed))) == wanted
    assert_as_reference(model, feed)
