"""Fails if a Linux module holds an instruction beyond its tier or variant: instructions.py FOLDER

A module in a folder named after a tier or variant may use its features; any other may use only x86-64 v1.
GNU as is the judge: each module's disassembly must assemble again for a CPU with just those features.
On aarch64, which has one tier, only the variants' instructions are looked for.
"""

import os
import re
import runpy
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

TIER_TABLE = Path(__file__).parent.parent / "fastops/runtime/tier_table.py"
REQUIREMENTS, VARIANTS = map(runpy.run_path(str(TIER_TABLE)).__getitem__, ("REQUIREMENTS", "VARIANTS"))
ASSEMBLERS_NAMES = {"bmi1": "bmi", "osxsave": "xsave"}

# Old CPUs run tzcnt as bsf, which is what compilers mean by it, and ignore endbr64 and these prefixes.
HARMLESS = re.compile(r"tzcnt\b|endbr64|((data16|cs) +)*nop")
IGNORED_PREFIX = re.compile(r"^((bnd|notrack|addr32|data16|rex\.W) +)+")


X86_64, AARCH64 = b"\x3e\0", b"\xb7\0"  # in an ELF header
ARM_OBJDUMP = "aarch64-linux-gnu-objdump"
ARM_VARIANTS = {
    "dotprod": r"[su]dot",
    "i8mm": r"(s|u|us)mmla|(us|su)dot",
    "bf16": r"bf(dot|mmla|mlal[bt]|cvt|cvtn|cvtn2)",
}


def machine_of(module: Path) -> bytes:
    with module.open("rb") as file:
        header = file.read(20)
    return header[18:] if header[:4] == b"\x7fELF" else b""


def beyond_on_arm(module: Path, features: frozenset[str]) -> list[str]:
    """The mnemonics of other variants."""
    listing = subprocess.check_output([ARM_OBJDUMP, "--disassemble", "--no-show-raw-insn", module], text=True)
    others = "|".join(pattern for name, pattern in ARM_VARIANTS.items() if name not in features)
    return sorted({found[0] for found in re.findall(rf":\t({others})\t", listing)})


def disassemble(module: Path) -> list[str]:
    """The distinct instructions, in a form that assembles."""
    command = ["objdump", "--disassemble", "--no-show-raw-insn", str(module)]
    lines = set(re.findall(r"^ *[0-9a-f]+:\t([^#\n]*)", subprocess.check_output(command, text=True), re.M))
    to_here = {re.sub(r"\b[0-9a-f]+ <.*", ".", line) for line in lines if not HARMLESS.match(line)}
    plain = {" ".join(IGNORED_PREFIX.sub("", line).split()) for line in to_here}
    # objdump marks AVX-VNNI's encoding but not AVX-512's, and the assembler would take whichever is allowed.
    return sorted("{evex} " + line if line.startswith("vpdp") else line for line in plain)


def beyond(instructions: list[str], features: frozenset[str]) -> list[str]:
    """Those that a CPU with only these features lacks."""
    extensions = sorted(ASSEMBLERS_NAMES.get(name, name) for name in features - {"lahf"})
    with tempfile.TemporaryDirectory() as folder:
        done = subprocess.run(
            ["as", "--64", "-march=" + "+".join(["generic64", *extensions]), "-o", f"{folder}/unused.o"],
            input="\n".join(instructions) + "\n",
            capture_output=True,
            text=True,
            env={"PATH": os.environ["PATH"]},  # messages in English
        )
    refused = [instructions[int(line) - 1] for line in re.findall(r":(\d+): Error:", done.stderr)]
    if done.returncode and not refused:
        raise RuntimeError(f"the assembler failed: {done.stderr}")
    # The one feature that the assembler takes for granted.
    return refused + [line for line in instructions if line in ("lahf", "sahf") and "lahf" not in features]


def faults(folder: Path) -> list[str]:
    """A line for each module below `folder` that goes beyond its tier."""
    machines = (X86_64, AARCH64) if shutil.which(ARM_OBJDUMP) else (X86_64,)
    modules = sorted(module for module in folder.rglob("*.so") if machine_of(module) in machines)
    found = [] if modules else [f"{folder} holds no x86-64 module, nor another that can be read"]
    for module in modules:
        tier = module.parent.name if module.parent.name in REQUIREMENTS else "baseline"
        features, is_arm = REQUIREMENTS.get(tier, frozenset()), machine_of(module) == AARCH64
        wrong = beyond_on_arm(module, features) if is_arm else beyond(disassemble(module), features)
        if module.name.startswith("_cpuid."):  # cpu.py calls it only if CPUID allows
            wrong = [line for line in wrong if line != "xgetbv"]
        if wrong:
            found.append(f"{module.relative_to(folder)} goes beyond {tier}: {'; '.join(wrong[:3])}")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]))) or None)
