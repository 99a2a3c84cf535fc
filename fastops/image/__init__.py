"""Operators for images: (H, W) or (H, W, C) arrays, and batches of them as (N, H, W, C).

The dtype is uint8, uint16, int16, float16, float32 or float64. Each channel is treated alone, unless an
operator says otherwise. Filters keep the dtype, rounding to nearest and saturating, and are within one grey
level of the exact result. Gradients and normalized images are float32, or float64 for float64 input.
The filters share these arguments:

mode, cval
    How the image continues past its edges, as in `fastops.ndimage`.
dtype : float32 or float64, optional
    Return floats, with no rounding or saturation.
out : array, optional
    Where the result goes. It may be, or overlap, the image.
"""

from fastops.image._clahe import clahe
from fastops.image._color import ColorSpace, convert_color
from fastops.image._edges import bilateral_filter, canny
from fastops.image._equalization import equalize_histogram
from fastops.image._features import Matches, match_features, non_maximum_suppression
from fastops.image._filters import Gradients, box_blur, convolve, gaussian_blur, sobel_gradients
from fastops.image._normalization import Statistics, normalize, standardize, statistics
from fastops.image._resizing import ResizeMethod, resize
from fastops.image._templates import match_template
from fastops.image._tensors import to_tensor
from fastops.image._warping import WarpMethod, remap, warp_affine, warp_perspective

__all__ = [
    "ColorSpace",
    "Gradients",
    "Matches",
    "ResizeMethod",
    "Statistics",
    "WarpMethod",
    "bilateral_filter",
    "box_blur",
    "canny",
    "clahe",
    "convert_color",
    "convolve",
    "equalize_histogram",
    "gaussian_blur",
    "match_features",
    "match_template",
    "non_maximum_suppression",
    "normalize",
    "remap",
    "resize",
    "sobel_gradients",
    "standardize",
    "statistics",
    "to_tensor",
    "warp_affine",
    "warp_perspective",
]
