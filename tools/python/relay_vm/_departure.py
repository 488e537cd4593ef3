"""Whether a tensor differs from the expected one by more than rounding explains."""

import numpy as np

from ._tensors import Array

# Attention masks hold such numbers, and they must not set the scale of the others.
MASK_MAGNITUDE = 1e30


def is_float(array: Array) -> bool:
    return array.dtype.kind == "f" or array.dtype.name == "bfloat16"


def holds_nan(value: object) -> bool:
    return isinstance(value, np.ndarray) and is_float(value) and bool(np.isnan(value).any())


def _float_errors(got: Array, expected: Array) -> Array:
    """Relative to each expected magnitude plus the tensor's typical one. Equal NaNs are no error."""
    ours, theirs = got.astype(np.float64), expected.astype(np.float64)
    ordinary = theirs[np.abs(theirs) < MASK_MAGNITUDE]
    typical = np.sqrt(np.mean(np.square(ordinary))) if ordinary.size else 0.0
    with np.errstate(all="ignore"):
        errors = np.abs(ours - theirs) / (np.abs(theirs) + typical + 1e-6)
    same = (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))
    return np.where(same, 0, np.nan_to_num(errors, nan=np.inf, posinf=np.inf))


def departure(got: object, expected: Array, rtol: float | None) -> str | None:
    """What is wrong, or None."""
    if not isinstance(got, np.ndarray):
        return "it is no tensor"
    if (got.shape, got.dtype) != (expected.shape, expected.dtype):
        return f"it is {got.dtype}{list(got.shape)}, not {expected.dtype}{list(expected.shape)}"
    if is_float(got):
        errors = _float_errors(got, expected)
        wrong = errors > ((1e-2 if got.itemsize == 2 else 1e-3) if rtol is None else rtol)
    else:
        errors = np.abs(got.astype(np.float64) - expected.astype(np.float64))
        wrong = got != expected
    if not wrong.any():
        return None
    worst = np.unravel_index(np.argmax(np.where(wrong, errors, -1)), got.shape)
    return (
        f"{wrong.sum()} of its {got.size} elements differ, most at {list(map(int, worst))}, "
        f"where it is {got[worst]!s}, not {expected[worst]!s}"
    )
