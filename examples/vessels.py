"""Finds the vessels in a photograph of a retina with one fused function, and compares that with SciPy."""

import argparse
import io
import timeit
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import scipy.ndimage
import skimage.data
from numpy.typing import NDArray
from PIL import Image, ImageOps

import fastops

Pixels = NDArray[Any]

SIGMAS = (1.5, 2.5, 4)  # in pixels, for thin to thick vessels
STRONG_RIDGE = 0.025  # the response that is shown as white


def dark_ridges(pixels: Pixels, ndi: ModuleType) -> Any:
    """Return the Hessian's largest eigenvalue at the best scale, in levels from 0 to 255."""
    strongest = np.zeros_like(pixels)
    for sigma in SIGMAS:
        yy, xy, xx = (ndi.gaussian_filter(pixels, sigma, order) for order in ((2, 0), (1, 1), (0, 2)))
        eigenvalue = (xx + yy) / 2 + np.sqrt(xy**2 + ((xx - yy) / 2) ** 2)
        strongest = np.maximum(strongest, sigma**2 * eigenvalue)
    return np.minimum(strongest * (255 / STRONG_RIDGE), 255).astype(np.uint8)


fused_dark_ridges = fastops.fuse(dark_ridges)  # the same as @fastops.fuse, but this keeps the plain one too


def read_green(path: Path | None) -> Any:
    """Return the green channel, from 0 to 1. The default is Mikael Häggström's retina, from scikit-image."""
    with Image.fromarray(skimage.data.retina()) if path is None else Image.open(path) as photo:
        return np.asarray(ImageOps.exif_transpose(photo).convert("RGB"))[..., 1] / 255


def compare(pixels: Pixels) -> Any:
    """Return the fused result, and print each way's time and how many of its pixels differ from SciPy's."""
    ways = {
        "SciPy": partial(dark_ridges, pixels, scipy.ndimage),
        "fastops": partial(dark_ridges, pixels, fastops.ndimage),
        "fused": partial(fused_dark_ridges, pixels, fastops.ndimage),
    }
    results = {name: way() for name, way in ways.items()}
    seconds = {name: min(timeit.repeat(way, number=1, repeat=3)) for name, way in ways.items()}
    print(f"{'':8}{'time':>12}{'speedup':>9}{'pixels unlike SciPy':>21}")
    for name, result in results.items():
        unlike = np.count_nonzero(result != results["SciPy"])
        print(f"{name:8}{1e3 * seconds[name]:9.1f} ms{seconds['SciPy'] / seconds[name]:8.1f}x{unlike:21}")
    return results["fused"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", nargs="?", type=Path, help="any picture that Pillow opens")
    parser.add_argument("--output", type=Path, default=Path("vessels.png"), help="default: vessels.png")
    options = parser.parse_args()
    try:
        green = read_green(options.photo)
        height, width = green.shape
        print(f"{width}x{height} pixels, tier {fastops.active_tier()}, {fastops.get_num_threads()} thread(s)")
        print(fused_dark_ridges.explain(green, fastops.ndimage))
        picture = io.BytesIO()
        Image.fromarray(compare(green)).save(picture, "PNG")
        options.output.write_bytes(picture.getvalue())
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        parser.error(str(error))
    print(f"wrote {options.output}")


if __name__ == "__main__":
    main()
