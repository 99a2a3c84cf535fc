"""Builds examples/downstream against this checkout, as against an editable install."""

import os
import shutil
import subprocess
import sys
import sysconfig

import pytest

import fastops.capi
from tests.downstream.table import C
from tests.processes import ROOT

pytestmark = [pytest.mark.native, pytest.mark.slow]

# fastops is importable but, once imported, is not where Cython looks by itself.
BUILD = f"""
import runpy, sys
sys.path.insert(0, {str(ROOT)!r})
import fastops
sys.path = [folder for folder in sys.path if folder != {str(ROOT)!r}]
fastops.get_include = lambda folder=sys.argv[1]: folder
sys.argv[1:] = ["--quiet", "build_ext", "--inplace"]
runpy.run_path("setup.py")
"""


def python(folder, *arguments):
    paths = os.pathsep.join([str(folder / "src"), str(ROOT)])
    environment = {
        **os.environ,
        "PYTHONPATH": paths,
        "CFLAGS": "-O0 -Wall -Werror=incompatible-pointer-types",
    }
    return subprocess.run(
        [sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True, timeout=200
    )


def built(folder, include):
    shutil.copytree(
        ROOT / "examples/downstream", folder, ignore=shutil.ignore_patterns("build", "*.egg-info")
    )
    done = python(folder, "-c", BUILD, include)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    return built(tmp_path_factory.mktemp("example") / "blobs", fastops.get_include())


def test_the_example_passes_its_check(example):
    done = python(example, "check.py")
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_check_fails_on_a_wrong_result(example):
    spoil = (
        "import blobs, runpy; blobs.mix_channels = lambda *_: 0; runpy.run_path('check.py', None, '__main__')"
    )
    done = python(example, "-c", spoil)
    assert done.returncode == 1
    assert "WRONG mix_channels" in done.stdout


def test_ctrl_c_comes_through_the_consumer(example):
    code = """
import signal, threading, numpy, blobs
image = numpy.zeros((3000, 3000), "f4")
threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
blobs.difference_of_gaussians(image, 1e5, 1e5)
"""
    errors = python(example, "-c", code).stderr
    assert "in blobs._in_cython.difference_of_gaussians" in errors
    assert errors.endswith("KeyboardInterrupt\n")


def test_a_consumer_of_a_newer_table_is_not_imported(tmp_path):
    version = fastops.capi.API_VERSION
    header = shutil.copytree(fastops.get_include(), tmp_path / "capi") / "fastops.h"
    header.write_text(header.read_text().replace(f"API_VERSION {version}", f"API_VERSION {version + 1}"))
    folder = built(tmp_path / "blobs", header.parent)
    (folder / "src/blobs/__init__.py").write_text("")
    for module in ("_in_c", "_in_cython"):
        assert (
            f"ImportError: this module was built for version {version + 1} of fastops' C interface, "
            f"but the installed fastops has version {version}: upgrade"
        ) in python(folder, "-c", f"import blobs.{module}").stderr


@pytest.mark.parametrize("standard", ["-std=c99", "-std=c++11"])
def test_the_header_is_standard_and_a_call_before_the_import_is_a_status(tmp_path, standard):
    source = tmp_path / ("early.cpp" if "++" in standard else "early.c")
    source.write_text('#include "fastops.h"\nint main(void) { return fastops_sobel(0, 0, 0, 0, 0, 0); }\n')
    folders = [f"-I{fastops.get_include()}", "-isystem", sysconfig.get_path("include")]
    flags = [standard, "-O1", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    subprocess.run(["cc", *flags, *folders, source, "-o", tmp_path / "early"], check=True)
    assert subprocess.run([tmp_path / "early"]).returncode == C.NOT_IMPORTED
