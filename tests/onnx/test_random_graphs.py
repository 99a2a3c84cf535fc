"""Seeded random models against ONNX Runtime without its optimizations, on every tier and in any layouts."""

import numpy as np
import pytest
from hypothesis import settings

import fastops
from fastops.onnx import InferenceSession
from tests.onnx.random_graphs import random_model, reference

pytestmark = pytest.mark.peer
GROUPS, SEEDS = 8, 4 * settings().max_examples


@pytest.mark.parametrize("group", range(GROUPS))
def test_random_graphs_agree_with_onnxruntime(group, set_layouts, monkeypatch):
    if group % 2:  # so that small tensors get formulas too
        monkeypatch.setattr("fastops.onnx._passes.elementwise._LARGE", 2)
        monkeypatch.setattr("fastops._fusion.formulas._SHORTEST_PIECE", 16)
    for seed in range(group, SEEDS, GROUPS):
        model, inputs = random_model(seed)
        wanted = [reference(model, {"x": x}) for x in inputs]
        set_layouts((0, 0.5, 1)[seed % 3], seed)
        session = InferenceSession(model.SerializeToString())
        for tier in fastops.available_tiers():
            for x, outputs in zip(inputs, wanted, strict=True):
                with fastops.use_tier(tier):
                    results = session.run(None, {"x": x})
                for found, right in zip(results, outputs, strict=True):
                    error = 1e-4 * max(np.abs(right).max(), 1)
                    np.testing.assert_allclose(found, right, 0, error, err_msg=f"seed {seed}", strict=True)


def outcome(session, x):
    try:
        return session.run(None, {"x": x})
    except ValueError:
        return []


def test_a_session_that_has_seen_other_shapes_does_as_a_new_one(set_layouts):
    compared = 0
    for seed in range(SEEDS // 2):
        model, (first, second) = random_model(seed)
        if first.shape == second.shape:
            continue
        set_layouts((0, 0.5, 1)[seed % 3], seed)
        rng, used = np.random.default_rng(seed), InferenceSession(model.SerializeToString())
        for changes in [0, *rng.choice([0, 0, 0, 0, 1, -1, 4, -4], (5, 4)) * [1, 0, 1, 1], 0]:
            x = rng.standard_normal(np.maximum(np.add(first.shape, changes), 1), np.float32)
            wanted = outcome(InferenceSession(model.SerializeToString()), x)
            for found, right in zip(outcome(used, x), wanted, strict=True):
                error = 1e-4 * max(np.abs(right).max(initial=0), 1)
                np.testing.assert_allclose(found, right, 0, error, err_msg=f"seed {seed}", strict=True)
                compared += x.shape != first.shape
    assert compared > SEEDS // 2
