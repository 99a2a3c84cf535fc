#!/usr/bin/env bash
# Builds a wheel for each current Python, installs it beside the newest NumPy and SciPy, and tests it there.
#
#   pythons.sh [VERSION ...] [-- PYTEST ARGUMENTS]
#
# The versions are by default 3.14t, which is free-threaded, 3.14, 3.13 and 3.12; micromamba fetches them from
# conda-forge. Pytest's arguments replace the sample: `-- tests` runs every quick test on the best tier.
# CC and CXX choose the compiler. All paths lie in build/pythons and stay the same, so ccache makes a rerun cheap.
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$PWD folder=$PWD/build/pythons

versions=()
while (($#)) && [[ $1 != -- ]]; do
    [[ $1 =~ ^3\.[0-9]+t?$ ]] || { echo "'$1' is not a version such as 3.13 or 3.14t" >&2 && exit 2; }
    versions+=("$1")
    shift
done
((${#versions[@]})) || versions=(3.14t 3.14 3.13 3.12)
chosen_tests=("${@:2}")
command -v micromamba >/dev/null || { echo "micromamba is needed to fetch the Pythons" >&2 && exit 1; }

unset PYTHONPATH PYTHONDONTWRITEBYTECODE PYTHON_GIL FASTOPS_TIER
export PYTHONNOUSERSITE=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_ROOT_USER_ACTION=ignore CCACHE_BASEDIR=$checkout
export HYPOTHESIS_PROFILE=${HYPOTHESIS_PROFILE:-emulated}
# The flags of an ordinary Python. Those of conda-forge add link-time optimization, which ccache cannot keep.
export CFLAGS=${CFLAGS:--fno-strict-overflow -DNDEBUG} CXXFLAGS=${CXXFLAGS:--fno-strict-overflow -DNDEBUG}

quietly() { "$@" >"$folder/log" 2>&1 || { cat "$folder/log" && exit 1; }; }
pip() { quietly "$python" -m pip "$@"; }

copy_checkout() {
    git ls-files -z --cached --others --exclude-standard "${@:2}" |
        tar -c --null --ignore-failed-read -T - | tar -x -C "$1"
}

# Some tests read the sources. Without its __init__.py, their copy cannot hide the installed package.
# The C++ that Cython writes suits every Python, so it alone is kept.
copy_sources() {
    mkdir -p "$folder/source/build/cython"
    find "$folder/source" "$folder/source/build" -mindepth 1 -maxdepth 1 ! -name build ! -name cython -exec rm -rf {} +
    rm -rf "$folder/suite" && mkdir "$folder/suite"
    copy_checkout "$folder/source"
    copy_checkout "$folder/suite" ':!fastops/__init__.py'
}

set_up() {
    local package='python-gil'
    [[ $version != *t ]] || package='python-freethreading'
    [[ -x $python ]] || quietly micromamba create --yes --prefix "$folder/$version" \
        --override-channels --channel conda-forge "$package=${version%t}" pip
    pip install --upgrade "pip>=25.1"
    pip install --no-compile --only-binary=:all: --group build --group test onnx "dask[array]"
    pip install --no-compile --only-binary=:all: --upgrade numpy scipy
}

install_wheel() {
    rm -rf "$folder/$version/wheel"
    pip wheel --no-build-isolation --no-deps --wheel-dir "$folder/$version/wheel" "$folder/source"
    pip install --force-reinstall --no-deps "$folder/$version"/wheel/*.whl
}

run_tests() (
    cd "$folder/suite"
    "$python" "$checkout/wheelhouse-config/check_installed.py"
    tier=$("$python" -c 'import fastops; print(fastops.active_tier())')
    pytest() { "$python" -m pytest -q --tier "$tier" -m "not peer and not slow" "$@"; }
    if ((${#chosen_tests[@]})); then
        pytest "${chosen_tests[@]}"
    else
        # The sample of the kernels' tests, and then what depends most on the interpreter.
        pytest -p tests.sampling tests
        pytest tests/runtime/test_{stress,threads,tiers}.py tests/acceleration tests/fusion/test_stand_ins.py \
            tests/downstream/test_{capi,pickling,public_api}.py tests/ndimage/test_interface.py
        pytest -m "" tests/runtime/test_races.py # with its ONNX models
    fi
)

copy_sources
# All are set up first, since Cython translates again for a NumPy that was installed after its last run.
for version in "${versions[@]}"; do
    python=$folder/$version/bin/python
    set_up
done
for version in "${versions[@]}"; do
    python=$folder/$version/bin/python
    install_wheel
    run_tests
    "$python" -c 'import platform, sys, numpy, scipy
print(f"== {sys.argv[1]} passed: Python {platform.python_version()}, NumPy {numpy.__version__}, SciPy {scipy.__version__}")
' "$version"
done
