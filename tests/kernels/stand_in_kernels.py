"""Builds the product's x86 micro-kernels over plain C++, so that any CPU can test their logic."""

import ctypes
import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import pytest

from fastops._kernels.quantized.drivers import ProductKernel
from fastops.nn import _dot_panels
from tests.processes import ROOT

_SOURCE = """
#include "dot_product.hpp"
extern "C" { fastops::DotKernel descriptor = fastops::FASTOPS_TIER::DESCRIBE(); }
"""
_CAPSULE_NAME = b"dot"  # the capsule keeps the pointer


@cache
def stand_in_kernel(tier, target, describe="describe_dot_kernel"):
    if not (compiler := shutil.which("g++") or shutil.which("clang++")):
        pytest.skip("needs a C++ compiler")
    macros = [f"-DFASTOPS_TIER={target}", f"-DFASTOPS_{tier.upper()}", f"-DFASTOPS_{target.upper()}"]
    macros.append(f"-DDESCRIBE={describe}")
    headers = [f"-I{Path(__file__).parent / 'intrinsics'}", f"-I{ROOT / 'fastops/_kernels/simd'}"]
    with tempfile.TemporaryDirectory() as folder:
        command = [
            compiler,
            "-std=c++17",
            "-Og",
            "-shared",
            "-fPIC",
            "-fvisibility-inlines-hidden",
            *macros,
            *headers,
        ]
        subprocess.run(
            [*command, "-xc++", "-", "-o", f"{folder}/dot.so"], input=_SOURCE, text=True, check=True
        )
        address = ctypes.addressof(ctypes.c_char.in_dll(ctypes.CDLL(f"{folder}/dot.so"), "descriptor"))
    signature = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p, ctypes.c_void_p)
    return ProductKernel(signature(("PyCapsule_New", ctypes.pythonapi))(address, _CAPSULE_NAME, None))


def use_bfloat16(monkeypatch):
    """Make bfloat16 run, on the CPU's own kernel if it has one, as if it paid."""
    if _dot_panels.bfloat16_kernel() is None:
        kernel = stand_in_kernel("avx512", "avx512_bf16")
        monkeypatch.setattr(_dot_panels, "bfloat16_kernel", lambda: kernel)
    monkeypatch.setattr("fastops.onnx._session.bfloat16_pays", lambda: True)
