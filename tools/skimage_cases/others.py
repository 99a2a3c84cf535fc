"""Functions that stay scikit-image's, and gain only through those that they call."""

from skimage import feature, morphology, transform

from . import OTHERS, Work, case, photo


@case("`feature.blob_log`, 5 sigmas from 2 to 10", OTHERS)
def _blob_log(size: int) -> Work:
    grey = photo((size, size))
    return lambda: feature.blob_log(grey, 2, 10, 5)


@case("`transform.resize`, RGB to 40%", OTHERS)
def _resize(size: int) -> Work:
    rgb = photo((size, size, 3))
    return lambda: transform.resize(rgb, (size * 2 // 5,) * 2)


@case("`morphology.white_tophat`, disk of radius 7", OTHERS)
def _white_tophat(size: int) -> Work:
    grey, footprint = photo((size, size)), morphology.disk(7)
    return lambda: morphology.white_tophat(grey, footprint)
