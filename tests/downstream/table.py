"""The C interface through ctypes, which releases the GIL for each call. All is read from the header."""

import ctypes as ct
import re
from pathlib import Path
from types import SimpleNamespace

import numpy as np

import fastops.capi

HEADER = re.sub(r"/\*.*?\*/", "", Path(fastops.get_include(), "fastops.h").read_text(), flags=re.DOTALL)
CONSTANTS = {name: int(value) for name, value in re.findall(r"FASTOPS_(\w+) = (\d+)", HEADER)}
C = SimpleNamespace(**CONSTANTS)
_SCALARS = {"int": ct.c_int, "double": ct.c_double, "Py_ssize_t": ct.c_ssize_t}


def members(struct):
    body = re.search(rf"typedef struct {struct} {{(.*?)}}", HEADER, re.DOTALL)[1]
    return [" ".join(member.split()) for member in body.split(";")[:-1]]


def _entry(member):
    result, name, parameters = re.fullmatch(r"(.*) \(\*(\w+)\)\((.*)\)", member).groups()
    types = [_SCALARS.get(one, ct.c_void_p) for one in parameters.split(", ") if one != "void"]
    kind = ct.PYFUNCTYPE if name in ("raise_for", "python_options") else ct.CFUNCTYPE
    return name, kind(_SCALARS.get(result, ct.c_char_p), *types)


class Table(ct.Structure):
    _fields_ = (("version", ct.c_int), *map(_entry, members("fastops_table")[1:]))


class Array(ct.Structure):
    _fields_ = (
        ("data", ct.c_void_p),
        ("type", ct.c_int),
        ("ndim", ct.c_int),
        ("shape", ct.POINTER(ct.c_ssize_t)),
        ("strides", ct.POINTER(ct.c_ssize_t)),
    )


Callback = ct.CFUNCTYPE(ct.c_int)


class Options(ct.Structure):
    _fields_ = (("tier", ct.c_int), ("threads", ct.c_int), ("interrupted", Callback))


_pointer_of = ct.PYFUNCTYPE(ct.c_void_p, ct.py_object, ct.c_char_p)(("PyCapsule_GetPointer", ct.pythonapi))
table = Table.from_address(_pointer_of(fastops.capi._TABLE, b"fastops.capi._TABLE"))


def sizes(values):
    return (ct.c_ssize_t * len(values))(*values)


def doubles(values):
    return np.ascontiguousarray(values, np.float64).ctypes.data_as(ct.c_void_p)


def described(array, **changes):
    kind = CONSTANTS[array.dtype.name.upper()]
    found = Array(array.ctypes.data, kind, array.ndim, sizes(array.shape), sizes(array.strides))
    found.owner = array
    for name, value in changes.items():
        setattr(found, name, value)
    return found


def python_options():
    options = Options()
    table.python_options(ct.byref(options))
    return options


def status(name, *arguments):
    arguments = [described(one) if isinstance(one, np.ndarray) else one for one in arguments]
    return getattr(table, name)(*(ct.byref(a) if isinstance(a, ct.Structure) else a for a in arguments))


def call(name, *arguments):
    """On the tier and threads of the test."""
    table.raise_for(status(name, *arguments, python_options()))
