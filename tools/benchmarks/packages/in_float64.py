"""Runs a job with its models in float64, to tell rounding from a fault. It takes the arguments of `jobs`."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from ..compare import Array, Feeds
from ..float64 import run_in_float64
from . import jobs


def run(session: Any, wanted: Sequence[str] | None, feeds: Feeds) -> list[Array]:
    names = [output.name for output in session.get_outputs()]
    exact = run_in_float64(Path(session._model_path), feeds)
    rounded = [x.astype(np.float32) if x.dtype == np.float64 else x for x in exact]
    return [rounded[names.index(name)] for name in wanted or names]


if __name__ == "__main__":
    onnxruntime.InferenceSession.run = run
    jobs.main(*sys.argv[1:])
