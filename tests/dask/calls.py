"""Random arguments for every windowed operator, chosen by the names of its parameters."""

import inspect

import numpy as np

import fastops.dask
from fastops import image, ndimage
from fastops.skimage import measure, morphology
from tests.dask.chunking import any_shape

MODES = ["reflect", "mirror", "nearest", "wrap", "constant", "grid-wrap"]
STATISTICS = (
    "sum sum_labels mean variance standard_deviation minimum maximum minimum_position maximum_position"
)
STATISTICS = [*STATISTICS.split(), "extrema", "center_of_mass", "histogram"]
OF_SKIMAGE = {"remove_small_objects": morphology, "regionprops_table": measure}
OF_OBJECTS = {"label", "find_objects", *STATISTICS, *OF_SKIMAGE}
GEOMETRIC = {
    "zoom": {"zoom": 2},
    "shift": {"shift": 1},
    "rotate": {"angle": 9},
    "affine_transform": {"matrix": [1, 2]},
}
NOT_WINDOWED = {"statistics", "normalize", "standardize", "distance_transform_edt", *GEOMETRIC, *OF_OBJECTS}
WINDOWED = sorted(set(fastops.dask.__all__) - NOT_WINDOWED)
SEPARABLE = {"gaussian_filter", "uniform_filter", "sobel", "prewitt"}


def in_memory(name):
    if name in OF_SKIMAGE:
        return getattr(OF_SKIMAGE[name], name)
    return getattr(ndimage if name in ndimage.__all__ else image, name.removesuffix("_image"))


def pick(rng, *options):
    return options[rng.integers(len(options))]


def pixels(rng, name):
    if name not in ndimage.__all__:
        return (255 * rng.random(any_shape(rng, least=2))).astype(pick(rng, *"BHfd", ">f4"))
    values = rng.random(any_shape(rng))
    if name.startswith("binary"):
        return (values < pick(rng, 0.03, 0.5, 0.97)).astype(pick(rng, bool, np.int16))
    values = (255 * values).astype(pick(rng, *"Bhqfd", ">f4"))
    if values.dtype.kind == "f" and values.size and rng.random() < 0.2:
        values.flat[rng.integers(values.size)] = np.nan
    return values * (1 + 2j) if name.startswith(("conv", "corr")) and rng.random() < 0.1 else values


def arguments(rng, name, ndim):
    takes = inspect.signature(in_memory(name)).parameters
    axes = pick(rng, None, [int(axis) - ndim for axis in rng.permutation(ndim)[: rng.integers(1, ndim + 1)]])
    count = len(axes) if axes and "axes" in takes else ndim if "input" in takes else 2
    is_line = name.endswith("1d")

    def each(make, count=count):
        return make() if is_line else [make() for _ in range(count)]

    def cells(shape):
        found = rng.random(shape) < pick(rng, 0.4, 0.8, 1)
        found.flat[pick(rng, 0, -1)] = True
        return found

    size = each(lambda: pick(rng, 1, 2, 3, 3, 4, 5, 9))
    shortest = np.min(size)
    sizes = iter(np.ravel(size).tolist() if axes is None else [shortest] * count)
    origin = each(lambda: int(rng.integers(n := next(sizes))) - n // 2)
    gaussians = ndim if name == "gaussian_gradient_magnitude" else count
    given = {
        "axes": axes,
        "axis": int(rng.integers(-ndim, ndim)),
        "size": size,
        "weights": rng.normal(size=size),
        "kernel": rng.normal(size=size) / np.prod(size),
        "sigma": each(lambda: pick(rng, 0.4, 0.9, 2.2, 0.4 * is_line), gaussians),
        "order": each(lambda: pick(rng, 0, 0, 1, 2)),
        "origin": origin,
        "mode": pick(rng, *MODES),
        "cval": pick(rng, 0, 77, 300.5),
        "output": pick(rng, None, None, None, np.float32, "float64", np.int32),
        "dtype": pick(rng, None, np.float32),
        "rank": int(rng.integers(-1, 2)),
        "percentile": 100 * rng.random(),
        "threshold": 100,
        "iterations": pick(rng, 1, 2, 3),
        "border_value": pick(rng, 0, 1),
        "structure1": cells(size) & (rng.random(size) < 2 / np.prod(size)),
        "structure2": rng.random([n + 2 for n in np.ravel(size)]) < 0.5 / np.prod(size),
        "origin1": origin,
        "origin2": pick(rng, None, 1),
        "derivative": pick(rng, ndimage.sobel, ndimage.prewitt),
        "derivative2": ndimage.sobel,
    }
    if name.startswith("binary"):
        given |= pick(
            rng, {"structure": cells(size)}, {"structure": cells(size)}, {"origin": pick(rng, 0, 1)}
        )
    elif "footprint" in takes and rng.random() < 0.6:
        given |= {"size": None, "footprint": cells(size), "structure": pick(rng, None, 9 * rng.random(size))}
    elif name in SEPARABLE or name.endswith(("laplace", "magnitude", "mum_filter")) or "structure" in takes:
        given["mode"] = pick(rng, given["mode"], each(lambda: pick(rng, *MODES)))
    reach = pick(rng, {}, {"truncate": 6 * rng.random()}, {"radius": pick(rng, 0, 1, 3, 11)})
    given |= reach if "sigma" in takes else {"radius": pick(rng, 0, 1, 2, 7)}
    return {
        key: value for key, value in given.items() if key in takes or ("kwargs" in takes and key in reach)
    }
