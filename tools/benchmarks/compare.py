"""The one rule by which results are compared with expected values."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Feeds = dict[str, Array]

# Two right implementations round differently, so one's error is only about the size of the other's.
ROUNDING_MARGIN = 2.0


def read_arrays(path: Path) -> Feeds:
    with np.load(path) as archive:
        return dict(archive)


def write_arrays(path: Path, arrays: Feeds) -> None:
    np.savez(path, allow_pickle=False, **arrays)


def close(got: Array, expected: Array) -> Array:
    """Floats may differ by a share of their own size plus a share of the tensor's largest value."""
    if expected.dtype.kind != "f":
        return np.asarray(got == expected)
    own, largest = (1e-2, 2e-3) if expected.dtype == np.float16 else (1e-3, 5e-5)
    peak = float(np.max(np.abs(expected), where=np.isfinite(expected), initial=0))
    return np.asarray(np.isclose(got, expected, own, 1e-7 + largest * peak, equal_nan=True))


def type_mismatch(got: Sequence[Array], expected: Sequence[Array]) -> str | None:
    """How the results differ in number, shape or element type, or None."""
    if len(got) != len(expected):
        return f"{len(got)} outputs instead of {len(expected)}"
    for i, (a, b) in enumerate(zip(got, expected, strict=True)):
        if a.shape != b.shape or a.dtype != b.dtype:
            return f"output {i} is {a.dtype}{a.shape} instead of {b.dtype}{b.shape}"
    return None


def mismatch(got: Sequence[Array], expected: Sequence[Array]) -> str | None:
    """How the results differ, or None."""
    if problem := type_mismatch(got, expected):
        return problem
    for i, (a, b) in enumerate(zip(got, expected, strict=True)):
        wrong = np.flatnonzero(~close(a, b))
        if wrong.size:
            first = wrong[0]
            return (
                f"output {i}: {wrong.size} of {b.size} values differ, "
                f"first at {first}: {a.flat[first]!s} instead of {b.flat[first]!s}"
            )
    return None


def largest_error(got: Sequence[Array], expected: Sequence[Array]) -> float:
    pairs = zip(got, expected, strict=True)
    return float(np.max([np.abs(a.astype(np.float64) - b).max(initial=0) for a, b in pairs]))


def relative_error(got: Sequence[Array], expected: Sequence[Array]) -> float:
    """The worst output's error, as the ratio of Euclidean norms."""
    errors = [
        np.linalg.norm(a.astype(np.float64) - b) / (np.linalg.norm(b.astype(np.float64)) or 1.0)
        for a, b in zip(got, expected, strict=True)
    ]
    return float(np.max(errors))
