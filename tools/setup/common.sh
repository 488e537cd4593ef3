# Sourced by the project's scripts. Moves to the root of the checkout.
cd "$(dirname "${BASH_SOURCE[0]}")/../.."
venv=${RELAY_VENV:-$PWD/.venv}
python=$venv/bin/python

install_debian_packages() {
  local package missing=() as_root=()
  for package in "$@"; do
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  ((EUID == 0)) || as_root=(sudo)
  echo "Installing ${missing[*]}" >&2
  "${as_root[@]}" apt-get update -qq >&2
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --yes --no-install-recommends "${missing[@]}" >&2
}

# unpack_debian_packages FOLDER APT_OPTION... -- APT_COMMAND...: unless the folder exists, fills it with the
# packages that the command downloads. Nothing is installed.
unpack_debian_packages() {
  local root=$1 state=$1.apt package
  [[ ! -d $root ]] || return 0
  local apt=(apt-get -qq -o APT::Sandbox::User=root -o "Dir::State::Lists=$state/lists" -o Dir::State::Status=/dev/null
    -o "Dir::Cache=$state" -o "Dir::Cache::Archives=$state" -o Debug::NoLocking=true)
  for (( ; $# > 1; )); do
    shift
    [[ $1 != -- ]] || break
    apt+=("$1")
  done
  rm -rf "$state"
  mkdir -p "$state/lists/partial" "$state/partial"
  "${apt[@]}" update >&2
  (cd "$state" && "${apt[@]}" "${@:2}" >&2)
  for package in "$state"/*.deb; do dpkg-deb --extract "$package" "$state/root"; done
  mv "$state/root" "$root"
  rm -r "$state"
}

# build [TARGET...]
build() {
  [[ -f build/build.ninja ]] || cmake -B build -G Ninja >&2
  ninja -C build -j "$(nproc)" "$@" >&2
}

# build_package [TARGET...]: also builds the Python package, for which an earlier configuration may have lacked nanobind.
build_package() {
  cmake -B build -G Ninja -DPython_EXECUTABLE="$python" >&2
  build python_package "$@"
}

# Builds the two programs, unless RELAY_BIN names a folder that already holds them.
build_programs() {
  [[ -n ${RELAY_BIN:-} ]] || build bin/relayc bin/relay-vm
}

# build_sanitized TARGET...: builds with AddressSanitizer and UBSan in build/sanitize, and sets their options.
build_sanitized() {
  cmake -B build/sanitize -G Ninja -DRELAY_SANITIZE=ON -DCMAKE_C_COMPILER=clang-19 -DCMAKE_CXX_COMPILER=clang++-19 >&2
  ninja -C build/sanitize -j "$(nproc)" "$@" >&2
  # LLVM's headers poison memory that its uninstrumented library then hands out again.
  export ASAN_OPTIONS=allocator_may_return_null=1:allow_user_poisoning=0
  export UBSAN_OPTIONS=print_stacktrace=1
}
