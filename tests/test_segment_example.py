"""The programs that run scikit-image with and without accelerate_scipy()."""

import runpy
import subprocess
import sys

import numpy as np
import pytest

import fastops.ndimage
from tests.processes import ROOT

pytestmark = pytest.mark.native


@pytest.fixture
def segment(tmp_path, monkeypatch):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["segment.py", *arguments])
        runpy.run_path(str(ROOT / "examples/segment.py"), run_name="__main__")

    monkeypatch.chdir(tmp_path)
    return run


@pytest.fixture
def disks(tmp_path):
    """Two that touch, and one apart."""
    from PIL import Image

    y, x = np.indices((60, 130))
    inside = np.any([np.hypot(y - 30, x - centre) <= 12 for centre in (25, 48, 100)], axis=0)
    Image.fromarray(inside.astype(np.uint8) * 200).save(tmp_path / "my disks.png")
    return "my disks.png", "--radius=12"


def test_the_demo_finds_the_24_coins(segment, capsys):
    segment()
    printed = capsys.readouterr().out
    assert "\n24 objects" in printed
    assert "the labels are equal" in printed


def test_the_demo_parts_the_objects_in_a_users_picture(segment, disks, capsys):
    from PIL import Image

    segment(*disks)
    rows = np.loadtxt(capsys.readouterr().out.splitlines()[3:6])
    np.testing.assert_allclose(rows[:, :2], [[30, 25], [30, 48], [30, 100]], atol=1)
    with Image.open("segments.png") as written:
        assert len({written.getpixel((x, 30)) for x in (2, 25, 48, 100)}) == 4


def test_the_demo_notices_a_wrong_result(segment, disks, monkeypatch):
    monkeypatch.setattr(fastops.ndimage, "median", fastops.ndimage.mean)
    with pytest.raises(SystemExit, match="measurements differ: median"):
        segment(*disks)


def test_the_demo_names_a_file_that_is_no_picture(segment, tmp_path, capsys):
    (tmp_path / "notes.png").write_text("notes")
    with pytest.raises(SystemExit, match="2"):
        segment("notes.png")
    assert "notes.png" in capsys.readouterr().err
    assert not (tmp_path / "segments.png").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["cut.png"], "cut.png: image file is truncated"),
        (["nan.tif"], "nan.tif: some pixels are NaN or infinite"),
        (["segments.png"], "--output is segments.png, which is the photo itself"),
        (["segments.png", "--output=tinted.jpg"], "--output is tinted.jpg, but it must end in .png"),
    ],
)
def test_the_demo_says_what_is_wrong_with_a_file(segment, tmp_path, capsys, arguments, message):
    from PIL import Image

    Image.fromarray(np.full((9, 9), np.nan, np.float32)).save("nan.tif")
    Image.effect_noise((40, 40), 50).save("segments.png")
    photo = (tmp_path / "segments.png").read_bytes()
    (tmp_path / "cut.png").write_bytes(photo[:500])
    with pytest.raises(SystemExit, match="2"):
        segment("--radius=3", *arguments)
    assert message in capsys.readouterr().err
    assert (tmp_path / "segments.png").read_bytes() == photo


def test_the_table_of_speedups_has_every_row():
    command = [
        sys.executable,
        ROOT / "tools/skimage_speedups.py",
        "--size=96",
        "--rounds=1",
        "--only=resize|white_tophat|rgb2hsv|star field",
    ]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("x | ") == 4 + 3 * 2  # with a median and a mean for each group
