#!/usr/bin/env bash
# Sets up and builds, then compiles a sentence-embedding model and compares sentences with it.
#
#   tools/demo.sh [SENTENCE...]
set -euo pipefail
source "$(dirname "$0")/setup/common.sh"

tools/setup.sh demo
build_programs
PATH=${RELAY_BIN:-$PWD/build/bin}:$PATH "$python" examples/sentence_similarity.py --folder build/demo "$@"
