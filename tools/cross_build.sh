#!/usr/bin/env bash
# Builds the runtime for aarch64 into build/aarch64, on an x86-64 Debian 12 machine.
#
#   tools/cross_build.sh [TARGET...]
#
# The arm64 libraries are unpacked into build/aarch64/root. Installing them would make apt change the
# machine's own libraries to the same versions.
set -euo pipefail
source "$(dirname "$0")/setup/common.sh"

folder=$PWD/build/aarch64
root=$folder/root

tools/setup.sh cross
unpack_debian_packages "$root" -o APT::Architecture=arm64 -o APT::Architectures=arm64 -- \
  download libfmt-dev libfmt9 libzip-dev libzip4 libbz2-1.0 libssl3 zlib1g
libraries=$root/usr/lib/aarch64-linux-gnu:$root/lib/aarch64-linux-gnu
cmake -B "$folder" -G Ninja --toolchain cmake/aarch64.cmake -DRELAY_BUILD_COMPILER=OFF -DRELAY_BUILD_TESTS=OFF \
  -DCMAKE_PREFIX_PATH="$root/usr" -DCMAKE_EXE_LINKER_FLAGS="'-Wl,-rpath-link,$libraries'" >&2
ninja -C "$folder" -j "$(nproc)" "$@" >&2
