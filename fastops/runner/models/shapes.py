"""The shapes that a model is measured on, whose lengths may be ranges, and noise of those shapes."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from fastops.runner.engine.config import check_count

Shape = tuple[int, ...]
RangedShape = tuple[int | range, ...]

STRATA = 8  # an iteration takes one length from each eighth of a range, so iterations cost about the same
_LONGEST = 2**24  # a range is shuffled in memory
_LENGTH = re.compile(r"(\d+)(?:\.\.(\d+)(?::0*([1-9]\d*))?)?")
_DTYPES = {"float": "float32", "double": "float64", "float16": "float16", "bool": "bool"} | {
    name: name for bits in (8, 16, 32, 64) for name in (f"int{bits}", f"uint{bits}")
}


def _parsed(text: str, label: str) -> Iterable[int | range]:
    for part in text.split("x") if text else ():
        if not (match := _LENGTH.fullmatch(part.strip())):
            raise ValueError(
                f"{label} is {text!r}, not a shape such as 1x3x224x224, 1x5..256 or 1x32..640:32"
            )
        first, last, step = match.groups()
        yield int(first) if last is None else range(int(first), int(last) + 1, int(step or 1))


def checked_shapes(shapes: Mapping[str, str | Sequence[int | range]]) -> dict[str, RangedShape]:
    """Return each input's shape as a tuple of lengths and ranges. One may be text, such as "1x5..256"."""
    if not isinstance(shapes, Mapping) or not all(isinstance(name, str) for name in shapes):
        raise TypeError(f"shapes must map the inputs' names to shapes, not be {shapes!r:.80}")
    found = {}
    for name, shape in shapes.items():
        label = f"shapes[{name!r}]"
        if not isinstance(shape, str | tuple | list):
            raise TypeError(f"{label} must be a tuple of lengths and ranges, not {shape!r:.80}")
        lengths = tuple(_parsed(shape, label) if isinstance(shape, str) else shape)
        for length in lengths:
            if isinstance(length, range) and not length:
                raise ValueError(f"{label} is {shape!r}, which has an empty range")
            for end in (length[0], length[-1]) if isinstance(length, range) else (length,):
                check_count(end, f"a length in {label}", 0, _LONGEST)
        found[name] = tuple(one if isinstance(one, range) else int(one) for one in lengths)
    return found


def _length_in(lengths: range, stratum: int, strata: int, iteration: int | None, seed: int) -> int:
    start, stop = (len(lengths) * edge // strata for edge in (stratum, stratum + 1))
    spare, *fresh = np.random.default_rng([seed, stratum]).permutation(max(stop - start, 1)).tolist()
    return lengths[start + int(spare if iteration is None or not fresh else fresh[iteration % len(fresh)])]


def shapes_for(shapes: Mapping[str, RangedShape], iteration: int | None, seed: int) -> list[dict[str, Shape]]:
    """Return the shapes for each call of an iteration, from the shortest to the longest.

    Equal ranges give equal lengths. No length returns until its part of the range is used up, and the
    iterations without a number, which are not timed, keep to a length of their own in each part.

    Examples
    --------
    >>> [one["x"] for one in shapes_for({"x": (1, range(2, 5))}, 0, seed=0)]
    [(1, 2), (1, 3), (1, 4)]
    """
    counts = [len(length) for shape in shapes.values() for length in shape if isinstance(length, range)]
    strata = min(STRATA, max(counts, default=1))
    return [
        {
            name: tuple(
                _length_in(one, stratum, strata, iteration, seed) if isinstance(one, range) else one
                for one in shape
            )
            for name, shape in shapes.items()
        }
        for stratum in range(strata)
    ]


def dtype_of(argument: Any) -> np.dtype[Any]:
    """Return the dtype of a session's input, which is described as by ONNX Runtime."""
    if (name := _DTYPES.get(argument.type.removeprefix("tensor(").removesuffix(")"))) is None:
        raise ValueError(f"inputs are needed, as {argument.name!r} is a {argument.type}")
    return np.dtype(name)


def noise_for(
    arguments: Sequence[Any], rng: np.random.Generator, shapes: Mapping[str, Shape]
) -> dict[str, Any]:
    """Make a feed for a session's inputs: noise for floats, ones for masks, and zeros for other integers.

    An input that is not in `shapes` must be of floats, with no free length but the batch's, which is then 1.
    """
    names = sorted(one.name for one in arguments)
    if unknown := sorted(shapes.keys() - names):
        raise ValueError(
            f"there is a shape for {unknown[0]!r}, but the model's inputs are {', '.join(names)}"
        )
    feed = {}
    for one in sorted(arguments, key=lambda one: one.name):  # runtimes may differ in their order
        dtype, shape = dtype_of(one), shapes.get(one.name)
        if shape is None:
            if dtype.kind != "f" or not all(isinstance(n, int) for n in one.shape[1:]):
                raise ValueError(
                    f"inputs are needed, or a shape, as {one.name!r} is a {one.type} of shape {one.shape}"
                )
            shape = tuple(n if isinstance(n, int) else 1 for n in one.shape)
        values = rng.standard_normal(shape) if dtype.kind == "f" else np.full(shape, "mask" in one.name)
        feed[one.name] = np.asarray(values, dtype)
    return feed
