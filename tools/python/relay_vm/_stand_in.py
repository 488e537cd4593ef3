"""Makes `import onnxruntime` give relay_vm.onnxruntime."""

import importlib
import importlib.util
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType

from ._runtime import Error

NAME = "onnxruntime"
# These parts of ONNX Runtime are plain Python. Where it is installed they stay available, and run on Relay VM.
TOOLS = ("datasets", "quantization", "tools", "transformers")
# A folder for sys.path, which child processes inherit. It holds a module that installs the stand-in, and the
# metadata of a distribution: an .egg-info file, since the wheel's builder leaves out a .dist-info folder.
PATH_ENTRY = str(Path(__file__).with_name("_path_entry"))


class _Aliases:
    """Finds and loads each of our modules under a second name, so that there is one copy of every class."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name.partition(".")[0] != NAME:
            return None
        if path and Path(__file__).parent not in Path(path[0]).parents:  # Inside an installed tool.
            return None
        if tool := _installed_tool(name):
            return tool
        if not (ours := importlib.util.find_spec(f"{__package__}.{name}")):
            return None
        spec = ModuleSpec(name, self, origin=ours.origin)  # type: ignore[arg-type]
        spec.submodule_search_locations = ours.submodule_search_locations
        return spec

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(f"{__package__}.{module.__name__}")


def _installed_tool(name: str) -> ModuleSpec | None:
    if name.partition(".")[2] not in TOOLS:
        return None
    real = PathFinder.find_spec(NAME, [folder for folder in sys.path if folder != PATH_ENTRY])
    folders = real.submodule_search_locations if real else None
    return PathFinder.find_spec(name, folders) if folders else None


_ALIASES = _Aliases()


def install_as_onnxruntime() -> None:
    """From now on, `import onnxruntime` gives `relay_vm.onnxruntime`, here and in multiprocessing's children."""
    ours = importlib.import_module(f"{__package__}.{NAME}")
    if (sys.modules.get(NAME) or ours) is not ours:
        raise Error(
            "onnxruntime is already imported: call install_as_onnxruntime() before anything imports it"
        )
    sys.modules[NAME] = ours
    if _ALIASES not in sys.meta_path:
        sys.meta_path.insert(0, _ALIASES)
    if PATH_ENTRY not in sys.path:
        # Programs take the first entry for their own folder, so it stays first unless it holds the real package.
        sys.path.insert(int(bool(sys.path) and not Path(sys.path[0], NAME).exists()), PATH_ENTRY)
