"""Operators that draw random numbers. Each node has one generator, which every run advances."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastops._arrays import FLOAT64, Array, whole_number
from fastops.onnx._graph import Graph, Node, Shape, Subgraph, Tensor, checked_shape
from fastops.onnx._operators.arguments import dtype_attribute
from fastops.onnx._operators.registry import OPERATORS, Kernel, operator

_default_seed: int | None = None


def set_seed(seed: int) -> None:
    """Seed the random operators that have no seed of their own, in the sessions that are made from now on."""
    global _default_seed
    _default_seed = whole_number(seed, "seed", -(2**63), 2**63 - 1) % 2**64


def seeds_in(graph: Graph) -> Iterator[float | None]:
    """Yield the seed of each random node in a graph and its subgraphs, or None where it has none."""
    for node in graph.nodes:
        if node.op in OPERATORS and OPERATORS[node.op].random:
            yield node.attributes.get("seed")
        for attribute in node.attributes.values():
            if isinstance(attribute, Subgraph):
                yield from seeds_in(attribute.graph)


def _seeded(node: Node, _: Mapping[str, Array]) -> Node:
    entropy = None
    if (seed := node.attributes.get("seed")) is not None:
        entropy = [int(np.float32(seed).view(np.uint32))]
    elif _default_seed is not None:  # with the node's name, so that no two nodes draw the same
        entropy = [_default_seed, *node.output.encode()]
    generator = np.random.default_rng(entropy)
    return replace(node, attributes={**node.attributes, "generator": generator})


def _lacks_floats(node: Node, _: object) -> str | None:
    return f"dtype {node.dtype}" if node.dtype.kind in "biu" else None


_random = partial(operator, random=True, prepare=_seeded, result_types=dtype_attribute("dtype"))


def _drawing(node: Node, shape: Shape, draw: Callable[..., None]) -> Kernel:
    """Build a kernel that calls `draw(generator, *inputs, out=out)`."""

    def bind(out: Array, inputs: Sequence[Any], _: bool) -> Callable[[], None]:
        return partial(draw, node.attributes["generator"], *inputs, out=out)

    return Kernel(shape, bind)


def _shape(node: Node, like: Tensor | None) -> Shape:
    return like.shape if like else checked_shape(node.attributes["shape"])


@_random("RandomNormal", "RandomNormalLike", lacks=_lacks_floats)
def normal(node: Node, like: Tensor | None = None) -> Kernel:
    def draw(generator: np.random.Generator, *_: Array, out: Array) -> None:
        generator.standard_normal(dtype=out.dtype, out=out)
        out *= node.attributes["scale"]
        out += node.attributes["mean"]

    return _drawing(node, _shape(node, like), draw)


@_random("RandomUniform", "RandomUniformLike", lacks=_lacks_floats)
def uniform(node: Node, like: Tensor | None = None) -> Kernel:
    low, high = node.attributes["low"], node.attributes["high"]

    def draw(generator: np.random.Generator, *_: Array, out: Array) -> None:
        generator.random(dtype=out.dtype, out=out)
        out *= high - low
        out += low

    return _drawing(node, _shape(node, like), draw)


@_random("Bernoulli")
def bernoulli(node: Node, chances: Tensor) -> Kernel:
    def draw(generator: np.random.Generator, p: Array, *, out: Array) -> None:
        out[...] = generator.random(p.shape) < p

    return _drawing(node, chances.shape, draw)


@_random("Multinomial")
def multinomial(node: Node, logits: Tensor) -> Kernel:
    if logits.ndim != 2 or not logits.shape[1]:
        raise ValueError("the input must have a row of at least one class for each batch entry")

    def draw(generator: np.random.Generator, rows: Array, *, out: Array) -> None:
        for row, samples in zip(rows, out, strict=True):
            bounds = np.exp(row - row.max(), dtype=FLOAT64).cumsum()
            if not np.isfinite(bounds[-1]):
                raise ValueError(f"a row's largest log-probability is {row.max()}")
            samples[...] = bounds.searchsorted(generator.random(len(samples)) * bounds[-1], "right")

    return _drawing(node, (logits.shape[0], node.attributes["sample_size"]), draw)
