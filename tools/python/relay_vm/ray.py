"""Batch inference with Ray Data. It needs the package ray."""

import secrets
from collections.abc import Mapping
from typing import Any

import numpy as np
import ray

from . import Error, Executable, InferenceSession, SessionOptions, load
from ._tensors import Array, StrPath

__all__ = ["Predictor"]


def worker_cpus() -> int:
    """The whole CPUs that Ray has assigned to this worker: at least 1, or 0 outside a worker."""
    if (
        not ray.is_initialized()
        or (context := ray.get_runtime_context()).worker.mode != ray.WORKER_MODE
    ):
        return 0
    return max(1, int(context.get_assigned_resources().get("CPU", 1)))


class Predictor:
    """A class for `Dataset.map_batches`. Each worker loads the executable once.

    Columns feed the inputs of the same name, or those that `columns` maps to them. The outputs
    join the batch as columns. `model` is an Executable, or a .rvm file that every worker can read.
    """

    def __init__(
        self, model: Executable | StrPath, columns: Mapping[str, str] | None = None
    ) -> None:
        options = SessionOptions()
        options.intra_op_num_threads = self.threads = worker_cpus()
        executable = model if isinstance(model, Executable) else load(model)
        # With one seed, every worker would draw the same random numbers.
        self.session = InferenceSession(executable, options, seed=secrets.randbits(64))
        self._columns = {port.name: port.name for port in self.session.get_inputs()}
        self._columns.update(columns or {})
        self._outputs = [port.name for port in self.session.get_outputs()]

    def __call__(self, batch: Mapping[str, Array]) -> dict[str, Any]:
        feed = {}
        for name, column in self._columns.items():
            if column not in batch:
                raise Error(f"the batch has no column {column!r}; it has {', '.join(batch)}")
            rows = batch[column]
            # A column of lists, as Parquet stores vectors, arrives as an array of arrays.
            if rows.dtype == object and len({np.shape(row) for row in rows}) > 1:
                raise Error(f"the rows of the column {column!r} differ in shape; pad them first")
            feed[name] = np.stack(list(rows)) if rows.dtype == object else rows
        return {**batch, **dict(zip(self._outputs, self.session.run(None, feed), strict=True))}
