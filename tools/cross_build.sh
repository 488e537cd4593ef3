#!/usr/bin/env bash
# Builds the runtime for aarch64 into build/aarch64, on an x86-64 Debian 12 machine.
#
#   tools/cross_build.sh [TARGET...]
#
# The arm64 libraries are unpacked into build/aarch64/packages. Installing them would make apt change the
# machine's own libraries to the same versions.
set -euo pipefail
source "$(dirname "$0")/setup/common.sh"

folder=$PWD/build/aarch64
root=$folder/packages

tools/setup.sh cross
unpack_debian_packages "$root" -o APT::Architecture=arm64 -o APT::Architectures=arm64 -- \
  download libfmt-dev libfmt9 zlib1g-dev
cmake -B "$folder" -G Ninja --toolchain cmake/aarch64.cmake -DRELAY_BUILD_COMPILER=OFF -DRELAY_BUILD_TESTS=OFF \
  -DCMAKE_PREFIX_PATH="$root/usr" >&2
ninja -C "$folder" -j "$(nproc)" "$@" >&2
