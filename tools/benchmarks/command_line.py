"""Drives relayc and relay-vm as a user does. RELAY_BIN names their folder (default build/bin)."""

import os
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from .compare import Array, read_arrays, write_arrays

ROOT = Path(__file__).resolve().parents[2]
BIN = Path(os.environ.get("RELAY_BIN", ROOT / "build/bin")).resolve()
RELAYC = BIN / "relayc"
RELAY_VM = BIN / "relay-vm"
TIMEOUT_S = 300

Inputs = Sequence[Array] | Mapping[str, Array]


class CommandError(Exception):
    """A program failed. `status` is its exit code, minus a signal, or None if it timed out."""

    def __init__(self, program: object, status: int | None, stderr: str) -> None:
        ending = f"gave no answer in {TIMEOUT_S} s" if status is None else f"exited with {status}"
        super().__init__(f"{Path(str(program)).name} {ending}: {stderr.strip()}")
        self.status = status
        self.stderr = stderr


def call(*command: object, cwd: Path | None = None, env: Mapping[str, str] | None = None) -> str:
    """Runs a program and returns what it printed."""
    try:
        done = subprocess.run(
            [str(word) for word in command],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=TIMEOUT_S,
            cwd=cwd,
            env=env,
        )
    except subprocess.TimeoutExpired:
        raise CommandError(command[0], None, "") from None
    if done.returncode != 0:
        raise CommandError(command[0], done.returncode, done.stderr)
    return done.stdout


def compile_model(model: Path, executable: Path, *flags: object) -> Path:
    call(RELAYC, model, "-o", executable, *flags)
    return executable


def input_flags(inputs: Inputs, folder: Path) -> list[object]:
    """Saves inputs, given by position or by name, and returns the flags that pass them."""
    if isinstance(inputs, Mapping):
        write_arrays(folder / "inputs.npz", dict(inputs))
        return ["-i", folder / "inputs.npz"]
    flags: list[object] = []
    for i, array in enumerate(inputs):
        np.save(folder / f"input_{i}.npy", array)
        flags += ["-i", folder / f"input_{i}.npy"]
    return flags


def results_of(command: Sequence[object], inputs: Inputs) -> list[Array]:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        call(*command, *input_flags(inputs, folder), "-o", folder / "outputs.npz")
        return list(read_arrays(folder / "outputs.npz").values())


def run(executable: Path, inputs: Inputs, *flags: object) -> list[Array]:
    return results_of([RELAY_VM, "run", executable, *flags], inputs)


def interpret(model: Path, inputs: Inputs, *flags: object) -> list[Array]:
    return results_of([RELAYC, model, "--interpret", *flags], inputs)
