"""An instruction beyond a module's tier would crash an older CPU."""

import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fastops
from tests.processes import ROOT

pytestmark = [
    pytest.mark.native,
    pytest.mark.skipif((sys.platform, platform.machine()) != ("linux", "x86_64"), reason="reads x86-64 ELF"),
]
PACKAGE = Path(fastops.__file__).parent

V2 = ["haddps %xmm0,%xmm1", "pshufb %xmm0,%xmm1", "pminsd %xmm0,%xmm1", "pcmpgtq %xmm0,%xmm1"]
V2 += ["popcnt %eax,%ecx", "cmpxchg16b (%rax)", "lahf"]
V3 = ["vaddps %xmm0,%xmm1,%xmm2", "vpaddd %ymm0,%ymm1,%ymm2", "vfmadd231ps %xmm0,%xmm1,%xmm2", "xgetbv"]
V3 += ["andn %eax,%ecx,%edx", "shlx %eax,%ecx,%edx", "lzcnt %eax,%ecx", "movbe (%rax),%ecx"]
V4 = ["vaddps %zmm0,%zmm1,%zmm2", "vaddps %xmm16,%xmm1,%xmm2", "vpabsq %ymm0,%ymm1", "kmovw %k1,%eax"]
NO_TIER = ["vpermb %zmm0,%zmm1,%zmm2", "vpopcntd %zmm0,%zmm1", "aesenc %xmm0,%xmm1", "adcx %eax,%ecx"]
VARIANTS = {
    "avx_vnni": "{vex} vpdpbusd %ymm0,%ymm1,%ymm2",
    "avx512_vnni": "{evex} vpdpbusd %ymm0,%ymm1,%ymm2",
    "avx512_bf16": "vdpbf16ps %zmm0,%zmm1,%zmm2",
}
NO_TIER += VARIANTS.values()
FORBIDDEN = {
    **dict.fromkeys(["drivers", "scalar", "sse2"], V2 + V3 + V4 + NO_TIER),
    "avx2": V4 + NO_TIER,
    "avx512": NO_TIER,
}
FORBIDDEN |= {
    name: [line for line in FORBIDDEN["avx512" if "512" in name else "avx2"] if line != own]
    for name, own in VARIANTS.items()
}


def complaints(folder):
    command = [sys.executable, ROOT / "wheelhouse-config/instructions.py", folder]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == bool(done.stderr)
    return done.stderr


def test_every_module_stays_within_its_tier():
    assert complaints(PACKAGE) == ""


@pytest.mark.parametrize("folder", FORBIDDEN)
def test_a_planted_instruction_is_found_where_it_does_not_belong(tmp_path, folder):
    (tmp_path / folder).mkdir()
    for number, line in enumerate([*V2, *V3, *V4, *NO_TIER, "tzcnt %eax,%ecx", "paddd %xmm0,%xmm1"]):
        module = tmp_path / folder / f"{number}.so"
        subprocess.run(["as", "-o", module], input=f"push %rax\n{line}\nret\n", text=True, check=True)
    assert sorted(re.findall(r"goes beyond \w+: (.*)", complaints(tmp_path))) == sorted(FORBIDDEN[folder])


@pytest.mark.parametrize(("wide", "narrow"), [("avx2", "sse2"), ("avx512", "avx2")])
def test_a_wide_tier_really_uses_its_instructions(tmp_path, wide, narrow):
    (tmp_path / narrow).mkdir()
    for module in (PACKAGE / "_kernels" / wide).glob("nn.*.so"):
        shutil.copy(module, tmp_path / narrow)
    assert f"goes beyond {narrow}" in complaints(tmp_path)


@pytest.mark.skipif(not shutil.which("aarch64-linux-gnu-as"), reason="needs the assembler for Arm")
@pytest.mark.parametrize(("folder", "found"), [("neon", "bfmmla; sdot; smmla"), ("i8mm", "bfmmla; sdot")])
def test_an_arm_variants_instruction_is_found_elsewhere(tmp_path, folder, found):
    (tmp_path / folder).mkdir()
    code = "sdot v0.4s,v1.16b,v2.16b\nsmmla v0.4s,v1.16b,v2.16b\nbfmmla v0.4s,v1.8h,v2.8h\nbfi w0,w1,1,2\n"
    command = ["aarch64-linux-gnu-as", "-march=armv8.6-a", "-o", tmp_path / folder / "planted.so"]
    subprocess.run(command, input=code, text=True, check=True)
    assert complaints(tmp_path).endswith(f"goes beyond {folder}: {found}\n")


def test_a_folder_without_modules_does_not_pass(tmp_path):
    assert "holds no x86-64 module" in complaints(tmp_path)
