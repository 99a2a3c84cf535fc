"""What ONNX's own cases leave out: hard values, versions, and the refusal of bad shapes and indices."""

import math
from functools import partial

import numpy as np
import pytest

from fastops.onnx import InferenceSession
from tests.allocations import peak_memory

pytestmark = pytest.mark.peer
NAN, INF, HUGE = math.nan, math.inf, 2**62


@pytest.fixture(autouse=True, params=[0, 1], ids=["NCHW", "NHWC"])
def layout(request, set_layouts):
    set_layouts(request.param)


def f(values):
    return np.array(values, np.float32)


def i(values):
    return np.array(values, np.int64)


def ones(*shape):
    return np.ones(shape, np.float32)


def run(op, *inputs, opset=21, outputs=1, fed=1, **attributes):
    """The first `fed` inputs come with the run, and the others are constants. None leaves one out."""
    from onnx import helper, numpy_helper

    names = ["" if one is None else f"x{place}" for place, one in enumerate(inputs)]
    given = [(name, one) for name, one in zip(names, inputs, strict=True) if name]
    results = [f"y{place}" for place in range(outputs)]
    graph = helper.make_graph(
        [helper.make_node(op, names, results, **attributes)],
        op,
        [
            helper.make_tensor_value_info(k, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for k, x in given[:fed]
        ],
        list(map(helper.make_empty_tensor_value_info, results)),
        [numpy_helper.from_array(one, name) for name, one in given[fed:]],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)])
    found = InferenceSession(model.SerializeToString()).run(None, dict(given[:fed]))
    return found if outputs > 1 else found[0]


def case(op, *inputs, gives, **options):
    return pytest.param(op, inputs, options, gives, id=op)


UNIT = [-1.224745, 0, 1.224745]
TWO_KEYS = ones(1, 1, 1, 1), ones(1, 1, 2, 1), f([[[[0], [10]]]])
HARD = [
    case("Attention", *TWO_KEYS, f([[0]]), opset=23, gives=[[[[5]]]]),
    case("Attention", *TWO_KEYS, np.array([[True]]), opset=23, gives=[[[[5]]]]),
    case("Attention", ones(1, 1, 2, 1), *TWO_KEYS[1:], f([0]), opset=23, is_causal=1, gives=[[[[0], [5]]]]),
    case("Attention", *TWO_KEYS, f([[0]]), opset=24, gives=[[[[0]]]]),
    case("Attention", *TWO_KEYS, f(0), opset=24, gives=[[[[5]]]]),
    case("TopK", f([1, NAN, 3]), i([2]), gives=[[NAN, 3], [1, 2]], outputs=2),
    case("TopK", f([INF, NAN, 3, -NAN, 3]), i([4]), gives=[[NAN, NAN, INF, 3], [1, 3, 0, 2]], outputs=2),
    case("TopK", f([NAN, INF, 3]), i([2]), largest=0, gives=[[3, INF], [2, 1]], outputs=2),
    case("Max", f([NAN, 1]), f([1, NAN]), gives=[NAN, NAN]),
    case("Min", f([NAN, 1]), f([1, NAN]), gives=[NAN, NAN]),
    case("ReduceMax", f([[NAN, 1], [1, NAN]]), i([1]), gives=[[NAN], [NAN]]),
    case("ReduceMin", f([[NAN, 1], [1, NAN]]), i([1]), gives=[[NAN], [NAN]]),
    case("ReduceMean", 3e38 * ones(2, 1, 2), i([0, 2]), gives=[[[3e38]]]),
    case("GlobalAveragePool", 3e38 * ones(1, 2, 2, 2), gives=[[[[3e38]], [[3e38]]]]),
    case("ReduceSum", np.full((4000, 2), 0.1, np.float32), i([0]), gives=[[400, 400]]),
    case("CumSum", np.full(10**5, 0.1, np.float32), i(0), gives=np.arange(1, 10**5 + 1) / 10),
    case("LayerNormalization", f([1e5, 1e5 + 1, 1e5 + 2]), ones(3), gives=UNIT),
    case("BatchNormalization", f([[[1, 3]]]), *f([[2], [1]]), *np.ones((2, 1)), gives=[[[1, 4.99998]]]),
    case("LayerNormalization", f([-1e30, 0, 1e30]), ones(3), gives=UNIT),
    case("BatchNormalization", f([[[1e6, 1e6 + 1]]]), *f([[1], [0], [1e6], [1e-3]]), gives=[[[0, 31.4658]]]),
    case("LogSoftmax", f([1e8, 1e8]), gives=[-math.log(2)] * 2),
    case("MaxPool", f([[[NAN, 1, 1, NAN, -INF, -INF]]]), kernel_shape=[2], strides=[2],
         gives=[[[NAN, NAN, -INF]]]),
    case("MaxPool", f([[[1, 2, 3]]]), kernel_shape=[2], strides=[2], pads=[1, 1], ceil_mode=1,
         gives=[[[1, 3]]]),
    case("Conv", f([[[1, 2, 3, 4, 5]]]), ones(1, 1, 3), dilations=[2], auto_pad="SAME_UPPER",
         gives=[[[4, 6, 9, 6, 8]]]),
    case("Softmax", 0 * ones(1, 2, 2), axis=1, opset=11, gives=ones(1, 2, 2) / 4),
    case("Softmax", 0 * ones(1, 2, 2), axis=1, opset=13, gives=ones(1, 2, 2) / 2),
    # The last window has a tap on 4, one on the padding, and one that hangs over and does not count.
    case("AveragePool", f([[[1, 2, 3, 4]]]), kernel_shape=[3], dilations=[2], strides=[3], pads=[0, 3],
         ceil_mode=1, count_include_pad=1, gives=[[[4 / 3, 2]]]),
    case("ReduceSum", np.full((10**6, 2), 0.1, np.float32), i([0]), gives=[[1e5, 1e5]]),
    case("ReduceMean", np.full((10**6, 2), 0.1, np.float32), i([0]), gives=[[0.1, 0.1]]),
    case("ReduceL2", f([3e30, 4e30]), gives=[5e30]),
    case("GlobalMaxPool", f([[[[1, NAN]], [[-INF, -INF]]]]), gives=[[[[NAN]], [[-INF]]]]),
    case("Softplus", f([-200, 200, NAN]), gives=[0, 200, NAN]),
    case("Mish", f([-200, 200]), gives=[0, 200]),
    case("Elu", f([-INF, 200]), gives=[-1, 200]),
    case("Pow", f([-2, 3]), f([[3]]), gives=[[-8, 27]]),
    case("Pow", f([-2, 3]), i(2), gives=[4, 9]),
    case("LayerNormalization", f([[0, 2], [1, 5]]), f([[1], [3]]), f([10]), gives=[[9, 11], [7, 13]]),
    case("Resize", f([0, 3]), None, None, i([4]), mode="linear",
         coordinate_transformation_mode="align_corners", gives=[0, 1, 2, 3]),
    case("Resize", f(range(10)), None, f([0.7]), gives=[0, 2, 3, 4, 6, 7, 9]),
    case("Resize", f(range(9)), None, f([1 / 3]), coordinate_transformation_mode="asymmetric",
         nearest_mode="floor", gives=[0, 3, 6]),
    case("ConvTranspose", f([[[1, 10]]]), f([[[1, 2, 3]]]), strides=[2], auto_pad="SAME_LOWER",
         gives=[[[2, 13, 20, 30]]]),
    case("Resize", f([0, 1, 2, 3]), f([]), f([0.5]), coordinate_transformation_mode="tf_half_pixel_for_nn",
         opset=11, gives=[1, 3]),
]  # fmt: skip
EXACT = [
    case("ArgMax", f([1, NAN, 3, NAN]), gives=[1]),
    case("ArgMin", f([1, NAN, 3, NAN]), select_last_index=1, gives=[3]),
    case("ReduceMean", i([HUGE, HUGE]), gives=[HUGE]),
    case("Div", i([7, -7, 7, -7, 1, -(2**63)]), i([2, 2, -2, -2, 0, -1]), gives=[3, -3, -3, 3, 0, -(2**63)]),
    case("Div", i([HUGE + 1]), i([1]), gives=[HUGE + 1]),
    case("Pow", i([3, -3, 2, -1, -1, 1]), i([39, 3, -1, -3, -2, -5]), gives=[3**39, -27, 0, -1, 1, 1]),
    case("Range", i(HUGE), i(HUGE + 5), i(2), gives=[HUGE, HUGE + 2, HUGE + 4]),
    case("Slice", i([1, 2, 3]), i([-9]), i([-HUGE]), i([0]), i([-1]), gives=[1]),
    case("Slice", i([1, 2, 3]), i([2**63 - 1]), i([-(2**63)]), i([0]), i([-(2**63)]), gives=[3]),
    case("Pad", i([1, 2, 3]), i([-1, 5]), mode="reflect", gives=[2, 3, 2, 3, 2, 3, 2]),
    case("Pad", i([1, 2, 3]), i([4, -1]), mode="wrap", gives=[1, 2, 1, 2, 1, 2]),
    case("Pad", i([1, 2, 3]), i([-HUGE, HUGE]), i(9), gives=[9, 9, 9]),
    case("Pad", i([]), i([1, 1]), gives=[0, 0]),
    case("Concat", i([]), i([1]), axis=0, gives=[1]),
    case("Gather", i([5, 6]), i(-1), gives=6),
    case("GatherElements", i([[1, 2], [3, 4]]), i([[1]]), axis=1, gives=[[2]]),
    case("Trilu", i([[1, 2]]), i(-(2**63)), gives=[[1, 2]]),
    case("TopK", i([-(2**63), 0]), i([1]), outputs=2, gives=[[0], [1]]),
    case("Resize", i([HUGE + 1, 2]), None, f([2]), gives=[HUGE + 1, HUGE + 1, 2, 2]),
    case("Split", i([1, 2, 3]), outputs=4, num_outputs=4, gives=[[1], [2], [3], []]),
    case("Sum", f(1), f(2), f([3]), gives=[6]),
    case("Erf", f(0), gives=0),
]


@pytest.mark.parametrize(("op", "inputs", "options", "wanted"), HARD)
def test_hard_values(op, inputs, options, wanted, tier):
    for fed in (1, len(inputs)):
        found = run(op, *inputs, fed=fed, **options)
        found = f(found) if isinstance(found, list) else found
        np.testing.assert_allclose(found, f(wanted), rtol=2e-5, atol=1e-6, strict=True)


@pytest.mark.parametrize(("op", "inputs", "options", "wanted"), EXACT)
def test_exact_values(op, inputs, options, wanted):
    for fed in (0, 1, len(inputs)):
        found = run(op, *inputs, fed=fed, **options)
        assert ([one.tolist() for one in found] if isinstance(found, list) else found.tolist()) == wanted


def test_erf_is_as_accurate_as_float32():
    x = f([*np.linspace(-6, 6, 20001), *np.geomspace(1e-30, 1, 500), INF, -INF, NAN])
    np.testing.assert_allclose(run("Erf", x), list(map(math.erf, x.tolist())), rtol=4e-7)
    assert run("Erf", f([-4.5, 1e30])).tolist() == [-1, 1]


def test_large_images_are_joined_cut_and_padded():
    x = np.arange(2 * 24 * 40 * 50, dtype=np.float32).reshape(2, 24, 40, 50)
    for axis in range(4):
        np.testing.assert_array_equal(run("Concat", x, -x, axis=axis), np.concatenate([x, -x], axis))
        backwards = run("Slice", x, i([-1]), i([-HUGE]), i([axis]), i([-1]))
        np.testing.assert_array_equal(backwards, np.flip(x, axis))
    np.testing.assert_array_equal(run("Pad", x, i([0, 1, 2, 3] * 2)), np.pad(x, [(0,), (1,), (2,), (3,)]))


IMAGES = ones(1, 4, 6, 6)
BAD = [
    case("Reshape", IMAGES, i([5, -1]), gives="144 values do not make the shape"),
    case("Reshape", IMAGES, i([-1, -1, 144]), gives="144 values do not make the shape"),
    case("Reshape", IMAGES, i([1] * 100), gives="short list"),
    case("Flatten", IMAGES, axis=5, gives="axis 5"),
    case("Squeeze", IMAGES, i([1]), gives="not all of them have length 1"),
    case("Unsqueeze", IMAGES, i([0, -6]), gives="names an axis twice"),
    case("Unsqueeze", IMAGES, i(range(20)), gives="24 axes is beyond the limit"),
    case("ConstantOfShape", i([2**20, 2**20]), gives="beyond the limit"),
    case("ConstantOfShape", i([-1]), gives="negative length"),
    case("Range", i(0), i(HUGE), i(1), gives="beyond the limit"),
    case("Range", i(0), i(1), i(0), gives="steps of 0"),
    case("Range", f(0), f(INF), f(1), gives="do not lead from 0.0 to inf"),
    case("Expand", IMAGES, i([HUGE, 1, 1, 1]), gives="beyond the limit"),
    case("Expand", IMAGES, i([5]), gives="broadcast"),
    case("Tile", IMAGES, i([HUGE] * 4), gives="beyond the limit"),
    case("Tile", IMAGES, i([2]), gives="a count for each of 4 axes"),
    case("Transpose", IMAGES, perm=[0, 1, 1, 2], gives="each of 4 axes once"),
    case("DepthToSpace", IMAGES, blocksize=0, gives="blocks of 0"),
    case("SpaceToDepth", IMAGES, blocksize=4, gives="blocks of 4"),
    case("DepthToSpace", IMAGES, blocksize=2, mode="RGB", gives="mode='RGB'"),
    case("Dropout", IMAGES, f(0.5), np.array(True), gives="training_mode"),
    case("Concat", IMAGES, ones(1, 4, 6, 1), axis=1, gives="differ on another axis"),
    case("Concat", ones(2, 3), ones(2), axis=1, gives="differ on another axis"),
    case("Split", IMAGES, i([5, -1]), axis=1, outputs=2, gives="add up to 4"),
    case("Split", IMAGES, i([HUGE, HUGE, HUGE, HUGE + 4]), axis=1, outputs=4, gives="add up to 4"),
    case("Split", IMAGES, axis=1, outputs=3, opset=13, gives="does not divide"),
    case("Slice", IMAGES, i([0]), i([1]), i([1]), i([0]), gives="no step may be 0"),
    case("Slice", IMAGES, i([0] * 5), i([1] * 5), gives="axis 4"),
    case("Pad", IMAGES, i([1, 1]), gives="two values for each of 4 axes"),
    case("Pad", ones(3), i([HUGE, HUGE]), mode="edge", gives="beyond the limit"),
    case("Pad", ones(3), i([-2, -2]), gives="negative length"),
    case("Pad", ones(3), i([-3, 1]), mode="wrap", gives="no values to pad with"),
    case("Gather", ones(3, 2), i([0, 3]), gives="index 3 is out of range for an axis of length 3"),
    case("Gather", ones(3, 2), i([-HUGE]), gives="out of range"),
    case("Gather", ones(0, 2), i([0]), gives="out of range"),
    case("GatherElements", ones(2, 2), i([[2]]), gives="index 2 is out of range"),
    case("GatherElements", ones(2, 2), i([[0, 0, 0]]), gives="no longer"),
    case("GatherND", ones(2, 2), i([[0, -3]]), gives="index -3 is out of range"),
    case("GatherND", ones(2, 2), i([[0, 0, 0]]), gives="3 coordinates for 2 axes"),
    case("GatherND", ones(2, 2), i([[0]]), batch_dims=1, gives="batch axes"),
    case("ScatterND", ones(2, 2), i([[2]]), ones(1, 2), gives="index 2 is out of range"),
    case("ScatterND", ones(2, 2), i([[0]]), ones(1, 1), gives=r"updates must have the shape \(1, 2\)"),
    case("Trilu", ones(3), gives="matrices"),
    case("CumSum", ones(3), i([0, 0]), gives="single number"),
    case("TopK", ones(3), i([4]), outputs=2, gives="K is 4"),
    case("Attention", ones(1, 1, 1, 1), *[ones(1, 1, 3, 1)] * 2, ones(1, 2), opset=23, gives="broadcast"),
    case("ArgMax", ones(0, 2), gives="axis 0 is empty"),
    case("Add", IMAGES, ones(4), gives="do not broadcast"),
    case("Mul", ones(2**16, 1), ones(2**16), gives="beyond the limit"),
    case("PRelu", ones(1), ones(3), gives="slope"),
    case("ReduceMean", IMAGES, i([4]), gives="axis 4"),
    case("MaxPool", IMAGES, kernel_shape=[9, 9], gives="too little for a window"),
    case("MaxPool", IMAGES, kernel_shape=[2, 2], strides=[0, 1], gives="positive"),
    case("MaxPool", IMAGES, kernel_shape=[HUGE, 1], auto_pad="SAME_UPPER", gives="beyond the limit"),
    case("AveragePool", IMAGES, kernel_shape=[2, 2], pads=[2, 0, 0, 0], gives="shorter than the window"),
    case("AveragePool", IMAGES, kernel_shape=[2], gives="spatial axes"),
    case("BatchNormalization", IMAGES, ones(4), ones(4), ones(3), ones(4), gives="4 values"),
    case("InstanceNormalization", IMAGES, ones(4), ones(1), gives="4 values"),
    case("GroupNormalization", IMAGES, ones(4), ones(4), num_groups=0, gives="num_groups is 0"),
    case("GroupNormalization", IMAGES, ones(2), ones(2), num_groups=2, opset=18, gives="of opset 18"),
    case("ConvTranspose", IMAGES, ones(3, 1, 2, 2), gives="takes 3 channels"),
    case("ConvTranspose", IMAGES, ones(4, 1, 2, 2), strides=[2**30, 2**30], gives="beyond the limit"),
    case("ConvTranspose", IMAGES, ones(4, 1, 2, 2), pads=[9, 0, 0, 0], gives="negative length"),
    case("Attention", IMAGES, ones(1, 3, 6, 6), ones(1, 3, 6, 6), opset=23, gives="do not agree"),
    case("Attention", IMAGES, IMAGES, IMAGES, ones(6, 7), opset=23, gives="attn_mask"),
    case("Attention", *[ones(1, 2, 6)] * 3, opset=23, gives="q_num_heads"),
    case("LayerNormalization", IMAGES, ones(2, 1, 1, 6), gives="broadcast"),
    case("Resize", IMAGES, gives="either scales or sizes"),
    case("Resize", IMAGES, None, f([1, 1, NAN, 1]), gives="must be positive"),
    case("Resize", IMAGES, None, f([1, 1, 1e6, 1e6]), gives="beyond the limit"),
    case("Resize", ones(0), None, None, i([2]), gives="cannot be made"),
    case(
        "Resize",
        ones(2),
        f([0, NAN]),
        f([2]),
        coordinate_transformation_mode="tf_crop_and_resize",
        gives="roi",
    ),
    case("Resize", i([1]), None, f([2]), mode="linear", gives="interpolation of int64"),
    case("Resize", ones(2), None, f([2]), mode="area", gives="mode='area'"),
]


@pytest.mark.parametrize(("op", "inputs", "options", "cause"), BAD)
def test_bad_shapes_and_indices_are_refused(op, inputs, options, cause):
    for fed in (0, 1, len(inputs)):
        with pytest.raises(ValueError, match=f"{op}.*{cause}"):
            run(op, *inputs, fed=fed, **options)


def test_a_resize_that_keeps_the_shape_keeps_the_values():
    np.testing.assert_array_equal(run("Resize", f([0, 1, 4]), None, f([1.2]), mode="linear"), [0, 1, 4])


def test_causal_attention_holds_no_square_of_its_tokens():
    tokens = 2048
    x, value = ones(1, 1, tokens, 1), f(range(tokens)).reshape(1, 1, -1, 1)
    attend = partial(run, "Attention", x, x, value, opset=23, is_causal=1)
    np.testing.assert_allclose(attend(), value / 2, rtol=1e-5)
    assert peak_memory(attend) < tokens**2 / 2
