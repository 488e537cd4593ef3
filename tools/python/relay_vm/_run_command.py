"""`python -m relay_vm run`"""

import importlib.util
import os
import runpy
import sys
from pathlib import Path

from ._stand_in import PATH_ENTRY, install_as_onnxruntime

USAGE = """\
usage: python -m relay_vm run SCRIPT [ARGUMENT...]
       python -m relay_vm run -m MODULE [ARGUMENT...]

Runs a program as python does. In it and in the Python processes that it starts,
`import onnxruntime` gives relay_vm.onnxruntime."""


def _refuse(problem: str) -> int:
    print(f"relay_vm: error: {problem}", file=sys.stderr)
    return 2


def run(arguments: list[str]) -> int:
    match arguments:
        case ["-h" | "--help", *_]:
            print(USAGE)
            return 0
        case ["-m", name, *rest]:
            is_module = True
        case [name, *rest] if not name.startswith("-"):
            is_module = False
            if not Path(name).exists():
                return _refuse(f"there is no script {name}")
        case _:
            return _refuse(f"name a script or a module\n{USAGE}")
    install_as_onnxruntime()
    os.environ["PYTHONPATH"] = os.pathsep.join(
        filter(None, [PATH_ENTRY, os.environ.get("PYTHONPATH")])
    )
    sys.argv[:] = [name, *rest]
    if is_module:
        if not (package := name.partition(".")[0]) or not importlib.util.find_spec(package):
            return _refuse(f"there is no module {name}")
        runpy.run_module(name, run_name="__main__", alter_sys=True)
        return 0
    if not sys.flags.safe_path:  # Python put the working folder first, for -m.
        sys.path.remove(str(Path.cwd()))
        sys.path.insert(0, str(Path(name).resolve().parent))
    # The script may change the working folder before it uses __file__.
    runpy.run_path(str(Path(name).absolute()), run_name="__main__")
    return 0
