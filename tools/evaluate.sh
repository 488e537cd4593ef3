#!/usr/bin/env bash
# Sets up and builds, then checks or measures Relay VM. Paths are relative to the checkout.
set -euo pipefail
source "$(dirname "$0")/common.sh"

case ${1:-} in
  benchmark) module=benchmark group=models ;;
  models) module=model_suite group=models ;;
  conformance) module=conformance group=test ;;
  fetch) module=catalogue group=models ;;
  *)
    cat >&2 <<'USAGE'
usage: tools/evaluate.sh COMMAND [--help] [ARGUMENT...]

  benchmark     time real models and small programs beside other engines
  models        compare the results of real models with ONNX Runtime's
  conformance   run ONNX's node tests
  fetch         only download or export the models, and make their inputs
USAGE
    exit 2
    ;;
esac
tools/setup.sh "$group"
[[ $1 == fetch ]] || build_programs
exec "$python" -m "tools.evaluate.$module" "${@:2}"
