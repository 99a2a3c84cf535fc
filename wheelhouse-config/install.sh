#!/usr/bin/env bash
# Installs fastops as a user would, into a new environment outside the checkout, and checks it there.
#
#   install.sh wheel                       an sdist, a wheel from that and its repair; both stay in dist/
#   install.sh git [pytest arguments]      the last commit, by `pip install git+file://`, then the tests
#
# CC and CXX choose the compiler. The Makefile sets up .venv, whose Python must be one that has NumPy 1.26.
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
    # Without isolation the compiler's commands are those of `make build`, so ccache knows their results.
    quietly "$tools/python" -m build --no-isolation --outdir "$folder/built"
    PATH=$tools:$PATH quietly auditwheel repair --strip --wheel-dir "$folder/repaired" "$folder"/built/*.whl
    mkdir -p dist
    cp "$folder"/built/*.tar.gz "$folder"/repaired/*.whl dist
    cd "$folder"
    "$python" "$checks/check_wheel.py" repaired/*.whl
    install repaired/*.whl
    "$python" "$checks/check_installed.py"
    install_oldest_numpy
    "$python" "$checks/check_installed.py"

    # Without isolation, since the example builds against this very wheel. A copy keeps the checkout clean.
    cp -r "$checkout/examples/downstream" .
    install setuptools Cython
    install --no-build-isolation --no-index ./downstream
    "$python" downstream/check.py

    # What pip does for a git URL, again without isolation. `install.sh git` has the whole of it.
    quietly "$tools/python" -m pip wheel --no-build-isolation --no-deps --wheel-dir git "$url"
    install --force-reinstall --no-deps git/*.whl
    "$python" "$checks/check_installed.py"
}

from_git() {
    cd "$folder"
    install "$url"
    [[ $(uname -m) != x86_64 ]] || "$python" "$checks/instructions.py" venv/lib/*/site-packages/fastops
    "$python" "$checks/check_installed.py"
    install_oldest_numpy "scipy~=1.17.0" pytest hypothesis
    git -C "$checkout" archive HEAD tests tools docs conftest.py pyproject.toml | tar -x
    export HYPOTHESIS_PROFILE=${HYPOTHESIS_PROFILE:-emulated}
    "$python" -m pytest -q -m "not (native or peer or slow)" tests "$@"
}

case ${1:-} in
wheel) from_wheel ;;
git) from_git "${@:2}" ;;
*) echo "usage: install.sh wheel | git [pytest arguments]" >&2 && exit 2 ;;
esac
