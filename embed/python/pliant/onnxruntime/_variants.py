"""ONNX Runtime takes inputs that break the model's declarations in ways that compiled code relies on not happening."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from pliant._errors import InputError
from pliant._forks import ProcessLock
from pliant._port import Port, Shape
from pliant._runtime import Runner, type_and_shape

# The inputs that come in another shape than they declare, with their rank. None stands for items of several ranks.
Ranks = tuple[tuple[str, int | None], ...]
Compile = Callable[[dict[str, Shape | None]], Runner]

KEPT_VARIANTS = 8


def can_depart(inputs: Sequence[Port]) -> bool:
    """Whether any feed could need another compilation than the declared one."""
    names = [size for port in inputs if _is_tensor(port) for size in port.shape or () if isinstance(size, str)]
    return len(set(names)) < len(names) or any(
        port.shape is not None if port.is_sequence else _takes_any_rank(port) for port in inputs
    )


class Variants:
    """Compilations of one model: with some names of sizes taken apart, and for shapes that it does not declare."""

    def __init__(self, inputs: Sequence[Port], compile_for: Compile) -> None:
        self._inputs = inputs
        self.as_declared: Runner | None = None
        if all(port.shape is not None for port in inputs if _is_tensor(port)):
            self.as_declared = _compile(compile_for, inputs, frozenset(), ())
        # Only grows, so that however the clashes vary, there is at most one compilation for each name.
        self._apart: frozenset[str] = frozenset()
        self._compiling = ProcessLock()
        self._latest: tuple[tuple[frozenset[str], Ranks], Runner] | None = None
        if can_depart(inputs):  # If not, the source model is not worth its memory.
            self._compiled = functools.lru_cache(KEPT_VARIANTS)(functools.partial(_compile, compile_for, inputs))

    def select(self, feed: Mapping[str, Any]) -> Runner:
        """The compilation that takes these inputs. What else is wrong with them is for it to report."""
        clashing, ranks = self._departures(feed)
        if self.as_declared and not clashing and not ranks:
            return self.as_declared
        key = (self._apart | clashing if clashing else clashing, ranks)
        latest = self._latest
        if latest and latest[0] == key:
            return latest[1]
        with self._compiling.current():
            runner = self._compiled(*key)
            self._apart |= key[0]
            self._latest = key, runner
        return runner

    def _departures(self, feed: Mapping[str, Any]) -> tuple[frozenset[str], Ranks]:
        sizes: dict[str, int] = {}
        clashing = set()
        ranks: list[tuple[str, int | None]] = []
        for port in self._inputs:
            if port.name not in feed:
                if _is_tensor(port) and port.shape is None:
                    raise InputError(f'input "{port.name}" is missing; the feed has {list(feed)}')
            elif port.is_sequence:
                ranks += _departure_of_items(port, feed[port.name])
            else:
                shape = _shape_of(feed[port.name], port)
                if _takes_any_rank(port) and (shape or port.shape is None):
                    ranks.append((port.name, len(shape)))
                elif _is_tensor(port) and port.shape and len(shape) == len(port.shape):
                    for name, size in zip(port.shape, shape, strict=True):
                        if isinstance(name, str) and sizes.setdefault(name, size) != size:
                            clashing.add(name)
        return frozenset(clashing), tuple(ranks)


def _is_tensor(port: Port) -> bool:
    return not (port.is_sequence or port.is_optional)


def _takes_any_rank(port: Port) -> bool:
    """And needs compiling for it. ONNX Runtime cannot tell a scalar from an input of no declared rank."""
    return not port.is_optional if port.shape is None else not port.shape


def _shape_of(value: Any, port: Port) -> tuple[int, ...]:
    return value.shape if isinstance(value, np.ndarray) else type_and_shape(value, port.name)[1]


def _departure_of_items(port: Port, items: Any) -> Ranks:
    """ONNX Runtime compares neither the sizes nor the rank of a sequence's items with the declared ones."""
    if port.shape is None or not isinstance(items, list | tuple):
        return ()
    shapes = {_shape_of(item, port) for item in items}
    if all(_fits(shape, port.shape) for shape in shapes):
        return ()
    ranks = {len(shape) for shape in shapes}
    return ((port.name, ranks.pop() if len(ranks) == 1 else None),)


def _fits(shape: tuple[int, ...], declared: Shape) -> bool:
    return len(shape) == len(declared) and all(
        size == wanted for size, wanted in zip(shape, declared, strict=True) if isinstance(wanted, int)
    )


def _compile(compile_for: Compile, inputs: Sequence[Port], apart: frozenset[str], ranks: Ranks) -> Runner:
    shapes: dict[str, Shape | None] = {
        # The sizes of a default are not in the feed, where a clash would be seen.
        port.name: tuple(
            None if isinstance(size, str) and (size in apart or port.has_default) else size for size in port.shape
        )
        for port in inputs
        if port.shape and _is_tensor(port)
    }
    return compile_for(shapes | {name: None if rank is None else (None,) * rank for name, rank in ranks})
