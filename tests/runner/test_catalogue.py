"""The built-in cases and backends."""

import inspect
import re
import subprocess
import sys
from importlib import import_module

import numpy as np
import pytest

import fastops
from fastops.runner import Case, Framework, FrameworkConfig
from fastops.runner.backends import find_backend
from fastops.runner.engine.checking import difference, snapshot
from fastops.runner.suites.fusion import PROGRAMS
from tests.outcomes import NIGHTLY
from tests.processes import ROOT

pytestmark = [pytest.mark.native, pytest.mark.usefixtures("known_limits")]


def cases(mode):
    return Framework(FrameworkConfig(mode=mode)).list_cases()


@pytest.mark.parametrize("mode", ["precommit", "nightly"])
def test_every_operator_has_a_case(mode):
    modules = {name: getattr(fastops, name) for name in ("ndimage", "image", "nn", "elementwise")}
    operators = {
        f"{prefix}/{name}"
        for prefix, module in modules.items()
        for name, _ in inspect.getmembers(module, inspect.isfunction)
        if name in module.__all__ and name != "accelerate_scipy"
    } | {"nn/Conv2d", "nn/ConvTranspose2d", "nn/Linear", "layout/convert_layout", "pipeline/augment"}
    assert {case.op for case in cases(mode)} == operators | PROGRAMS.keys()


def test_names_and_inputs_are_stable():
    (case,) = Framework(
        FrameworkConfig(name_filter="filter@shape=1080x1920:dtype=float32:sigma=2$")
    ).list_cases()
    assert case.name == "ndimage/gaussian_filter@shape=1080x1920:dtype=float32:sigma=2"
    (pixels,) = case.inputs()
    assert (pixels.shape, pixels.dtype) == ((1080, 1920), np.float32)
    assert case.work.bytes == 2 * pixels.nbytes


def test_the_whole_catalogue_configures():
    assert {one.status for one in Framework(FrameworkConfig(configure_only=True)).run().results} == {
        "configured"
    }


@pytest.mark.parametrize(
    ("backend", "least"),
    [
        *((f"fastops:{tier}", 81) for tier in fastops.available_tiers()),
        ("scipy", 26),
        ("unfused", 7),
        ("pillow", 2),
        ("oaconvolve", 1),
        pytest.param("opencv", 34, marks=pytest.mark.peer),
        pytest.param("torch", 47, marks=pytest.mark.peer),
        pytest.param("edt", 1, marks=pytest.mark.peer),
        pytest.param("cc3d", 1, marks=pytest.mark.peer),
        pytest.param("numexpr", 1, marks=pytest.mark.peer),
    ],
)
def test_each_backend_agrees_with_the_reference(backend, least):
    report = Framework(FrameworkConfig(mode="precommit")).run(backend)
    assert [(one.case, one.error) for one in report.failures] == []
    assert sum(one.checked_against == "reference" for one in report.results) >= least


def test_the_reference_notices_one_wrong_value_in_every_case():
    for case in cases("precommit"):
        right = find_backend("numpy").prepare(case, case.inputs())()
        parts = snapshot(right)
        assert not difference(tuple(parts), right, case.rtol, case.atol)
        last = parts[-1].reshape(-1)
        if last.dtype.kind in "bO":
            last[-1] = not last[-1]
        else:
            last[-1:] += 10 if last.dtype.kind in "iu" else 1e-3 * np.abs(last).max()
        assert difference(tuple(parts), right, case.rtol, case.atol), case.name


@pytest.mark.parametrize("op", PROGRAMS)
def test_a_program_is_fused_and_right_on_a_volume(op):
    (case,) = (one for one in cases("precommit") if one.op == op)
    inputs = [one.reshape(32, 64, 128) for one in case.inputs()]
    assert fastops.fuse(PROGRAMS[op]).explain(fastops.ndimage, *inputs).stages
    found, right = (find_backend(name).prepare(case, inputs)() for name in ("fastops", "numpy"))
    assert not difference(found, right)


def test_the_programs_compute_what_their_names_say():
    metrics, ndi = import_module("skimage.metrics"), fastops.ndimage
    a, b = np.random.default_rng(0).random((2, 9, 10, 11))
    assert PROGRAMS["fuse/ssim"](ndi, a, b) == pytest.approx(
        metrics.structural_similarity(a, b, data_range=1)
    )
    for pixels in a[0], a:
        units = np.eye(pixels.ndim, dtype=int)
        hessian = np.array([[ndi.gaussian_filter(pixels, 1.5, i + j) for i in units] for j in units])
        ascending = np.linalg.eigvalsh(hessian.T).T
        np.testing.assert_allclose(
            PROGRAMS["fuse/hessian_eigenvalues"](ndi, pixels), ascending[::-1], atol=1e-12
        )


@pytest.mark.peer
def test_numexpr_computes_float32_in_float32():
    (case,) = (one for one in cases("precommit") if one.op == "fuse/ten_operations")
    assert find_backend("numexpr").prepare(case, case.inputs())().dtype == np.float32


def test_only_the_peers_resizes_may_be_far_off(monkeypatch):
    resize = fastops.image.resize
    monkeypatch.setattr(fastops.image, "resize", lambda *given, **options: resize(*given, **options) ^ 2)
    name = "resize@shape=1080x1920x3:dtype=uint8:content=noise:to=224x224:method=cubic:antialias=True"
    config = FrameworkConfig(name_filter=name, num_iterations=1)
    ours, pillows = Framework(config).run("fastops", "pillow").results
    assert "values differ" in ours.error
    assert pillows.status == "passed"


def test_a_tier_backend_runs_on_its_tier(monkeypatch):
    monkeypatch.setattr(fastops.ndimage, "sobel", fastops.active_tier)
    case = Case("ndimage/sobel", {}, lambda rng: (), mode="all")
    for tier in fastops.available_tiers():
        assert find_backend(f"fastops:{tier.upper()}").prepare(case, ())() == tier


def test_an_argument_that_a_peer_would_ignore_is_unsupported():
    case = Case("ndimage/sobel", {"mode": "wrap"}, lambda rng: rng.random((9, 9)), mode="all")
    results = Framework(FrameworkConfig(), [case]).run("fastops", "numpy", "scipy").results
    assert [one.status for one in results] == ["passed", "unsupported", "passed"]
    assert results[2].checked_against == "fastops"


@pytest.mark.peer
@pytest.mark.parametrize(
    ("name", "count"),
    [
        ("opencv", "cv.getNumThreads"),
        ("torch", "torch.get_num_threads"),
        ("numexpr", "numexpr.get_num_threads"),
    ],
)
def test_peers_take_the_thread_count(name, count):
    backend = find_backend(name)
    module, function = count.split(".")
    threads = getattr(getattr(backend, module), function)
    before = threads()
    with backend.use_threads(before + 1):
        assert threads() == before + 1
    assert threads() == before


def test_numpy_multiplies_matrices_only_on_the_threads_asked_for(monkeypatch):
    threadpool_info = import_module("threadpoolctl").threadpool_info  # emulated runs do not have it
    backend, (case,) = find_backend("numpy"), [one for one in cases("precommit") if one.op == "nn/matmul"]
    with backend.use_threads(1):
        assert {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"} == {1}
        assert backend.prepare(case, case.inputs()) is not None
    monkeypatch.setitem(sys.modules, "threadpoolctl", None)
    with backend.use_threads(1):
        assert backend.prepare(case, case.inputs()) is None


@pytest.mark.peer
def test_asv_sees_and_runs_the_catalogue(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))  # where asv describes the machine

    def asv(*arguments):
        done = subprocess.run(
            [sys.executable, "-m", "asv", *arguments], cwd=ROOT, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    asv("machine", "--yes")
    asv("check", "--python=same")
    some = cases("precommit")[:: 1 if NIGHTLY else 25]  # asv starts a process for each
    pattern = f"Precommit.*({'|'.join(re.escape(case.name) for case in some)})"
    table = asv("run", "--python=same", "--quick", "--dry-run", "--bench", pattern)
    for case in some:
        assert re.search(rf"{re.escape(case.name)} +[\d.]+±", table), table
    assert "failed" not in table
    assert not NIGHTLY or "n/a" not in table.split()  # asv also prints it for cases that were left out
