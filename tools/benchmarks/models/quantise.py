"""Quantises a float model with ONNX Runtime's own tools, as its users do."""

import logging
import shutil
from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..compare import Feeds
from ..peers import import_onnxruntime


class Calibration:
    """What ONNX Runtime calls a CalibrationDataReader."""

    def __init__(self, samples: Iterable[Feeds]) -> None:
        self.samples = iter(samples)

    def get_next(self) -> Feeds | None:
        return next(self.samples, None)


def quantiser() -> Any:
    import_onnxruntime()
    from onnxruntime import quantization

    logging.getLogger().setLevel(logging.ERROR)
    return quantization


def statically(source: Path, target: Path, form: str, samples: Iterable[Feeds]) -> None:
    """`form` is QDQ or QOperator. Activations are uint8, with which ONNX Runtime is fastest."""
    tools = quantiser()
    with TemporaryDirectory() as folder:
        prepared = Path(folder, source.name)
        tools.quant_pre_process(source, prepared, skip_symbolic_shape=True)
        tools.quantize_static(
            prepared,
            target,
            Calibration(samples),
            quant_format=tools.QuantFormat[form],
            per_channel=True,
            activation_type=tools.QuantType.QUInt8,
        )


def dynamically(source: Path, target: Path) -> None:
    """With the tool's defaults: int8 weights, and one scale for each tensor."""
    with TemporaryDirectory() as folder:
        # The tool writes a file beside its input.
        copy = Path(folder, source.name)
        shutil.copyfile(source, copy)
        quantiser().quantize_dynamic(copy, target)
