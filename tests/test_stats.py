import itertools
import json
from dataclasses import replace

import pytest

import fastops
from fastops import SimdPerformanceStats, stats
from fastops.nn import _dot_panels, _quantized_weights

needs_simd = pytest.mark.skipif(fastops.active_tier() == "scalar", reason="there is nothing to measure")


@needs_simd
def test_speedups_are_medians_of_scalar_over_active(monkeypatch):
    seen = []

    def spy(*_):
        seen.append((fastops.active_tier(), fastops.get_num_threads()))

    rounds = ([scalar, 1, 3, 1, 1, 2, 7, 2] for scalar in itertools.cycle([100, 4, 6]))
    monkeypatch.setattr(stats, "_WORKLOADS", dict.fromkeys(stats._WORKLOADS, spy))
    monkeypatch.setattr("fastops.nn._dot_panels.bfloat16_kernel", lambda: None)
    monkeypatch.setattr(stats, "sampler", lambda call, _: call())
    monkeypatch.setattr(stats, "interleave", lambda _: rounds)
    monkeypatch.setattr(stats, "_BUDGET_SECONDS", 0)
    found = SimdPerformanceStats.measure()
    assert seen == [("scalar", 1), (fastops.active_tier(), 1)] * 3
    assert found == SimdPerformanceStats(
        fastops.active_tier(), 6, 3, 0.5, spread_convolution=48, expected_speedup_int8=3.5
    )
    assert found.simd_available
    assert str(found).splitlines()[1].split() == ["convolution", "6.00x", "48.00"]
    assert str(found).split()[-6:] == ["int8", "3.50x", "0.00", "bfloat16", "1.00x", "0.00"]


@needs_simd
@pytest.mark.native
def test_estimate_measures_once_and_measure_always():
    first = SimdPerformanceStats.estimate()
    with fastops.use_threads(5):
        assert SimdPerformanceStats.estimate() == first
    second = SimdPerformanceStats.measure()
    assert first != second == SimdPerformanceStats.estimate()


def test_the_scalar_tier_has_no_speedup():
    with fastops.use_tier("scalar"):
        found = SimdPerformanceStats.estimate()
    assert not found.simd_available
    assert found.expected_speedup_gradients == 1


@pytest.mark.parametrize("figure", [2.5, 0, -1, float("nan"), 10**400, "fast", None])
def test_a_stored_figure_is_used_only_if_it_is_one(cache_dir, figure):
    with fastops.use_tier("scalar"):
        measured = SimdPerformanceStats.measure()
        (path,) = cache_dir.iterdir()
        stored = json.loads(path.read_text())
        stored["data"]["expected_speedup_gradients"] = figure
        path.write_text(json.dumps(stored))
        expected = replace(measured, expected_speedup_gradients=2.5) if figure == 2.5 else measured
        assert SimdPerformanceStats.estimate() == expected


@pytest.mark.parametrize(("gain", "pays"), [(0.9, False), (1.03, False), (1.8, True)])
def test_bfloat16_pays_by_the_stored_measurement(monkeypatch, gain, pays):
    monkeypatch.setattr("fastops.nn._dot_panels.bfloat16_kernel", object)
    found = SimdPerformanceStats(fastops.active_tier(), expected_speedup_bfloat16=gain)
    monkeypatch.setattr(SimdPerformanceStats, "estimate", lambda: found)
    assert stats.bfloat16_pays() == pays


def test_int8_is_timed_with_weights_of_eight_bits(monkeypatch):
    asked, choose = [], _dot_panels.int8_kernel
    monkeypatch.setattr(_quantized_weights, "int8_kernel", lambda seven: asked.append(seven) or choose(seven))
    stats._products()
    assert asked == [False]
