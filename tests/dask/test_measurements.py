"""What is measured of each label, against the results in memory."""

import numpy as np
import pytest
from hypothesis import given, settings

import fastops.dask
from fastops import ndimage
from fastops.dask._regionprops import _NEEDS
from fastops.skimage import measure
from tests.dask.calls import STATISTICS, pick
from tests.dask.chunking import any_shape, chunked, computed, cuts, generators

pytestmark = pytest.mark.peer


def any_labels(rng, shape):
    if rng.random() < 0.5:
        return rng.integers(-1, 6, shape)
    return ndimage.label(ndimage.uniform_filter(rng.random(shape), 3) > 0.5)[0]


def any_call(rng, name):
    shape = any_shape(rng, least=0)
    values = rng.integers(1, pick(rng, 3, 200), shape).astype(pick(rng, *"?Bhqfd", ">f4"))
    if values.dtype.kind == "f":
        values[rng.random(shape) < pick(rng, 0, 0, 0.01, 0.7)] = pick(rng, np.nan, np.nan, np.inf)
    labels = np.asarray(any_labels(rng, shape)).astype(pick(rng, np.int32, np.uint8, ">i8", float, bool))
    if shape and shape[0] and rng.random() < 0.2:
        values, labels = pick(rng, (values[:1], labels), (values, labels[0]), (values[0], labels))
    index = pick(
        rng, None, 1, 9, [3, 1, 1, 0, 77], [3, 1, 1, 0, 77], np.arange(6).reshape(2, 3), range(9), []
    )
    if name == "center_of_mass" and np.ndim(index) == 2:  # SciPy's nesting of these is its own
        index = index.ravel()
    options = {"index": index, "nan_policy": pick(rng, "propagate", "omit", "omit", "raise")}
    options |= {"min": 0, "max": 150, "bins": pick(rng, 0, 1, 7)} if name == "histogram" else {}
    return values, pick(rng, None, labels, labels, labels, labels), options


def compare(name, rng):
    values, labels, options = any_call(rng, name)

    def lazily():
        lazy = None if labels is None else chunked(labels, cuts(rng, labels.shape))
        found = getattr(fastops.dask, name)(chunked(values, cuts(rng, values.shape)), labels=lazy, **options)
        if name == "histogram":
            return [found.compute(scheduler="sync")]
        return list(map(computed, found if name == "extrema" else [found]))

    try:
        with np.errstate(all="ignore"):
            wanted = getattr(ndimage, name)(values, labels=labels, **options)
    except ValueError:
        with pytest.raises(ValueError, match=r"NaN|zero-size|index"):
            lazily()
        return
    for found, one in zip(lazily(), wanted if name == "extrema" else [wanted], strict=True):
        if name == "histogram":
            np.testing.assert_equal(*(getattr(x, "tolist", lambda: None)() for x in (found, one)))
        elif isinstance(one, list | tuple):
            np.testing.assert_allclose(found, np.reshape(one, found.shape), rtol=1e-12)
        else:
            np.testing.assert_allclose(found, one, rtol=1e-12 if found.dtype == float else 1e-6, strict=True)


@pytest.mark.parametrize("name", STATISTICS)
def test_statistics_equal_those_in_memory(name):
    @settings(max_examples=settings().max_examples // 5)
    @given(generators)
    def check(rng):
        compare(name, rng)

    check()


@pytest.mark.parametrize("offset", [1e12, 2**62, np.uint64(2**64 - 200)])
def test_a_variance_on_an_offset_keeps_its_digits(offset):
    rng = np.random.default_rng(0)
    noise, labels = rng.integers(0, 9, (40, 50), np.uint64), rng.integers(1, 4, (40, 50))
    values = noise.astype(np.asarray(offset).dtype) + offset
    found = fastops.dask.variance(chunked(values, 7), labels, [1, 2, 3]).compute()
    np.testing.assert_allclose(found, [noise[labels == i].var() for i in (1, 2, 3)], rtol=1e-12)


def test_a_constant_has_its_own_mean_and_no_spread():
    values = chunked(np.full((31, 50), 0.1), 7)
    assert fastops.dask.mean(values).compute() == 0.1
    assert fastops.dask.standard_deviation(values).compute() == 0


def test_calls_that_differ_only_in_the_index_are_told_apart():
    values = chunked(np.arange(8.0), 3)
    first, second = (fastops.dask.sum_labels(values, np.arange(8) // 2, i) for i in ([0, 1, 3], [0, 2, 3]))
    assert (second - first).compute().tolist() == [0, 4, 0]


@settings(max_examples=settings().max_examples // 2)
@given(generators)
def test_boxes_equal_those_in_memory(rng):
    labels = np.asarray(any_labels(rng, any_shape(rng, least=0))).astype(pick(rng, *"ibQ?f", ">i2"))
    most = pick(rng, 3, 300, 0 if labels.size and labels.dtype.kind == "i" else 1)
    found = fastops.dask.find_objects(chunked(labels, cuts(rng, labels.shape)), most)
    assert found.compute(scheduler="sync") == ndimage.find_objects(labels, most)


@settings(max_examples=settings().max_examples // 4)
@given(generators)
def test_properties_equal_those_in_memory(rng):
    shape = tuple(min(n + 1, 25) for n in any_shape(rng, least=2))
    labels = any_labels(rng, shape) * pick(rng, 1, 1, 1, 1000, 0)
    values = (1 + 200 * rng.random(shape + pick(rng, (), (), (2,)))).astype(pick(rng, *"Bfd"))
    spacing = pick(rng, None, 2, 0.5 + rng.random(len(shape)))
    names = [
        name
        for name in _NEEDS
        if rng.random() < 0.4
        and not (
            name.endswith(("_hu", "eccentricity", "orientation")) and (len(shape) > 2 or spacing is not None)
        )
    ]
    arrays = (chunked(one, cuts(rng, shape) + (1,) * (one.ndim - len(shape))) for one in (labels, values))
    found = fastops.dask.regionprops_table(*arrays, names, spacing=spacing).compute(scheduler="sync")
    wanted = measure.regionprops_table(labels, values, names, spacing=spacing)
    assert list(found) == list(wanted)
    for name, column in wanted.items():
        if name == "orientation":  # rounding decides that of a round object
            moments = measure.regionprops_table(labels, properties=["eccentricity"])
            assert abs(np.sin(found[name] - column))[moments["eccentricity"] > 0.01].max(initial=0) < 1e-8
        elif name == "slice":
            assert found[name].tolist() == column.tolist()
        else:
            kind, *powers = name.split("-")
            size = 40.0 ** sum(map(int, powers[: len(shape)])) * values.sum() if "central" in kind else 0
            slack = (
                1e-3 if kind == "eccentricity" else 1e-5 if kind.startswith("axis") else 1e-9 + 1e-14 * size
            )
            np.testing.assert_allclose(found[name], column, rtol=1e-6, atol=slack, strict=True, err_msg=name)


def test_bad_arguments_fail_as_the_graph_is_built():
    labels = chunked(np.ones((6, 6), int), 3)
    with pytest.raises(ValueError, match=r"\['solidity'\], which cannot be merged"):
        fastops.dask.regionprops_table(labels, properties=["area", "solidity"])
    with pytest.raises(NotImplementedError, match="needs an intensity_image"):
        fastops.dask.regionprops_table(labels, properties=["intensity_mean"])
    with pytest.raises(ValueError, match=r"intensity_image has shape \(5, 6\)"):
        fastops.dask.regionprops_table(labels, labels[1:])
    with pytest.raises(TypeError, match="label_image must hold integers"):
        fastops.dask.regionprops_table(labels > 0)
    with pytest.raises(ValueError, match="cannot be broadcast"):
        fastops.dask.mean(labels, labels[1:])
    with pytest.raises(TypeError, match="input has dtype complex128"):
        fastops.dask.mean(labels * 1j, labels)
    with pytest.raises(ValueError, match="nan_policy"):
        fastops.dask.mean(labels, nan_policy="skip")
