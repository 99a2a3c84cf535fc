"""Finds the edges in a photograph with fastops and with SciPy, and compares the results and the times."""

import argparse
import io
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import scipy.ndimage
import skimage.data
from numpy.typing import NDArray
from PIL import Image, ImageOps

import fastops
from fastops import image, ndimage

Pixels = NDArray[Any]


def read_grey(path: Path | None) -> Pixels:
    """Brightness as float32. The default is NASA's portrait of Eileen Collins, which scikit-image ships."""
    with Image.fromarray(skimage.data.astronaut()) if path is None else Image.open(path) as photo:
        return np.asarray(ImageOps.exif_transpose(photo).convert("F"))


def scipy_magnitude(pixels: Pixels) -> Any:
    return np.hypot(scipy.ndimage.sobel(pixels, 0), scipy.ndimage.sobel(pixels, 1))


def numpy_normalize(pixels: Pixels) -> Any:
    low, high = pixels.min(), pixels.max()
    return (pixels - low) / (high - low) if high != low else np.full_like(pixels, 0.5)


def milliseconds(step: Callable[[Pixels], Pixels], pixels: Pixels) -> float:
    return 1e3 * min(timeit.repeat(partial(step, pixels), number=1, repeat=7))


def find_edges(pixels: Pixels, sigma: float) -> list[Pixels]:
    """The result of each step, with a line printed for it."""
    steps: list[tuple[str, Callable[[Pixels], Pixels], Callable[[Pixels], Pixels]]] = [
        (
            "blur",
            lambda a: ndimage.gaussian_filter(a, sigma),
            lambda a: scipy.ndimage.gaussian_filter(a, sigma),
        ),
        ("gradients", lambda blurred: image.sobel_gradients(blurred).magnitude, scipy_magnitude),
        ("normalize", image.normalize, numpy_normalize),
    ]
    results = []
    print(f"{'':10}{'fastops':>12}{'SciPy/NumPy':>14}{'speedup':>9}{'largest difference':>20}")
    for name, ours, theirs in steps:
        results.append(ours(pixels))
        difference = np.abs(results[-1] - theirs(pixels)).max()
        fast, slow = milliseconds(ours, pixels), milliseconds(theirs, pixels)
        print(f"{name:10}{fast:9.2f} ms{slow:11.2f} ms{slow / fast:8.1f}x{difference:20.1e}")
        pixels = results[-1]
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", nargs="?", type=Path, help="any picture that Pillow opens")
    parser.add_argument("--sigma", type=float, default=2.0, help="of the blur, in pixels (default: 2)")
    parser.add_argument("--output", type=Path, default=Path("edges.png"), help="a PNG (default: edges.png)")
    options = parser.parse_args()
    try:
        grey = read_grey(options.photo)
        height, width = grey.shape
        print(f"{width}x{height} pixels, tier {fastops.active_tier()}, {fastops.get_num_threads()} thread(s)")
        blurred, _, edges = find_edges(grey, options.sigma)
        panels = np.hstack([image.normalize(grey), image.normalize(blurred), edges])
        picture = io.BytesIO()
        Image.fromarray(np.rint(255 * np.nan_to_num(panels)).astype(np.uint8)).save(picture, "PNG")
        options.output.write_bytes(picture.getvalue())
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        parser.error(str(error))
    print(f"wrote {options.output}: the photograph, its blur and its edges")


if __name__ == "__main__":
    main()
