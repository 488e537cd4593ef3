#!/usr/bin/env bash
# Sets up and builds, then checks or measures Relay VM. Paths are relative to the checkout.
set -euo pipefail
source "$(dirname "$0")/setup/common.sh"

case ${1:-} in
  benchmark) module=tools.benchmarks.benchmark group=models ;;
  decoders) module=tools.benchmarks.language.benchmark group=decoders ;;
  models) module=tests.models.model_suite group=models ;;
  conformance) module=tests.conformance.conformance group=test ;;
  calls) module=tools.benchmarks.programs.call_overhead group=test ;;
  startup) module=tools.benchmarks.startup group=models ;;
  packages) module=tools.benchmarks.packages.benchmark group=models ;;
  operators) module=tools.benchmarks.operators.benchmark group=test ;;
  fetch) module=tools.benchmarks.models.catalogue group=models ;;
  *)
    cat >&2 <<'USAGE'
usage: tools/evaluate.sh COMMAND [--help] [ARGUMENT...]

  benchmark     time real models and small programs beside other engines
  decoders      time 4-bit language models beside ONNX Runtime GenAI and llama.cpp
  operators     time small models of one operator each beside ONNX Runtime
  calls         time a Python call on a one-element model beside ONNX Runtime's
  startup       time a second start of each model, and its memory, beside ONNX Runtime's
  packages      run packages from PyPI on both engines, compare their answers and time them
  models        compare the results of real models with ONNX Runtime's
  conformance   run ONNX's node tests
  fetch         only download or export the models, and make their inputs
USAGE
    exit 2
    ;;
esac
tools/setup.sh "$group"
case $1 in
  fetch) ;;
  calls | operators | decoders | startup | packages)
    build_package
    export PYTHONPATH=$PWD/build/python
    export RELAY_COMPILE_CACHE=0 # Measurements stay out of the user's cache.
    ;;
  *) build_programs ;;
esac
exec "$python" -m "$module" "${@:2}"
