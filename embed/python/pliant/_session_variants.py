"""ONNX Runtime takes inputs that break the model's declarations in ways that compiled code relies on not happening."""

import functools
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from pliant._model import Model
from pliant._port import Port, Shape
from pliant._runtime import type_and_shape

Ranks = tuple[tuple[str, int], ...]

KEPT_VARIANTS = 8


class Variants:
    """Compilations of one model: with some names of sizes taken apart, and for ranks that it does not declare."""

    def __init__(self, inputs: Sequence[Port], compile_for: Callable[[dict[str, Shape]], Model]) -> None:
        self._tensors = [port for port in inputs if not (port.is_sequence or port.is_optional)]
        # Only grows, so that however the clashes vary, there is at most one compilation for each name.
        self._apart: frozenset[str] = frozenset()
        self._lock = threading.Lock()
        self._compiled = functools.lru_cache(KEPT_VARIANTS)(functools.partial(_compile, compile_for, self._tensors))
        self._latest: tuple[tuple[frozenset[str], Ranks], Model] | None = None
        self.as_declared: Model | None = None
        if all(port.shape is not None for port in self._tensors):
            self.as_declared = _compile(compile_for, self._tensors, frozenset(), ())

    def select(self, feed: Mapping[str, Any]) -> Model:
        """The compilation that takes these inputs. What else is wrong with them is for it to report."""
        clashing, ranks = self._departures(feed)
        if self.as_declared and not clashing and not ranks:
            return self.as_declared
        key = (self._apart | clashing if clashing else clashing, ranks)
        latest = self._latest
        if latest and latest[0] == key:
            return latest[1]
        with self._lock:
            model = self._compiled(*key)
            self._apart |= key[0]
            self._latest = key, model
        return model

    def _departures(self, feed: Mapping[str, Any]) -> tuple[frozenset[str], Ranks]:
        sizes: dict[str, int] = {}
        clashing, ranks = set(), []
        for port in self._tensors:
            if port.name not in feed:
                continue
            value = feed[port.name]
            shape = value.shape if isinstance(value, np.ndarray) else type_and_shape(value, port.name)[1]
            # ONNX Runtime cannot tell a scalar from an input of no declared rank, so it takes any rank for both.
            if port.shape is None or (shape and not port.shape and not port.has_default):
                ranks.append((port.name, len(shape)))
            elif len(shape) == len(port.shape):
                for name, size in zip(port.shape, shape, strict=True):
                    if isinstance(name, str) and sizes.setdefault(name, size) != size:
                        clashing.add(name)
        return frozenset(clashing), tuple(ranks)


def _compile(
    compile_for: Callable[[dict[str, Shape]], Model], tensors: list[Port], apart: frozenset[str], ranks: Ranks
) -> Model:
    shapes = {
        # The sizes of a default are not in the feed, where a clash would be seen.
        port.name: tuple(
            None if isinstance(size, str) and (size in apart or port.has_default) else size for size in port.shape
        )
        for port in tensors
        if port.shape
    }
    return compile_for(shapes | {name: (None,) * rank for name, rank in ranks})
