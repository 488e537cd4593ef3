# run_steps "ALL STEPS" [CHOSEN...]: calls step_NAME for each. A step stops at its first failing
# command, and the later steps still run.
run_steps() {
  local all=$1 step start failed=()
  shift
  for step in "$@"; do
    if [[ " $all " != *" $step "* ]]; then
      echo "no step '$step': choose from $all" >&2
      exit 2
    fi
  done
  set +e
  for step in ${*:-$all}; do
    echo "== $step"
    start=$SECONDS
    # Not part of a condition, in which bash would ignore `set -e`.
    (
      set -e
      "step_$step"
    )
    (($? == 0)) || failed+=("$step")
    echo "== $step took $((SECONDS - start)) s"
  done
  set -e
  if ((${#failed[@]})); then
    echo "failed: ${failed[*]}" >&2
    exit 1
  fi
}
