"""What setup.py would do on systems that are not at hand, and the checks that a wheel must pass."""

import os
import re
import runpy
import subprocess
import sys
import zipfile

import pytest

from tests.processes import ROOT

pytestmark = [pytest.mark.native, pytest.mark.skipif(os.name != "posix", reason="sets _PYTHON_HOST_PLATFORM")]
X86 = {"scalar", "sse2", "avx2", "avx512"}


@pytest.fixture
def plan(monkeypatch):
    """The platform tag that a build would have, and the flags of each tier."""
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(os, "environ", {"XSIMD_INCLUDE_DIR": "xsimd"})

    def plan(platform, msvc=False, **environment):
        os.environ.update(environment, _PYTHON_HOST_PLATFORM=platform)
        setup = runpy.run_path("setup.py")
        target = setup["target_platform"]()
        modules = [module for module in setup["extensions"](target, msvc) if module.name.endswith(".nn")]
        return target, {module.name.split(".")[-2]: module.extra_compile_args for module in modules}

    return plan


@pytest.mark.parametrize(
    ("platform", "tiers"),
    [
        ("linux-x86_64", X86),
        ("macosx-11.0-x86_64", X86),
        ("linux-aarch64", {"scalar", "neon"}),
        ("macosx-14.0-arm64", {"scalar", "neon"}),
        ("linux-riscv64", {"scalar"}),
        ("win-amd64", X86),
    ],
)
def test_gcc_and_clang_never_contract(plan, platform, tiers):
    _, flags = plan(platform)
    assert set(flags) == tiers
    assert all("-ffp-contract=off" in each for each in flags.values())


@pytest.mark.parametrize(("platform", "tiers"), [("win-amd64", X86), ("win-arm64", {"scalar"})])
def test_msvc_gets_only_its_own_flags(plan, platform, tiers):
    _, flags = plan(platform, msvc=True)
    assert set(flags) == tiers
    for tier, each in flags.items():
        assert all(flag.startswith("/") for flag in each)
        assert "/fp:precise" in each
        assert [flag for flag in each if "arch" in flag] == [f"/arch:{tier.upper()}"] * ("avx" in tier)


def test_a_universal_python_builds_for_its_own_architecture(plan, monkeypatch):
    monkeypatch.setattr("platform.machine", lambda: "arm64")
    target, flags = plan("macosx-10.9-universal2")
    assert (target, set(flags)) == ("macosx-11.0-arm64", {"scalar", "neon"})
    assert os.environ["ARCHFLAGS"] == "-arch arm64"
    with pytest.raises(SystemExit, match="one wheel for each"):
        plan("macosx-10.9-universal2", ARCHFLAGS="-arch arm64 -arch x86_64")


def test_a_variant_that_the_compiler_cannot_build_is_left_out(tmp_path, monkeypatch):
    setuptools = pytest.importorskip("setuptools")
    build_tiers = runpy.run_path(str(ROOT / "setup.py"))["BuildTiers"]
    monkeypatch.setitem(build_tiers.run.__globals__, "translate", lambda _: None)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kernels.c").write_text("int x;")

    def build(optional):
        module = setuptools.Extension(
            "new", ["kernels.c"], extra_compile_args=["-mno-such"], optional=optional
        )
        command = build_tiers(setuptools.Distribution({"ext_modules": [module]}))
        command.inplace = True
        command.ensure_finalized()
        command.run()

    build(optional=True)
    assert not list(tmp_path.glob("*.so"))
    with pytest.raises(setuptools.errors.CompileError):
        build(optional=False)


def test_a_file_that_uses_gccs_extensions_has_a_branch_for_other_compilers():
    for path in ROOT.glob("fastops/**/*"):
        if path.suffix in (".pyx", ".pxd", ".pxi", ".h", ".hpp"):
            code = path.read_text(encoding="utf-8")
            if found := re.search(r"__(builtin_\w+|attribute__|asm__|atomic_\w+|int128|restrict__)", code):
                assert re.search("_MSC_VER|__GNUC__", code), f"{path} uses {found[0]}"


def test_a_wheel_that_is_large_and_incomplete_is_refused(tmp_path):
    wheel = tmp_path / "fastops_simd-0-cp311-cp311-manylinux_2_28_x86_64.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("fastops/__init__.py", bytes(7_000_000))
    command = [sys.executable, ROOT / "wheelhouse-config/check_wheel.py", wheel]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 1
    for complaint in ("not under 7,000,000 bytes", "fastops/py.typed is missing", "no x86-64 module"):
        assert complaint in done.stderr
    assert "fastops/__init__.py" not in done.stderr
    assert "_kernels/avx_vnni/quantized is not compiled" in done.stderr
    assert "/kernels is not compiled" not in done.stderr
