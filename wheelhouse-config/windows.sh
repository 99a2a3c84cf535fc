#!/usr/bin/env bash
# Cross-builds a win_amd64 wheel into dist/, and tests it under Wine: windows.sh [pytest arguments]
#
# Without arguments it checks the installed wheel, and runs the sample of kernel tests and the tests that
# depend on the system. Needs micromamba, and Debian's wine, wine64, clang, lld and g++-mingw-w64-x86-64-posix.
# Clang compiles against MinGW's headers, because GCC for Windows misaligns the AVX registers that it spills.
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$PWD host=$PWD/.venv/bin/python folder=$PWD/build/windows
version=$("$host" -c 'import sysconfig; print(sysconfig.get_python_version())')
tag=${version/./} prefix=$folder/python mingw=x86_64-w64-mingw32
# Wine links to / from its folder, which setuptools would search for packages if the name had no dot.
export WINEPREFIX=$folder/.wine WINEDEBUG=-all LC_ALL=C.UTF-8
# Wine's own C runtime lacks functions that NumPy needs, and its WMI makes SciPy abort.
export WINEDLLOVERRIDES="ucrtbase=n;wbemprox=d;mscoree=d;mshtml=d"

install_python() {
    rm -rf "$prefix"
    micromamba create --quiet --yes --prefix "$prefix" --platform win-64 --channel conda-forge "python=$version"
    rm -rf "${prefix:?}"/{bin,lib} # micromamba lays pip out as for Linux, and `lib` would hide `Lib`
    WINEDLLOVERRIDES=${WINEDLLOVERRIDES#*;} wine winecfg -v win10 # which needs Wine's own C runtime
    cp "$prefix/ucrtbase.dll" "$WINEPREFIX/drive_c/windows/system32" # for the commands that pip installs
    local install=("$host" -m pip install --quiet --no-compile --upgrade --only-binary=:all:)
    install+=(--platform win_amd64 --python-version "$version")
    local wanted='numpy|scipy|scikit-image|pytest|hypothesis|mpmath|rich|matplotlib|threadpoolctl'
    # shellcheck disable=SC2046  # one requirement per word: the versions that the native tests use
    "${install[@]}" --target "$prefix/Lib/site-packages" pip colorama onnx \
        $("$host" -m pip freeze | grep -iE "^($wanted)==")
    "${install[@]}" --target "$folder/oldest" --no-warn-conflicts "numpy==1.26.*" ml_dtypes
    touch "$folder/installed"
}

# MinGW hides the Universal C Runtime's `pow`, `exp`, `sin` and others behind its own, which round differently.
# This library of imports has all of them, so the wheel calls the same functions as one that MSVC has built.
import_math() {
    local library=api-ms-win-crt-math-l1-1-0.dll
    {
        echo EXPORTS
        $mingw-objdump -p "$prefix/$library" | sed -nE 's/^\t\[ *[0-9]+\] (\w+)$/\1/p'
    } >"$folder/math.def"
    (cd "$folder" && $mingw-dlltool --dllname $library --input-def math.def --output-lib math.a)
}

build_wheel() {
    local gcc compiler flags link
    gcc=$(dirname "$($mingw-g++-posix -print-libgcc-file-name)")
    compiler="${CCACHE_DIR:+ccache }clang++ --target=$mingw"
    flags="-DNDEBUG -DMS_WIN64 -D_UCRT -D_USE_MATH_DEFINES -fwrapv"
    flags+=" -I$prefix/include -I$prefix/Lib/site-packages/numpy/_core/include"
    flags+=" -isystem $gcc/include/c++ -isystem $gcc/include/c++/$mingw"
    link="$compiler -shared -static -s -fuse-ld=lld -Wl,--gc-sections -L$gcc"
    link+=" $folder/math.a -lucrt $prefix/libs/python$tag.lib"
    # Debian's thread library was built for the older C runtime, which had another name for this function.
    link+=" -Wl,-u,__intrinsic_setjmp,-Xlink=-alternatename:_setjmp=__intrinsic_setjmp"
    $compiler -x c++ -c -o "$folder/overrides.o" - <<'END'
// The usual handler of uncaught exceptions would put a demangler of C++ names into every module.
namespace __gnu_cxx { void __verbose_terminate_handler() { __builtin_abort(); } }
// Clang merges a sine and a cosine into this call, which only MinGW has.
extern "C" void sincos(double x, double* s, double* c) { *s = __builtin_sin(x), *c = __builtin_cos(x); }
END
    link+=" $folder/overrides.o"
    rm -rf "$folder/wheel"
    CC=$compiler CXX=$compiler LDSHARED=$link LDCXXSHARED=$link CFLAGS=$flags CXXFLAGS=$flags \
        _PYTHON_HOST_PLATFORM=win-amd64 SETUPTOOLS_EXT_SUFFIX=.cp$tag-win_amd64.pyd PYTHONWARNINGS=ignore \
        "$host" setup.py --quiet bdist_wheel --dist-dir "$folder/wheel"
    mkdir -p dist
    cp "$folder"/wheel/*.whl dist
}

mkdir -p "$folder"
[[ -e $folder/installed ]] || install_python
[[ -e $folder/math.a ]] || import_math
build_wheel
"$host" wheelhouse-config/check_wheel.py "$folder"/wheel/*.whl

python() { wine "$prefix/python.exe" "$@" </dev/null 2>&1 | cat; }
unset PYTHONPATH FASTOPS_TIER
rm -rf "${work:=$folder/Données d’essai}" && mkdir "$work"
tar -c tests tools docs examples conftest.py pyproject.toml README.md | tar -x -C "$work"
cp "$folder"/wheel/*.whl "$work"
cd "$work"
python -m pip install --quiet --no-index --no-deps --force-reinstall --no-warn-script-location ./*.whl
export HYPOTHESIS_PROFILE=${HYPOTHESIS_PROFILE:-emulated}
if (($#)); then
    python -m pytest -q "$@"
else
    python "Z:$checkout/wheelhouse-config/check_installed.py"
    # Before NumPy 2, its default integer had 32 bits on Windows.
    PYTHONPATH=Z:$folder/oldest python "Z:$checkout/wheelhouse-config/check_installed.py"
    python -m pytest -q -p tests.sampling tests
    # Wine 8 replaces a read-only file for root, and takes minutes over the thousands of damaged ones.
    python -m pytest -q -m "not peer" -k "not (leaves_no_draft and read-only or any_one_damaged)" \
        tests/{cli,runtime,test_files.py} tests/downstream/test_{pickling,threadpoolctl}.py \
        tests/runner/test_{instruments,storage}.py \
        tests/onnx/test_file_forms.py::test_external_weights_with_spaces_and_accents_in_their_names
fi
