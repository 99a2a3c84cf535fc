"""Builds each subject's drivers once, and its micro-kernels once per tier, and a few once more per variant.

XSIMD_INCLUDE_DIR names a system xsimd to use instead of the copy that pythran ships.
_PYTHON_HOST_PLATFORM, the usual switch for cross-builds, selects the architecture.
FASTOPS_SANITIZE, a regular expression, builds only the modules that it finds, and those with sanitizers.
"""

import copy
import gc
import os
import platform
import re
import runpy
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import numpy
from Cython.Build import cythonize
from Cython.Build.Dependencies import create_dependency_tree
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError

TIER_TABLE = "fastops/runtime/tier_table.py"
KERNELS = Path("fastops/_kernels")
HEADERS = sorted(path for pattern in ("*.h", "*.hpp") for path in Path("fastops").rglob(pattern))
DOT_HEADERS = ("dot_instructions.hpp", "registers.hpp")  # which only other headers include
ENVIRONMENT = re.compile(r'\n  "[^"\n]*/site-packages/(Cython/Includes/)?')  # in Cython's table of files
JOBS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
DIRECTIVES = {
    "language_level": 3,
    "cdivision": True,
    "binding": False,
    "auto_pickle": False,
    "freethreading_compatible": True,
}
# At Python's own threshold, Cython spends over a third of its time in the garbage collector, which walks the
# same syntax trees again and again. This is set on import, so that it reaches Cython's worker processes too.
gc.set_threshold(500_000)


class Dialect(NamedTuple):
    """What a family of compilers is told on every tier. The tiers' own flags are in TIER_TABLE."""

    compile: list[str]
    link: list[str]
    # Micro-kernels pass block sizes as constant arguments. Their arrays of vectors become registers
    # only if every `cdef inline` is really inlined.
    always_inline: str


# Contraction is off because results must match SciPy's unfused sums; kernels fuse explicitly.
GCC_AND_CLANG = Dialect(
    compile=[
        *("-std=c++17", "-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fvisibility=hidden"),
        "-Werror=vla",  # MSVC has no variable-length arrays
        "-Wno-unused-function",  # Clang's, on Cython's inline helpers
        "-Wno-psabi",  # notes on an old ABI change, for functions of xsimd that are never called
    ],
    link=["-pthread"],
    always_inline="inline __attribute__((always_inline))",
)
# Little optimization, which halves the time to compile. Overflow is reported even if Python's flags wrap it.
SANITIZERS = "-fsanitize=address,undefined,float-cast-overflow"
SANITIZED = Dialect(
    compile=[*GCC_AND_CLANG.compile, "-Og", "-g1", "-fno-wrapv", "-w", SANITIZERS],
    link=[*GCC_AND_CLANG.link, SANITIZERS],
    always_inline="inline",
)
# /fp:precise does not contract since Visual Studio 2022; simd.hpp tells older versions not to.
MSVC = Dialect(
    compile=[
        *("/std:c++17", "/O2", "/fp:precise", "/permissive-", "/utf-8"),
        "/wd4068",  # `#pragma GCC unroll` is only a hint
        # Otherwise std::mutex crashes where another package has loaded an older msvcp140.dll.
        "/D_DISABLE_CONSTEXPR_MUTEX_CONSTRUCTOR",
    ],
    link=[],
    always_inline="__forceinline",
)


def target_platform() -> str:
    """Return the platform tag. A universal Python builds for its own architecture, as a tier suits one."""
    if sysconfig.get_platform().endswith("universal2"):
        asked = os.environ.get("ARCHFLAGS", "").split()[1::2] or [platform.machine()]
        if len(asked) > 1:
            raise SystemExit("ARCHFLAGS names several architectures; build one wheel for each")
        version = os.environ.setdefault("MACOSX_DEPLOYMENT_TARGET", "11.0")
        os.environ["ARCHFLAGS"] = f"-arch {asked[0]}"
        os.environ["_PYTHON_HOST_PLATFORM"] = f"macosx-{version}-{asked[0]}"
    return sysconfig.get_platform()


def xsimd_include_dir() -> str:
    if folder := os.environ.get("XSIMD_INCLUDE_DIR"):
        return folder
    pythran = find_spec("pythran")
    if pythran is None:
        raise SystemExit("xsimd not found: install 'pythran>=0.18,<0.19' or set XSIMD_INCLUDE_DIR")
    # Beside xsimd, pythran's folder holds only headers under names of its own.
    return pythran.submodule_search_locations[0]


def module_name(source: Path) -> str:
    return ".".join(source.with_suffix("").parts)


def extensions(target: str, msvc: bool = os.name == "nt") -> list[Extension]:
    """Describe every module. A cross-build for Windows uses Clang, so the host decides on MSVC's flags."""
    sanitized = os.environ.get("FASTOPS_SANITIZE", "")
    dialect = MSVC if msvc else SANITIZED if sanitized else GCC_AND_CLANG
    table = runpy.run_path(TIER_TABLE)
    baseline, tiers = table["targets_for"](target)

    def extension(name: str, source: Path, flags: tuple[str, ...], **options: object) -> Extension:
        return Extension(
            name,
            [source.as_posix()],
            language="c++",
            extra_compile_args=[*dialect.compile, *baseline, *flags],
            extra_link_args=dialect.link,
            **options,
        )

    header_dirs = sorted({str(path.parent) for path in HEADERS})
    compiled_once = [
        extension(
            module_name(source),
            source,
            (),
            include_dirs=[*header_dirs, numpy.get_include()],
            define_macros=[
                ("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION"),
                ("CYTHON_CCOMPLEX", "0"),  # no driver uses complex numbers, and <complex> is slow to parse
            ],
        )
        for source in sorted([*Path("fastops/runtime").glob("*.pyx"), *KERNELS.glob("*/drivers.pyx")])
    ]

    def kernels(source: Path, names: tuple[str, ...], flags: tuple[str, ...]) -> Extension:
        """Describe a tier's module, or a variant's, which a compiler that is too old may leave out."""
        subject = source.parent.parent.name
        return extension(
            module_name(KERNELS / names[-1] / subject),
            source,
            flags,
            include_dirs=[str(KERNELS / "simd"), xsimd_include_dir()],
            define_macros=[
                ("CYTHON_INLINE", dialect.always_inline),
                ("PyInit_kernels", f"PyInit_{subject}"),  # Python calls a module by its file's name
                ("FASTOPS_TIER", names[-1]),
                *((f"FASTOPS_{name.upper()}", "1") for name in names),
            ],
            optional=len(names) > 1,
        )

    per_tier = [
        kernels(source, (tier.name,), tier.msvc_flags if msvc else tier.flags)
        for source in sorted(KERNELS.glob("*/micro/kernels.pyx"))
        for tier in tiers
    ]
    per_variant = [
        kernels(source, (tier.name, variant.name), tier.msvc_flags if msvc else tier.flags + variant.flags)
        for source in sorted(KERNELS.glob("*/variant/kernels.pyx"))
        for tier in tiers
        for variant in table["VARIANTS"]
        if variant.tier == tier.name
    ]
    return [module for module in compiled_once + per_tier + per_variant if re.search(sanitized, module.name)]


def scan_dependencies(sources: list[Path]) -> None:
    """Fill Cython's cache of what each source cimports, looking only in this tree and Cython's own.

    Left to itself, it spends seconds of every build on seeking each cimported name all along sys.path.
    """
    tree = create_dependency_tree(quiet=True)
    search_path, sys.path = sys.path, []
    try:
        for source in sources:
            tree.all_dependencies(str(source))
    finally:
        sys.path = search_path


def forget_environment(translation: Path) -> str:
    """Return a C++ file's code, after removing from it the place of NumPy's and Cython's own .pxd files.

    Cython names it for tracebacks if it is inside the tree, and then ccache cannot serve a copy of the tree.
    """
    code, changes = ENVIRONMENT.subn('\n  "', translation.read_text(encoding="utf-8"))
    if changes:
        translation.write_text(code, encoding="utf-8")
    return code


def translate(modules: list[Extension]) -> None:
    """Replace each module's Cython source by C++. The tiers share one translation."""
    sources = sorted({Path(module.sources[0]) for module in modules})
    scan_dependencies(sources)
    translated = cythonize(
        [Extension(module_name(source), [str(source)], language="c++") for source in sources],
        build_dir="build/cython",
        include_path=["."],
        compiler_directives=DIRECTIVES,
        nthreads=JOBS,
        quiet=True,
    )
    by_name = {module.name: module.sources for module in translated}
    for source in sources:
        translation = by_name[module_name(source)]
        code = forget_environment(Path(translation[0]))
        depends = ["setup.py", TIER_TABLE, *(str(path) for path in HEADERS if path.name in code)]
        depends += [str(KERNELS / "simd/simd.hpp")] * (source.parent.name == "micro")
        depends += [str(KERNELS / "simd" / name) for name in DOT_HEADERS if "dot_product.hpp" in code]
        for module in modules:
            if Path(module.sources[0]) == source:
                module.sources, module.depends = translation, depends


class BuildTiers(build_ext):
    """Compiles in parallel, with a folder of objects per module, since tiers share their sources."""

    def run(self) -> None:
        if self.inplace:  # an editable install would otherwise start afresh in a temporary folder
            self.build_lib, self.build_temp = "build/inplace", f"build/objects.{self.plat_name}"
        translate(self.extensions)
        super().run()

    def build_extensions(self) -> None:
        if not getattr(self.compiler, "initialized", True):  # MSVC would do it in every thread at once
            self.compiler.initialize()
        with ThreadPoolExecutor(self.parallel or JOBS) as pool:
            longest_first = sorted(self.extensions, key=lambda module: -os.path.getsize(module.sources[0]))
            list(pool.map(self.build_apart, longest_first))

    def build_apart(self, extension: Extension) -> None:
        builder = copy.copy(self)
        builder.build_temp = os.path.join(self.build_temp, extension.name)
        try:
            builder.build_extension(extension)
        except CompileError:
            if not extension.optional:
                raise
            self.warn(f"this compiler cannot build {extension.name}, so that variant is left out")

    def copy_extensions_to_source(self) -> None:
        for extension in self.extensions:
            Path(*extension.name.split(".")[:-1]).mkdir(exist_ok=True)
        super().copy_extensions_to_source()


if __name__ == "__main__":  # Cython's worker processes may import this file
    setup(ext_modules=extensions(target_platform()), cmdclass={"build_ext": BuildTiers})
