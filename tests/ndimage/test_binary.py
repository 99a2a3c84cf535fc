"""Binary morphology against SciPy, and against plain iteration where SciPy is wrong or never ends."""

import signal
import threading
import tracemalloc

import numpy as np
import pytest
import scipy.ndimage
from hypothesis import given
from hypothesis import strategies as st

import fastops
from fastops import ndimage
from fastops._kernels.morphology.drivers import flood_bits
from fastops.runner.references.morphology import ball
from tests.memory_layouts import LAYOUTS, laid_out

ITERATING = ["binary_erosion", "binary_dilation", "binary_opening", "binary_closing"]
NAMES = [*ITERATING, "binary_propagation", "binary_fill_holes", "binary_hit_or_miss"]
DTYPES = ["?", "?", "u1", "i1", "u2", "i4", "i8", "f4", "f8"]
WIDTHS = [n + d for n in (1, 8, 16, 32, 64, 128, 256, 512) for d in (-1, 0, 1) if n + d]


def specks(shape, share=0.5, seed=0):
    return np.asarray(np.random.default_rng(seed).random(shape) < share)


def agree(name, *arguments, **keywords):
    found, right = (getattr(module, name)(*arguments, **keywords) for module in (ndimage, scipy.ndimage))
    assert (found.dtype, found.shape, found.flags.c_contiguous) == (right.dtype, right.shape, True)
    np.testing.assert_array_equal(found.view(np.uint8), right)


def scipy_step(name, pixels, structure, **keywords):
    return getattr(scipy.ndimage, name)(pixels, structure, 1, **keywords)


@st.composite
def calls(draw):
    """The values come from one seed, since Hypothesis is slow to draw large arrays."""
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    name, ndim = rng.choice(NAMES), rng.choice([1, 2, 2, 2, 3, 3, 4])
    shape = rng.integers(1, (0, 9, 24, 8, 5)[ndim], ndim)
    shape[rng.choice([-1, -1, 0])] = draw(st.sampled_from(WIDTHS))
    axes = rng.permutation(ndim)[: rng.integers(1, ndim + 1)].tolist() if draw(st.booleans()) else None
    ordered = sorted(axes or range(ndim))
    lengths = rng.integers(1, 8 if ndim < 3 else 4, len(ordered))
    if ndim < 3 and draw(st.booleans()):
        lengths[-1] = rng.integers(8, 150 if ndim == 1 else 70)
    # Without brute force, SciPy overruns its memory when it iterates a window longer than the array.
    brute_force = name == "binary_hit_or_miss" or (name in ITERATING and draw(st.booleans()))
    lengths = np.minimum(lengths, shape[ordered] * (3 if brute_force else 1))
    structure = rng.random(lengths) < rng.choice([0.1, 0.6, 0.95, 1])
    if axes and len(axes) < ndim and len(set(lengths % 2)) > 1:
        axes.sort()  # or else SciPy shifts a dilation
    shortest = lengths if axes is None else np.full_like(lengths, max(lengths.min() - 1, 1))
    origin = rng.integers(-(shortest // 2), (shortest + 1) // 2) * (axes is None or lengths.min() > 2)
    keywords = {"axes": axes, "origin": origin.tolist()}
    if name == "binary_hit_or_miss":
        keywords["origin1"] = keywords.pop("origin")
        if draw(st.booleans()):
            keywords |= {"structure2": rng.random(rng.integers(1, 4, len(ordered))) < 0.3, "origin2": 0}
    elif name != "binary_fill_holes":
        mask = laid_out(rng.random(shape) < 0.8, draw(st.sampled_from(list(LAYOUTS))))
        keywords |= {"mask": mask if draw(st.booleans()) else None, "border_value": draw(st.integers(0, 2))}
    if name in ITERATING:
        keywords |= {"iterations": draw(st.sampled_from([1, 1, 2, 3, 0, -1])), "brute_force": brute_force}
    if keywords.get("iterations", 1) < 1 or name == "binary_propagation":
        if axes is None:
            structure[tuple(lengths // 2 + origin)] = True  # or else SciPy may never end
        else:
            structure[...] = True
    share = rng.choice([0.5, *[1 / (1 + structure.sum()), 1 - 1 / (1 + structure.sum())] * 2])
    pixels = (rng.random(shape) < share) * rng.choice([1, 2, 128, 256, -1], shape)
    pixels = laid_out(pixels.astype(draw(st.sampled_from(DTYPES))), draw(st.sampled_from(list(LAYOUTS))))
    return name, pixels, structure, keywords


@given(call=calls())
def test_any_call_gives_scipys_result(tier, call):
    name, pixels, structure, keywords = call
    agree(name, pixels, structure, **keywords)


def test_every_width(tier):
    for width in [*range(3, 131), 2047, 2048, 2049, 2**15 - 1, 2**15 + 1]:
        agree("binary_erosion", specks((3, width), 0.9), border_value=1)
        agree("binary_fill_holes", specks((5, width), 0.4))


@pytest.mark.parametrize(
    ("shape", "structure"),
    [
        ((70, 300), ball(15)),
        ((40, 300), np.ones((3, 131))),
        ((300, 40), np.ones((51, 1))),
        ((70, 70, 3), ball(1, 3)),
        ((70, 70, 2, 1), np.ones((3, 4, 1, 1))),
        ((5000, 1), np.ones((4, 1))),
        ((12, 20, 70), ball(4, 3)),
        ((3,) * 7, None),
    ],
)
def test_large_structures_and_short_rows(tier, shape, structure):
    sparse = specks(shape, 0.1 if structure is None else 0.7 / structure.sum())
    agree("binary_dilation", sparse, structure)
    agree("binary_closing", sparse, structure, border_value=1)
    agree("binary_propagation", sparse, structure, specks(shape, 2 * sparse.mean(), seed=1))


@pytest.mark.parametrize("name", NAMES)
def test_threads_empty_arrays_and_scalars(name):
    with fastops.use_threads(3):
        agree(name, specks((600, 700), 0.55))
    assert getattr(ndimage, name)(np.zeros((0, 5))).shape == (0, 5)
    if name != "binary_hit_or_miss":
        agree(name, np.array(3))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_output(name, layout):
    pixels = specks((40, 40, 3), 0.6)
    right = getattr(scipy.ndimage, name)(pixels)
    for dtype in ("?", "u1", "f8"):
        both = laid_out(pixels.astype(dtype), layout)
        returned = getattr(ndimage, name)(both, output=both)
        assert returned is (None if name in NAMES[-2:] else both)
        np.testing.assert_array_equal(both, right)
    assert getattr(ndimage, name)(pixels, output=float).dtype == bool


@pytest.mark.parametrize("name", ["binary_dilation", "binary_opening", "binary_closing"])
@pytest.mark.parametrize("shape", [(3, 4), (1, 2)])
def test_unsorted_axes_do_not_shift_a_dilation(name, shape):
    pixels, structure = specks((9, 8, 7), 0.85 if "open" in name else 0.03), np.ones(shape)
    right = getattr(scipy.ndimage, name)(pixels, structure[:, None])
    np.testing.assert_array_equal(getattr(ndimage, name)(pixels, structure, axes=(2, 0)), right)


def test_what_counts_as_zero():
    for dtype in ("f2", "f4", ">f8", np.longdouble):
        values = np.array([0.0, -0.0, np.nan, 0.25, np.inf], dtype)
        assert ndimage.binary_dilation(values, [1]).tolist() == [False, False, True, True, True]
    assert ndimage.binary_fill_holes([1j, 0, 1j, 0]).tolist() == [True, True, True, False]
    odd = np.array([2, 0, 255], np.uint8).view(bool)
    assert ndimage.binary_dilation(odd, odd).view(np.uint8).tolist() == [0, 1, 0]


def test_a_mask_is_only_read_and_only_compared_with_zero():
    """From the second iteration on, SciPy casts it to int8, and writes to one that already is."""
    for mask in (
        np.array([1, 0.5, 0.5, 0, 1]),
        np.array([1, 256, 256, 0, 1]),
        np.array([1, 1, 1, 0, 1], "i1"),
    ):
        before, output = mask.copy(), np.empty(5)
        ndimage.binary_propagation([1, 0, 0, 0, 0], mask=mask, output=output)
        assert output.tolist() == [1, 1, 1, 0, 0]
        np.testing.assert_array_equal(mask, before)


@pytest.mark.parametrize("border", [0, 1])
def test_a_structure_far_larger_than_the_array(border):
    structure = np.zeros((41, 301), bool)
    structure[20, 149:152] = structure[0, 0] = True
    found = ndimage.binary_erosion(np.ones((2, 3)), structure, border_value=border)
    assert found.tolist() == [[border] * 3] * 2


def winding(side):
    """One corridor that visits every other column."""
    corridor = np.zeros((side, side), bool)
    corridor[:, ::2] = corridor[0, 3::4] = corridor[-1, 1::4] = True
    start = np.zeros_like(corridor)
    start[0, 0] = True
    return start, corridor


@pytest.mark.parametrize("iterations", [256, 257, 700, 10**30])
def test_many_iterations_go_exactly_so_far(tier, iterations):
    for start, corridor in (winding(67), [one.T for one in winding(67)]):
        found = ndimage.binary_dilation(start, None, iterations, corridor)
        assert found.sum() == min(iterations + 1, corridor.sum())
        right = scipy.ndimage.binary_dilation(start, None, min(iterations, 10**6), corridor)
        np.testing.assert_array_equal(found, right)


def test_a_long_corridor_takes_few_passes(monkeypatch):
    passes, once = [], ndimage._propagation.Propagator.once
    monkeypatch.setattr(
        ndimage._propagation.Propagator, "once", lambda *given: passes.append(1) or once(*given)
    )
    start, corridor = winding(301)
    np.testing.assert_array_equal(ndimage.binary_propagation(start, mask=corridor), corridor)
    assert ndimage.binary_dilation(start, None, 20_000, corridor).sum() == 20_001
    ring = ndimage.generate_binary_structure(2, 2) ^ np.pad([[True]], 1)
    np.testing.assert_array_equal(ndimage.binary_propagation(start, ring, corridor), corridor)
    with pytest.raises(RuntimeError, match="repeats every 2 iterations"):
        ndimage.binary_propagation(start, ring & ball(1), corridor)
    assert len(passes) < 10


@given(seed=st.integers(0, 2**32))
def test_a_structure_without_its_centre_settles_or_is_refused(seed):
    rng = np.random.default_rng(seed)
    name, shape = rng.choice(ITERATING[:2]), (rng.integers(3, 7), rng.choice([5, 9, 66]))
    structure, pixels = rng.random((3, 3)) < 0.4, rng.random(shape) < rng.choice([0.05, 0.95])
    structure[1, 1] = False
    keywords = {"mask": rng.random(shape) < 0.97, "border_value": int(name == "binary_erosion")}
    seen, state = {}, pixels
    while state.tobytes() not in seen:
        seen[state.tobytes()] = len(seen)
        state = scipy_step(name, state, structure, **keywords)
    first, states = seen[state.tobytes()], list(seen)
    for count in (300, 301, 10**20 + 1):
        found = getattr(ndimage, name)(pixels, structure, count, **keywords)
        assert found.tobytes() == states[min(count, first + (count - first) % (len(seen) - first))]
    if first == len(seen) - 1:
        assert getattr(ndimage, name)(pixels, structure, 0, **keywords).tobytes() == states[-1]
    else:
        with pytest.raises(RuntimeError, match="never settles"):
            getattr(ndimage, name)(pixels, structure, 0, **keywords)


def test_a_cycle_of_three():
    start, triangle = np.pad([[True]], 3), [[0, 1, 0], [1, 0, 0], [0, 0, 1]]
    with pytest.raises(RuntimeError, match="repeats every 3 iterations"):
        ndimage.binary_propagation(start, triangle)
    agree("binary_dilation", start, triangle, 1000)


@pytest.mark.parametrize("rank", range(5))
def test_structures(rank):
    for connectivity in (-1, 1, 2, 2.5, 1000):
        agree("generate_binary_structure", rank, connectivity)
    for iterations in (0, 1, 2, 4):
        agree("iterate_structure", specks((2, 3, 4, 1)[:rank], 0.6), iterations)
    assert ndimage.iterate_structure(ball(1), 3, (1, -1))[1] == [3, -3]


def test_memory_does_not_grow_with_the_square_of_the_structure():
    pixels, disk = specks((500, 500), 1e-5), ball(150)
    tracemalloc.start()
    try:
        ndimage.binary_closing(pixels, disk)
        ndimage.binary_fill_holes(pixels, disk)
        assert tracemalloc.get_traced_memory()[1] < 4 * (pixels.size + disk.size)
    finally:
        tracemalloc.stop()


@pytest.mark.native
def test_ctrl_c_ends_a_flood():
    """Left alone, it would make 10**10 moves on its way to the last dry word."""
    dry, fresh = np.zeros((2, 2**17), np.uint64)
    dry[2:-1] = fresh[1] = 1
    chords = np.tile(np.intp([-64, 1]), (10**5, 1))
    timer = threading.Timer(0.1, signal.raise_signal, [signal.SIGINT])
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        flood_bits(dry, fresh, chords, -1)
    assert dry[-2]


A = np.ones((4, 5))


@pytest.mark.parametrize(
    ("name", "arguments", "error", "message"),
    [
        ("binary_erosion", {"input": A * 1j}, TypeError, "input has dtype complex"),
        ("binary_erosion", {"input": A.astype(str)}, RuntimeError, "input has dtype"),
        ("binary_erosion", {"input": A.T}, RuntimeError, "output shape not correct"),
        ("binary_erosion", {"output": A * 1j}, TypeError, "output has dtype complex"),
        ("binary_erosion", {"output": np.broadcast_to(0, A.shape)}, ValueError, "read-only"),
        ("binary_erosion", {"iterations": 1.5}, TypeError, "iterations is 1.5"),
        ("binary_erosion", {"border_value": 0.5}, TypeError, "border_value is 0.5"),
        ("binary_dilation", {"origin": (0, 2)}, ValueError, "invalid origin 2"),
        ("binary_opening", {"origin": (0, 0, 0)}, RuntimeError, "origin has 3 values"),
        ("binary_closing", {"structure": [[1], [1, 1]]}, ValueError, "structure must be an array"),
        ("binary_closing", {"structure": [1]}, RuntimeError, r"structure.ndim \(1\)"),
        ("binary_fill_holes", {"structure": [[]]}, RuntimeError, "structure must not be empty"),
        ("binary_hit_or_miss", {"structure2": [[]]}, RuntimeError, "structure2 must not be empty"),
        ("binary_propagation", {"mask": A.T}, RuntimeError, "mask and input must have equal sizes"),
        ("binary_propagation", {"input": np.eye(4, 5), "structure": [[1, 0, 1]]}, RuntimeError, "never"),
    ],
)
def test_bad_arguments_are_named_and_nothing_is_written(name, arguments, error, message):
    output = np.full_like(A, 77)
    with pytest.raises(error, match=message):
        getattr(ndimage, name)(**{"input": A, "output": output} | arguments)
    assert (output == 77).all()
