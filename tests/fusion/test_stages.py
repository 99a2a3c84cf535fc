"""What runs as one stage, what breaks it, and what that takes."""

import numpy as np
import pytest
import scipy.ndimage

import fastops
import fastops.ndimage as ndi
from fastops import elementwise, image
from fastops._fusion import evaluation, graph, pointwise
from tests.allocations import peak_memory
from tests.bitwise import assert_same_bits
from tests.fusion.checks import needs_numpy_2, picture, same
from tests.fusion.programs import MODES
from tests.memory_layouts import fenced

pytestmark = needs_numpy_2

CROSS = ndi.generate_binary_structure(2, 1)


def harris(a, ndi=ndi, **border):
    gx, gy = ndi.sobel(a, 1, **border), ndi.sobel(a, 0, **border)
    xx, xy, yy = (ndi.gaussian_filter(p, 1, **border) for p in (gx * gx, gx * gy, gy * gy))
    return xx * yy - xy * xy - 0.05 * (xx + yy) ** 2


FILTERS = {
    "gaussian_filter": lambda a, **border: ndi.gaussian_filter(a, (1, 2), (0, 1), **border),
    "gaussian_filter1d": lambda a, **border: ndi.gaussian_filter1d(a, 12, 0, **border),
    "uniform_filter": lambda a, **border: ndi.uniform_filter(a, (31, 14), origin=(3, -2), **border),
    "correlate1d": lambda a, **border: ndi.correlate1d(a, [1, 2, 0.5, 3], 1, **border),
    "convolve": lambda a, **border: ndi.convolve(a, [[1, 2], [3, 4], [5, 0.5]], **border),
    "sparse": lambda a, **border: ndi.correlate(a, CROSS / 5, **border),
    "prewitt": lambda a, **border: ndi.prewitt(a, **border),
    "laplace": lambda a, **border: ndi.laplace(a, **border),
    "gaussian_laplace": lambda a, **border: ndi.gaussian_laplace(a, 1, **border),
    "maximum_filter": lambda a, **border: ndi.maximum_filter(a, (6, 45), **border),
    "median_filter": lambda a, **border: ndi.median_filter(a, 5, **border),
    "percentile_filter": lambda a, **border: ndi.percentile_filter(a, 30, footprint=CROSS, **border),
    "grey_closing": lambda a, **border: ndi.grey_closing(a, footprint=CROSS, **border),
    "morphological_gradient": lambda a, **border: ndi.morphological_gradient(a, 3, **border),
    "gaussian_blur": lambda a, **border: image.gaussian_blur(a, 1.5, **border),
    "box_blur": lambda a, **border: image.box_blur(a, 5, dtype=np.float32, **border),
    "image.convolve": lambda a, **border: image.convolve(a, np.full((5, 3), 1 / 15), **border),
    "sobel_gradients": lambda a, **border: image.sobel_gradients(a, **border).magnitude,
    "binary_opening": lambda a, **border: ndi.binary_opening(a > a[0, 0], iterations=2),
    "binary_hit_or_miss": lambda a, **border: ndi.binary_hit_or_miss(a > a[0, 0], [[1, 1]], [[0, 0, 1]]),
}


@pytest.mark.parametrize("dtype", "dfB")
@pytest.mark.parametrize("name", FILTERS)
def test_a_filter_between_two_steps_is_one_stage_in_every_mode(tier, small_scale, name, dtype):
    def program(a, mode):
        return FILTERS[name](a + 1, mode=mode, cval=2)[1:] * 2

    for mode in MODES:
        with fastops.use_threads(2):
            found = same(program, picture(dtype=dtype), mode)
        if not name.startswith("binary"):
            assert (len(found.stages), found.breaks) == (1, [])
        assert found.stages[-1].filters


@pytest.mark.parametrize("mode", MODES)
@pytest.mark.parametrize("shape", [(3, 200), (61, 197), (9, 22, 70), (3, 5, 6, 64)])
def test_a_chain_of_filters_gives_scipys_bits(tier, small_scale, portable_scipy, mode, shape):
    a, fused = fenced(picture(*shape)), fastops.fuse(harris)
    for threads in 1, 3:
        with fastops.use_threads(threads):
            assert_same_bits(fused(a, mode=mode), harris(a, scipy.ndimage, mode=mode))
            assert len(fused.explain(a, mode=mode).stages) == 1


ONE_STAGE = {
    "channels": lambda rgb: ndi.gaussian_filter(rgb * [0.2, 0.7, 0.1], (1, 1, 0)) + rgb,
    "grey": lambda rgb: ndi.sobel(rgb.mean(axis=-1)) > rgb[..., 1],
    "a mask for all channels": lambda rgb: rgb * (ndi.uniform_filter(rgb[..., 0], 5) > 0.5)[..., None],
    "a stack": lambda rgb: np.stack([ndi.sobel(rgb[..., c], c % 2) for c in range(3)], axis=-1) / 4,
    "channels first": lambda rgb: np.moveaxis(rgb * 2, -1, 0)[::-1] + 1,
    "differences": lambda rgb: (g := ndi.gaussian_filter(rgb[..., 0], 1))[2:, 1:] - g[:-2, :-1],
    "a thinned input": lambda rgb: ndi.uniform_filter((rgb[..., 0] + 1)[::2, ::-2], 3),
    "several results": lambda rgb: ((g := ndi.sobel(rgb[..., 0])) + 1, g > 0, (g * 9).astype(np.int16)),
    "updates of a temporary": lambda rgb: np.clip(t := rgb * 2, 0.5, 1, out=t).__iadd__(np.zeros_like(rgb)),
    "elementwise": lambda rgb: elementwise.erf(elementwise.power(elementwise.add(rgb, 1), 1.5)) + 1,
    "compound functions": lambda rgb: np.nan_to_num(np.diff(np.round(rgb * 9), 2, 1).round(), nan=1),
    "bounds by name": lambda rgb: np.clip(np.clip(rgb * 2, a_min=0.3, a_max=None), 0, 1, out=None),
    "a tall stack of shifts": lambda rgb: sum((rgb[..., 0] * 2)[i : 30 + i] for i in range(9)),
}


@pytest.mark.parametrize("name", ONE_STAGE)
def test_views_and_channels_break_nothing(tier, small_scale, name):
    same(ONE_STAGE[name], picture(40, 150, 3), stages=1, breaks=0)


BREAKS = {
    "np.sort": lambda a: np.sort(a * 2) + 1,
    "true ndarray": lambda a: np.asarray(a * 2) + 1,
    "single elements": lambda a: (a * 2)[a > 0.5],
    "sliced with a step": lambda a: ndi.sobel(a * 2)[::2] + 1,
    "wraps around": lambda a: ndi.sobel(ndi.sobel(a * 2), mode="wrap"),
    "large enough": lambda a: ndi.median_filter(a * 2, 9) + 1,
    "broadcast": lambda a: a + np.sqrt(a[:1] + a[1:2])[:, ::-1] * ndi.sobel(a * 2)[:1],
    "several places": lambda a: (g := ndi.sobel(a * 2)) + g[::-1],
    "could change": lambda a: a * np.full(a.shape, 2.0) + 1,
    "chain of operations is long": lambda a: [a := a * 0.5 + 1 for _ in range(600)][-1],
}


@pytest.mark.parametrize("cause", BREAKS)
def test_explain_names_the_cause_of_a_break(small_scale, cause):
    explanation = same(BREAKS[cause], picture())
    assert any(cause in one.cause for one in explanation.breaks), explanation


def test_explain_shows_the_tiles_and_the_line_of_a_break():
    def program(a):
        return np.sort(harris(a)) * 2

    text = str(fastops.fuse(program).explain(picture(512, 512)))
    assert f"break: np.sort (test_stages.py:{program.__code__.co_firstlineno + 1})" in text
    assert "stage: 5 filters in 10 passes, 10 elementwise operations, 1 result" in text
    assert "512x512 in tiles of " in text


def test_small_arrays_get_no_stand_ins():
    fused = fastops.fuse(lambda a: type(a))
    assert fused(np.ones((64, 64))) is np.ndarray
    assert "no argument" in str(fused.explain(np.ones((64, 64))))


def test_a_schedule_is_made_once_for_a_structure_whatever_the_values(small_scale, monkeypatch):
    made, plan = [], evaluation.plan
    monkeypatch.setattr(evaluation, "plan", lambda *given: made.append(1) or plan(*given))

    def program(a, k, size):
        return ndi.correlate1d(ndi.uniform_filter(a * k, size), [1, 2, 4]) - k

    fused = fastops.fuse(program)
    for seed, k, size, count in [(0, 2.0, 3, 1), (1, -7.5, 3, 1), (1, 3.0, 5, 2), (2, 0.0, 3, 2)]:
        assert_same_bits(fused(picture(seed=seed), k, size), program(picture(seed=seed), k, size))
        assert len(made) == count


def test_what_a_third_stage_needs_is_stored_by_the_second(small_scale):
    def program(a):
        response = harris(a)
        return (response - response.min()) / (response.max() + response.min())

    assert [stage.filters for stage in same(program, picture()).stages][:3] == [5, 5, 0]


def filters_run(function, *arguments):
    return sum(stage.filters for stage in same(function, *arguments).stages)


@pytest.mark.parametrize("mode", ["reflect", "wrap"])
def test_a_loop_over_two_arrays_runs_each_filter_about_once(small_scale, mode):
    def react(u, v):
        for _ in range(40):
            u, v = (
                ndi.uniform_filter1d(u, 3, 0, mode=mode) - u * v,
                ndi.uniform_filter1d(v + u, 3, mode=mode) / 2,
            )
        return u, v

    stages = same(react, picture(), picture(seed=1)).stages
    assert sum(stage.passes for stage in stages) <= 88


def test_a_loop_that_tests_for_convergence_soon_stops_computing_twice(small_scale):
    def relax(a):
        for _ in range(20):
            a, before = ndi.uniform_filter(a * 0.9, 3), a
            assert abs(a - before).max() > 0
        return a

    assert filters_run(relax, picture()) <= 24


def test_a_slow_ufunc_is_not_repeated_for_every_reduction(small_scale):
    def counts(a):
        decibels = np.log10(a + 1)
        return [(decibels > level / 30).sum() for level in range(9)]

    stages = fastops.fuse(counts).explain(picture()).stages
    assert stages[-1].elementwise < stages[0].elementwise


@pytest.mark.parametrize("use", [lambda row: row * 2 - row[::-1], np.max, ndi.sobel, np.copy])
def test_a_loop_over_rows_computes_their_array_once_and_plans_nothing_more(use):
    same(lambda a: np.stack([use(row) for row in ndi.sobel(a * 2)[:40]]), picture(512, 512), stages=1)


def test_many_results_do_not_each_repeat_what_they_share(small_scale):
    def crops(a, alike):
        edges = ndi.sobel(a * 2)
        return tuple(edges[0 if alike else i % 9 :] > i / 100 for i in range(100))

    for alike in True, False:
        assert filters_run(crops, picture(), alike) <= 2


def test_unrelated_results_get_stages_of_their_own(small_scale):
    explanation = same(lambda film: tuple(ndi.sobel(frame) * 2 for frame in film), picture(6, 20, 70))
    assert [stage.outputs for stage in explanation.stages] == [1] * 6


def test_a_plain_operand_that_is_small_beside_the_arguments_breaks_nothing(small_scale):
    def corrected(film):
        dark = np.full(film.shape[1:], 0.1)
        result = (film - dark) * 2
        dark += 1
        return result / dark

    same(corrected, picture(16, 20, 70), stages=1, breaks=0)


def test_a_roll_or_a_pad_gives_a_stand_in(small_scale):
    same(lambda a: (np.pad(a, 1, "edge")[2:, 2:] * 2 - np.roll(a, 1, 0)) / 2, picture(), stages=1, breaks=2)


def test_a_schedule_does_not_depend_on_what_was_computed_before(small_scale):
    """Whether a node is costly decides how it is summed, so the cache's key must tell."""
    graphs = []
    for is_costly in True, False:
        source = graph.leaf(picture())
        inner = pointwise.ufunc_node(np.exp if is_costly else np.negative, [source])
        outer = pointwise.ufunc_node(np.add, [inner, 1.0])
        inner.settle(picture())
        graphs.append(graph.flatten([outer]))
    assert graphs[0].structure == graphs[1].structure
    assert [node.costly for node in graphs[0].nodes] == [node.costly for node in graphs[1].nodes]


@pytest.mark.native
def test_a_sum_of_many_computed_arrays_keeps_few_of_them():
    def total(a):
        result = 0
        for shift in range(30):
            result = result + 2 * np.roll(a, shift)
        return result

    a = picture(512, 1024)
    assert peak_memory(lambda: fastops.fuse(total)(a)) < 13 * a.nbytes


@pytest.mark.parametrize("name", ["gaussian_blur", "image.convolve", "sobel_gradients"])
def test_float32_sums_that_overflow_are_made_again_as_the_filter_does(tier, small_scale, name):
    a = picture(dtype="f")
    a[7:20, 30:60] = -3.4e38
    with np.errstate(all="ignore"):
        same(lambda a: FILTERS[name](a * 1) / 2, a)
        same(lambda a: image.convolve(a * 1, [[1, 1, -1.5]]) / 2, a, breaks=1)


@pytest.mark.native
@pytest.mark.parametrize("shape", [(1500, 2000), (96, 192, 192), (8, 400_000)])
def test_memory_besides_the_output_is_a_few_megabytes_a_thread(shape):
    a = picture(*shape)
    with fastops.use_threads(2):
        response, total = fastops.fuse(harris), fastops.fuse(lambda a: harris(a).sum())
        assert peak_memory(lambda: response(a)) < a.nbytes + 13e6 < 2 * a.nbytes
        assert peak_memory(lambda: total(a)) < 13e6


def test_a_halo_too_wide_for_the_cache_cuts_the_stage():
    def diffuse(a):
        for _ in range(6):
            a = ndi.gaussian_filter(a, 2) * 1.5
        return a

    explanation = same(diffuse, picture(48, 128, 128))
    assert "halo is too wide" in explanation.breaks[0].cause
    assert max(stage.bytes_per_thread for stage in explanation.stages) < 7e6
