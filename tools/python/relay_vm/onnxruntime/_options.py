"""Options of sessions and of runs. What would change a result or write a file is honoured or refused."""

import contextlib
import copy
import operator
import os
from collections.abc import Sequence
from enum import IntEnum
from pathlib import Path
from typing import Any, NoReturn, Self

import numpy as np

from .._compile import Overrides
from .._runtime import Handle, VMEngine
from .._tensors import to_tensor
from . import _errors
from ._errors import InvalidArgument
from ._values import OrtValue

DATA_FOLDER_ENTRY = "session.model_external_initializers_file_folder_path"
# Entries that are refused unless they are empty or "0". ONNX Runtime's others tune its own speed, memory and
# rewrites of the graph, or concern other providers.
REFUSED_ENTRIES = {
    "ep.context_enable": "writes a compiled model",
    "mlas.enable_gemm_fastmath_arm64_bfloat16": 'rounds to bfloat16, as compute="bf16" does here',
    "optimization.enable_cast_chain_elimination": "leaves out roundings",
    "optimization.enable_gelu_approximation": "approximates Gelu",
    "session.collect_node_memory_stats_to_file": "writes a file",
    "session.debug_layout_transformation": "writes models to files",
    "session.disable_cpu_ep_fallback": "forbids the CPU",
    "session.enable_dq_matmulnbits_fusion": "may round activations",
    "session.enable_profiling": "writes a file, as the attribute enable_profiling does here",
    "session.enable_quant_qdq_cleanup": "leaves out roundings",
    "session.optimized_model_filepath": "writes ONNX Runtime's own form of the model",
    "session.set_denormal_as_zero": "takes the smallest floats for zero",
}


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(IntEnum):
    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


def refuse(what: str) -> NoReturn:
    raise _errors.NotImplemented(f"Relay VM does not support {what}")


def _entry(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise _errors.NotFound(f"the options have no entry {key!r}")
    return entries[key]


def _length(axis: str, length: int) -> int:
    if not 0 <= operator.index(length) < 2**63:
        raise InvalidArgument(f"the dimension {axis} cannot have the size {length}")
    return operator.index(length)


def _check_counts(names: Sequence[str], *others: Sequence[Any]) -> None:
    if any(len(other) != len(names) for other in others):
        raise InvalidArgument(
            f"there are {len(names)} names, so each other list needs as many items"
        )


class SessionOptions:
    """Any attribute may be set. A session takes a copy."""

    intra_op_num_threads = 0
    use_per_session_threads = True
    graph_optimization_level = GraphOptimizationLevel.ORT_ENABLE_ALL
    enable_profiling = False
    profile_file_prefix = "onnxruntime_profile_"
    optimized_model_filepath = ""

    # These have no effect.
    inter_op_num_threads = 0
    execution_mode = ExecutionMode.ORT_SEQUENTIAL
    execution_order = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena = True
    enable_mem_pattern = True
    enable_mem_reuse = True
    use_deterministic_compute = False
    logid = ""
    log_severity_level = -1
    log_verbosity_level = 0

    def __init__(self) -> None:
        self._entries: dict[str, str] = {}
        self._lengths_by_name: dict[str, int] = {}
        self._lengths_by_denotation: dict[str, int] = {}
        self._initializers: dict[str, Handle] = {}
        self._data_files: dict[str, Handle] = {}
        self._is_load_cancelled = False

    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update({name: copy.copy(value) for name, value in vars(self).items()})
        return other

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)

    def add_free_dimension_override_by_name(self, name: str, length: int) -> None:
        self._lengths_by_name[name] = _length(name, length)

    def add_free_dimension_override_by_denotation(self, denotation: str, length: int) -> None:
        self._lengths_by_denotation[denotation.lower()] = _length(denotation, length)

    def add_initializer(self, name: str, value: OrtValue) -> None:
        if name in self._initializers:
            raise InvalidArgument(f"the initializer {name!r} is given twice")
        self._initializers[name] = to_tensor(value.numpy())

    def add_external_initializers(self, names: Sequence[str], values: Sequence[OrtValue]) -> None:
        _check_counts(names, values)
        for name, value in zip(names, values, strict=True):
            self.add_initializer(name, value)

    def add_external_initializers_from_files_in_memory(
        self, names: Sequence[str], buffers: Sequence[Any], lengths: Sequence[int]
    ) -> None:
        _check_counts(names, buffers, lengths)
        for name, buffer, length in zip(names, buffers, lengths, strict=True):
            data = np.frombuffer(buffer, np.uint8)
            if not 0 <= length <= data.size:
                raise InvalidArgument(f"the file {name!r} is given {data.size} bytes, not {length}")
            self._data_files[name] = to_tensor(data[:length])

    def set_load_cancellation_flag(self, value: bool) -> None:
        """A session that is made while this is set fails."""
        self._is_load_cancelled = value

    def has_providers(self) -> bool:
        return False

    def register_custom_ops_library(self, path: object) -> NoReturn:
        refuse("libraries of custom operators")

    def _check(self) -> None:
        if self._is_load_cancelled:
            raise _errors.ModelLoadCanceled("the options cancel the model's loading")
        if self.optimized_model_filepath:
            refuse(
                "optimized_model_filepath: it has no optimised ONNX model to write\n"
                "  compiled models are cached, and session.executable.save(path) writes one"
            )
        for key, effect in REFUSED_ENTRIES.items():
            if self._entries.get(key, "0") not in ("", "0"):
                refuse(f"the entry {key}, which {effect}")

    def _overrides(self) -> Overrides:
        folder = self._entries.get(DATA_FOLDER_ENTRY)
        return Overrides(
            lengths_by_name=self._lengths_by_name,
            lengths_by_denotation=self._lengths_by_denotation,
            initializers=self._initializers,
            data_files=self._data_files,
            data_folder=os.fsencode(Path(folder).absolute()) if folder else b"",
        )


class RunOptions:
    """Setting `terminate`, from any thread, ends the runs that were given these options."""

    # These have no effect.
    logid = ""
    log_severity_level = -1
    log_verbosity_level = 0
    only_execute_path_to_fetches = False

    def __init__(self) -> None:
        self._entries: dict[str, str] = {}
        self._terminate = False
        # Whoever takes an engine out of this set decides its fate: see Program.
        self._running: set[VMEngine] = set()

    @property
    def terminate(self) -> bool:
        return self._terminate

    @terminate.setter
    def terminate(self, value: bool) -> None:
        self._terminate = bool(value)
        with contextlib.suppress(KeyError):
            while value:
                self._running.pop().cancel_for_good()

    def add_run_config_entry(self, key: str, value: str) -> None:
        """ONNX Runtime's entries concern its memory and other providers."""
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        return _entry(self._entries, key)

    def add_active_adapter(self, adapter: object) -> NoReturn:
        refuse("LoRA adapters; feed their tensors as inputs")
