"""How far one result is from another."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

_MASKED = 1e30  # Models mark what to ignore with such numbers, which say nothing of the others' size.


@dataclass(frozen=True)
class Agreement:
    holds: bool
    text: str
    error: float = math.inf


_EQUAL = Agreement(True, "equal", 0)


def describe(value: Any) -> str:
    if isinstance(value, np.ndarray):
        return f"{'str' if value.dtype.kind in 'OU' else value.dtype}{list(value.shape)}"
    if isinstance(value, list | dict):
        return f"a {'sequence' if isinstance(value, list) else 'map'} of {len(value)}"
    return "no value"


def agreement(found: Any, expected: Any, tolerance: float) -> Agreement:
    """`found` is Pliant's. Of a sequence, this tells of the item that is furthest off."""
    if describe(found) != describe(expected):
        return Agreement(False, f"Pliant gives {describe(found)}, and ONNX Runtime {describe(expected)}")
    if isinstance(expected, list):
        items = [agreement(ours, theirs, tolerance) for ours, theirs in zip(found, expected, strict=True)]
        return max(items, key=lambda item: (not item.holds, item.error), default=_EQUAL)
    if isinstance(expected, dict):
        if keys := found.keys() ^ expected.keys():
            return Agreement(False, f"only one of them has the key {min(keys)!r}")
        return agreement(np.array([found[key] for key in expected]), np.array(list(expected.values())), tolerance)
    if expected is None:
        return _EQUAL
    if expected.dtype.kind == "f":
        # A half's last bit is worth more than the usual tolerance.
        return _of_floats(found, expected, max(tolerance, 4 * float(np.finfo(expected.dtype).eps)))
    wrong = np.asarray(found != expected)
    return _failure(found, expected, wrong, int(wrong.argmax())) if wrong.any() else _EQUAL


def _of_floats(found: NDArray[Any], expected: NDArray[Any], tolerance: float) -> Agreement:
    """An element is measured against its own size plus the mean size, as one near 0 has the rounding of its terms."""
    same = (found == expected) | (np.isnan(found) & np.isnan(expected))
    if same.all():
        return _EQUAL
    with np.errstate(all="ignore"):
        sizes = np.abs(expected.astype(np.float64))
        ordinary = sizes[sizes < min(_MASKED, float(np.finfo(expected.dtype).max))]
        distances = np.where(same, 0, np.abs(found.astype(np.float64) - expected))
        errors = np.where(same, 0, distances / (sizes + (ordinary.mean() if ordinary.size else 0)))
    errors = np.where(np.isnan(errors), np.inf, errors)
    if errors.max() <= tolerance:
        return Agreement(
            True, f"relative error {errors.max():.1e}, largest difference {distances.max():.1e}", errors.max()
        )
    return _failure(found, expected, errors > tolerance, int(errors.argmax()))


def _failure(found: NDArray[Any], expected: NDArray[Any], wrong: NDArray[np.bool_], worst: int) -> Agreement:
    place = [int(index) for index in np.unravel_index(worst, expected.shape)]
    values = f"Pliant gives {found.flat[worst]!s}, and ONNX Runtime {expected.flat[worst]!s}"
    return Agreement(False, f"{np.count_nonzero(wrong)} of {wrong.size} elements differ; at {place} {values}")
