#!/usr/bin/env bash
# Runs the kernel tests on an emulated CPU: emulate.sh ARCHITECTURE QEMU_CPU TIER [pytest arguments]
#
# Fails unless fastops chooses TIER there by itself. Needs qemu-user and `make build`. For a foreign architecture it
# builds in place what has changed, with manylinux.sh, and runs that script's Python.
# If OPENBLAS_CORETYPE forces instructions on NumPy that the CPU lacks, only the choice of tier is checked.
set -euo pipefail
cd "$(dirname "$0")/.."
architecture=$1 cpu=$2 tier=$3
shift 3
python=$PWD/.venv/bin/python
folder=$PWD/build/emulated/$architecture

install_wheels() {
    # shellcheck disable=SC2046  # one requirement per word: the versions that the native tests use
    "$python" -m pip install --quiet --target "$folder/site" --upgrade --only-binary=:all: \
        --platform "manylinux_2_28_$architecture" --platform "manylinux2014_$architecture" \
        $("$python" -m pip freeze | grep -iE '^(numpy|scipy|pytest|hypothesis)==')
    touch "$folder/installed"
}

cross_build() {
    local compiler=${CROSS_CXX:-default} force=()
    [[ -e $folder/compiler && $(<"$folder/compiler") == "$compiler" ]] || force=(--force)
    rm -f "$folder/compiler"
    wheelhouse-config/manylinux.sh "$architecture" "$python" setup.py --quiet build_ext --inplace "${force[@]}"
    echo "$compiler" >"$folder/compiler"
}

export QEMU_CPU=$cpu
if [[ $architecture == "$(uname -m)" ]]; then
    emulated=("qemu-$architecture" "$python")
else
    [[ -e $folder/installed ]] || install_wheels
    cross_build
    emulated=(env "PYTHONPATH=$folder/site" "$PWD/build/manylinux/$architecture/python/bin/python-2.28")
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
