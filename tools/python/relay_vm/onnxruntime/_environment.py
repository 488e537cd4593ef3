"""What holds for the whole process: providers, devices, and defaults for new sessions."""

import operator
import warnings
from collections.abc import Sequence
from typing import Any

from .._runtime import VERSION
from ._errors import InvalidArgument

# The release of ONNX Runtime whose interface this is.
INTERFACE_VERSION = "1.32.0"
CPU_PROVIDER = "CPUExecutionProvider"

Providers = str | Sequence[str | tuple[str, dict[Any, Any]]] | None


class _Defaults:
    seed: int = 0
    threads: int = 0


defaults = _Defaults()


def get_available_providers() -> list[str]:
    return [CPU_PROVIDER]


def get_all_providers() -> list[str]:
    return [CPU_PROVIDER]


def warn_of_other_providers(providers: Providers) -> None:
    """As ONNX Runtime does, a session falls back to the CPU."""
    for provider in [providers] if isinstance(providers, str) else providers or ():
        name = provider[0] if isinstance(provider, tuple | list) and provider else provider
        if name != CPU_PROVIDER:
            warnings.warn(f"Relay VM has no provider {name!r}, and runs on the CPU", stacklevel=3)


def get_device() -> str:
    return "CPU"


def get_version_string() -> str:
    return INTERFACE_VERSION


def get_build_info() -> str:
    return f"Relay VM {VERSION}, with the interface of ONNX Runtime {INTERFACE_VERSION}"


def print_debug_info() -> None:
    print(get_build_info())


def has_collective_ops() -> bool:
    return False


def set_seed(seed: int) -> None:
    """For the sessions made from now on that have no seed of their own."""
    defaults.seed = operator.index(seed) % 2**64


def set_global_thread_pool_sizes(
    intra_op_num_threads: int = 0, inter_op_num_threads: int = 0
) -> None:
    """For the sessions made from now on whose `use_per_session_threads` is off."""
    defaults.threads = operator.index(intra_op_num_threads)


def set_default_logger_severity(severity: int) -> None:
    """Relay VM keeps no log."""
    if severity not in range(5):
        raise InvalidArgument(f"a severity is from 0 to 4, not {severity!r}")


def set_default_logger_verbosity(verbosity: int) -> None:
    """Relay VM keeps no log."""


def set_default_logger_callback(callback: object, *settings: object, **named: object) -> None:
    """Relay VM keeps no log."""


def enable_telemetry_events() -> None:
    """Relay VM has no telemetry."""


def disable_telemetry_events() -> None:
    """Relay VM has no telemetry."""


def preload_dlls(
    cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: object = None
) -> None:
    """Relay VM needs none of these libraries."""
