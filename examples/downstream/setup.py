# mypy: disable-error-code="import-untyped, no-untyped-call"
from Cython.Build import cythonize
from setuptools import Extension, setup

import fastops

include = [fastops.get_include()]
in_cython = Extension("blobs._in_cython", ["src/blobs/_in_cython.pyx"], include_dirs=include)
in_c = Extension("blobs._in_c", ["src/blobs/_in_c.c"], include_dirs=include)

setup(ext_modules=[*cythonize([in_cython], include_path=include, build_dir="build"), in_c])
