import random

import pytest

from fastops.onnx._passes import layouts


@pytest.fixture
def set_layouts(monkeypatch):
    """Replaces the optimizer, and its calibration: each step is channels-last with the given chance."""

    def choose(chance, seed=0):
        dice = random.Random(seed)
        monkeypatch.setattr(
            layouts,
            "channels_last_steps",
            lambda steps, *_: {name for name in steps if dice.random() < chance},
        )

    return choose


@pytest.fixture
def calibrated(tmp_path_factory, monkeypatch, cache_dir):
    """One calibration serves all the tests that use the real optimizer."""
    monkeypatch.setenv("FASTOPS_CACHE_DIR", str(tmp_path_factory.getbasetemp() / "caches/models"))
