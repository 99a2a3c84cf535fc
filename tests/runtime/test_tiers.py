import asyncio
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fastops
from fastops import Tier
from fastops.runtime import tiers
from fastops.runtime.cpu import arm_features, cache_sizes, x86_features
from fastops.runtime.tiers import supported_tiers
from tests.inputs import noise
from tests.processes import python

# The highest leaf; ECX and EDX of leaf 1; EBX of leaf 7; ECX of leaf 0x80000001.
NEHALEM = (0xB, 0x009C_E3BD, 0xBFEB_FBFF, 0, 0x01)
HASWELL = (0xD, 0x7FFA_FBFF, 0xBFEB_FBFF, 0x0000_27AB, 0x21)
SKYLAKE_X = (0x16, 0x7FFE_FBBF, 0xBFEB_FBFF, 0xD39F_FFFB, 0x121)
KNIGHTS_LANDING = (0xD, 0x7FF8_F3BF, 0xBFEB_FBFF, 0x1C0D_23AB, 0x121)


def best_tier(registers, xcr0):
    highest, ecx, edx, ebx, extended = registers
    leaves = {0: (highest, 0, 0, 0), 1: (0, 0, ecx, edx), 7: (0, ebx, 0, 0)}
    leaves |= {0x8000_0000: (0x8000_0008, 0, 0, 0), 0x8000_0001: (0, 0, extended, 0)}

    def xgetbv():
        assert xcr0 is not None, "XGETBV is an illegal instruction here"
        return xcr0

    return supported_tiers(x86_features(lambda leaf, _: leaves[leaf], xgetbv))[-1]


def without(registers, bit):
    return registers[0], registers[1] & ~(1 << bit), *registers[2:]


@pytest.mark.parametrize(
    ("registers", "xcr0", "expected"),
    [
        pytest.param(NEHALEM, None, "sse2", id="no AVX"),
        pytest.param(HASWELL, 0x07, "avx2", id="AVX2"),
        pytest.param(without(HASWELL, 27), None, "sse2", id="OSXSAVE clear"),
        pytest.param(HASWELL, 0x03, "sse2", id="YMM not saved"),
        pytest.param(without(HASWELL, 12), 0x07, "sse2", id="FMA hidden"),
        pytest.param((3, *HASWELL[1:]), 0x07, "sse2", id="leaves limited by the firmware"),
        pytest.param(SKYLAKE_X, 0xE7, "avx512", id="AVX-512"),
        pytest.param(SKYLAKE_X, 0x07, "avx2", id="ZMM not saved"),
        pytest.param(KNIGHTS_LANDING, 0xE7, "avx2", id="part of AVX-512"),
    ],
)
def test_the_choice_follows_from_the_registers(registers, xcr0, expected):
    assert best_tier(registers, xcr0) == expected


@pytest.mark.parametrize(
    ("subleaves", "ecx", "eax", "xcr0", "expected"),
    [
        pytest.param(0, 1 << 11, 0x30, 0xE7, {"avx512_vnni"}, id="Cascade Lake, without subleaf 1"),
        pytest.param(1, 1 << 11, 0x20, 0xE7, {"avx512_vnni", "avx512_bf16"}, id="Zen 4"),
        pytest.param(2, 0, 0x10, 0x07, {"avx_vnni"}, id="Alder Lake"),
        pytest.param(1, 1 << 11, 0x30, 0x07, {"avx_vnni"}, id="Zen 5, ZMM not saved"),
        pytest.param(1, 1 << 11, 0x30, 0x03, set(), id="Zen 5, YMM not saved"),
    ],
)
def test_x86_variants_follow_from_the_registers(subleaves, ecx, eax, xcr0, expected):
    leaves = {(0, 0): (0x16, 0, 0, 0), (1, 0): (0, 0, *SKYLAKE_X[1:3])}
    leaves |= {(7, 0): (subleaves, SKYLAKE_X[3], ecx, 0), (7, 1): (eax, 0, 0, 0)}
    features = x86_features(lambda *leaf: leaves.get(leaf, (0, 0, 0, 0)), lambda: xcr0)
    assert {name for name in features if "_" in name} == expected


def test_arm_variants_follow_from_what_the_system_reports():
    graviton2, graviton3 = {16: 0x1011_9FFF, 26: 0}, {16: 0xDFFF_FFFF, 26: 0x1_F201}
    assert arm_features(graviton2.get, lambda _: False) == {"neon", "dotprod"}
    assert arm_features(graviton3.get, lambda _: False) == {"neon", "dotprod", "i8mm", "bf16"}
    assert arm_features(lambda _: 0, b"hw.optional.arm.FEAT_DotProd".__eq__) == {"neon", "dotprod"}


def test_each_family_takes_its_best_variant_that_is_built_and_allowed(monkeypatch):
    monkeypatch.setattr(tiers, "cpu_features", lambda: frozenset({"neon", "dotprod", "i8mm", "bf16"}))
    monkeypatch.setattr(tiers, "available_tiers", lambda: (Tier.scalar, Tier.neon))
    monkeypatch.setattr(tiers, "_is_built", lambda name, _: name != "bf16")
    monkeypatch.setattr(tiers, "_variants", tiers._variants.__wrapped__)
    with fastops.use_tier("neon"):
        with fastops.use_tier("neon", without=["I8MM", "avx_vnni"]):
            assert fastops.active_variants() == {"dotprod"}
            with fastops.use_tier("neon", without="dotprod"):
                assert not fastops.active_variants()
        assert fastops.active_variants() == {"i8mm"}


@pytest.mark.parametrize("without", ["vnni", ["avx2"], None])
def test_an_unknown_variant_is_refused_with_the_choices(without):
    with (
        pytest.raises(ValueError, match=r"without names .* avx_vnni"),
        fastops.use_tier("scalar", without=without),
    ):
        pass


def test_other_architectures():
    assert supported_tiers({"neon"}) == (Tier.scalar, Tier.neon)
    assert supported_tiers(()) == (Tier.scalar,)


def test_every_tier_that_the_cpu_supports_is_built():
    assert fastops.available_tiers() == supported_tiers(fastops.cpu_features())


def test_a_tier_really_runs_its_own_code():
    """Fused multiply-adds round differently, so the results betray the tier."""
    pixels, results = noise((20, 100), "f4"), {}
    for tier in fastops.available_tiers():
        with fastops.use_tier(tier):
            results[tier] = fastops.image.gaussian_blur(pixels, 2)
    for tier, result in results.items():
        assert np.array_equal(result, results[Tier.scalar]) == (tier in ("scalar", "sse2"))


def test_use_tier_is_local_to_the_thread_and_the_task():
    default = fastops.active_tier()

    async def observe(tier):
        with fastops.use_tier(tier):
            await asyncio.sleep(0)
            return fastops.active_tier()

    async def both():
        return await asyncio.gather(observe("Scalar"), observe(default))

    assert asyncio.run(both()) == [Tier.scalar, default]
    with ThreadPoolExecutor(1) as pool:
        pool.submit(int).result()
        with fastops.use_tier("scalar"):
            assert pool.submit(fastops.active_tier).result() == default
    assert fastops.active_tier() == default


@pytest.mark.parametrize("name", ["avx3", None, *sorted(set(Tier) - set(fastops.available_tiers()))])
def test_a_tier_that_cannot_run_is_refused_with_the_choices(name):
    with pytest.raises(ValueError, match=", ".join(fastops.available_tiers()) + "$"), fastops.use_tier(name):
        pass


@pytest.mark.native
def test_the_environment_chooses_the_tier():
    code = "import fastops; print(fastops.active_tier())"
    assert python(code).stdout.strip() == fastops.available_tiers()[-1]
    assert python(code, env={"FASTOPS_TIER": "SCALAR"}).stdout == "scalar\n"
    failed = python(code, env={"FASTOPS_TIER": "avx3"}, check=False)
    assert (
        "FASTOPS_TIER is 'avx3', which is not a tier; the tiers that can run here are scalar" in failed.stderr
    )


@pytest.mark.native
def test_only_the_active_tier_is_loaded_and_nothing_is_written(cache_dir):
    code = "import sys, fastops; fastops.ndimage.sobel([1.0]); print(*sys.modules)"
    modules = python(code, env={"FASTOPS_TIER": "scalar"}).stdout.split()
    assert [tier for tier in Tier if f"fastops._kernels.{tier}" in modules] == [Tier.scalar]
    assert not cache_dir.exists()


@pytest.mark.native
def test_an_unbuilt_checkout_says_how_to_build(tmp_path):
    shutil.copytree(fastops.__path__[0], tmp_path / "fastops", ignore=shutil.ignore_patterns("*.so", "*.pyd"))
    failed = python(f"import sys; sys.path.insert(0, {str(tmp_path)!r}); import fastops", check=False)
    assert "ImportError" in failed.stderr
    assert "make build" in failed.stderr


def test_cache_sizes(tmp_path):
    for index, entry in enumerate([(1, "Data", "32K"), (1, "Instruction", "64K"), (2, "Unified", "512K")]):
        (tmp_path / f"index{index}").mkdir()
        for name, value in zip(("level", "type", "size"), entry, strict=True):
            (tmp_path / f"index{index}" / name).write_text(f"{value}\n")
    assert cache_sizes(str(tmp_path)) == {"L1": 32768, "L2": 524288}
    assert cache_sizes(str(tmp_path / "absent")) == {}
