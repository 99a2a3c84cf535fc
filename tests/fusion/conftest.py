import pytest


@pytest.fixture
def small_scale(monkeypatch):
    """Fuses arrays of any size, and cuts even those into several tiles, pieces and threads."""
    monkeypatch.setattr("fastops._fusion.decorator._SMALLEST_ARGUMENT", 2)
    monkeypatch.setattr("fastops._fusion.evaluation.SMALLEST", 2)
    monkeypatch.setattr("fastops._fusion.planning._NANOSECONDS_PER_THREAD", 1e-3)
    monkeypatch.setattr("fastops._fusion.tiling._CACHED_BYTES", 64)
    monkeypatch.setattr("fastops._fusion.tiling._ROW_OVERHEAD", 4)
    monkeypatch.setattr("fastops._fusion.tiling._MOST_REDUNDANCY", 100)
    monkeypatch.setattr("fastops._fusion.tiling._SLOWEST_SPLIT", 3)
