"""The losses of classifiers, which evaluation graphs end in."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from fastops._arrays import Array, output_for
from fastops._kernels.operators import drivers
from fastops.onnx._graph import Node, Tensor
from fastops.onnx._operators.activations import softmax_into
from fastops.onnx._operators.arguments import unknown_choice
from fastops.onnx._operators.concat_slice_pad import with_length
from fastops.onnx._operators.registry import Kernel, around, operator

_losses = partial(
    operator, joint=True, lacks=lambda node, _: unknown_choice(node, {"reduction": ("none", "sum", "mean")})
)


@_losses("NegativeLogLikelihoodLoss")
@_losses("SoftmaxCrossEntropyLoss", outputs=2)
def class_loss(node: Node, scores: Tensor, labels: Tensor, weights: Tensor | None = None) -> Kernel:
    if scores.ndim < 2 or not scores.shape[1] or labels.shape != with_length(scores.shape, 1):
        raise ValueError("the scores need classes on their second axis, and the labels all their other axes")
    if weights and weights.shape != scores.shape[1:2]:
        raise ValueError(f"there must be a weight for each of {scores.shape[1]} classes")

    reduction, ignored = node.attributes["reduction"], node.attributes.get("ignore_index")

    def run(out: Sequence[Any], given: Array, classes: Array, shares: Array | None = None) -> None:
        (loss, logarithms), matrices = out, around(scores.shape, 1)
        if node.op == "SoftmaxCrossEntropyLoss":
            logarithms = output_for(None, scores.shape, scores.dtype) if logarithms is None else logarithms
            softmax_into(given, matrices, True, out=logarithms)
            given = logarithms
        each = loss if reduction == "none" else None
        classes = classes.astype(np.int64, copy=False)
        total, weight = drivers.label_losses(given, matrices, classes, shares, ignored, each)
        if loss is not None and each is None:
            loss[...] = np.divide(total, weight) if reduction == "mean" else total

    shape = labels.shape if node.attributes["reduction"] == "none" else ()
    return Kernel(shape, lambda out, inputs, _: partial(run, out, *inputs), others=(scores.shape,))
