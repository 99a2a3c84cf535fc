"""An astronomer's frame with dead pixels and a dead column."""

import numpy as np
from scipy import ndimage
from skimage import feature, filters, measure, morphology

from . import WORKFLOWS, Work, case


@case("a star field with NaN: `generic_filter` of `np.nanmedian`, background, sources, table", WORKFLOWS)
def _star_field(size: int) -> Work:
    rng, points = np.random.default_rng(0), np.zeros((size, size))
    count = size * size // 2000
    points[tuple(rng.integers(size, size=(2, count)))] = 400 * (1 + rng.pareto(1.5, count))
    sky = 100 + np.linspace(0, 20, size)
    frame = rng.normal(sky + ndimage.gaussian_filter(points, 1.5), 3).astype(np.float32)
    frame[rng.random(frame.shape) < 0.01] = frame[:, size // 3] = np.nan

    def work() -> object:
        repaired = np.where(np.isnan(frame), ndimage.generic_filter(frame, np.nanmedian, 5), frame)
        flat = repaired - filters.gaussian(morphology.opening(repaired, np.ones((25, 25))), 8)
        smooth = filters.gaussian(flat, 1.5)
        level = float(np.median(smooth[::4, ::4])) + 4
        sources = measure.label(morphology.remove_small_objects(smooth > level, max_size=4))
        table = measure.regionprops_table(sources, flat, ("area", "centroid", "intensity_max"))
        return table, feature.peak_local_max(smooth, 3, threshold_abs=level)

    return work
