#!/usr/bin/env bash
# Runs the kernel tests on an emulated CPU: emulate.sh ARCHITECTURE QEMU_CPU TIER [pytest arguments]
#
# Fails unless fastops chooses TIER there by itself. Needs Debian, qemu-user, `make build` and, for a foreign
# architecture, its g++ and Clang; CROSS_CXX names another compiler than Clang. That architecture's Python and
# wheels are unpacked under build/, not installed.
# If OPENBLAS_CORETYPE forces instructions on NumPy that the CPU lacks, only the choice of tier is checked.
set -euo pipefail
cd "$(dirname "$0")/.."
architecture=$1 cpu=$2 tier=$3
shift 3
python=$PWD/.venv/bin/python
folder=$PWD/build/emulated/$architecture
root=$folder/root

unpack_python() {
    local debian
    debian=$([[ $architecture == aarch64 ]] && echo arm64 || echo amd64)
    mkdir -p "$folder"/apt/{lists,archives}/partial "$root"
    touch "$folder/apt/status"
    local apt=(
        apt-get -qq -o "APT::Architecture=$debian" -o "APT::Architectures=$debian" -o Debug::NoLocking=1
        -o "Dir::State=$folder/apt" -o "Dir::State::status=$folder/apt/status" -o "Dir::Cache=$folder/apt"
        -o "APT::Sandbox::User=$(id -un)"
    )
    "${apt[@]}" update
    "${apt[@]}" install -y --download-only --no-install-recommends python3 libpython3-dev libstdc++6
    for package in "$folder"/apt/archives/*.deb; do dpkg -x "$package" "$root"; done
    [[ -e $root/lib ]] || ln -s usr/lib "$root/lib"
    find "$root" -type l -lname '/*' -exec sh -c 'ln -sfn "$0$(readlink "$1")" "$1"' "$root" {} \;
    touch "$folder/unpacked"
}

install_wheels() {
    # shellcheck disable=SC2046  # one requirement per word: the versions that the native tests use
    "$python" -m pip install --quiet --target "$folder/site" --only-binary=:all: --python-version "$version" \
        --platform "manylinux_2_28_$architecture" --platform "manylinux2014_$architecture" \
        $("$python" -m pip freeze | grep -iE '^(numpy|scipy|pytest|hypothesis)==')
    touch "$folder/installed"
}

cross_build() {
    # GCC 12 takes up to a minute for each module that uses xsimd's NEON, and Clang a few seconds.
    local compiler=${CROSS_CXX:-clang++ --target=$architecture-linux-gnu} force=()
    [[ -e $folder/compiler && $(<"$folder/compiler") == "$compiler" ]] || force=(--force)
    rm -f "$folder/compiler"
    local flags="-I$root/usr/include/python$version -idirafter $root/usr/include -DNDEBUG -fwrapv"
    CC=$compiler CXX=$compiler LDSHARED="$compiler -shared" LDCXXSHARED="$compiler -shared" \
        CFLAGS=$flags CXXFLAGS=$flags _PYTHON_HOST_PLATFORM=linux-$architecture \
        SETUPTOOLS_EXT_SUFFIX=.cpython-${version/./}-$architecture-linux-gnu.so \
        "$python" setup.py --quiet build_ext --inplace "${force[@]}"
    echo "$compiler" >"$folder/compiler"
}

if [[ $architecture == "$(uname -m)" ]]; then
    emulated=("qemu-$architecture" -cpu "$cpu" "$python")
else
    [[ -e $folder/unpacked ]] || unpack_python
    version=$(readlink "$root/usr/bin/python3")
    version=${version#python}
    [[ -e $folder/installed ]] || install_wheels
    cross_build
    emulated=("qemu-$architecture" -cpu "$cpu" -L "$root" -E "PYTHONPATH=$folder/site" "$root/usr/bin/python3")
fi

unset FASTOPS_TIER PYTHONDONTWRITEBYTECODE
chosen=$("${emulated[@]}" -c 'import fastops; print(fastops.active_tier())' 2> >(grep -v "TCG doesn't" >&2))
echo "$architecture ($cpu) chose $chosen"
[[ $chosen == "$tier" ]]
if [[ -n ${OPENBLAS_CORETYPE:-} ]] && ! (ulimit -c 0; "${emulated[@]}" -c 'import numpy'; exit) 2>/dev/null; then
    echo "SKIPPED the tests: with OPENBLAS_CORETYPE=$OPENBLAS_CORETYPE, NumPy does not load on this CPU"
    exit
fi
HYPOTHESIS_PROFILE=${HYPOTHESIS_PROFILE:-emulated} "${emulated[@]}" -m pytest -q --tier "$tier" \
    -m "not (native or peer or slow)" "$@" 2> >(grep -v "TCG doesn't" >&2)
