#!/usr/bin/env bash
# Looks for races, stray memory accesses and undefined behaviour. Needs Linux, GCC and `make build`.
#
#   sanitize.sh pool ROUNDS                           the pool under ThreadSanitizer
#   sanitize.sh kernels MODULES [pytest arguments]    tests under AddressSanitizer and UndefinedBehaviorSanitizer
#
# MODULES is a regular expression for the modules to instrument; the others are those built in place.
# Each form also plants faults, and fails unless they are reported. All that it makes is under build/sanitized.
set -euo pipefail
cd "$(dirname "$0")/.."
python=$PWD/.venv/bin/python folder=$PWD/build/sanitized
read -ra compiler <<<"${CXX:-g++}"
mkdir -p "$folder"
unset FASTOPS_TIER

must_report() {
    if "${@:2}" >"$folder/planted.log" 2>&1 || ! grep -q "$1" "$folder/planted.log"; then
        cat "$folder/planted.log"
        echo "a planted fault was not reported as: $1" >&2 && exit 1
    fi
    echo "a planted fault was reported as: $1"
}

stress() {
    "${compiler[@]}" -std=c++17 -O1 -g1 -pthread -fsanitize=thread -I "$1" tests/runtime/pool_stress.cpp \
        -o "$folder/pool_stress" || return
    # Older runtimes cannot place their shadow memory where addresses are as random as newer kernels make them.
    local fixed=(setarch "$(uname -m)" -R)
    "${fixed[@]}" true 2>/dev/null || fixed=()
    TSAN_OPTIONS="halt_on_error=1 atexit_sleep_ms=0" "${fixed[@]}" "$folder/pool_stress" "$2"
}

pool() {
    stress fastops/runtime "$1"
    sed 's/memory_order_release/memory_order_relaxed/' fastops/runtime/pool.hpp >"$folder/pool.hpp"
    must_report "ThreadSanitizer: data race" stress "$folder" 100000
}

kernels() {
    FASTOPS_SANITIZE=$1 "$python" setup.py --quiet build_ext \
        --build-lib "$folder/modules" --build-temp "$folder/objects"
    rm -rf "$folder/tree" && mkdir "$folder/tree"
    cp -r fastops tests tools docs conftest.py pyproject.toml README.md "$folder/tree"
    cd "$folder/modules"
    find fastops -name '*.so' | while read -r module; do
        name=${module%%.*}
        if grep -qE "$1" <<<"${name//\//.}"; then cp "$module" "../tree/$module"; fi
    done
    cd ../tree
    # Python is not instrumented, so the runtime is loaded ahead of it, with the C++ library that it wraps.
    local sanitized=(
        env "PYTHONPATH=$PWD" "UBSAN_OPTIONS=halt_on_error=1:print_stacktrace=1"
        "ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1:malloc_context_size=2"
        "LD_PRELOAD=$("${compiler[@]}" -print-file-name=libasan.so) $("${compiler[@]}" -print-file-name=libstdc++.so)"
        "$python"
    )
    local prelude="import numpy as np, fastops; from numpy.lib.stride_tricks import as_strided"
    must_report "AddressSanitizer: heap-buffer-overflow" "${sanitized[@]}" -c \
        "$prelude; fastops.image.statistics(as_strided(np.ones(4096, 'f4'), [4097], [4]))"
    must_report "runtime error" "${sanitized[@]}" -c \
        "$prelude; fastops.ndimage.uniform_filter(as_strided(np.ones(9), [9, 9], [-(2**62), 8]))"
    # Reports go straight to the terminal: the process does not live to print what pytest has captured.
    "${sanitized[@]}" -m pytest -q --capture=sys "${@:2}"
}

case ${1:-} in
pool) pool "$2" ;;
kernels) kernels "${@:2}" ;;
*) echo "usage: sanitize.sh pool ROUNDS | kernels MODULES [pytest arguments]" >&2 && exit 2 ;;
esac
