#!/usr/bin/env bash
# Installs what the build needs on Debian 12, and what each GROUP adds. What is present is skipped.
#
#   tools/setup.sh [GROUP...]      demo, test, lint, wheel, ray, cross, sanitize, pytorch, models or decoders
#
# The last three take several GB, mostly for PyTorch.
# Python packages go into .venv, or the environment that RELAY_VENV names.
set -euo pipefail
source "$(dirname "$0")/setup/common.sh"

packages=(
  g++ cmake ninja-build ccache pkg-config python3-venv python3-dev ca-certificates
  llvm-19-dev liblld-19-dev libzstd-dev zlib1g-dev
  libcli11-dev libdlpack-dev libfmt-dev libxxhash-dev nlohmann-json3-dev
  libflatbuffers-dev flatbuffers-compiler libonnx-dev libprotobuf-dev protobuf-compiler
  libgtest-dev libgmock-dev
)
requirements=()
for group in "$@"; do
  case $group in
    demo | test | ray | pytorch) ;;
    decoders)
      # pip builds llama.cpp for this CPU. GCC 12 would drop the stores that configure AMX's tiles.
      export CMAKE_ARGS="-DGGML_NATIVE=ON -DLLAVA_BUILD=OFF -DLLAMA_BUILD_COMMON=OFF"
      export CXXFLAGS="-fno-tree-dse -fno-dse"
      ;;
    lint) packages+=(git clang-format-19 clang-tidy-19) ;;
    wheel) packages+=(git patchelf) ;;
    models) packages+=(espeak-ng) ;;
    sanitize) packages+=(clang-19 libclang-rt-19-dev) && continue ;;
    cross) packages+=(g++-aarch64-linux-gnu qemu-user) && continue ;;
    *)
      echo "setup.sh: no group '$group': choose from demo, test, lint, wheel, ray, cross, sanitize, pytorch, models, decoders" >&2
      exit 2
      ;;
  esac
  requirements+=(--requirement "tools/setup/requirements/$group.txt")
done

if ! command -v apt-get >/dev/null; then
  echo "setup.sh: apt-get is missing. Install the equivalents of: ${packages[*]}" >&2
  exit 1
fi
install_debian_packages "${packages[@]}"

if ((${#requirements[@]})); then
  [[ -x $venv/bin/pip ]] || /usr/bin/python3 -m venv "$venv"
  "$python" -m pip install --quiet --disable-pip-version-check "${requirements[@]}" >&2
fi
