"""Runs Python with the AVX-512 tier and the x86 variants, on a Linux machine that has only AVX2.

    python tests/lowered/run.py -m pytest --tier avx512 tests/nn

QEMU has no AVX-512. So Clang compiles those kernels to LLVM's portable code, with the vendors' intrinsics and
xsimd as they are, and then makes AVX2 instructions of that. It needs the build in place, and Clang 14.
LOWERED_MODULES, a regular expression, limits the modules that are brought up to date.
"""

import hashlib
import os
import re
import runpy
import subprocess
import sys
import sysconfig
from pathlib import Path

HERE = Path(__file__).resolve().parent
BUILT = Path("build/lowered").resolve()
CLANG = ["clang++", "-fPIC", "-O1", "-w"]


def output_of(command, code=None):
    return subprocess.run(command, input=code, stdout=subprocess.PIPE, text=True, check=True).stdout


def portable_code(module):
    """Return a module's LLVM code, without what ties it to AVX-512."""
    flags = [flag for flag in module.extra_compile_args if flag != "-O3"]
    flags += [f"-I{folder}" for folder in (*module.include_dirs, sysconfig.get_path("include"))]
    flags += [f"-D{name}={value}" for name, value in module.define_macros]
    flags += ["-std=c++20", "-DNDEBUG", "-fwrapv", "-include", HERE / "builtins.hpp"]
    source = Path("build/cython", module.sources[0]).with_suffix(".cpp")
    code = output_of([*CLANG, *flags, "-S", "-emit-llvm", "-Xclang", "-disable-llvm-passes", source, "-o-"])
    if missing := re.findall(r"^declare .*@(llvm\.x86\.avx512[\w.]+)", code, re.MULTILINE):
        raise SystemExit(f"{module.name} needs more in builtins.hpp: {', '.join(missing)}")
    code = re.sub(r'"target-cpu"="[^"]*" "target-features"="[^"]*"', '"target-cpu"="x86-64-v3"', code)
    return re.sub(r'call <.*> asm (?:sideeffect )?"", "=[vx],0,[^"]*"\((.*?)\).*', r"freeze \1", code)


def build(module):
    code, target = portable_code(module), BUILT / f"{module.name}.so"
    digest, stamp = hashlib.sha256(code.encode()).hexdigest(), target.with_suffix(".sha256")
    if not stamp.exists() or stamp.read_text() != digest:
        output_of([*CLANG, "-march=x86-64-v3", "-shared", "-xir", "-", "-o", target], code)
        stamp.write_text(digest)


def main():
    setup = runpy.run_path("setup.py")
    BUILT.mkdir(parents=True, exist_ok=True)
    for module in setup["extensions"](setup["target_platform"]()):
        is_wanted = re.search(os.environ.get("LOWERED_MODULES", ""), module.name)
        if is_wanted and re.search(r"\.(avx512|avx_vnni)", module.name):
            build(module)
    paths = os.pathsep.join(filter(None, [str(HERE), os.environ.get("PYTHONPATH")]))
    environment = {**os.environ, "PYTHONPATH": paths, "LOWERED_KERNELS": str(BUILT)}
    os.execve(sys.executable, [sys.executable, *sys.argv[1:]], environment)


if __name__ == "__main__":
    main()
