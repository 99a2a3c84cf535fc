"""The check of a manylinux tag refuses a wheel that would not load on the systems that the tag names."""

import platform
import subprocess
import sys
import sysconfig
import zipfile

import pytest

from tests.processes import ROOT

pytest.importorskip("auditwheel")
pytestmark = [
    pytest.mark.native,
    pytest.mark.slow,
    pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc"),
]


def complaints(folder, body, *flags):
    module = folder / "planted.so"
    code = f"#include <Python.h>\n#include <sys/random.h>\n#include <thread>\nvoid f(char* p) {{ {body}; }}"
    python_h = f"-I{sysconfig.get_path('include')}"
    command = ["g++", "-shared", "-fPIC", python_h, "-xc++", "-", "-o", module, *flags]
    subprocess.run(command, input=code, text=True, check=True)
    wheel = folder / f"planted-0-py3-none-manylinux_2_17_{platform.machine()}.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.write(module, module.name)
        archive.writestr("planted-0.dist-info/RECORD", "planted.so,,\n")
    command = [sys.executable, ROOT / "wheelhouse-config/check_manylinux.py", wheel]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == bool(done.stderr)
    return done.stderr


def test_old_symbols_and_pythons_own_pass(tmp_path):
    assert complaints(tmp_path, "puts(p); PyErr_Clear()") == ""


@pytest.mark.parametrize(
    ("body", "flags", "complaint"),
    [
        ("getrandom(p, 1, 0)", [], "deserves only the tag"),  # glibc 2.25
        ("reinterpret_cast<std::thread::_State*>(p)->std::thread::_State::~_State()", [], "deserves only"),
        ('void missing() asm("missing"); puts(p); missing()', [], "needs missing, which no library has"),
        ("puts(p)", ["-Wl,--enable-new-dtags,-rpath,/build"], "looks for libraries in /build"),
        ("puts(p)", ["-Wl,--disable-new-dtags,-rpath,/build"], "looks for libraries in /build"),
    ],
    ids=["glibc", "libstdc++", "unresolved", "runpath", "rpath"],
)
def test_a_planted_fault_is_found(tmp_path, body, flags, complaint):
    assert complaint in complaints(tmp_path, body, *flags)
