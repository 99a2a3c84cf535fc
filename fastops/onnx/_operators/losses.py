"""The losses of classifiers, which evaluation graphs end in."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from fastops._arrays import FLOAT64, Array
from fastops.onnx._graph import Node, Tensor
from fastops.onnx._operators.activations import plain_softmax
from fastops.onnx._operators.arguments import unknown_choice
from fastops.onnx._operators.concat_slice_pad import with_length
from fastops.onnx._operators.registry import Kernel, operator


def _loss(node: Node, logarithms: Array, labels: Array, weights: Array | None = None) -> Any:
    counted = labels != node.attributes.get("ignore_index", np.nan)
    labels, classes = np.where(counted, labels, 0), logarithms.shape[1]
    if labels.size and not 0 <= labels.min() <= labels.max() < classes:
        raise ValueError(
            f"the labels run from {labels.min()} to {labels.max()}, but there are {classes} classes"
        )
    shares = counted if weights is None else np.where(counted, weights[labels], 0)
    losses = np.where(counted, -np.take_along_axis(logarithms, labels[:, None], 1)[:, 0] * shares, 0)
    if (reduction := node.attributes["reduction"]) == "none":
        return losses
    return losses.sum(dtype=FLOAT64) / (shares.sum(dtype=FLOAT64) if reduction == "mean" else 1)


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

    def run(out: Sequence[Any], logarithms: Array, *others: Array) -> None:
        if node.op == "SoftmaxCrossEntropyLoss":
            logarithms = plain_softmax(logarithms, 1, log=True)
        for target, result in zip(out, (_loss(node, logarithms, *others), logarithms), strict=True):
            if target is not None:
                target[...] = result

    shape = labels.shape if node.attributes["reduction"] == "none" else ()
    return Kernel(shape, lambda out, inputs, _: partial(run, out, *inputs), others=(scores.shape,))
