"""Estimates the speed of the hottest NEON loops with llvm-mca, and prints a table for the manual.

The kernels are cross-compiled to assembly with the build's own flags. A loop is named by its function and by
how many of some instructions it holds; the shortest cycle of the function's control flow with exactly those
is taken. If there is none, the kernel has changed, and its line in LOOPS must follow.
"""

import argparse
import heapq
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import sysconfig
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FOLDER = Path("build/neon_estimates")
CORES = {"N1": "neoverse-n1", "V2": "neoverse-v2", "Cyclone": "apple-m1"}  # LLVM has one Apple model
ITERATIONS = 200
LACKING = {"i8mm.quantized": ("N1", "Cyclone")}  # cores without the module's instructions

BRANCH = re.compile(r"(b|b\.?(?:eq|ne|[cv][sc]|h[si]|l[oste]|mi|pl|g[et])|[ct]bn?z) .*?(\.L\w+)$")
ARITHMETIC = re.compile(
    r"(f(add|sub|mul|div|ml[as]|min|max|abs|neg|sqrt)"
    r"|[su](dot|mmla|min|max|mull|ml[as]l|adalp)|sqrdmulh|add|sub)\w* v"
)
STACK = re.compile(r"(ld|st)\w+ .*\[(sp|x29, #?-)")


@dataclass(frozen=True)
class Loop:
    title: str
    module: str  # under fastops._kernels
    function: str  # a regular expression that is found in its symbol
    holds: dict[str, int]  # how many instructions begin with each regular expression


# In a symbol, Pf, Pd and Ph are pointers to float32, float64 and uint8.
LOOPS = (
    Loop("float32 GEMM, 6 x 16", "neon.nn", "multiply_sliver", {"fmla": 24, "prfm": 2}),
    Loop("int8 GEMM by SDOT, 6 x 16 x 4", "dotprod.quantized", "multiply_tiles", {"sdot": 24}),
    Loop("int8 GEMM by SMMLA, 6 x 12 x 8", "i8mm.quantized", "multiply_tiles", {"smmla": 18}),
    Loop("depthwise 3 x 3, 4 outputs", "neon.nn", "slideP", {"fmla": 9, "ldr q": 3}),
    Loop("Winograd's input transform, 4 channels", "neon.nn", "pixels_to_points", {"fmla": 144}),
    Loop("GELU, 4 values", "neon.nn", "activateP", {"fmla": 7, "fabs": 1}),
    Loop("softmax's exponential, 4 values", "neon.nn", "along_rows", {"fmla": 9, "shl": 1, "str q": 1}),
    Loop("float32 row filter, 2 taps of 32", "neon.filters", "fold_rowPf", {"fmla": 8, "fadd": 8}),
    Loop("exact row filter, 2 taps of 16", "neon.filters", "fold_rowPd", {"fmul": 8, "fadd": 16}),
    Loop("exact column filter, 2 taps of 16", "neon.filters", "fold_columnsPPd", {"fmul": 8, "fadd": 16}),
    Loop("float32 correlation, 1 tap of 64", "neon.filters", "densePPf", {"fmla": 16}),
    Loop("uint8 minimum, 1 tap of 64", "neon.morphology", "acrossP.*OperandsPh", {"umin": 4}),
    Loop("uint8 median 5 x 5, 16 outputs", "neon.morphology", "median25PPh", {"umin": 92}),
    Loop("uint8 resize, 1 tap of 16", "neon.interpolation", "downP.*PfPh", {"fmla": 4, "[su]cvtf": 4}),
    Loop("uint8 RGB bilinear warp, 8 pixels", "neon.pixels", "sample_linearPh", {"sqrdmulh": 9, "st3": 1}),
    Loop("uint8 RGB to HSV, 4 pixels", "neon.pixels", "colorsP.*StepPh", {"fdiv": 2}),
)


@dataclass
class Block:
    """Instructions that run one after the other, and the blocks that may follow."""

    code: list[str] = field(default_factory=list)
    successors: list[str] = field(default_factory=list)


@cache
def assembly(module: str, compiler: str) -> str:
    """Cross-compile one module as setup.py would."""
    setup = runpy.run_path("setup.py")
    (extension,) = (e for e in setup["extensions"]("linux-aarch64") if e.name == f"fastops._kernels.{module}")
    setup["translate"]([extension])
    # This Python's headers describe aarch64 well enough, but Debian's look for a folder of that name.
    headers = Path(sysconfig.get_path("include"))
    alias = FOLDER / "aarch64-linux-gnu" / headers.name
    alias.parent.mkdir(parents=True, exist_ok=True)
    alias.unlink(missing_ok=True)
    alias.symlink_to(headers.parent / sysconfig.get_config_var("MULTIARCH") / headers.name)
    output = FOLDER / f"{module}.s"
    flags = [
        *("-DNDEBUG", "-fwrapv", "-fPIC", *extension.extra_compile_args),
        *(f"-I{folder}" for folder in (*extension.include_dirs, headers, FOLDER)),
        *(f"-D{name}={value}" for name, value in extension.define_macros),
    ]
    subprocess.run([*shlex.split(compiler), *flags, "-S", *extension.sources, "-o", output], check=True)
    return output.read_text()


def functions(text: str) -> dict[str, str]:
    return dict(re.findall(r"^(\w+):[^\n]*\n(.*?)^\s\.size\s\1,", text, re.MULTILINE | re.DOTALL))


def control_flow(body: str) -> dict[str, Block]:
    """Cut a function into blocks at its labels and after its branches."""
    block = Block()
    blocks, falls_through = {"entry": block}, True
    for number, raw in enumerate(body.splitlines()):
        line = " ".join(raw.split("//")[0].split())
        name = line[:-1] if line.endswith(":") else None
        if name is None and line and not line.startswith((".", "#")):
            block.code.append(line)
            if branch := BRANCH.match(line):
                block.successors.append(branch[2])
            falls_through = line.split()[0] not in ("b", "br", "ret")
            name = str(number) if branch or not falls_through else None
        if name is not None:
            block.successors += [name] * falls_through
            block, falls_through = blocks.setdefault(name, Block()), True
    return blocks


def shortest_cycle(blocks: dict[str, Block], holds: dict[str, int]) -> list[str] | None:
    """Return the code of the shortest cycle that holds exactly these instructions and repeats no block."""
    wanted = tuple(holds.values())
    counts = {
        name: [sum(bool(re.match(pattern, line)) for line in block.code) for pattern in holds]
        for name, block in blocks.items()
    }
    cycles = []
    for start in (name for name in blocks if counts[name][0]):
        queue, seen = [(0, [start], (0,) * len(wanted))], set()
        while queue:
            length, path, before = heapq.heappop(queue)
            name = path[-1]
            found = tuple(a + b for a, b in zip(before, counts[name], strict=True))
            if (name, found) in seen or any(a > b for a, b in zip(found, wanted, strict=True)):
                continue
            seen.add((name, found))
            if found == wanted and start in blocks[name].successors:
                cycles.append([line for step in path for line in blocks[step].code])
                break
            for successor in set(blocks[name].successors) - set(path):
                heapq.heappush(queue, (length + len(blocks[name].code), [*path, successor], found))
    return min(cycles, key=len, default=None)


def find(loop: Loop, compiler: str) -> list[str]:
    bodies = functions(assembly(loop.module, compiler))
    named = [body for symbol, body in bodies.items() if re.search(loop.function, symbol)]
    cycles = [code for body in named if (code := shortest_cycle(control_flow(body), loop.holds))]
    if not cycles:
        sys.exit(f"{loop.title}: no loop of {loop.function} in {loop.module} holds {loop.holds}")
    code = min(cycles, key=len)
    if any(line.startswith(("bl ", "blr ")) for line in code):
        sys.exit(f"{loop.title}: the loop calls a function, which llvm-mca cannot follow")
    return code


def simulate(code: list[str], core: str, mca: str) -> tuple[float, float]:
    """Return the cycles of one iteration, and those for which its busiest unit works."""
    command = [mca, "-mtriple=aarch64", f"-mcpu={core}", "-mattr=+dotprod,+i8mm", "-all-views=false"]
    report = subprocess.run(
        [*command, "-summary-view", f"-iterations={ITERATIONS}"],
        input="\n".join(code),
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout
    summary = dict(re.findall(r"(.+): +([\d.]+)", report))
    return int(summary["Total Cycles"]) / ITERATIONS, float(summary["Block RThroughput"])


def row(loop: Loop, code: list[str], mca: str) -> list[str]:
    arithmetic = [line for line in code if ARITHMETIC.match(line)]
    cells = [loop.title, str(len(code)), str(sum(bool(STACK.match(line)) for line in code))]
    for name, core in CORES.items():
        if name in LACKING.get(loop.module, ()):
            cells += ["", ""]
            continue
        cycles, limit = simulate(code, core, mca)[0], simulate(arithmetic, core, mca)[1]
        cells += [f"{cycles:.1f}", f"{limit / cycles:.0%}"]
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compiler", default="clang++ --target=aarch64-linux-gnu", help="(%(default)s)")
    parser.add_argument("--mca", default="llvm-mca-19", help="of LLVM 19 or later (%(default)s)")
    parser.add_argument("--filter", default="", help="take only the loops whose title holds this")
    parser.add_argument("--code", action="store_true", help="print each loop's instructions too")
    options = parser.parse_args()
    loops = [loop for loop in LOOPS if options.filter in loop.title]
    if not loops:
        parser.error(f"--filter {options.filter} matches no loop")
    for program in (shlex.split(options.compiler)[0], options.mca):
        if not shutil.which(program):
            parser.error(f"{program} is not installed")
    os.chdir(ROOT)
    heads = ["loop", "instructions", "spills"]
    heads += [f"{core} {figure}" for core in CORES for figure in ("cycles", "share")]
    print("|", " | ".join(heads), "|\n|---|" + "--:|" * (len(heads) - 1))
    for loop in loops:
        code = find(loop, options.compiler)
        print("|", " | ".join(row(loop, code, options.mca)), "|", flush=True)
        if options.code:
            print(*(f"    {line}" for line in code), sep="\n")


if __name__ == "__main__":
    main()
