"""Tuning records that the first release wrote for a model with tasks of every kind.

`tuned_WEIGHTS.json` came from its `--tune`, which mostly kept the default. So that applying a record
has an effect, `second_candidates_float32.json` holds the schedule that it would have tried first.
"""

import json
import platform
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
from harness import ROOT, assert_matches

from tools.benchmarks.command_line import RELAYC, interpret

FOLDER = ROOT / "tests/compatibility/format_1/tuning"
MODEL = [FOLDER / "tasks.relay", "--params", "weights.npz"]
TASKS = 12
BASELINE = {"x86_64": "x86-64", "aarch64": "aarch64"}[platform.machine()]
CASES = [
    *((f"tuned_{w}", f"x86-64-v{level}") for w in ["float32", "bf16", "int8"] for level in [3, 4]),
    *(("second_candidates_float32", f"x86-64{level}") for level in ["", "-v2", "-v3", "-v4"]),
    ("second_candidates_float32", "aarch64"),
]
OLD_SCHEDULE = re.compile(
    r"(\w+) tile (\d+) (\d+) block (\d+) (\d+) (\d+) (\w+-outermost) winograd (\d+) weights (\w+)"
)
RANDOM = np.random.default_rng(0)


def noise(*shape):
    return RANDOM.uniform(-0.3, 0.3, shape).astype(np.float32)


WEIGHTS = {
    "w_wide": noise(160, 192),
    "w_strided": noise(48, 3, 3, 32),
    "w_square": noise(32, 3, 3, 32),
    "w_depthwise": noise(32, 3, 3, 1),
    "w_small": RANDOM.integers(-60, 60, (40, 64), np.int8),
    "w_large": RANDOM.integers(-128, 128, (56, 64), np.int8),
}


@pytest.fixture(autouse=True)
def weights(relay):
    np.savez(relay.folder / "weights.npz", **WEIGHTS)


def this_cpu():
    """As the first release named it."""
    first = Path("/proc/cpuinfo").read_text().split("\n\n")[0]
    fields = "cpu family|model|model name|CPU implementer|CPU part"
    return "/".join(re.findall(rf"^(?:{fields})\t+: (.*)", first, re.MULTILINE))


def records_of(name, target):
    """The frozen records for a target, as if this CPU had made them."""
    records = json.loads((FOLDER / f"{name}.json").read_text())["records"]
    return [record | {"cpu": this_cpu()} for record in records if record["target"] == target]


def with_records(relay, records, *flags):
    """What relayc prints, and its warnings."""
    (relay.folder / "records.json").write_text(json.dumps({"version": 1, "records": records}))
    command = [RELAYC, *MODEL, "--records", "records.json", *flags]
    done = subprocess.run(command, cwd=relay.folder, capture_output=True, text=True, check=True)
    return done.stdout, re.findall("warning: (.*)", done.stderr)


def schedules_in(listing):
    return re.findall("^schedule (.*)", listing, re.MULTILINE)


def todays_form(record):
    """A pattern for the line with which a listing shows the record's choice."""
    # Where vectors are wide, two columns are taken as dot products, whatever the record's tile.
    if record["kernel"].endswith("-> (96, 2)") and record["target"] in ("x86-64-v3", "x86-64-v4"):
        return "row-by-row float32"
    method, rows, vectors, row_block, panel_block, depth_block, order, square, weights = (
        OLD_SCHEDULE.fullmatch(record["schedule"]).groups()
    )
    micro_kernel = "byte-quads" if weights == "bytes" else "(float32|int16-pairs)"
    stored = {"plain": "(float32|int8)", "bytes": "int8"}.get(weights, weights)
    tile = f"{method} {micro_kernel} {rows}x{vectors}"
    return {
        "product": f"{tile} blocks {row_block} {panel_block} {depth_block} {order} weights {stored}",
        "winograd": f"{tile} square {square} blocks {row_block} {depth_block} weights float32",
        "depthwise": f"depthwise {rows} weights packed",
        "attention": f"{tile} blocks {panel_block} {depth_block}",
    }[method]


@pytest.mark.parametrize(("name", "target"), CASES)
def test_each_old_record_gives_its_kernel_its_schedule(relay, name, target):
    records = {record["task"]: record for record in records_of(name, target)}
    flags = ["--target", target, "--weights", name.split("_")[-1]]
    tasks = [line[:16] for line in relay.relayc(*MODEL, *flags, "--list-tasks").splitlines()[1:]]
    assert sorted(tasks) == sorted(records) and len(tasks) == TASKS

    listing, warnings = with_records(relay, list(records.values()), *flags, "--emit", "lowered")
    assert warnings == []
    # Tasks and kernels are both listed in the order of their first call.
    for task, schedule in zip(tasks, schedules_in(listing), strict=True):
        assert re.fullmatch(todays_form(records[task]), schedule), records[task]


def test_records_for_a_level_serve_its_extensions(relay):
    records = records_of("second_candidates_float32", "x86-64-v4")

    def float_schedules(target):
        listing, _ = with_records(relay, records, "--target", target, "--emit", "lowered")
        return [schedule for schedule in schedules_in(listing) if "int8" not in schedule]

    untuned = relay.relayc(*MODEL, "--target", "x86-64-v4+vnni+amx", "--emit", "lowered")
    assert float_schedules("x86-64-v4+vnni+amx") == float_schedules("x86-64-v4")
    assert not set(float_schedules("x86-64-v4")) <= set(schedules_in(untuned))


def test_old_records_change_every_kind_of_schedule_and_no_result(relay):
    records = records_of("second_candidates_float32", BASELINE)
    flags = ["--target", BASELINE]
    defaults = schedules_in(relay.relayc(*MODEL, *flags, "--emit", "lowered"))
    recorded = schedules_in(with_records(relay, records, *flags, "--emit", "lowered")[0])
    changed = {new.split()[0] for old, new in zip(defaults, recorded, strict=True) if new != old}
    assert changed == {"product", "winograd", "depthwise", "attention"}

    with_records(relay, records, *flags, "-o", "tuned.rvm")
    inputs = [noise(rows, 192) for rows in [96, 1, 7, 80, 2]]
    inputs += [noise(1, 24, 24, 32), RANDOM.integers(0, 256, (48, 64), np.uint8)]
    inputs += [noise(2, 72, 32) for _ in "qkv"]
    expected = interpret(MODEL[0], inputs, "--params", relay.folder / "weights.npz")
    assert_matches(relay.run(relay.folder / "tuned.rvm", inputs), expected)


@pytest.fixture
def winograd_first():
    records = records_of("second_candidates_float32", BASELINE)
    return sorted(records, key=lambda record: not record["schedule"].startswith("winograd"))


def test_a_record_whose_schedule_is_ruled_out_is_reported(relay, winograd_first):
    # Winograd's method needs -O2.
    flags = ["--target", BASELINE, "-O1"]
    listing, [warning] = with_records(relay, winograd_first, *flags, "--emit", "lowered")
    assert "no longer applies" in warning and winograd_first[0]["kernel"] in warning
    assert "schedule winograd" not in listing
    tasks = with_records(relay, winograd_first, *flags, "--list-tasks")[0].splitlines()
    assert [line[:16] for line in tasks if " no " in line] == [winograd_first[0]["task"]]


def test_tuning_again_replaces_only_the_record_that_no_longer_applies(relay, winograd_first):
    stale, *others = winograd_first
    flags = ["--target", BASELINE, "-O1", "--tune", "600", "--emit", "lowered"]
    _, warnings = with_records(relay, winograd_first, *flags)
    assert warnings == []
    written = json.loads((relay.folder / "records.json").read_text())["records"]
    [fresh] = [record for record in written if record not in others]
    assert len(written) == TASKS
    assert fresh["task"] == stale["task"] and fresh["schedule"].startswith("product")


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"task": "0" * 16}, "1 of the 1 tuning records"),
        ({"cpu": "another"}, "no tuning record is for this CPU"),
        ({"target": "another"}, "no tuning record is for this CPU"),
    ],
)
def test_a_record_for_something_else_is_reported(relay, winograd_first, change, complaint):
    flags = ["--target", BASELINE, "--emit", "lowered"]
    listing, [warning] = with_records(relay, [winograd_first[0] | change], *flags)
    assert complaint in warning
    assert listing == relay.relayc(*MODEL, *flags)


def test_tuning_keeps_the_records_of_other_machines_whole(relay):
    old = json.loads((FOLDER.parent / "tuning.json").read_text())["records"]
    model = "def @main(%x: Tensor[(8, 24), float32]) { nn.dense(%x, %x) }"
    (relay.folder / "records.json").write_text(json.dumps({"version": 1, "records": old}))
    relay.compile(model, "--tune", 600, "--records", "records.json")
    written = json.loads((relay.folder / "records.json").read_text())["records"]
    assert [record for record in written if record in old] == old
    assert len(written) == len(old) + 1
