"""Descriptions of where a tensor is. Only the CPU can hold one."""

from enum import IntEnum
from typing import NamedTuple, Self

from ._errors import InvalidArgument


class OrtAllocatorType(IntEnum):
    INVALID = -1
    ORT_DEVICE_ALLOCATOR = 0
    ORT_ARENA_ALLOCATOR = 1


class OrtMemType(IntEnum):
    CPU_INPUT = -2
    CPU_OUTPUT = -1
    CPU = -1
    DEFAULT = 0


class OrtMemoryInfo(NamedTuple):
    name: str
    allocator_type: OrtAllocatorType
    device_id: int
    mem_type: OrtMemType


class OrtArenaCfg:
    """Settings of ONNX Runtime's allocator, which have no effect."""

    def __init__(self, *settings: object) -> None:
        self._settings = settings


def create_and_register_allocator(memory_info: OrtMemoryInfo, settings: OrtArenaCfg | None) -> None:
    """Sessions have no allocator to share."""
    require_cpu(memory_info.name)


class OrtDevice:
    def __init__(self, device_type: int = 0, memory_type: int = 0, device_id: int = 0) -> None:
        require_cpu("cpu" if device_type == self.cpu() else f"number {device_type}")
        self._id = device_id

    @classmethod
    def make(cls, ort_device_name: str, device_id: int, vendor_id: int = -1) -> Self:
        require_cpu(ort_device_name)
        return cls(device_id=device_id)

    @staticmethod
    def cpu() -> int:
        return 0

    @staticmethod
    def default_memory() -> int:
        return 0

    def device_type(self) -> int:
        return self.cpu()

    def device_id(self) -> int:
        return self._id

    def _get_c_device(self) -> Self:
        return self


def require_cpu(device: str | OrtDevice) -> None:
    if not isinstance(device, OrtDevice) and str(device).lower() != "cpu":
        raise InvalidArgument(f"Relay VM has only the device cpu, not {device}")
