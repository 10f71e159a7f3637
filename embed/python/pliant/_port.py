"""The description of a model's inputs and outputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from pliant._errors import UnsupportedError
from pliant._forks import delaying_forks

Size = int | str | None
Shape = tuple[Size, ...]
GivenShape = Sequence[Size] | tuple[DTypeLike, Sequence[Size]]


@dataclass(frozen=True)
class Port:
    """An input or output of a model. For a sequence, `dtype` and `shape` are those of each item."""

    name: str
    dtype: np.dtype[Any]
    """`object` for strings; from ml_dtypes for the narrow types that numpy lacks."""
    shape: Shape | None
    """Such as ("seq", "batch", 200), with None for an unknown size. None itself if the rank varies."""
    is_sequence: bool = False
    is_optional: bool = False
    has_default: bool = False
    """Whether the model has a value of its own for this input, which it takes unless it is given another."""
    key_dtype: np.dtype[Any] | None = None
    """For a map, or a sequence of maps. Then `dtype` is that of the values, and `shape` has the number of entries."""


def dtype_named(name: str) -> np.dtype[Any]:
    if name in np.sctypeDict:
        return np.dtype(name)
    try:
        with delaying_forks():
            import ml_dtypes
    except ImportError as error:
        raise UnsupportedError(f"arrays of {name} need the package ml_dtypes") from error
    dtype: np.dtype[Any] = np.dtype(getattr(ml_dtypes, name))
    return dtype


def make_port(
    name: str,
    dtype: str,
    shape: Shape | None,
    is_sequence: bool,
    is_optional: bool,
    has_default: bool,
    keys: str | None,
) -> Port:
    """How the extension modules make one."""
    return Port(
        name, dtype_named(dtype), shape, is_sequence, is_optional, has_default, dtype_named(keys) if keys else None
    )
