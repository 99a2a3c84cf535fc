"""Segments and measures the bright objects in a picture with scikit-image, with and without fastops.

The code is the same both times: `accelerate_scipy()` alone makes the difference.
"""

import argparse
import io
import sys
import time
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps
from scipy import ndimage
from skimage import color, data, exposure, filters, segmentation
from skimage.morphology import disk, opening, white_tophat

import fastops
from fastops.ndimage import accelerate_scipy

Pixels = NDArray[Any]


def read_grey(path: Path | None) -> Pixels:
    """The default is a photograph of Greek coins from Pompeii, which scikit-image ships."""
    try:
        with Image.fromarray(data.coins()) if path is None else Image.open(path) as photo:
            grey = np.asarray(ImageOps.exif_transpose(photo).convert("F"), np.float64)
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        raise ValueError(f"{path}: {getattr(error, 'strerror', None) or error}") from None
    if not np.isfinite(grey).all():
        raise ValueError(f"{path}: some pixels are NaN or infinite")
    return grey


def segment(grey: Pixels, radius: int) -> Any:
    """Evens out the lighting, thresholds, and parts touching objects at their necks."""
    smooth = filters.gaussian(grey, sigma=2)
    even = white_tophat(smooth, np.ones((4 * radius + 1,) * 2, bool))
    mask = ndimage.binary_fill_holes(even > 0.85 * filters.threshold_otsu(even))
    mask = opening(mask, disk(radius // 5))
    distance = ndimage.distance_transform_edt(mask)
    markers, _ = ndimage.label(mask & (distance >= 0.8 * ndimage.maximum_filter(distance, 2 * radius + 1)))
    return segmentation.watershed(-distance, markers, mask=mask)


def measure(grey: Pixels, labels: Pixels) -> dict[str, Any]:
    index = np.arange(1, labels.max() + 1)
    centres = np.reshape(ndimage.center_of_mass(labels > 0, labels, index), (-1, 2))
    return {
        "row": centres[:, 0],
        "column": centres[:, 1],
        "area": ndimage.sum_labels(labels > 0, labels, index),
        "mean": ndimage.mean(grey, labels, index),
        "deviation": ndimage.standard_deviation(grey, labels, index),
        "median": ndimage.median(grey, labels, index),
        "maximum": ndimage.maximum(grey, labels, index),
    }


def analyse(grey: Pixels, radius: int, accelerated: bool) -> tuple[Any, dict[str, Any], float]:
    """The labels, their measurements, and the seconds that both took."""
    with accelerate_scipy() if accelerated else nullcontext():
        start = time.perf_counter()
        labels = segment(grey, radius)
        return labels, measure(grey, labels), time.perf_counter() - start


def draw(grey: Pixels, labels: Pixels) -> bytes:
    shades = exposure.rescale_intensity(grey, out_range=(0.0, 1.0))
    tinted = color.label2rgb(labels, shades, bg_color=None)
    picture = io.BytesIO()
    Image.fromarray(np.rint(255 * tinted).astype(np.uint8)).save(picture, "PNG")
    return picture.getvalue()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photo", nargs="?", type=Path, help="any picture that Pillow opens")
    parser.add_argument("--radius", type=int, default=25, help="of a typical object, in pixels (default: 25)")
    parser.add_argument("--output", type=Path, default=Path("segments.png"), help="default: segments.png")
    options = parser.parse_args()
    if not 1 <= options.radius <= 500:
        parser.error(f"--radius is {options.radius}, but it must be from 1 to 500")
    if options.output.suffix.lower() != ".png":
        parser.error(f"--output is {options.output}, but it must end in .png")
    try:
        grey = read_grey(options.photo)
        if options.photo and options.output.exists() and options.output.samefile(options.photo):
            parser.error(f"--output is {options.output}, which is the photo itself")
        height, width = grey.shape
        print(f"{width}x{height} pixels, tier {fastops.active_tier()}, {fastops.get_num_threads()} thread(s)")
        runs = [analyse(grey, options.radius, accelerated) for accelerated in (False, True) * 3]
        (right_labels, right, _), (labels, table, _) = runs[:2]
        options.output.write_bytes(draw(grey, labels))
    except (OSError, ValueError) as error:
        parser.error(str(error))
    count = len(table["area"])
    print(f"{count} objects" + (", of which the first five:" if count > 5 else ""))
    print("".join(f"{name:>11}" for name in table))
    for row in list(zip(*table.values(), strict=True))[:5]:
        print("".join(f"{value:11.1f}" for value in row))
    slow, fast = (1e3 * min(run[2] for run in runs[side::2]) for side in (0, 1))
    print(f"SciPy {slow:.1f} ms, with accelerate_scipy() {fast:.1f} ms: {slow / fast:.1f}x")
    print(f"wrote {options.output}: the picture with each object tinted")
    if differing := np.count_nonzero(labels != right_labels):
        sys.exit(f"the labels differ in {differing} pixels")
    if wrong := [name for name in table if not np.allclose(table[name], right[name], rtol=1e-10, atol=1e-10)]:
        sys.exit(f"the measurements differ: {', '.join(wrong)}")
    print("the labels are equal, and so are the measurements, to ten digits")


if __name__ == "__main__":
    main()
