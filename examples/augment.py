"""Augments photographs and their masks for training, with fastops and with OpenCV, and times both."""

import argparse
import io
import timeit
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import skimage.data
from numpy.typing import NDArray
from PIL import Image, ImageOps

import fastops
from fastops import image

Pixels = NDArray[Any]
MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])  # ImageNet's
CACHED_PIXELS = 1 << 18  # that a thread takes through all the steps at a time
IGNORED = 255  # the label of pixels that come from outside the photograph


@dataclass(frozen=True)
class Choices:
    """What was drawn at random for each image of a batch."""

    crops: list[tuple[slice, slice]]  # none if the photographs already have the result's size
    matrices: Pixels
    hues: Pixels
    size: tuple[int, int]


def draw(count: int, side: int, size: int, rng: np.random.Generator) -> Choices:
    crops = []
    for _ in range(count if side != size else 0):
        kept = int(side * rng.uniform(0.7, 1))
        top, left = rng.integers(side - kept + 1, size=2)
        crops.append((slice(top, top + kept), slice(left, left + kept)))
    # A product of complex numbers turns and scales.
    turns, centre = (
        rng.uniform(0.9, 1.2, count) * np.exp(1j * rng.uniform(-0.35, 0.35, count)),
        (size - 1) / 2,
    )
    shifts = centre * (1 + 1j) * (1 - turns)
    matrices = np.array([[turns.real, -turns.imag, shifts.real], [turns.imag, turns.real, shifts.imag]])
    return Choices(
        crops, matrices.transpose(2, 0, 1).copy(), rng.integers(12, size=count, dtype=np.uint8), (size, size)
    )


def cropped(batch: Pixels, crops: list[tuple[slice, slice]], size: tuple[int, int], method: str) -> Pixels:
    results = np.empty((len(batch), *size, batch.shape[3]), batch.dtype)
    for one, crop, out in zip(batch, crops, results, strict=True):
        image.resize(one[crop], size, method=method, antialias=False, out=out)
    return results


def with_fastops(photos: Pixels, masks: Pixels, chosen: Choices) -> tuple[Pixels, Pixels]:
    """Each step takes as many images as stay in the cache. A batch is (N, H, W, C) for the masks too."""
    count, size = len(photos), chosen.size
    few = max(CACHED_PIXELS * fastops.get_num_threads() // (size[0] * size[1]), 1)
    tensor, labels = np.empty((count, 3, *size), np.float32), np.empty((count, *size, 1), np.uint8)
    for first in range(0, count, few):
        part = slice(first, first + few)
        pixels, mask, matrices = photos[part], masks[part], chosen.matrices[part]
        if chosen.crops:
            pixels = cropped(pixels, chosen.crops[part], size, "linear")
            mask = cropped(mask, chosen.crops[part], size, "nearest")
        image.warp_affine(mask, matrices, size, method="nearest", cval=IGNORED, out=labels[part])
        pixels = image.convert_color(image.warp_affine(pixels, matrices, size), "rgb", "hsv")
        pixels[..., 0] += chosen.hues[part].reshape(-1, 1, 1)  # a hue of 180 or more goes round the circle
        pixels = image.gaussian_blur(image.convert_color(pixels, "hsv", "rgb"), 1)
        image.to_tensor(pixels, mean=MEAN, std=STD, out=tensor[part])
    return tensor, labels


def with_opencv(photos: Pixels, masks: Pixels, chosen: Choices) -> tuple[Pixels, Pixels]:
    size, results, labels = chosen.size, [], []
    for i, matrix in enumerate(chosen.matrices):
        photo, mask = photos[i], masks[i]
        if chosen.crops:
            photo = cv2.resize(photo[chosen.crops[i]], size)
            mask = cv2.resize(mask[chosen.crops[i]], size, interpolation=cv2.INTER_NEAREST_EXACT)
        labels.append(cv2.warpAffine(mask, matrix, size, flags=cv2.INTER_NEAREST, borderValue=(IGNORED,)))
        photo = cv2.cvtColor(cv2.warpAffine(photo, matrix, size), cv2.COLOR_RGB2HSV)
        photo[..., 0] += chosen.hues[i]
        photo = cv2.cvtColor(photo, cv2.COLOR_HSV2RGB)
        results.append(cv2.GaussianBlur(photo, (9, 9), 1, borderType=cv2.BORDER_REFLECT))
    scaling = cv2.dnn.Image2BlobParams(tuple(1 / 255 / STD), size, tuple(255 * MEAN))
    return cv2.dnn.blobFromImagesWithParams(results, scaling), np.array(labels)[..., None]


def read_batch(paths: list[Path], count: int, side: int) -> tuple[Pixels, Pixels]:
    """Return square photographs, by default scikit-image's, and masks that divide them into four tones."""
    given: list[Image.Image] = [Image.open(path) for path in paths]
    given = given or [
        Image.fromarray(getattr(skimage.data, name)())
        for name in ("astronaut", "coffee", "chelsea", "rocket")
    ]
    squares = [ImageOps.fit(ImageOps.exif_transpose(one).convert("RGB"), (side, side)) for one in given]
    photos = np.array(squares)[np.arange(count) % len(squares)]
    return photos, image.convert_color(photos, "rgb", "gray") // 64


def contact_sheet(tensor: Pixels, masks: Pixels) -> bytes:
    """Return a PNG of the first results, above their masks."""
    shown = np.rint(255 * (tensor[:8].transpose(0, 2, 3, 1) * STD + MEAN)).astype(np.uint8)
    tones = image.convert_color(np.minimum(masks[:8], 4) * 63, "gray", "rgb")
    file = io.BytesIO()
    Image.fromarray(np.vstack([np.hstack(list(shown)), np.hstack(list(tones))])).save(file, "PNG")
    return file.getvalue()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", nargs="*", type=Path, help="any pictures that Pillow opens")
    parser.add_argument("--batch", type=int, default=16, help="images in the batch (default: 16)")
    parser.add_argument("--side", type=int, default=1024, help="of the photographs (default: 1024)")
    parser.add_argument("--size", type=int, default=224, help="the side of the results (default: 224)")
    parser.add_argument(
        "--output", type=Path, default=Path("augmented.png"), help="a PNG (default: augmented.png)"
    )
    options = parser.parse_args()
    if min(options.batch, options.size, options.side - 1) < 1:
        parser.error("--batch and --size must be at least 1, and --side at least 2")
    cv2.setNumThreads(fastops.get_num_threads())
    try:
        photos, masks = read_batch(options.photos, options.batch, options.side)
        chosen = draw(options.batch, options.side, options.size, np.random.default_rng(0))
        calls = [partial(pipeline, photos, masks, chosen) for pipeline in (with_fastops, with_opencv)]
        ours, theirs = (call() for call in calls)
        options.output.write_bytes(contact_sheet(*ours))
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        parser.error(str(error))
    fast, slow = (1e3 * min(timeit.repeat(call, number=1, repeat=7)) for call in calls)
    print(f"{photos.shape} to {ours[0].shape}, on {fastops.get_num_threads()} thread(s)")
    print(f"fastops {fast:.2f} ms, OpenCV {slow:.2f} ms: {slow / fast:.1f}x")
    levels, alike = 255 * STD.mean() * np.abs(ours[0] - theirs[0]).mean(), (ours[1] == theirs[1]).mean()
    print(f"the images differ by {levels:.2f} levels on average, and {alike:.2%} of the labels agree")
    print(f"wrote {options.output}: the first results, above their masks")


if __name__ == "__main__":
    main()
