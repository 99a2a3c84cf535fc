import re
import runpy
import subprocess
import sys

import numpy as np
import pytest

import fastops
from fastops.cli import main
from tests.onnx.models import noise, parsed
from tests.outcomes import NIGHTLY
from tests.processes import ROOT

pytestmark = pytest.mark.native


def example(name, *arguments, cwd):
    command = [sys.executable, ROOT / "examples" / name, *arguments]
    return subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=120)


def test_the_demo_finds_the_edge_in_a_users_picture(tmp_path):
    from PIL import Image

    picture = np.zeros((30, 40, 4), np.uint8)
    picture[:, 20:] = 255
    Image.fromarray(picture).save(tmp_path / "my photo.png")
    assert f"tier {fastops.active_tier()}" in example("edges.py", "my photo.png", cwd=tmp_path).stdout
    with Image.open(tmp_path / "edges.png") as written:
        assert np.flatnonzero(np.asarray(written)[15, 80:] == 255).tolist() == [19, 20]


def test_the_vessels_are_found_in_one_stage_and_equal_scipys(tmp_path):
    from PIL import Image

    picture = np.full((500, 600), 200, np.uint8)
    picture[:, 300] = 180
    Image.fromarray(picture).save(tmp_path / "line.png")
    printed = example("vessels.py", "line.png", cwd=tmp_path).stdout
    assert re.findall(r"(?m)^(stage|break):", printed) == ["stage"]
    assert re.search(r"(?m)^fused .* ms .*x +0$", printed)
    with Image.open(tmp_path / "vessels.png") as written:
        assert np.asarray(written)[250].argmax() == 300


def test_the_vessels_default_photograph_needs_no_download():
    assert runpy.run_path(str(ROOT / "examples/vessels.py"))["read_green"](None).shape == (1411, 1411)


@pytest.mark.parametrize("name", ["edges", "vessels"])
def test_an_example_names_a_file_that_is_no_picture(name, tmp_path):
    (tmp_path / "notes.png").write_text("notes")
    done = example(f"{name}.py", "notes.png", cwd=tmp_path)
    assert done.returncode == 2
    assert "notes.png" in done.stderr
    assert not (tmp_path / f"{name}.png").exists()


@pytest.mark.peer
@pytest.mark.parametrize("side", [120, 48])
def test_the_augmented_batch_is_opencvs(side, tmp_path):
    printed = example("augment.py", "--batch=5", f"--side={side}", "--size=48", cwd=tmp_path).stdout
    levels, agreeing = map(float, re.search(r"by (\S+) levels .* and (\S+)% of", printed).groups())
    assert levels < 1
    assert agreeing > 99
    assert (tmp_path / "augmented.png").exists()


def code_blocks(page):
    return re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)


def test_the_readmes_example_gives_scipys_result(portable_scipy):
    import scipy.ndimage

    (code,), names = code_blocks("README.md"), {}
    exec(code, names)
    np.testing.assert_array_equal(names["smooth"], scipy.ndimage.gaussian_filter(names["photo"], 2))


LONG = set() if NIGHTLY else {"benchmarking.md", "planner.md"}  # they time a model, and calibrate a device
PAGES = [page.name for page in sorted(ROOT.glob("docs/*.md")) if code_blocks(page) and page.name not in LONG]
NEED_PEERS = {"dask.md", "dask-objects.md"}
NEED_PEERS |= {"benchmarking.md", "libraries.md", "onnx.md", "planner.md", "quantized-models.md"}


@pytest.mark.parametrize(
    "page", [pytest.param(page, marks=[pytest.mark.peer] * (page in NEED_PEERS)) for page in PAGES]
)
def test_a_pages_examples_run_in_order(page, tmp_path, monkeypatch, known_limits):
    """But for a module of a package, which tests/downstream/test_manual.py runs."""
    monkeypatch.chdir(tmp_path)
    if page == "onnx.md":
        body = "c = Conv(pixels, w)  logits = GlobalAveragePool(c)"
        model = parsed("(float[n,3,224,224] pixels) => (float[] logits)", body, w=noise(10, 3, 1, 1))
        (tmp_path / "resnet-50.onnx").write_bytes(model.SerializeToString())
    if page.startswith("dask"):
        import zarr

        values = np.random.default_rng(0).integers(4096, size=(20, 30, 30), dtype=np.uint16)
        zarr.create_array("volume.zarr", data=values, chunks=(10, 15, 30))
    names = {}
    threads = fastops.get_num_threads()
    try:
        for code in code_blocks(f"docs/{page}"):
            if not code.startswith("from ."):
                exec(code, names)
    finally:
        fastops.set_num_threads(threads)
    if page == "dask.md":
        median = fastops.ndimage.median_filter(values, 3)
        wanted = fastops.ndimage.gaussian_filter(median, (1, 2, 2), output=np.float32)
        np.testing.assert_allclose(zarr.open_array("smooth.zarr")[:], wanted, rtol=1e-5)
        assert names["found"].max == values.max()


def test_the_manuals_plugin_passes(tmp_path, known_limits):
    (code,) = (block for block in code_blocks("docs/benchmarking.md") if "BACKENDS" in block)
    (tmp_path / "mine.py").write_text(code)
    assert main(["bench", f"--plugin={tmp_path / 'mine.py'}", "--filter=^mine", "--iterations=2"]) == 0
