#!/usr/bin/env bash
# Builds the runtime for aarch64 into build/aarch64, on an x86-64 Debian 12 machine.
#
#   tools/cross_build.sh [TARGET...]
#
# The arm64 libraries are unpacked into build/aarch64/root. Installing them would make apt change the
# machine's own libraries to the same versions.
set -euo pipefail
source "$(dirname "$0")/common.sh"

folder=$PWD/build/aarch64
root=$folder/root

unpack_arm64_packages() {
  local state=$folder/apt package
  local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User=root
    -o "Dir::State::Lists=$state/lists" -o Dir::State::Status=/dev/null -o "Dir::Cache=$state")
  rm -rf "$state"
  mkdir -p "$state/lists/partial"
  "${apt[@]}" update >&2
  (cd "$state" && "${apt[@]}" download "$@" >&2)
  for package in "$state"/*.deb; do dpkg-deb --extract "$package" "$state/root"; done
  mv "$state/root" "$root"
  rm -r "$state"
}

tools/setup.sh cross
[[ -d $root ]] || unpack_arm64_packages libfmt-dev libfmt9 libzip-dev libzip4 libbz2-1.0 libssl3 zlib1g
libraries=$root/usr/lib/aarch64-linux-gnu:$root/lib/aarch64-linux-gnu
cmake -B "$folder" -G Ninja --toolchain cmake/aarch64.cmake -DRELAY_BUILD_COMPILER=OFF -DRELAY_BUILD_TESTS=OFF \
  -DCMAKE_PREFIX_PATH="$root/usr" -DCMAKE_EXE_LINKER_FLAGS="'-Wl,-rpath-link,$libraries'" >&2
ninja -C "$folder" -j "$(nproc)" "$@" >&2
