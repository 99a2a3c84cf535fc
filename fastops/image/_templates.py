"""Template matching."""

import numpy as np
from numpy.typing import ArrayLike

from fastops._arrays import Array, deliver, output_for, unmasked
from fastops._kernels.vision import drivers
from fastops.image._arguments import float_dtype
from fastops.image._batches import as_batch, as_images, row_axis


def _as_template(template: ArrayLike, batch_shape: tuple[int, ...]) -> Array:
    """Return the template as float64 of shape (h, w, C)."""
    given = unmasked(template, "template")
    _, height, width, channels = batch_shape
    if given.dtype.kind not in "biuf":
        raise TypeError(f"template must hold real numbers, not {given.dtype}")
    if given.ndim not in (2, 3) or not given.size or (*given.shape, 1)[2] != channels:
        wanted = "(h, w)" if channels == 1 else f"(h, w, {channels})"
        raise ValueError(
            f"template has shape {given.shape}, but for this image it must be {wanted} and not empty"
        )
    if given.shape[0] > height or given.shape[1] > width:
        raise ValueError(
            f"template has shape {given.shape}, which does not fit in an image of {height}x{width}"
        )
    return given.astype(np.float64, order="C").reshape(*given.shape[:2], channels)


def match_template(image: ArrayLike, template: ArrayLike, *, out: Array | None = None) -> Array:
    """Return the normalized correlation, from -1 to 1, of a template with each window of the image.

    The window and the template are each taken less their mean, as in OpenCV's TM_CCOEFF_NORMED. Channels
    have their own means, and add up to one score. A constant window or template scores 0, and a window that
    holds a NaN or an infinity scores NaN.

    Parameters
    ----------
    image : array
        (H, W), (H, W, C), or a batch (N, H, W, C).
    template : array
        (h, w) or (h, w, C), with the image's channels, in any real dtype.
    out : array, optional
        Where the result goes.

    Returns
    -------
    array
        (H - h + 1, W - w + 1) scores for each image, at the windows' top left corners. They are float32, or
        float64 for a float64 image, and within 1e-5 of the exact ones.

    Examples
    --------
    >>> match_template(np.array([[7, 7, 7, 9, 7, 1]], np.uint8), [[0, 1, 0]]).round(2)
    array([[ 0.  , -0.5 ,  1.  ,  0.28]], dtype=float32)
    """
    source = as_images(image)
    batch = as_batch(source.astype(np.float32) if source.dtype.char == "e" else source)
    weights = _as_template(template, batch.shape)
    sides = batch.shape[1] - weights.shape[0] + 1, batch.shape[2] - weights.shape[1] + 1
    target = output_for(out, source.shape[: row_axis(source.ndim)] + sides, float_dtype(source), source)
    if target.size:
        drivers.score_windows(batch, target.reshape(-1, *sides, 1), weights)
    return deliver(target, out)
