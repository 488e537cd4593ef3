"""Runs the examples of a page of the manual.

A fenced block whose language is followed by a name is saved as that file. In a `console` block,
each line that starts with `$ ` is run, and must print the lines that follow it.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

from harness import ROOT

from tools.benchmarks.command_line import BIN, TIMEOUT_S

BLOCK = re.compile(r"^```(\w+) *(\S*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def shell(command, folder, **variables):
    """What the command prints, on stdout and stderr. It finds our programs, and this Python."""
    path = f"{BIN}:{Path(sys.executable).parent}:{os.environ['PATH']}"
    return subprocess.run(
        ["bash", "-c", command],
        cwd=folder,
        env={**os.environ, "PATH": path, **variables},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=TIMEOUT_S,
    ).stdout


def check_page(name, folder, without=None, **variables):
    """Leaves out the commands that start with `without`."""
    commands = 0
    for language, file, text in BLOCK.findall((ROOT / "docs" / name).read_text()):
        if file:
            (folder / file).write_text(text)
        elif language == "console":
            for step in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
                command, expected = step.split("\n", 1)
                if without and command.startswith(without):
                    continue
                printed = shell(command, folder, **variables)
                assert printed == expected, f"$ {command}\n{printed}"
                commands += 1
    assert commands, f"{name} has no examples"
