#!/usr/bin/env bash
# Installs fastops as a user would, into a new environment outside the checkout, and checks it there.
#
#   install.sh wheel ARCHITECTURE          an sdist and a manylinux_2_28 wheel from that; both stay in dist/
#   install.sh git [pytest arguments]      the last commit, by `pip install git+file://`, then the tests
#
# CXX chooses the compiler. The Makefile sets up .venv, whose Python must be one that has NumPy 1.26.
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$PWD tools=$PWD/.venv/bin checks=$PWD/wheelhouse-config
url=git+file://${checkout// /%20}
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
unset PYTHONPATH FASTOPS_TIER
"$tools/python" -m venv --without-pip "$folder/venv"
python=$folder/venv/bin/python

quietly() { "$@" >"$folder/log" 2>&1 || { cat "$folder/log" && exit 1; }; }
install() { "$tools/python" -m pip --python "$python" install --quiet "$@"; }
install_oldest_numpy() { install --only-binary=:all: "numpy==1.26.*" "$@"; }

from_wheel() {
    local architecture=$1 for_manylinux=("$checks/manylinux.sh" "$1")
    # Without isolation the compiler's commands are those of a build in place, so ccache knows their results.
    LDFLAGS=-s quietly "${for_manylinux[@]}" "$tools/python" -m build --no-isolation --outdir "$folder/built" \
        "--config-setting=--build-option=--plat-name=manylinux_2_28_$architecture"
    cd "$folder"
    "$tools/python" "$checks/check_manylinux.py" built/*.whl
    "$python" "$checks/check_wheel.py" built/*.whl
    check_on_old_glibc "$checkout/build/manylinux/$architecture/python/bin" built/*.whl
    [[ $architecture != "$(uname -m)" ]] || check_on_this_system built/*.whl
    mkdir -p "$checkout/dist"
    cp built/* "$checkout/dist"
}

check_on_old_glibc() {
    local python=$folder/old/bin/python
    # By hand, since `venv` would link to the bare interpreter, which runs on this system's libraries or not at all.
    mkdir -p old/bin
    echo "home = $1" >old/pyvenv.cfg
    ln -s "$1/python-2.28" "$python"
    "$python" -c 'import os; libc = os.confstr("CS_GNU_LIBC_VERSION"); print(libc); assert libc == "glibc 2.28"'
    install --no-compile --only-binary=:all: "$2"
    "$python" "$checks/check_installed.py"
}

check_on_this_system() {
    install_oldest_numpy "$1"
    "$python" "$checks/check_installed.py"

    # Without isolation, since the example builds against this very wheel. A copy keeps the checkout clean.
    cp -r "$checkout/examples/downstream" .
    install setuptools Cython
    install --no-build-isolation --no-index ./downstream
    "$python" downstream/check.py

    # What pip does for a git URL, again without isolation. `install.sh git` has the whole of it.
    quietly "$checks/manylinux.sh" "$(uname -m)" \
        "$tools/python" -m pip wheel --no-build-isolation --no-deps --wheel-dir git "$url"
    install --force-reinstall --no-deps git/*.whl
    "$python" "$checks/check_installed.py"
}

from_git() {
    cd "$folder"
    install "$url"
    [[ $(uname -m) != x86_64 ]] || "$python" "$checks/instructions.py" venv/lib/*/site-packages/fastops
    "$python" "$checks/check_installed.py"
    install_oldest_numpy "scipy~=1.17.0" pytest hypothesis
    git -C "$checkout" archive HEAD tests tools docs conftest.py pyproject.toml README.md | tar -x
    export HYPOTHESIS_PROFILE=${HYPOTHESIS_PROFILE:-emulated}
    "$python" -m pytest -q -m "not (native or peer or slow)" tests "$@"
}

case ${1:-} in
wheel) from_wheel "${2:-}" ;;
git) from_git "${@:2}" ;;
*) echo "usage: install.sh wheel ARCHITECTURE | git [pytest arguments]" >&2 && exit 2 ;;
esac
