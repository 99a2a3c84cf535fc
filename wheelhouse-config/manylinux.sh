#!/usr/bin/env bash
# Runs a command that builds for manylinux_2_28: manylinux.sh x86_64|aarch64 COMMAND...
#
# The command's setuptools sees only the headers and libraries of glibc 2.28 and GCC 8, as in the manylinux image.
# CXX is the compiler for this machine's architecture, and CROSS_CXX that for the other, by default Clang.
# micromamba fetches the rest from conda-forge into build/manylinux/ARCHITECTURE, where `python/bin/python-2.28`
# runs Python on those libraries and their loader, under QEMU if it must.
set -euo pipefail
case ${1:-} in
x86_64) subdir=linux-64 loader=ld-linux-x86-64.so.2 libraries=(libstdcxx-ng=8.5) ;;
aarch64) subdir=linux-aarch64 loader=ld-linux-aarch64.so.1 libraries=() ;; # libstdcxx-devel has the library
*) echo "usage: manylinux.sh x86_64|aarch64 COMMAND..." >&2 && exit 2 ;;
esac
architecture=$1
shift
checkout=$(cd "$(dirname "$0")/.." && pwd)
folder=$checkout/build/manylinux/$architecture
target=$folder/toolchain/$architecture-conda-linux-gnu
sysroot=$target/sysroot
version=$("$checkout/.venv/bin/python" -c 'import sysconfig; print(sysconfig.get_python_version())')
foreign=$([[ $architecture == "$(uname -m)" ]] || echo yes)

fetch() {
    local create=(micromamba create --quiet --yes --no-pyc --override-channels --channel conda-forge)
    rm -rf "$folder"
    # These hold no program to run, so they suit a machine of either architecture.
    "${create[@]}" --prefix "$folder/toolchain" --platform linux-64 --no-deps \
        "sysroot_$subdir=2.28" "kernel-headers_$subdir=4.18" "libstdcxx-devel_$subdir=8.5" "${libraries[@]}"
    find "$folder/toolchain" -name libstdc++.so.6.0.25 -exec cp {} "$sysroot/lib64/libstdc++.so.6" \; -quit
    ln -s libstdc++.so.6 "$sysroot/lib64/libstdc++.so"

    "${create[@]}" --prefix "$folder/python" --platform "$subdir" "python=$version"
    rm -f "$folder"/python/lib/libstdc++.so* # Python would prefer this newer one to the sysroot's
    # PYTHONEXECUTABLE makes virtual environments and child processes come through this script too.
    cat >"$folder/python/bin/python-2.28" <<EOF
#!/bin/sh
PYTHONEXECUTABLE=\$0 exec ${foreign:+qemu-$architecture} '$sysroot/lib64/$loader' \\
    --inhibit-cache --library-path '$sysroot/lib64:$sysroot/usr/lib64:$folder/python/lib' \\
    '$folder/python/bin/python' "\$@"
EOF
    chmod +x "$folder/python/bin/python-2.28"
    touch "$folder/fetched-$version"
}

mkdir -p "${folder%/*}"
{
    flock 3 # make may start two builds at once
    [[ -e $folder/fetched-$version ]] || fetch
} 3>"$folder.lock"

compiler=${CXX:-g++}
if [[ $foreign ]]; then
    compiler=${CROSS_CXX:-clang++ --target=$architecture-linux-gnu}
    export _PYTHON_HOST_PLATFORM=linux-$architecture
    export SETUPTOOLS_EXT_SUFFIX=.cpython-${version/./}-$architecture-linux-gnu.so
fi
# Debian's compilers look in their own folders before the sysroot's, unless they are told each one.
# shellcheck disable=SC2086  # the compiler may be several words
builtin_headers=$($compiler -print-file-name=include)
headers=(
    -nostdinc "-I'$folder/python/include/python$version'"
    -isystem "'$target/include/c++/8.5.0'" -isystem "'$target/include/c++/8.5.0/${target##*/}'"
    -isystem "'$builtin_headers'" -isystem "'$sysroot/usr/include'"
)
# The flags with which Python was built are replaced, since they may name this machine's CPU or folders.
export CC=$compiler CXX=$compiler CXXFLAGS="-DNDEBUG -fwrapv -Wall ${headers[*]}"
linker=(
    -shared "--sysroot='$sysroot'" "-B'$sysroot/usr/lib64'" "-L'$sysroot/lib64'" "-L'$sysroot/usr/lib64'"
    -Wno-unused-command-line-argument # setuptools passes CXXFLAGS here too
)
export LDCXXSHARED="$compiler ${linker[*]}"
exec "$@"
