"""Prints fastops' speed beside OpenCV's, SciPy's and NumPy's: python bench/compare.py [--help].

Both sides allocate their output, run on the same number of threads, and take turns within one run. Their
results are compared before anything is timed. A ratio above 1 means that fastops is faster.
"""

import argparse
import itertools
import re
import statistics
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import cv2
import numpy as np
import scipy.ndimage

import fastops
from fastops import image, ndimage

Call = Callable[[], Any]
Case = tuple[str, str, Call, Call]  # group, name, ours, the peer's
SIZES = [(512, 512), (1080, 1920), (2160, 3840)]
BORDER = {"borderType": cv2.BORDER_REFLECT}
RNG = np.random.default_rng(0)


def scipy_calls(a: Any, module: Any) -> Iterator[tuple[str, Call]]:
    axes = (0, 1) if a.shape[-1] == 3 else None
    for sigma in (1, 2, 5, 16):
        yield f"gaussian {sigma}", partial(module.gaussian_filter, a, sigma, axes=axes)
    for n in (3, 5, 7, 11) if a.ndim == 2 or axes else (3,):
        weights = np.random.default_rng(n).dirichlet(np.ones(n ** (2 if axes else a.ndim)))
        weights = weights.reshape((n,) * (2 if axes else a.ndim))
        yield f"convolve {n}", partial(module.convolve, a, weights, axes=axes)
    for n in (3, 5, 15, 51):
        yield f"box {n}", partial(module.uniform_filter, a, n, axes=axes)
    if not axes:
        yield "sobel", partial(module.sobel, a, 1)


def filters(a: Any) -> Iterator[Case]:
    for (name, ours), (_, theirs) in zip(scipy_calls(a, ndimage), scipy_calls(a, scipy.ndimage), strict=True):
        yield f"SciPy, {'float' if a.dtype.kind == 'f' else 'integer'}", name, ours, theirs
        if a.ndim == 3 and a.shape[2] != 3:
            continue
        assert isinstance(ours, partial)
        kind, value = name.split()[0], ours.args[1]
        if kind == "gaussian":
            size = 2 * int(4 * value + 0.5) + 1
            blur, peer = (
                partial(image.gaussian_blur, a, value),
                partial(cv2.GaussianBlur, a, (size, size), value),
            )
        elif kind == "convolve":
            blur, peer = (
                partial(image.convolve, a, value),
                partial(cv2.filter2D, a, -1, np.flip(value).copy()),
            )
        elif kind == "box":
            blur, peer = partial(image.box_blur, a, value), partial(cv2.blur, a, (value, value))
        elif a.dtype.kind == "f":
            peer = partial(cv2.Sobel, a, -1, 1, 0)
        else:
            continue
        yield "OpenCV, filters", name, ours if a.dtype.kind == "f" else blur, partial(peer, **BORDER)


def pipeline(a: Any) -> Iterator[Case]:
    depth, flat = cv2.CV_64F if a.itemsize == 8 else cv2.CV_32F, a.reshape(len(a), -1)

    def gradients() -> Any:
        gx, gy = cv2.Sobel(a, depth, 1, 0, **BORDER), cv2.Sobel(a, depth, 0, 1, **BORDER)
        return gx, gy, cv2.magnitude(gx, gy)

    def standardize() -> Any:
        mean, std = (value.item() for value in cv2.meanStdDev(flat))
        return cv2.addWeighted(a, 1 / std, a, 0, -mean / std, dtype=depth)

    def figures() -> Any:
        return *cv2.minMaxLoc(flat)[:2], *(value.item() for value in cv2.meanStdDev(flat))

    yield "OpenCV, sobel_gradients", "sobel_gradients", lambda: tuple(image.sobel_gradients(a)), gradients
    normalize = partial(cv2.normalize, a, None, 0, 1, cv2.NORM_MINMAX, depth)
    yield "OpenCV, normalization", "normalize", partial(image.normalize, a), normalize
    yield "OpenCV, normalization", "standardize", partial(image.standardize, a), standardize
    yield "OpenCV, normalization", "statistics", lambda: tuple(image.statistics(a)), figures
    yield "NumPy, standardize", "standardize", partial(image.standardize, a), lambda: (a - a.mean()) / a.std()
    if a.dtype in (np.uint8, np.float32):
        blob = partial(cv2.dnn.blobFromImage, a, 1 / 255 / 0.25, mean=(127.5,) * 3)
        yield "OpenCV, to_tensor", "to_tensor", partial(image.to_tensor, a, mean=0.5, std=0.25), blob


def cases() -> Iterator[Case]:
    shapes = [(*size, *channels) for size in SIZES for channels in ((), (3,))] + [(128, 256, 256)]
    for shape, dtype in itertools.product(shapes, ("float32", "float64", "uint8", "uint16")):
        a = (RNG.random(shape, np.float32) * (65535 if dtype == "uint16" else 255)).astype(dtype)
        for group, name, ours, peer in itertools.chain(filters(a), pipeline(a) if shape[0] != 128 else ()):
            yield group, f"{name} {'x'.join(map(str, shape))} {dtype}", ours, peer
    small = RNG.random((8, 8))
    calls = [partial(module.gaussian_filter, small, 1) for module in (ndimage, scipy.ndimage)]
    yield "SciPy, small", "gaussian 1 8x8 float64", calls[0], calls[1]


def race(ours: Call, peer: Call) -> tuple[float, float]:
    """Median seconds of each side, after checking that they agree."""
    found, expected = np.asarray(ours()), np.asarray(peer())
    # OpenCV's integer Gaussians use fixed-point weights.
    room = max(2 * (found.dtype.kind == "u"), 2e-4 * float(np.abs(expected).max()))
    if not np.abs(found.astype(np.float64) - expected).max() <= room:
        raise SystemExit("the results differ")
    samples: tuple[list[float], list[float]] = [], []
    deadline = time.perf_counter() + 0.15
    while len(samples[0]) < 3 or time.perf_counter() < deadline:
        for call, times in zip((ours, peer), samples, strict=True):
            start = time.perf_counter()
            call()
            times.append(time.perf_counter() - start)
    return statistics.median(samples[0]), statistics.median(samples[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("filter", nargs="?", default="OpenCV", help="regular expression for 'group: case'")
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    fastops.set_num_threads(options.threads)
    cv2.setNumThreads(options.threads)
    ratios = defaultdict(list)
    for group, name, ours, peer in cases():
        if re.search(options.filter, f"{group}: {name}"):
            a, b = race(ours, peer)
            ratios[group].append(b / a)
            print(f"{group:24} {name:38} {a * 1e3:9.3f} ms {b * 1e3:9.3f} ms {b / a:6.2f}x", flush=True)
    for group, found in ratios.items():
        print(f"{group:24} geometric mean {statistics.geometric_mean(found):.2f}x, lowest {min(found):.2f}x")


if __name__ == "__main__":
    main()
