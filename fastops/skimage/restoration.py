"""Denoising, deconvolution and backgrounds, as in `skimage.restoration`."""

from fastops.skimage._convolution import richardson_lucy
from fastops.skimage._denoising import denoise_bilateral, denoise_nl_means, denoise_tv_chambolle
from fastops.skimage._library import other_names as _other_names
from fastops.skimage._rolling_ball import rolling_ball

__all__ = ["denoise_bilateral", "denoise_nl_means", "denoise_tv_chambolle", "richardson_lucy", "rolling_ball"]

__getattr__, __dir__ = _other_names(__name__)
