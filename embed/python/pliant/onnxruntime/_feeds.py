"""Converts the values that ONNX Runtime takes as inputs, and Pliant's own `run` does not."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from pliant._errors import InputError
from pliant._port import Port
from pliant.onnxruntime._values import OrtValue


def as_arrays(feed: Mapping[str, Any], ports: Mapping[str, Port]) -> dict[str, Any]:
    if not isinstance(feed, Mapping):
        raise InputError(f"expected a dict of inputs by name, found {type(feed).__name__}")
    arrays = {}
    for name, given in feed.items():
        value = given._content if isinstance(given, OrtValue) else given
        if value is not None:
            port = ports.get(name)
            arrays[name] = _as_array(value, port) if port and not port.is_sequence else value
    return arrays


def _as_array(value: Any, port: Port) -> Any:
    if isinstance(value, list | tuple):
        try:
            value = np.array(value, port.dtype)
        except (OverflowError, TypeError, ValueError) as error:
            raise InputError(f'input "{port.name}": expected lists of {port.dtype}, but: {error}') from None
    if port.dtype == object and isinstance(value, np.ndarray) and value.dtype == object:
        return np.array([_as_text(item, port) for item in value.flat], object).reshape(value.shape)
    return value


def _as_text(item: object, port: Port) -> str | bytes:
    """ONNX Runtime takes any object among strings, such as a number or None, for what it prints as."""
    if isinstance(item, list | tuple):
        raise InputError(f'input "{port.name}": expected lists of strings, but they differ in length or depth')
    return item if isinstance(item, str | bytes) else str(item)
