"""Whole networks as PyTorch's two exporters write them, against ONNX Runtime."""

import warnings
from collections import Counter
from typing import NamedTuple

import numpy as np
import pytest

from fastops.onnx import InferenceSession
from tests.outcomes import NIGHTLY

pytestmark = [pytest.mark.peer, pytest.mark.native, pytest.mark.usefixtures("calibrated")]

ANY_SIZE = [(2, 40, 56), (1, 64, 64), (3, 37, 51)]  # batch, height and width; the first is exported
BY_EIGHT = [(2, 40, 56), (1, 64, 64), (3, 72, 24)]
ONE_SIZE = [(2, 32, 32), (1, 32, 32), (5, 32, 32)]
SENTENCES = [(2, 9), (1, 1), (3, 70)]
PARTS = {"BatchNormalization", "Erf", "Gelu", "Softmax", "Sqrt", "Relu", "Clip", "MatMul", "Gemm"}


class Family(NamedTuple):
    shapes: list
    nodes: dict  # how many of some operators the fused graph has; of PARTS, none unless it says so
    oldest: int = 11  # the first opset that the tracing exporter can write it in


ENCODER = {"Attention": 2, "LayerNormalization": 5}
FAMILIES = {
    "resnet": Family(ANY_SIZE, {"Conv": 12, "Linear": 1, "Add": 0}),
    "resnet-basic": Family(ANY_SIZE, {"Conv": 8, "Linear": 1, "Add": 0}),
    "mobilenet-v2": Family(ANY_SIZE, {"Linear": 1, "Add": 0}),
    "mobilenet-v3": Family(ANY_SIZE, {"Linear": 2, "Add": 0, "HardSwish": 0, "Mul": 2}),
    "efficientnet": Family(ANY_SIZE, {"Linear": 1, "Add": 0, "Pad": 0, "Mul": 3}),
    "convnext": Family(ANY_SIZE, {"LayerNormalization": 6, "Mul": 0}),
    "unet-transposed": Family(ANY_SIZE, {"Conv": 9, "ConvTranspose": 2}),
    "unet-bilinear": Family(ANY_SIZE, {"Conv": 9, "Resize": 2}),
    "yolo-v5": Family(BY_EIGHT, {"Conv": 19, "Sigmoid": 2}),
    "yolo-v8": Family(BY_EIGHT, {"Conv": 25, "Sigmoid": 2, "Softmax": 2}),
    "vit": Family(BY_EIGHT, ENCODER, 14),
    "vit-eager": Family(ONE_SIZE, ENCODER),
    "bert": Family(SENTENCES, ENCODER, 14),
    "bert-eager": Family(SENTENCES, ENCODER),
}
EXPORTERS = ["oldest", "17", "dynamo", "dynamo 23"]  # the last has an operator for attention
# Each of these exports takes seconds.
IN_CI = {"dynamo": {"mobilenet-v3", "convnext", "unet-transposed", "yolo-v8", "bert"}, "dynamo 23": {"vit"}}


def feed_for(shape):
    """All sentences but the first are padded."""
    rng = np.random.default_rng(shape)
    if len(shape) == 3:
        return {"pixels": rng.standard_normal((shape[0], 3, *shape[1:]), np.float32)}
    mask = np.arange(shape[1]) < shape[1] // np.arange(1, shape[0] + 1)[:, None]
    return {
        "ids": rng.integers(0, 100, shape),
        "mask": mask.astype(np.int64),
        "types": rng.integers(0, 2, shape),
    }


def export(name, exporter, path):
    """With every length free that the family's shapes vary."""
    import torch

    from tests.onnx.families import build

    family = FAMILIES[name]
    feed, other = map(feed_for, family.shapes[:2])
    free = {
        key: {axis: f"axis_{axis}" for axis, n in enumerate(one.shape) if n != other[key].shape[axis]}
        for key, one in feed.items()
    }
    dynamo = {"dynamic_shapes": tuple(free.values()), "external_data": True, "verbose": False}
    options = {
        # Without constant folding it leaves the batch norms in.
        "oldest": {"opset_version": family.oldest, "dynamic_axes": free, "do_constant_folding": False},
        "17": {"opset_version": 17, "dynamic_axes": free},
        "dynamo": dynamo,
        "dynamo 23": {**dynamo, "opset_version": 23},
    }[exporter]
    with warnings.catch_warnings(action="ignore"):
        example = tuple(map(torch.from_numpy, feed.values()))
        torch.onnx.export(
            build(name), example, path, input_names=list(feed), dynamo="dynamo" in exporter, **options
        )


@pytest.mark.parametrize(
    ("name", "exporter"),
    [
        (name, exporter)
        for name in FAMILIES
        for exporter in EXPORTERS
        if NIGHTLY or name in IN_CI.get(exporter, FAMILIES)
    ],
)
def test_a_family_is_fused_and_agrees_with_onnxruntime(name, exporter, tmp_path):
    import onnxruntime

    family, path = FAMILIES[name], tmp_path / "model.onnx"
    export(name, exporter, path)
    assert (tmp_path / "model.onnx.data").exists() == ("dynamo" in exporter)
    ours, theirs = InferenceSession(path), onnxruntime.InferenceSession(path)
    feeds = [feed_for(shape) for shape in family.shapes]
    for feed in [*feeds, feeds[0]]:
        for found, right in zip(ours.run(None, feed), theirs.run(None, feed), strict=True):
            assert np.isfinite(right).all()
            np.testing.assert_allclose(found, right, rtol=0, atol=2e-5 * np.abs(right).max(), strict=True)
    for feed in feeds:
        left = Counter(node.operator for node in ours.profile(feed, runs=1).nodes)
        expected = dict.fromkeys(PARTS, 0) | family.nodes
        assert {operator: left[operator] for operator in expected} == expected, ours.explain()
