#!/usr/bin/env bash
# Sets up and builds, then runs the unit and end-to-end tests. Downloads no model.
set -euo pipefail
source "$(dirname "$0")/setup/common.sh"

tools/setup.sh test
build_package all
ctest --test-dir build --parallel "$(nproc)" --output-on-failure --no-tests=error
"$python" -m pytest --quiet tests/e2e
"$python" -m pytest --quiet tests/python
