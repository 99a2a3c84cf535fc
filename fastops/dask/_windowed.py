"""The table of windowed operators, each with the rule for its halo."""

from collections.abc import Callable
from typing import cast

from fastops import image, ndimage
from fastops.dask import _halo
from fastops.dask._lazy import lazy

correlate1d = lazy(ndimage.correlate1d, _halo.weighted_line(flipped=False))
convolve1d = lazy(ndimage.convolve1d, _halo.weighted_line(flipped=True))
correlate = lazy(ndimage.correlate, _halo.weighted(flipped=False))
convolve = lazy(ndimage.convolve, _halo.weighted(flipped=True))
gaussian_filter1d = lazy(ndimage.gaussian_filter1d, _halo.gaussian_line)
gaussian_filter = lazy(ndimage.gaussian_filter, _halo.gaussian)
uniform_filter1d = lazy(ndimage.uniform_filter1d, _halo.box_line)
uniform_filter = lazy(ndimage.uniform_filter, _halo.box)
sobel = lazy(ndimage.sobel, _halo.edges(prewitt=False))
prewitt = lazy(ndimage.prewitt, _halo.edges(prewitt=True))
laplace = lazy(ndimage.laplace, _halo.laplace)
gaussian_gradient_magnitude = lazy(ndimage.gaussian_gradient_magnitude, _halo.gaussian_gradients)
gaussian_laplace = lazy(ndimage.gaussian_laplace, _halo.gaussian_curvatures)

minimum_filter1d = lazy(ndimage.minimum_filter1d, _halo.minmax_line)
maximum_filter1d = lazy(ndimage.maximum_filter1d, _halo.minmax_line)
minimum_filter = lazy(ndimage.minimum_filter, _halo.minmax)
maximum_filter = lazy(ndimage.maximum_filter, _halo.minmax)
median_filter = lazy(ndimage.median_filter, _halo.ranks)
percentile_filter = lazy(ndimage.percentile_filter, _halo.ranks)
rank_filter = lazy(ndimage.rank_filter, _halo.ranks)

grey_erosion = lazy(ndimage.grey_erosion, _halo.minmax)
grey_dilation = lazy(ndimage.grey_dilation, _halo.minmax)
morphological_gradient = lazy(ndimage.morphological_gradient, _halo.minmax)
morphological_laplace = lazy(ndimage.morphological_laplace, _halo.minmax)
grey_opening = lazy(ndimage.grey_opening, _halo.minmax_twice)
grey_closing = lazy(ndimage.grey_closing, _halo.minmax_twice)
white_tophat = lazy(ndimage.white_tophat, _halo.minmax_twice)
black_tophat = lazy(ndimage.black_tophat, _halo.minmax_twice)

binary_erosion = lazy(ndimage.binary_erosion, _halo.binary(False))
binary_dilation = lazy(ndimage.binary_dilation, _halo.binary(True))
binary_opening = lazy(ndimage.binary_opening, _halo.binary(False, True))
binary_closing = lazy(ndimage.binary_closing, _halo.binary(True, False))
binary_hit_or_miss = lazy(ndimage.binary_hit_or_miss, _halo.hit_or_miss)

convolve_image = lazy(image.convolve, _halo.image_kernel, "convolve_image")
gaussian_blur = lazy(image.gaussian_blur, _halo.image_gaussian)
box_blur = lazy(image.box_blur, _halo.image_box)
sobel_gradients = cast("Callable[..., image.Gradients]", lazy(image.sobel_gradients, _halo.image_sobel))
non_maximum_suppression = lazy(image.non_maximum_suppression, _halo.image_square)
