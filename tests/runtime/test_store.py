import json
from pathlib import Path

import pytest

import fastops
from fastops._support.files import write_atomically
from fastops.runtime import store


def test_what_is_saved_is_found_under_its_own_key_only(monkeypatch):
    with fastops.use_threads(2):
        store.save("costs", [1.5])
        assert store.load("costs", tuple) == (1.5,)
        assert store.load("other", tuple) is None
        assert store.load("costs", tuple, device="gpu") is None
        with fastops.use_threads(3):
            assert store.load("costs", tuple) is None
        for name, value in [
            ("cpu_model", lambda: "another"),
            ("__version__", "99"),
            ("active_tier", lambda: next(t for t in fastops.Tier if t != fastops.active_tier())),
        ]:
            with monkeypatch.context() as patch:
                patch.setattr(store, name, value)
                assert store.load("costs", tuple) is None


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: b"",
        lambda text: text[:40],
        lambda text: b"\xff\x00\x80",
        lambda text: b"[" * 100_000,
        lambda text: b"null",
        lambda text: json.dumps(json.loads(text) | {"format": store.FORMAT + 1}).encode(),
        lambda text: json.dumps(json.loads(text) | {"key": {}}).encode(),
        lambda text: json.dumps(json.loads(text) | {"data": 3}).encode(),
    ],
)
def test_a_damaged_file_is_a_miss(cache_dir, damage):
    store.save("costs", [1.5])
    (path,) = cache_dir.iterdir()
    path.write_bytes(damage(path.read_bytes()))
    assert store.load("costs", tuple) is None


def test_a_file_saved_again_by_an_editor_still_opens(cache_dir):
    store.save("costs", [1.5])
    (path,) = cache_dir.iterdir()
    path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert store.load("costs", tuple) == (1.5,)


def test_an_unwritable_store_is_no_error(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("FASTOPS_CACHE_DIR", str(tmp_path / "file" / "below"))
    store.save("costs", [1.5])
    assert store.load("costs", tuple) is None


@pytest.mark.parametrize(
    ("platform", "variable", "default"),
    [
        ("linux", "XDG_CACHE_HOME", ".cache"),
        ("darwin", "XDG_CACHE_HOME", "Library/Caches"),
        ("win32", "LOCALAPPDATA", "AppData/Local"),
    ],
)
def test_the_default_folder(monkeypatch, platform, variable, default):
    monkeypatch.delenv("FASTOPS_CACHE_DIR")
    monkeypatch.setattr("sys.platform", platform)
    monkeypatch.setenv(variable, "/elsewhere")
    assert store.cache_dir() == Path("/elsewhere/fastops")
    monkeypatch.delenv(variable)
    assert store.cache_dir() == Path.home() / default / "fastops"


def test_a_failed_write_leaves_the_old_file_alone(tmp_path):
    path = tmp_path / "kept"
    write_atomically(path, "old")
    with pytest.raises(UnicodeError):
        write_atomically(path, "new \ud800")
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "old"
