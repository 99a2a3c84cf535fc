"""Times models of one operator against ONNX Runtime, on tensors of 1 MB or more, and lists those that lose.

Both run on one thread, and are timed by that thread's CPU time. Every output is checked. Prints Markdown.
The operators on integers that only quantized models have are timed by `quantized_speedups.py`.
"""

import argparse
import sys
import time
from collections.abc import Iterator
from importlib import import_module
from itertools import chain, product
from typing import Any, NamedTuple

import numpy as np

import fastops
from fastops.onnx import InferenceSession, ModelError

TARGET = 0.7
ROUNDS, SECONDS = 25, 0.15  # a case ends with either, after at least three rounds
random = np.random.default_rng(0)


class Case(NamedTuple):
    op: str
    note: str
    fed: list[Any]
    constants: list[Any]  # the inputs after those; None leaves one out
    outputs: int
    attributes: dict[str, Any]


def case(op: str, note: str, fed: list[Any], *constants: Any, outputs: int = 1, **attributes: Any) -> Case:
    typed = [np.float32(one) if isinstance(one, float) else one for one in constants]
    return Case(op, note, fed, typed, outputs, attributes)


def normal(*shape: int) -> Any:
    return random.standard_normal(shape, np.float32)


def uniform(*shape: int) -> Any:
    return random.random(shape, np.float32) * 0.98 + 0.01


def below(end: int, *shape: int) -> Any:
    return random.integers(0, end, shape)


def elementwise_cases(n: int) -> Iterator[Case]:
    x, y, unit, whole = (
        normal(n, 512, 512),
        normal(n, 512, 512),
        uniform(n, 512, 512),
        below(999, n, 256, 512),
    )
    flags = [normal(n, 1024, 1024) > 0 for _ in range(2)]
    for op in [
        "Abs",
        "Asinh",
        "Atan",
        "Ceil",
        "Celu",
        "Cos",
        "Cosh",
        "Dropout",
        "Elu",
        "Erf",
        "Exp",
        "Floor",
        "Gelu",
        "HardSigmoid",
        "HardSwish",
        "Identity",
        "IsInf",
        "IsNaN",
        "LeakyRelu",
        "Mish",
        "Neg",
        "Reciprocal",
        "Relu",
        "Round",
        "Selu",
        "Shrink",
        "Sigmoid",
        "Sign",
        "Sin",
        "Sinh",
        "Softplus",
        "Softsign",
        "Swish",
        "Tan",
        "Tanh",
        "ThresholdedRelu",
        "com.microsoft.FastGelu",
        "com.microsoft.Gelu",
        "com.microsoft.QuickGelu",
    ]:
        yield case(op, "", [x])
    for op in "Acos", "Asin", "Atanh", "Log", "Sqrt":
        yield case(op, "", [unit])
    for op in [
        "Add",
        "Div",
        "Equal",
        "Greater",
        "GreaterOrEqual",
        "Less",
        "LessOrEqual",
        "Max",
        "Mean",
        "Min",
        "Mul",
        "PRelu",
        "Sub",
        "Sum",
    ]:
        yield case(op, "", [x, y])
    for op in ["Add", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "Div", "Equal", "Max", "Mod", "Mul"]:
        yield case(op, "int64", [whole, whole[:, ::-1] + 1])
    for op in "And", "Or", "Xor":
        yield case(op, "", flags)
    for op, (note, shape) in product(("Add", "PRelu"), {"a row": (512,), "a column": (512, 1)}.items()):
        yield case(op, note, [x], normal(*shape))
    for power in 2.0, 3.0, 0.5, 1.7:
        yield case("Pow", str(power), [unit], power)
    for name, code in {"int32": 6, "int64": 7, "bool": 9, "float16": 10, "float64": 11}.items():
        yield case("Cast", f"to {name}", [x], to=code)
    yield case("Cast", "from uint8", [flags[0].astype(np.uint8)], to=1)
    yield case("CastLike", "", [whole], 1.0)
    yield case("Acosh", "", [unit + 1])
    yield case("Add", "3 channels", [normal(n, 300, 300, 3)], normal(3))
    yield case("BitShift", "", [whole.astype(np.uint64)], np.uint64(3), direction="LEFT")
    yield case("BitwiseNot", "", [whole])
    yield case("Clip", "", [x], -1.0, 0.5)
    yield case("Clip", "int64", [whole], 10, 500)
    yield case("Mod", "", [x, unit], fmod=1)
    yield case("Not", "", flags[:1])
    yield case("Where", "", [x > 0, x, y])
    yield case("Where", "a mask of rows", [x[:, :, :1] > 0, x], 0.0)
    yield case("QuantizeLinear", "", [x], 0.05, np.uint8(128))
    yield case("DequantizeLinear", "", [flags[0].astype(np.uint8)], 0.05, np.uint8(128))
    yield case("DynamicQuantizeLinear", "", [x], outputs=3)
    yield case("com.microsoft.BiasGelu", "", [x], normal(512))


def reduction_cases(n: int) -> Iterator[Case]:
    x, rows, whole = uniform(n, 64, 64, 64) + 0.55, normal(256 * n, 1024), below(10**6, 128 * n, 1024)
    for axis, note in {1: "a middle axis", 2: "the last axis but one", 3: "the last axis"}.items():
        for op in ["L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]:
            yield case(f"Reduce{op}", note, [x], [axis])
        for op in "ArgMax", "ArgMin", "Hardmax", "LogSoftmax", "LpNormalization", "Softmax":
            yield case(op, note, [x], axis=axis)
        yield case("CumSum", note, [x], axis)
        yield case("TopK", note, [x], [5], outputs=2, axis=axis)
    for op in "ReduceMax", "ReduceSum":
        yield case(op, "all axes", [x])
        yield case(op, "the first axis", [rows], [0])
        yield case(op, "int64", [whole], [1])
    for op in "GlobalAveragePool", "GlobalLpPool", "GlobalMaxPool":
        yield case(op, "", [x])
    yield case("ArgMax", "int64", [whole], axis=1)
    yield case("TopK", "100 of 1,024", [rows], [100], outputs=2)
    yield case("TopK", "int64", [whole], [10], outputs=2)
    yield case("TopK", "int64 beyond 2^24", [whole + 2**40], [10], outputs=2)
    for op in "NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss":
        yield case(op, "", [rows, below(1024, len(rows))])
        yield case(op, "images", [x, below(64, n, 64, 64)])


def movement_cases(n: int) -> Iterator[Case]:
    x, table = normal(n, 64, 64, 64), normal(4096 * n, 64)
    count = len(table)
    for axis in 1, 3:
        yield case("Concat", f"axis {axis}", [x, x], axis=axis)
        yield case("Split", f"axis {axis}", [x], outputs=2, axis=axis, num_outputs=2)
        yield case("Gather", f"axis {axis}", [x, below(64, 64)], axis=axis)
        yield case("GatherElements", f"axis {axis}", [x, below(64, *x.shape)], axis=axis)
        yield case("Compress", f"axis {axis}", [x, normal(64) > 0], axis=axis)
        yield case("Slice", f"axis {axis}", [x], [1], [63], [axis])
        yield case("Slice", f"axis {axis}, step 2", [x], [0], [64], [axis], [2])
        places = random.random(x.shape).argsort(axis)
        for reduction in "none", "add":
            note = f"axis {axis}, {reduction}"
            yield case("ScatterElements", note, [x, places, x], axis=axis, reduction=reduction)
    for (note, data), reduction in product(
        {"values": table.reshape(-1), "rows of 64": table, "rows of 512": table.reshape(-1, 512)}.items(),
        ("none", "add", "max"),
    ):
        places = random.permutation(len(data))[:, None]
        yield case("ScatterND", f"{note}, {reduction}", [data, places, data], reduction=reduction)
    for order in (0, 2, 3, 1), (0, 2, 1, 3), (0, 1, 3, 2):
        yield case("Transpose", str(order), [x], perm=order)
    for mode in "constant", "reflect", "edge":
        yield case("Pad", mode, [x], [0, 0, 1, 1] * 2, mode=mode)
    for op in "DepthToSpace", "SpaceToDepth":
        yield case(op, "", [x], blocksize=2)
    yield case("Col2Im", "3x3", [normal(n, 16 * 9, 64 * 64)], [64, 64], [3, 3], pads=[1] * 4)
    yield case("Col2Im", "patches", [normal(n, 4 * 16, 64 * 64)], [256, 256], [4, 4], strides=[4, 4])
    yield case("Expand", "", [normal(n, 512, 1)], [n, 512, 512])
    yield case("EyeLike", "", [table])
    yield case("Flatten", "", [x])
    yield case("Gather", "rows", [table, below(count, count)])
    yield case("GatherND", "rows", [table, below(count, count, 1)])
    yield case("GatherND", "values", [table, below(64, 16 * count, 2)])
    yield case(
        "MaxUnpool", "", [x, np.arange(x.size).reshape(x.shape) * 4], kernel_shape=[2, 2], strides=[2, 2]
    )
    yield case("NonZero", "", [np.maximum(x, 0)])
    yield case("OneHot", "", [below(64, count)], 64, np.array([0, 1], np.float32))
    yield case("Reshape", "", [x], [-1, 64])
    yield case("ReverseSequence", "", [normal(64, 16 * n, 256), below(64, 16 * n) + 1])
    yield case("Squeeze", "", [table[None]], [0])
    yield case("TensorScatter", "", [x, x[:, :, :1].copy(), below(64, n)])
    yield case("Tile", "", [x], [1, 1, 2, 2])
    yield case("Trilu", "", [table.reshape(n, 512, 512)])
    yield case("Unique", "", [below(1000, 2**17 * n)], outputs=4)
    yield case("Unsqueeze", "", [x], [0])


def image_cases(n: int) -> Iterator[Case]:
    x, volume, photo, line = (
        normal(n, 64, 64, 64),
        normal(n, 8, 32, 32, 32),
        normal(n, 3, 300, 300),
        normal(64),
    )
    for data, op in product((x.reshape(n, 64, -1), x, volume), ("AveragePool", "LpPool", "MaxPool")):
        ones = np.ones(data.ndim - 2, int)
        yield case(op, f"{len(ones)}-D, 2 by 2", [data], kernel_shape=2 * ones, strides=2 * ones)
        yield case(op, f"{len(ones)}-D, 3 by 1", [data], kernel_shape=3 * ones, pads=[1, 1] * len(ones))
    for note, (data, weights) in {
        "1-D": (x.reshape(n, 64, -1), (64, 64, 3)),
        "1x1": (x, (64, 64, 1, 1)),
        "3x3": (x, (64, 64, 3, 3)),
        "depthwise": (x, (64, 1, 3, 3)),
        "one channel": (x.reshape(n, 1, 512, 512), (1, 1, 3, 3)),
        "3-D": (volume, (8, 8, 3, 3, 3)),
        "3-D, one channel": (x[:, None], (1, 1, 3, 3, 3)),
        "3-D, from one channel": (x[:, None], (8, 1, 3, 3, 3)),
    }.items():
        options = {"group": data.shape[1] // weights[1], "auto_pad": "SAME_UPPER"}
        yield case("Conv", note, [data], normal(*weights), **options)
    for data, mode in product((photo, x), ("nearest", "linear", "cubic")):
        note, side = f"{mode}, {data.shape[1]} channels", data.shape[2]
        turned = np.stack(np.meshgrid(*[np.linspace(-1, 1, side)] * 2), -1) @ [[0.98, 0.2], [-0.2, 0.98]]
        yield case("GridSample", note, [data, np.array([turned] * n, np.float32)], mode=mode)
        for scale in 0.5, 2:
            yield case(
                "Resize",
                f"{note}, by {scale}",
                [data],
                None,
                np.array([1, 1, scale, scale], np.float32),
                mode=mode,
            )
    corners = uniform(100, 2) * 40
    regions = [x, np.hstack([corners, corners + 4 + uniform(100, 2) * 20]), below(n, 100)]
    for mode in "avg", "max":
        yield case("RoiAlign", mode, regions, mode=mode, output_height=7, output_width=7, sampling_ratio=2)
    corners = uniform(n, 8400, 2) * 600
    boxes = np.concatenate([corners, corners + 10 + uniform(n, 8400, 2) * 90], 2)
    for note, power in {"many candidates": 8, "few candidates": 2000}.items():
        scores = random.random((n, 80, 8400), np.float32) ** power
        yield case("NonMaxSuppression", f"80 classes, {note}", [boxes, scores], [100], 0.5, 0.25)
    yield case("AffineGrid", "", [normal(n, 2, 3)], [n, 1, 384, 384])
    yield case("BatchNormalization", "", [x], line, line, line, uniform(64))
    yield case("ConvTranspose", "", [x], normal(64, 32, 2, 2), strides=[2, 2])
    yield case("DeformConv", "", [x, normal(64, 64, 3, 3), normal(n, 18, 62, 62)])
    yield case("GridSample", "3-D", [volume, uniform(n, 32, 32, 32, 3) * 2 - 1])
    yield case("GroupNormalization", "", [x], line, line, num_groups=8)
    yield case("InstanceNormalization", "", [x], line, line)
    yield case("LRN", "", [x], size=5)
    yield case("MaxPool", "with indices", [x], outputs=2, kernel_shape=[2, 2], strides=[2, 2])
    yield case("MeanVarianceNormalization", "", [x])


def sequence_cases(n: int) -> Iterator[Case]:
    x, line, heads, square = normal(n, 512, 512), normal(512), normal(n, 8, 512, 64), normal(512, 512)
    for (op, gates), (batch, hidden) in product(
        {"LSTM": 4, "GRU": 3, "RNN": 1}.items(), ((1, 32), (1, 128), (16, 128))
    ):
        weights = [normal(1, gates * hidden, width) / width for width in (128, hidden)]
        steps = normal(2048 * n // batch, batch, 128)
        yield case(op, f"{hidden} wide, batch {batch}", [steps], *weights, hidden_size=hidden)
    angles, places = [normal(512, 32), normal(512, 32)], np.tile(np.arange(512), (n, 1))
    for interleaved, note in enumerate(("halves", "interleaved")):
        yield case("RotaryEmbedding", note, [heads, *angles, places], interleaved=interleaved)
        yield case("com.microsoft.RotaryEmbedding", note, [x, places], *angles, interleaved=interleaved)
    for note, (tokens, past) in {"one token": (1, 1024), "a prompt": (512, 0)}.items():
        new = [normal(n, tokens, count * 64) for count in (8, 4, 4)]
        caches = [normal(n, 4, past, 64) for _ in range(2)]
        fed, total = [*new, *caches, np.array([past + tokens - 1] * n, np.int32)], np.int32(past + tokens)
        yield case(
            "com.microsoft.GroupQueryAttention", note, fed, total, outputs=3, num_heads=8, kv_num_heads=4
        )
    for op in "LayerNormalization", "RMSNormalization":
        yield case(op, "", [x], line)
    for op in "SkipLayerNormalization", "SkipSimplifiedLayerNormalization":
        yield case(f"com.microsoft.{op}", "", [x, x], line, epsilon=1e-5)
    yield case("Attention", "", [heads] * 3)
    yield case("Attention", "one token", [heads[:, :, :1].copy(), heads, heads])
    yield case("com.microsoft.MultiHeadAttention", "", [x] * 3, num_heads=8)
    yield case("DFT", "", [x.reshape(-1, 512, 1)], onesided=1)
    yield case("Det", "", [normal(2**14 * n, 4, 4)])
    yield case("Einsum", "a product", [x, x], equation="bij,bkj->bik")
    yield case("Einsum", "dot products", [x, x], equation="bij,bij->bi")
    yield case("Gemm", "", [x[0]], square, line)
    yield case("MatMul", "", [x], square)
    yield case("MatMul", "a vector", [x, line])
    yield case("MatMul", "small matrices", [x.reshape(-1, 8, 8)] * 2)
    yield case("STFT", "", [x.reshape(n, -1, 1)], 256, uniform(512))


GROUPS = elementwise_cases, reduction_cases, movement_cases, image_cases, sequence_cases


def model_of(one: Case) -> tuple[bytes, dict[str, Any]]:
    helper, from_array = import_module("onnx.helper"), import_module("onnx.numpy_helper").from_array
    feed = {f"x{place}": np.ascontiguousarray(x) for place, x in enumerate(one.fed)}
    names = ["" if value is None else f"c{place}" for place, value in enumerate(one.constants)]
    (domain, _, op), results = one.op.rpartition("."), [f"y{place}" for place in range(one.outputs)]
    graph = helper.make_graph(
        [helper.make_node(op, [*feed, *names], results, domain=domain, **one.attributes)],
        op,
        [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in feed.items()
        ],
        list(map(helper.make_empty_tensor_value_info, results)),
        [from_array(np.asarray(x), name) for name, x in zip(names, one.constants, strict=True) if name],
    )
    version = 21 if op in ("GlobalLpPool", "RoiAlign") else 24  # ONNX Runtime lacks their later ones
    opsets = [helper.make_opsetid("", version), helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString(), feed


def agree(found: Any, right: Any) -> bool:
    if (found.shape, found.dtype) != (right.shape, right.dtype):
        return False
    tolerance = 1e-4 * np.abs(right).mean(dtype=float) if right.dtype.kind == "f" else 0
    return bool(np.allclose(found, right, 1e-3 * bool(tolerance), tolerance))


def times_of(one: Case) -> list[float]:
    """Return the seconds of ONNX Runtime and of fastops, as lower quartiles: a thread's clock can stall."""
    onnxruntime, (model, feed) = import_module("onnxruntime"), model_of(one)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    onnxruntime.set_default_logger_severity(3)
    sessions = onnxruntime.InferenceSession(model, options), InferenceSession(model)
    right, found = (session.run(None, feed) for session in sessions)
    if not all(map(agree, found, right)):
        raise ValueError("the results differ")
    times: list[list[float]] = [[], []]
    end = time.thread_time() + SECONDS
    for done in range(ROUNDS):
        if done >= 3 and time.thread_time() > end:
            break
        for side, session in enumerate(sessions):
            start = time.thread_time()
            session.run(None, feed)
            times[side].append(time.thread_time() - start)
    return list(np.quantile(times, 0.25, axis=1))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("operators", nargs="*", help="time only these")
    parser.add_argument("--batch", type=int, default=1, help="multiplies the size of the tensors")
    parser.add_argument("--under", type=float, default=TARGET, help="list the speedups under this")
    options, speedups, failures = parser.parse_args(), [], 0
    fastops.set_num_threads(1)
    missing = import_module("onnxruntime.capi.onnxruntime_pybind11_state").NotImplemented
    print("| operator | case | ONNX Runtime, ms | fastops, ms | speedup |\n|---|---|--:|--:|--:|")
    for one in chain.from_iterable(group(options.batch) for group in GROUPS):
        if options.operators and one.op.rpartition(".")[2] not in options.operators:
            continue
        try:
            theirs, ours = times_of(one)
        except (missing, ModelError, ValueError) as error:
            failures += not isinstance(error, missing)
            print(f"{one.op} {one.note}: {error}", file=sys.stderr)
            continue
        speedups.append(speedup := theirs / ours)
        if speedup < options.under:
            print(f"| `{one.op}` | {one.note} | {theirs * 1e3:.3f} | {ours * 1e3:.3f} | {speedup:.2f}x |")
    losers = sum(speedup < TARGET for speedup in speedups)
    print(
        f"\n{losers} of {len(speedups)} cases are under {TARGET}x. The median is {np.median(speedups):.2f}x."
    )
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
