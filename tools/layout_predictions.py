"""Holds the layout optimizer against the clock, on shapes that calibration does not use. Prints Markdown."""

import argparse
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import islice, product

import numpy as np

import fastops
from fastops import nn
from fastops.layout import LayoutOptimizer, Operation, convert_layout
from fastops.runtime.timing import Call, interleave, sampler

LAYOUTS = ("NCHW", "NHWC")
SHAPES = [
    (1, 3, 480, 640), (4, 3, 224, 224), (1, 4, 300, 500), (2, 24, 56, 56), (1, 32, 112, 112), (1, 64, 56, 56),
    (8, 64, 56, 56), (1, 96, 35, 35), (4, 128, 28, 28), (1, 144, 75, 75), (8, 256, 56, 56), (1, 320, 14, 14),
    (8, 512, 7, 7), (16, 1024, 14, 14), (2, 512, 32, 32), (8, 80, 3000), (1, 32, 16, 56, 56),
]  # fmt: skip
# Each step is a type and its options; "depthwise" stands for as many groups as there are channels.
CHAINS: dict[str, tuple[tuple[int, ...], list[tuple[str, dict[str, int]]]]] = {
    "ResNet stem": ((1, 3, 224, 224), [
        ("convolution", {"out_channels": 64, "kernel_size": 7, "stride": 2}), ("normalization", {}),
        ("activation", {}), ("pooling", {"kernel_size": 3, "stride": 2}), ("convolution", {"kernel_size": 3}),
    ]),
    "bottleneck": ((2, 256, 28, 28), [
        ("convolution", {"out_channels": 96}), ("convolution", {"kernel_size": 3}), ("activation", {}),
        ("convolution", {"out_channels": 256}), ("normalization", {}),
    ]),
    "inverted residual": ((4, 24, 56, 56), [
        ("convolution", {"out_channels": 144}), ("depthwise", {"kernel_size": 3, "stride": 2}),
        ("activation", {}), ("convolution", {"out_channels": 32}),
    ]),
    "normalization only": ((2, 160, 40, 40), [
        ("normalization", {"groups": 32}), ("activation", {}), ("normalization", {}), ("reduction", {}),
    ]),
    "three channels": ((1, 3, 360, 640), [
        ("normalization", {}), ("depthwise", {"kernel_size": 5}),
        ("pooling", {"kernel_size": 3, "stride": 2}), ("convolution", {"out_channels": 24, "kernel_size": 3}),
    ]),
    "classifier": ((8, 320, 7, 7), [
        ("convolution", {"out_channels": 1280}), ("activation", {}), ("reduction", {}),
        ("fully_connected", {"out_channels": 1000}),
    ]),
}  # fmt: skip


def medians(calls: Sequence[Call], rounds: int) -> np.ndarray:
    return np.median(list(islice(interleave([sampler(call, 1e-3) for call in calls]), rounds)), axis=0)


def conversion_ratios(optimizer: LayoutOptimizer) -> np.ndarray:
    """Compare predicted with measured times.

    As in calibration, calls repeat, so small tensors are in cache.
    """
    predicted, calls = [], []
    for shape in SHAPES:
        space = {3: "L", 4: "HW", 5: "DHW"}[len(shape)]
        first, last, x = f"NC{space}", f"N{space}C", np.ones(shape, np.float32)
        for source, target, array in ((first, last, x), (last, first, np.moveaxis(x, 1, -1).copy())):
            predicted.append(optimizer.conversion_cost(source, target, shape=shape))
            calls.append(partial(convert_layout, array, source, target))
    return np.asarray(
        predicted / np.median([[medians([call], 7)[0] for call in calls] for _ in range(5)], axis=0)
    )


def operator_for(step: Operation) -> Callable[..., np.ndarray]:
    ones, size = np.ones(step.shape[1], np.float32), step.kernel_size
    if step.op_type in ("convolution", "fully_connected"):
        weight = np.full((step.output_shape[1], step.shape[1] // step.groups, size, size), 0.01, np.float32)
        return nn.Conv2d(weight, stride=step.stride, padding=size // 2, groups=step.groups)
    if step.groups > 1:
        return partial(nn.group_norm, num_groups=step.groups)
    others: dict[str, Callable[..., np.ndarray]] = {
        "normalization": partial(nn.batch_norm, mean=0 * ones, var=ones),
        "pooling": partial(nn.max_pool2d, size=size, stride=step.stride, padding=size // 2),
        "reduction": nn.global_avg_pool,
        "activation": lambda x, layout: nn.relu(x),
    }
    return others[step.op_type]


def run_chain(x: np.ndarray, operators: Sequence[Callable[..., np.ndarray]], layouts: Sequence[str]) -> None:
    """Run the operators in their `layouts`, of which the first is the input's and the last the output's."""
    for operator, before, layout in zip([*operators, None], layouts, layouts[1:], strict=False):
        x = x if before == layout else convert_layout(x, before, layout)
        x = operator(x, layout=layout) if operator else x


def plan_ratio(optimizer: LayoutOptimizer, name: str, ends: str) -> float:
    """Return the plan's time over that of the best assignment of layouts."""
    (shape, recipe), steps = CHAINS[name], []
    x = np.random.default_rng(0).standard_normal(shape, np.float32)
    for kind, options in recipe:
        grouping = {"groups": shape[1]} if kind == "depthwise" else {}
        steps.append(Operation("convolution" if grouping else kind, shape, **options, **grouping))
        shape = steps[-1].output_shape
    run = partial(run_chain, convert_layout(x, "NCHW", ends), list(map(operator_for, steps)))
    everything = [(ends, *each, ends) for each in product(LAYOUTS, repeat=len(steps))]
    best = everything[medians([partial(run, each) for each in everything], 9).argmin()]
    planned = (ends, *optimizer.plan(steps, input_layout=ends, output_layout=ends).layouts, ends)
    # Timed afresh, since the least of many noisy times is too low.
    ours, theirs = medians([partial(run, planned), partial(run, best)], 41)
    return 1.0 if planned == best else ours / theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--verbose", action="store_true", help="also print each ratio")
    verbose = parser.parse_args().verbose
    print("| threads | calibration | conversions within 30% | median error | plans within 10% | worst plan |")
    print("|---|---|---|---|---|---|")
    for threads in (1, 2):
        with fastops.use_threads(threads):
            optimizer, start = LayoutOptimizer(), time.perf_counter()
            optimizer.calibrate()
            took, ratios = time.perf_counter() - start, conversion_ratios(optimizer)
            plans = np.array([plan_ratio(optimizer, *each) for each in product(CHAINS, LAYOUTS)])
        errors = np.abs(ratios - 1)
        print(
            f"| {threads} | {took:.1f} s | {np.sum(errors <= 0.3)} of {len(errors)} | "
            f"{np.median(errors):.0%} | {np.sum(plans <= 1.1)} of {len(plans)} | {plans.max() - 1:+.0%} |"
        )
        if verbose:
            for name, both in zip([*SHAPES, *CHAINS], np.reshape([*ratios, *plans], (-1, 2)), strict=True):
                print(name, both.round(2))


if __name__ == "__main__":
    main()
