"""Crosses every family of operators with awkward inputs, and prints what loses to a peer.

The peers are SciPy, NumPy, OpenCV and PyTorch, on one thread. The quickest one whose result agrees with ours
counts; if none agrees, that is a failure. OpenCV and PyTorch get contiguous copies in native byte order, and
the time to make them counts as theirs.
"""

import argparse
import re
import statistics
import sys
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import fastops
from fastops.runner.backends.numpy import NumpyBackend
from fastops.runner.backends.opencv import OpenCVBackend
from fastops.runner.backends.same_interface import FastopsBackend, ScipyBackend
from fastops.runner.backends.torch import TorchBackend
from fastops.runner.engine.checking import difference
from fastops.runner.suites.cases import Case, Label
from fastops.runner.suites.cliffs import blocks, cliff_cases
from fastops.runner.suites.pictures import NOISE, picture
from fastops.runtime.timing import Call, interleave

Shape = tuple[int, ...]
Operands = Callable[[Any, np.random.Generator], tuple[Any, ...]]

LEAST_SPEEDUP = 0.9
SAMPLE_SECONDS = 1e-3
FAR_BEHIND = 3  # a call that takes so many times as long as another is not timed again
# Elsewhere NumPy's backend is a slow reference, which only checks what no peer can.
NUMPY_COMPETES = re.compile("elementwise/|nn/(matmul|linear|relu)|image/(statistics|normalize|standardize)")
# OpenCV sums in float32, as `image` does, and so meets that module's linear filters.
SUMS_IN_FLOAT64 = re.compile("ndimage/(gaussian|uniform|correlate|sobel)")
MEMORY: dict[str, Callable[[Any], Any]] = {
    "fortran": np.asfortranarray,
    "strided": lambda array: array.repeat(2, -1)[..., ::2],
    "swapped": lambda array: array.astype(array.dtype.newbyteorder()),
}


class Kind(NamedTuple):
    """A kind of awkward input, with its shapes as images, as feature maps and as matrices."""

    name: str
    images: list[Shape]
    maps: list[Shape]
    matrices: list[Shape]
    memory: str = ""


_USUAL: tuple[list[Shape], list[Shape]] = [(1, 32, 40, 40)], [(300, 400)]
KINDS = [
    Kind("thin", [(16000, 4), (4, 16000)], [(64, 32, 2, 2), (1, 32, 600, 2)], [(30000, 4), (4, 30000)]),
    Kind("tiny arrays", [(23, 23)], [(1, 8, 6, 6)], [(23, 23)]),
    Kind("Fortran order", [(300, 400), (40, 44, 48)], *_USUAL, "fortran"),
    Kind("strided", [(300, 400)], *_USUAL, "strided"),
    Kind("another byte order", [(300, 400)], *_USUAL, "swapped"),
    Kind("few channels", [(200, 240, 3)], [(1, 1, 160, 160), (1, 3, 96, 96)], []),
]


def _alone(x: Any, rng: np.random.Generator) -> tuple[Any, ...]:
    return (x,)


def _with(*shapes: Callable[[Shape], Shape]) -> Operands:
    """Return operands that add positive float32 arrays, whose shapes follow from the first one's."""
    return lambda x, rng: (x, *(rng.random(shape(x.shape), np.float32) + 0.5 for shape in shapes))


def _kernel(*shape: int) -> Operands:
    return lambda x, rng: (x, rng.dirichlet(np.ones(shape).ravel()).reshape(shape))


def _labelled(x: Any, rng: np.random.Generator) -> tuple[Any, ...]:
    return x, blocks(x.shape)


def _all_labels(x: Any, rng: np.random.Generator) -> tuple[Any, ...]:
    return x, blocks(x.shape), np.arange(1, blocks(x.shape).max() + 1)


def _places(count: int) -> Operands:
    return lambda x, rng: (x, np.array([np.sort(rng.uniform(0, n - 1, count)) for n in x.shape]))


def case_of(
    kind: str, op: str, shape: Shape, dtype: str, operands: Operands = _alone, /, **params: Any
) -> Case:
    def inputs(rng: np.random.Generator) -> list[Any]:
        made = operands(picture(NOISE, shape, dtype, rng), rng)
        arrange = MEMORY.get(params.get("memory", ""), np.asarray)
        return [arrange(one) if np.shape(one) == shape else one for one in made]

    rounds = dtype == "uint8" and not re.search("m..imum|median|grey|canny|match_", op)
    return Case(
        op, {"shape": shape, "dtype": dtype, **params}, inputs, mode="nightly", group=kind, atol=int(rounds)
    )


def ndimage_cases(case: Callable[..., Case], shape: Shape) -> Iterator[Case]:
    colour = shape[2:] == (3,)
    plane, rank = {"axes": (0, 1)} if colour else {}, len(shape) - colour
    yield case("gaussian_filter", "float32", sigma=2, **plane)
    yield case("uniform_filter", "float32", size=5, **plane)
    yield case("correlate", "float32", _kernel(*[3] * rank), **plane)
    yield case("sobel", "float32", axis=0)
    yield case("maximum_filter", "uint8", size=5, **plane)
    yield case("median_filter", "uint8", size=3, mode="nearest", **plane)
    yield case("grey_opening", "float32", size=3, **plane)
    yield case("binary_erosion", "bool")
    yield case("binary_closing", "bool", iterations=2)
    yield case("binary_fill_holes", "bool")
    yield case("distance_transform_edt", "bool")
    yield case("label", "bool")
    yield case("find_objects", "uint16", lambda x, _: (blocks(x.shape),))
    for order in (1, 3):
        yield case("zoom", "float32", zoom=(*[0.75] * rank, *[1] * colour), order=order, mode="mirror")
        yield case("rotate", "float32", angle=25, reshape=False, order=order)
    yield case("shift", "float32", shift=(*[1.3] * rank, *[0] * colour), order=1)
    for count in (1, 500):
        yield case("map_coordinates", "float32", _places(count), points=Label(count), order=1)
    for name in ("sum_labels", "mean", "variance", "maximum", "maximum_position", "median", "center_of_mass"):
        yield case(name, "float64", _labelled, index=1)
    for name in ("sum_labels", "standard_deviation", "minimum", "center_of_mass"):
        yield case(name, "float64", _all_labels, labels=Label("all"))
    yield case("variance", "float64")


def image_cases(case: Callable[..., Case], shape: Shape) -> Iterator[Case]:
    for dtype in ("uint8", "float32"):
        yield replace(case("gaussian_blur", dtype, sigma=1.5), peer_atol=int(dtype == "uint8"))
        yield case("box_blur", dtype, size=5)
        yield case("convolve", dtype, _kernel(5, 5))
        half = tuple(3 * n // 4 for n in shape[:2])
        resize = case("resize", dtype, lambda x, _, to=half: (x, to), method="linear", antialias=False)
        yield replace(resize, peer_atol=1 if dtype == "uint8" else 5e-3)  # OpenCV's places are float32
        yield case("statistics", dtype)
    yield case("sobel_gradients", "float32")
    yield case("equalize_histogram", "uint8")
    yield case("to_tensor", "uint8", mean=0.4, std=0.3)
    yield case("normalize", "float32")
    for axis in (0, -1):
        yield case("standardize", "float32", axis=axis)


def _turned(rows: int) -> Operands:
    """Return operands that add the first `rows` of a slight projective map, and the image's own size."""
    matrix = np.array([[0.97, 0.0001, 0.31], [-0.0001, 0.98, 0.43], [1e-8, 2e-8, 1]])
    return lambda x, _: (x, matrix[:rows], x.shape[:2])


def _rippled(x: Any, rng: np.random.Generator) -> tuple[Any, ...]:
    rows, columns = np.indices(x.shape[:2], np.float32)
    return x, columns + np.sin(rows / 9), rows + np.cos(columns / 7)


def vision_cases(case: Callable[..., Case], shape: Shape) -> Iterator[Case]:
    warps = {"warp_affine": _turned(2), "warp_perspective": _turned(3), "remap": _rippled}
    for dtype, level in (("uint8", 1), ("float32", 1 / 255)):
        # OpenCV's coordinates are float32, and some of its weights have five bits.
        yield from (replace(case(name, dtype, each), peer_atol=8 * level) for name, each in warps.items())
        bilateral = case("bilateral_filter", dtype, sigma_space=3, sigma_color=30 * level, radius=2)
        yield replace(bilateral, peer_atol=level)
        yield replace(case("match_template", dtype, lambda x, _: (x, x[:4, :4].copy())), peer_atol=0.02)
    yield case("canny", "uint8", low=250, high=500)
    if min(shape[:2]) >= 8:  # a pixel for each tile
        yield case("clahe", "uint8")
    for target in ("gray", "ycrcb") if len(shape) == 3 else ():
        yield case("convert_color", "uint8", source="rgb", target=target)


def layer_cases(case: Callable[..., Case], shape: Shape) -> Iterator[Case]:
    channels = shape[1]
    each = [lambda _: (channels,)] * 4
    for side, groups in dict.fromkeys([(1, 1), (3, 1), (3, max(channels // 4, 1)), (3, channels)]):
        weight = max(channels, 16) if groups == 1 else channels, channels // groups, side, side
        operands = _with(lambda _, w=weight: w, lambda _, w=weight: w[:1])  # type: ignore[misc]
        convolution = case("Conv2d", "float32", operands, window=weight, padding=side // 2, groups=groups)
        yield replace(convolution, rtol=1e-4)
    yield case("ConvTranspose2d", "float32", _with(lambda _: (channels, 8, 2, 2), lambda _: (8,)), stride=2)
    yield case("max_pool2d", "float32", size=3, stride=2, padding=1)
    yield case("avg_pool2d", "float32", size=2)
    yield case("global_avg_pool", "float32")
    yield case("batch_norm", "float32", _with(*each))
    yield case("group_norm", "float32", num_groups=max(channels // 4, 1))
    yield case("upsample", "float32", scale_factor=2, mode="bilinear")
    yield case("softmax", "float32", axis=1)


def matrix_cases(case: Callable[..., Case], shape: Shape) -> Iterator[Case]:
    for columns in (1, 4, 64):
        right = shape[1], columns
        yield case("nn/matmul", "float32", _with(lambda _, r=right: r), window=right)  # type: ignore[misc]
    yield case("nn/matmul", "float32", lambda x, _: (x[:, 0].copy(), x), left=Label("vector"))
    yield case("nn/Linear", "float32", _with(lambda s: (16, s[1]), lambda _: (16,)))
    yield case("nn/layer_norm", "float32", _with(*[lambda s: s[1:]] * 2))
    yield from (case("nn/softmax", "float32", axis=axis) for axis in (0, -1))
    yield from (case(op, "float32") for op in ("nn/relu", "nn/gelu", "elementwise/exp"))
    yield case("elementwise/add", "float32", _with(lambda s: s))
    yield case("elementwise/multiply", "float32", _with(lambda s: s[1:]))


def long_window_cases() -> Iterator[Case]:
    case, line, picture = partial(case_of, "long windows"), (100_000,), (400, 500)
    for shape, size, axis in ((line, 10_000, 0), (picture, 301, 0), (picture, 301, 1)):
        yield case("ndimage/uniform_filter1d", shape, "float64", size=size, axis=axis)
        yield case("ndimage/uniform_filter1d", shape, "uint8", size=size, axis=axis)
        yield case("ndimage/maximum_filter1d", shape, "float32", size=size, axis=axis)
    yield case("ndimage/median_filter", line, "float64", size=1001)
    yield case("ndimage/gaussian_filter1d", (20_000,), "float64", sigma=200)
    yield case("ndimage/maximum_filter", picture, "uint8", size=101)
    yield case("ndimage/median_filter", (200, 300), "uint8", size=15, mode="nearest")
    for dtype in ("uint8", "float32"):
        yield case("image/box_blur", picture, dtype, size=151)
        yield replace(case("image/gaussian_blur", picture, dtype, sigma=20), peer_atol=2 * (dtype == "uint8"))
        yield case("image/convolve", picture, dtype, _kernel(41, 41))
        yield case("image/convolve", picture, dtype, _kernel(1, 201), window=(1, 201))
    for name in ("max_pool2d", "avg_pool2d"):
        yield case(f"nn/{name}", (1, 8, 64, 64), "float32", size=13, stride=1, padding=6)


def _speckled(x: Any, rng: np.random.Generator) -> tuple[Any, ...]:
    return _turned(2)(np.where(rng.random(x.shape) < 0.5, np.nan, x), rng)


def pixel_cases() -> Iterator[Case]:
    """Yield warps and colour conversions of the rarer dtypes, of missing data, and of one tiny photograph."""
    case, warp = partial(case_of, "other pixels"), "image/warp_affine"
    for shape in ((300, 400), (300, 400, 3)):
        yield replace(case(warp, shape, "float32", _speckled, content=Label("half NaN")), peer_atol=1 / 32)
        for dtype, allowed in (("uint16", 2048), ("float64", 1 / 32)):
            yield replace(case(warp, shape, dtype, _turned(2)), atol=dtype == "uint16", peer_atol=allowed)
    for source, target in (("rgb", "gray"), ("rgba", "gray"), ("rgb", "bgr"), ("rgb", "ycrcb")):
        for dtype, allowed in (("uint16", 4), ("float32", 2e-3)):
            one = case("image/convert_color", (300, 400, len(source)), dtype, source=source, target=target)
            yield replace(one, peer_atol=allowed)
    tiny = partial(case_of, "tiny arrays")
    yield replace(tiny(warp, (23, 23, 3), "uint8", _turned(2)), peer_atol=8)
    yield tiny("image/convert_color", (23, 23, 3), "uint8", source="rgb", target="gray")


def _in_module(kind: Kind, module: str, shape: Shape, name: str, *given: Any, **params: Any) -> Case:
    memory = {"memory": Label(kind.memory)} if kind.memory else {}
    return case_of(kind.name, module + name, shape, *given, **params, **memory)


def all_cases() -> Iterator[Case]:
    yield from cliff_cases()
    for kind in KINDS:
        pictures = [shape for shape in kind.images if shape[2:] in ((), (3,))]
        families = [
            ("ndimage/", ndimage_cases, kind.images),
            ("image/", image_cases, pictures),
            ("image/", vision_cases, pictures),
            ("nn/", layer_cases, kind.maps),
            ("", matrix_cases, kind.matrices),
        ]
        for module, family, shapes in families:
            for shape in shapes:
                yield from family(partial(_in_module, kind, module, shape), shape)
    yield from long_window_cases()
    yield from pixel_cases()


class Outcome(NamedTuple):
    case: Case
    peer: str
    ours: float  # seconds
    theirs: float

    @property
    def speedup(self) -> float:
        return self.theirs / self.ours


def _plain(array: Any) -> Any:
    return np.ascontiguousarray(array, array.dtype.char) if isinstance(array, np.ndarray) else array


def peer_call(peer: Any, case: Case, inputs: tuple[Any, ...]) -> Call | None:
    if peer.name in ("scipy", "numpy"):
        return peer.prepare(case, inputs)  # type: ignore[no-any-return]
    awkward = [one for one in inputs if _plain(one) is not one]
    call: Call | None = peer.prepare(case, tuple(map(_plain, inputs)))
    return call if call is None or not awkward else lambda: (list(map(_plain, awkward)), call())[1]


def cpu_seconds(call: Call, repeats: int = 1) -> float:
    """Return the processor time of one call, which other programs disturb less than the clock's."""
    start = time.process_time()
    for _ in range(repeats):
        call()
    return max(time.process_time() - start, 1e-7) / repeats


def least_times(calls: list[Call], rounds: int) -> list[float]:
    """Return each call's least time. Ours is the first, and only close contests get all the rounds."""
    times = [cpu_seconds(call) for call in calls]
    close = [i for i, each in enumerate(times) if i == 0 or each < FAR_BEHIND * min(times[1:])]
    if FAR_BEHIND * times[0] < min(times[1:]):
        return times
    samplers = [partial(cpu_seconds, calls[i], int(SAMPLE_SECONDS / times[i]) + 1) for i in close]
    for i, least in zip(close, np.min(list(islice(interleave(samplers), rounds)), axis=0), strict=True):
        times[i] = least
    return times


def measure(case: Case, peers: list[Any], rounds: int) -> Outcome | str:
    """Return the contest with the quickest peer that agrees with us, or else how the peers differ."""
    inputs = case.inputs()
    ours = FastopsBackend().prepare(case, inputs)
    assert ours is not None
    result, complaints = ours(), []
    calls: dict[str, Call] = {}
    for peer in peers:
        if peer.name == "numpy" and calls and not NUMPY_COMPETES.match(case.op):
            continue
        if peer.name == "torch" and not case.op.startswith("nn/"):
            continue
        if peer.name == "opencv" and SUMS_IN_FLOAT64.match(case.op):
            continue
        if (call := peer_call(peer, case, inputs)) is None:
            continue
        if wrong := difference(result, call(), case.rtol, case.atol + case.peer_atol):
            complaints.append(f"beside {peer.name}, {wrong}")
        else:
            calls[peer.name] = call
    if not calls:
        return "; ".join(complaints) or "no peer has it"
    mine, *others = least_times([ours, *calls.values()], rounds)
    return Outcome(case, list(calls)[others.index(min(others))], mine, min(others))


def table_of(outcomes: list[Outcome]) -> Iterator[str]:
    yield "| kind | case | peer | ours, µs | peer, µs | speedup |\n|---|---|---|--:|--:|--:|"
    for one in outcomes:
        times = f"{1e6 * one.ours:.1f} | {1e6 * one.theirs:.1f} | {one.speedup:.2f}x"
        yield f"| {one.case.group} | `{one.case.name}` | {one.peer} | {times} |"


def page_of(outcomes: list[Outcome], versions: dict[str, str], below: float) -> Iterator[str]:
    yield "# Performance on awkward inputs (tools/cliffs.py)\n"
    yield (
        "Each family of operators runs on each kind of input below. A speedup is the time of the quickest "
        "peer whose result agrees, over ours: the least processor time of interleaved samples, on one "
        "thread. OpenCV and PyTorch get contiguous copies in native byte order, whose making counts as "
        "their time. The linear filters of `ndimage` sum in float64, so OpenCV meets those of `image`.\n"
    )
    packages = ", ".join(f"{name} {version}" for name, version in versions.items())
    yield f"Tier {fastops.active_tier()}, {time.strftime('%Y-%m-%d')}; {packages}.\n"
    yield f"| kind | cases | geometric mean | least | under {LEAST_SPEEDUP}x |\n|---|--:|--:|--:|--:|"
    for kind in dict.fromkeys(one.case.group for one in outcomes):
        speedups = [one.speedup for one in outcomes if one.case.group == kind]
        mean, losses = statistics.geometric_mean(speedups), sum(one < LEAST_SPEEDUP for one in speedups)
        yield f"| {kind} | {len(speedups)} | {mean:.1f}x | {min(speedups):.2f}x | {losses} |"
    yield f"\n## Cases under {below:g}x\n"
    losing = sorted((one for one in outcomes if one.speedup < below), key=lambda one: one.speedup)
    yield from table_of(losing) if losing else ["There are none."]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--filter", default="", metavar="REGEX", help="only the cases whose kind and name match")
    add("--rounds", type=int, default=5, help="of which the quickest counts (default: 5)")
    add("--below", type=float, default=LEAST_SPEEDUP, help="list the cases under this speedup (default: 0.9)")
    add("--page", type=Path, help="receives what is printed, such as docs/cliff-performance.md")
    options = parser.parse_args()
    cases = [case for case in all_cases() if re.search(options.filter, f"{case.group} {case.name}")]
    cases = [
        case for case in cases if not re.search("dtype=(bool|uint8).*swapped", case.name)
    ]  # the same bytes
    if not cases or options.rounds < 1:
        parser.error("--filter must match a case, and --rounds be at least 1")
    fastops.set_num_threads(1)
    warnings.simplefilter("ignore")
    layers = any(case.op.startswith("nn/") for case in cases)  # PyTorch takes seconds to import
    peers: list[Any] = [
        ScipyBackend(),
        OpenCVBackend(),
        *([TorchBackend()] if layers else []),
        NumpyBackend(),
    ]
    versions = {"fastops": fastops.__version__, "numpy": np.__version__}
    with ExitStack() as stack:
        for peer in peers:
            versions |= getattr(peer, "packages", {})
            if hasattr(peer, "use_threads"):
                stack.enter_context(peer.use_threads(1))
        results = [measure(case, peers, options.rounds) for case in cases]
    outcomes = [one for one in results if isinstance(one, Outcome)]
    print(text := "\n".join(page_of(outcomes, versions, options.below)))
    if options.page:
        options.page.write_text(text + "\n", encoding="utf-8")
    for case, one in zip(cases, results, strict=True):
        if isinstance(one, str):
            print(f"{case.name} is unconfirmed: {one}", file=sys.stderr)
    return int(len(outcomes) < len(results))


if __name__ == "__main__":
    sys.exit(main())
