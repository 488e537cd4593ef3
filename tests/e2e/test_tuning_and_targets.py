import json
import platform
import re

import numpy as np
import pytest
from harness import assert_matches

LOOP = """
def @main(%x: Tensor[(?, 48), float32], %w: Tensor[(48, 48), float32], %n: int32) {
  let %repeat = fn(%v: Tensor[(?, 48), float32], %left: int32) -> Tensor[(?, 48), float32] {
    if (%left == 0) { %v } else { %repeat(tanh(nn.dense(%v, %w, units=None)), %left - 1) }
  };
  %repeat(%x, %n)
}"""
X, W = np.random.default_rng(0).uniform(-0.3, 0.3, (2, 48, 48)).astype(np.float32)


@pytest.fixture
def model(relay):
    np.savez(relay.folder / "w.npz", w=W)
    return [relay.save(LOOP), "--params", "w.npz"]


def assert_right(relay, executable):
    assert_matches(relay.run(executable, [X, np.int32(2)]), [np.tanh(np.tanh(X @ W.T) @ W.T)])


def schedule_of(relay, *arguments):
    listing = relay.relayc(*arguments, "--emit", "lowered")
    [schedule] = re.findall("^schedule (.*)", listing, re.MULTILINE)
    return schedule


def test_tasks_inside_a_closure_are_listed(relay, model):
    _, task = relay.relayc(*model, "--list-tasks").splitlines()
    assert "nn.dense+tanh" in task and "(48, 48)" in task


def test_tuning_writes_records_that_a_later_compile_reuses(relay, model):
    relay.relayc(*model, "-o", "tuned.rvm", "--tune", 600)
    [record] = json.loads((relay.folder / "tuned.tuning.json").read_text())["records"]
    assert record["schedule"] == schedule_of(relay, *model, "--records", "tuned.tuning.json")
    # Only a gain of 2% may replace the default.
    kept_default = record["schedule"] == schedule_of(relay, *model)
    assert record["speedup"] == 1 if kept_default else record["speedup"] >= 1.02
    relay.relayc(*model, "-o", "again.rvm", "--records", "tuned.tuning.json")
    assert (relay.folder / "again.rvm").read_bytes() == (relay.folder / "tuned.rvm").read_bytes()
    assert_right(relay, relay.folder / "tuned.rvm")
    assert " no " not in relay.relayc(*model, "--list-tasks", "--records", "tuned.tuning.json")

    elsewhere = {"version": 1, "records": [record | {"cpu": "another"}]}
    (relay.folder / "elsewhere.json").write_text(json.dumps(elsewhere))
    assert " no " in relay.relayc(*model, "--list-tasks", "--records", "elsewhere.json")


def test_a_record_in_todays_words_changes_the_kernel(relay, model):
    relay.relayc(*model, "-o", "tuned.rvm", "--tune", 600)
    [record] = json.loads((relay.folder / "tuned.tuning.json").read_text())["records"]
    flags = [*model, "--target", "x86-64-v3"]
    other = "product float32 6x2 blocks 768 80 0 panels-outermost weights float32"
    assert schedule_of(relay, *flags) != other
    records = {"version": 1, "records": [record | {"target": "x86-64-v3", "schedule": other}]}
    (relay.folder / "other.json").write_text(json.dumps(records))
    assert schedule_of(relay, *flags, "--records", "other.json") == other


@pytest.mark.parametrize(
    ("text", "complaint"),
    [('{"version": 2}', "version 2"), ('{"version": 1, "records": [{}]}', "records[0]")],
)
def test_records_that_cannot_be_read_are_refused_and_kept(relay, model, text, complaint):
    (relay.folder / "records.json").write_text(text)
    flags = ["-o", "out.rvm", "--tune", 1, "--records", "records.json"]
    assert complaint in relay.refusal(relay.relayc, *model, *flags)
    assert (relay.folder / "records.json").read_text() == text


@pytest.mark.skipif(platform.machine() != "x86_64", reason="names x86 targets")
@pytest.mark.parametrize("targets", ["aarch64,x86-64-v4,native,x86-64", "aarch64,x86-64"])
def test_a_file_for_several_targets_runs_the_best_that_it_can(relay, model, targets):
    executable = relay.compile(*model, "--target", targets)
    assert_right(relay, executable)
    sets = json.loads(relay.vm("info", executable, "--json"))["targets"]
    [chosen] = [each["target"] for each in sets if each["chosen"]]
    assert (chosen == "x86-64") == ("native" not in targets)


@pytest.mark.parametrize(
    ("left", "right", "result", "needed"),
    [("float32", "float32", "float32", "x86-64-v4"), ("uint8", "int8", "int32", "x86-64-v4+vnni")],
)
def test_a_file_needs_an_extension_only_if_it_uses_it(relay, left, right, result, needed):
    program = f"""def @main(%x: Tensor[(32, 64), {left}], %w: Tensor[(32, 64), {right}]) {{
      nn.dense(%x, %w, out_dtype="{result}") }}"""
    executable = relay.compile(program, "--target", "x86-64-v4+vnni")
    [only] = json.loads(relay.vm("info", executable, "--json"))["targets"]
    assert only["target"] == needed
