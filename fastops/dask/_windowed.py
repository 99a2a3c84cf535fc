"""The table of windowed operators, each with the rule for its reach."""

from collections.abc import Callable
from typing import cast

from fastops import image, ndimage
from fastops.dask import _reach
from fastops.dask._lazy import lazy

correlate1d = lazy(ndimage.correlate1d, _reach.weighted_line)
convolve1d = lazy(ndimage.convolve1d, _reach.weighted_line)
correlate = lazy(ndimage.correlate, _reach.weighted)
convolve = lazy(ndimage.convolve, _reach.weighted)
gaussian_filter1d = lazy(ndimage.gaussian_filter1d, _reach.gaussian_line)
gaussian_filter = lazy(ndimage.gaussian_filter, _reach.gaussian)
uniform_filter1d = lazy(ndimage.uniform_filter1d, _reach.line)
uniform_filter = lazy(ndimage.uniform_filter, _reach.box)
sobel = lazy(ndimage.sobel, _reach.adjacent)
prewitt = lazy(ndimage.prewitt, _reach.adjacent)
laplace = lazy(ndimage.laplace, _reach.adjacent)
gaussian_gradient_magnitude = lazy(ndimage.gaussian_gradient_magnitude, _reach.gaussian_gradients)
gaussian_laplace = lazy(ndimage.gaussian_laplace, _reach.gaussian_curvatures)

minimum_filter1d = lazy(ndimage.minimum_filter1d, _reach.line)
maximum_filter1d = lazy(ndimage.maximum_filter1d, _reach.line)
minimum_filter = lazy(ndimage.minimum_filter, _reach.extremes)
maximum_filter = lazy(ndimage.maximum_filter, _reach.extremes)
median_filter = lazy(ndimage.median_filter, _reach.ranks)
percentile_filter = lazy(ndimage.percentile_filter, _reach.ranks)
rank_filter = lazy(ndimage.rank_filter, _reach.ranks)

grey_erosion = lazy(ndimage.grey_erosion, _reach.extremes)
grey_dilation = lazy(ndimage.grey_dilation, _reach.extremes)
morphological_gradient = lazy(ndimage.morphological_gradient, _reach.extremes)
morphological_laplace = lazy(ndimage.morphological_laplace, _reach.extremes)
grey_opening = lazy(ndimage.grey_opening, _reach.extremes_twice)
grey_closing = lazy(ndimage.grey_closing, _reach.extremes_twice)
white_tophat = lazy(ndimage.white_tophat, _reach.extremes_twice)
black_tophat = lazy(ndimage.black_tophat, _reach.extremes_twice)

binary_erosion = lazy(ndimage.binary_erosion, _reach.binary(False))
binary_dilation = lazy(ndimage.binary_dilation, _reach.binary(True))
binary_propagation = lazy(ndimage.binary_propagation, _reach.binary(True))
binary_fill_holes = lazy(ndimage.binary_fill_holes, _reach.binary(True))
binary_opening = lazy(ndimage.binary_opening, _reach.binary(False, True))
binary_closing = lazy(ndimage.binary_closing, _reach.binary(True, False))
binary_hit_or_miss = lazy(ndimage.binary_hit_or_miss, _reach.hit_or_miss)

convolve_image = lazy(image.convolve, _reach.image_kernel, "convolve_image")
gaussian_blur = lazy(image.gaussian_blur, _reach.image_gaussian)
box_blur = lazy(image.box_blur, _reach.image_box)
sobel_gradients = cast("Callable[..., image.Gradients]", lazy(image.sobel_gradients, _reach.image_square))
non_maximum_suppression = lazy(image.non_maximum_suppression, _reach.image_square)
