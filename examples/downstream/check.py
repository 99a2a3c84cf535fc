"""Checks the installed example against NumPy and against fastops' Python functions, on every tier."""

import sys
from collections.abc import Iterator

import blobs
import numpy as np

import fastops
from fastops import ndimage


def checks() -> Iterator[tuple[str, bool]]:
    rng = np.random.default_rng(0)
    image = rng.random((300, 1002), np.float32)[:, ::2]
    for tier in fastops.available_tiers():
        with fastops.use_tier(tier):
            found = blobs.difference_of_gaussians(image, 1, 3)
            wanted = ndimage.gaussian_filter(image, 1) - ndimage.gaussian_filter(image, 3)
        yield f"difference_of_gaussians on {tier}", np.array_equal(found, wanted)

    images, matrix = rng.random((2, 5, 30, 41), np.float32), rng.random((5, 19), np.float32)
    mixed = np.einsum("nchw,ck->nhwk", images, matrix, dtype=np.float64)
    yield "mix_channels", np.allclose(blobs.mix_channels(images, matrix), mixed, rtol=1e-5)

    pixels = rng.integers(0, 256, (300, 501), np.uint8)
    down, across = np.zeros((2, *pixels.shape), np.int16)
    blobs.edges(pixels, down, across)
    for name, derivative, source in (("down", down, pixels), ("across", across.T, pixels.T)):
        padded = np.pad(source.astype(int), 1, "symmetric")
        step = padded[2:] - padded[:-2]
        yield f"edges {name}", np.array_equal(derivative, step[:, :-2] + 2 * step[:, 1:-1] + step[:, 2:])

    try:
        blobs.edges(pixels, down[1:], across)
        refusal = ""
    except ValueError as error:
        refusal = str(error)
    yield "a wrong shape is refused", "shapes do not match" in refusal


if __name__ == "__main__":
    results = dict(checks())
    for check, passed in results.items():
        print("ok   " if passed else "WRONG", check)
    sys.exit(not all(results.values()))
