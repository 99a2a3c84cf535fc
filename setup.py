"""Builds the baseline modules once and every micro-kernel module once per tier.

XSIMD_INCLUDE_DIR names a system xsimd to use instead of the copy that pythran ships.
_PYTHON_HOST_PLATFORM, the usual switch for cross-builds, selects the architecture.
"""

import copy
import os
import runpy
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

TIER_TABLE = "fastops/runtime/tier_table.py"
KERNELS = Path("fastops/_kernels")
JOBS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()

# Contraction is off because integer results must match SciPy's unfused sums; kernels fuse explicitly.
FLAGS = ["-std=c++17", "-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fvisibility=hidden"]
FLAGS += ["-Wno-psabi"]  # notes on an old ABI change, for functions of xsimd that are never called
# Micro-kernels pass block sizes as constant arguments. Their arrays of vectors become registers
# only if every `cdef inline` is really inlined.
MICRO_MACROS = [("CYTHON_INLINE", "inline __attribute__((always_inline))")]
DIRECTIVES = {"language_level": 3, "cdivision": True, "binding": False, "auto_pickle": False}


def xsimd_include_dir() -> str:
    if folder := os.environ.get("XSIMD_INCLUDE_DIR"):
        return folder
    pythran = find_spec("pythran")
    if pythran is None:
        raise SystemExit("xsimd not found: install 'pythran>=0.18,<0.19' or set XSIMD_INCLUDE_DIR")
    # Beside xsimd, pythran's folder holds only headers under names of its own.
    return pythran.submodule_search_locations[0]


def translate(sources: list[Path]) -> list[Extension]:
    modules = [Extension(".".join(p.with_suffix("").parts), [str(p)], language="c++") for p in sources]
    return cythonize(
        modules,
        build_dir="build/cython",
        include_path=[".", str(KERNELS / "include")],
        compiler_directives=DIRECTIVES,
        quiet=True,
    )


def configure(module: Extension, name: str, flags: list[str], **options: list) -> Extension:
    code = Path(module.sources[0]).read_text(encoding="utf-8")
    headers = [str(path) for path in Path("fastops").rglob("*.hpp") if path.name in code]
    headers += [str(KERNELS / "include/simd.hpp")] * (".micro." in module.name)
    return Extension(
        name,
        module.sources,
        language="c++",
        depends=[*headers, "setup.py", TIER_TABLE],
        extra_compile_args=FLAGS + flags,
        extra_link_args=["-pthread"],
        **options,
    )


def extensions() -> list[Extension]:
    baseline, tiers = runpy.run_path(TIER_TABLE)["targets_for"](sysconfig.get_platform())
    compiled_once = sorted([*Path("fastops/runtime").glob("*.pyx"), *KERNELS.glob("drivers/*.pyx")])
    modules = [
        configure(
            module,
            module.name,
            list(baseline),
            include_dirs=["fastops/runtime", numpy.get_include()],
            define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")],
        )
        for module in translate(compiled_once)
    ]
    for module in translate(sorted(KERNELS.glob("micro/*.pyx"))):
        modules += [
            configure(
                module,
                module.name.replace(".micro.", f".{tier.name}."),
                [*baseline, *tier.flags],
                include_dirs=[str(KERNELS / "include"), xsimd_include_dir()],
                define_macros=[
                    *MICRO_MACROS,
                    ("FASTOPS_TIER", tier.name),
                    (f"FASTOPS_{tier.name.upper()}", "1"),
                ],
            )
            for tier in tiers
        ]
    return modules


class BuildTiers(build_ext):
    """Compiles in parallel, with a folder of objects per module, since tiers share their sources."""

    def run(self) -> None:
        if self.inplace:  # an editable install would otherwise start afresh in a temporary folder
            self.build_lib, self.build_temp = "build/inplace", f"build/objects.{self.plat_name}"
        super().run()

    def build_extensions(self) -> None:
        with ThreadPoolExecutor(self.parallel or JOBS) as pool:
            list(pool.map(self.build_apart, self.extensions))

    def build_apart(self, extension: Extension) -> None:
        builder = copy.copy(self)
        builder.build_temp = os.path.join(self.build_temp, extension.name)
        builder.build_extension(extension)

    def copy_extensions_to_source(self) -> None:
        for extension in self.extensions:
            Path(*extension.name.split(".")[:-1]).mkdir(exist_ok=True)
        super().copy_extensions_to_source()


setup(ext_modules=extensions(), cmdclass={"build_ext": BuildTiers})
