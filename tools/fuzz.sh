#!/usr/bin/env bash
# Fuzzes every reader, or those named, for SECONDS each. The corpus grows in build/fuzz/corpus, and a finding
# is saved in build/fuzz beside its log.
#
#   tools/fuzz.sh SECONDS [READER...]
set -euo pipefail
source "$(dirname "$0")/setup/common.sh"
seconds=${1:?usage: tools/fuzz.sh SECONDS [READER...]}
shift

tools/setup.sh test sanitize
build_sanitized fuzzers
if [[ ! -d build/fuzz/corpus ]]; then
  build all
  mkdir -p build/fuzz
  # An input that reaches a limit on work takes seconds, and under the sanitizers about fifteen times as long.
  "$python" -m pytest --quiet tests/e2e --ignore tests/e2e/test_limits.py --basetemp build/fuzz/e2e
  "$python" tests/fuzz/seeds.py build/fuzz/e2e build/fuzz/corpus
  rm -r build/fuzz/e2e
fi

fuzz() {
  local log=build/fuzz/$1.log
  if "build/sanitize/bin/fuzz_$1" "build/fuzz/corpus/$1" -max_total_time="$seconds" -timeout=60 -max_len=16384 \
    -artifact_prefix="build/fuzz/$1-" 2>"$log"; then
    echo "$1: $(tail --lines=1 "$log")"
  else
    tail --lines=60 "$log"
    return 1
  fi
}
export -f fuzz
export seconds
(($#)) || set -- $(ls build/fuzz/corpus)
printf '%s\n' "$@" | xargs --max-procs="$(nproc)" --max-args=1 bash -c 'fuzz "$0"'
