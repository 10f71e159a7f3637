"""Source models. Importing this loads the compiler."""

import dataclasses
import re
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pliant import _compiler, _runtime
from pliant._errors import InputError, UnknownRankError, UsageError
from pliant._linking import Linking
from pliant._port import GivenShape, Port, Shape, Size, dtype_named

# For each input that the model declares no rank for: its name, its rank, and its type if that is undeclared too.
Ranks = tuple[tuple[str, int, str | None], ...]


class LateRunner:
    """Stands in for a Runner where inputs have no declared rank: compiles for the ranks that each call brings."""

    def __init__(
        self,
        path: Path,
        shapes: dict[str, Shape],
        dtypes: dict[str, str],
        options: _runtime.ContextOptions,
        optimize: bool,
        linking: Linking,
    ) -> None:
        self._path = path.absolute()
        self._shapes = shapes
        self._dtypes = dtypes
        self._takes_types = not _compiler.declares_input_types(path)
        self._options = options
        self._optimize = optimize
        self._linking = linking
        self._lock = threading.Lock()
        self._by_ranks: dict[Ranks, _runtime.Runner] = {}
        self._latest: _runtime.Runner | None = None
        self.inputs = tuple(
            dataclasses.replace(
                port,
                shape=shapes.get(port.name, port.shape),
                dtype=dtype_named(dtypes[port.name]) if port.name in dtypes else port.dtype,
            )
            for port in _compiler.declared_inputs(path)
        )

    def run(self, inputs: Mapping[str, Any] | Sequence[Any], timeout: float | None = None) -> list[Any]:
        ranks = self._ranks(inputs)
        runner = self._by_ranks.get(ranks) or self._compile(ranks)
        self._latest = runner
        return runner.run(inputs, timeout)

    @property
    def outputs(self) -> tuple[Port, ...]:
        return self._latest_runner().outputs

    @property
    def program(self) -> _runtime.Program:
        return self._latest_runner().program

    def _ranks(self, inputs: Mapping[str, Any] | Sequence[Any]) -> Ranks:
        if isinstance(inputs, list | tuple):
            inputs = {port.name: value for port, value in zip(self.inputs, inputs, strict=False)}
        if not isinstance(inputs, Mapping):
            raise InputError(
                f"inputs must be a dict by name or a list by position, not of type {type(inputs).__name__}"
            )
        ranks = []
        for port in self.inputs:
            if port.shape is not None:
                continue
            value = inputs.get(port.name)
            if value is None and not (port.has_default or port.is_optional):
                names = ", ".join(f'"{other.name}"' for other in self.inputs)
                raise InputError(f'input "{port.name}" is missing; the model has the inputs {names}')
            if value is not None and (rank := _rank_of(value, port)) is not None:
                example = value[0] if port.is_sequence else value
                ranks.append((port.name, rank, np.asarray(example).dtype.name if self._takes_types else None))
        return tuple(ranks)

    def _compile(self, ranks: Ranks) -> _runtime.Runner:
        with self._lock:
            if ranks not in self._by_ranks:
                shapes = self._shapes | {name: _checked_shape(name, [None] * rank) for name, rank, _ in ranks}
                dtypes = self._dtypes | {name: dtype for name, _, dtype in ranks if dtype}
                self._by_ranks[ranks] = _compiled(
                    self._path, shapes, dtypes, self._options, self._optimize, self._linking
                )
            return self._by_ranks[ranks]

    def _latest_runner(self) -> _runtime.Runner:
        if self._latest is None:
            names = ", ".join(f'"{port.name}"' for port in self.inputs if port.shape is None)
            raise UnknownRankError(
                f"{self._path} declares no rank for {names}: run the model first, or give `shapes` to pliant.load"
            )
        return self._latest


def _compiled(
    path: Path,
    shapes: dict[str, Shape],
    dtypes: dict[str, str],
    options: _runtime.ContextOptions,
    optimize: bool,
    linking: Linking,
) -> _runtime.Runner:
    program = _compiler.compile_model(path, shapes, dtypes, optimize, linking.libraries, linking.exports)
    return linking.runner(path, program, options)


def _rank_of(value: Any, port: Port) -> int | None:
    """None for a sequence whose items do not tell one."""
    items = value if port.is_sequence and isinstance(value, list | tuple) else [value]
    try:
        ranks = {np.ndim(item) for item in items}
    except ValueError as error:
        raise InputError(f'input "{port.name}" is not an array: {error}') from error
    return ranks.pop() if len(ranks) == 1 else None


def _checked_shape(name: str, shape: Sequence[Size]) -> Shape:
    if not isinstance(shape, list | tuple) or len(shape) > _runtime.max_rank:
        raise UsageError(f'the shape of "{name}" must be a tuple of up to {_runtime.max_rank} sizes, not {shape!r}')
    sizes: list[Size] = []
    for size in shape:
        if size is None or isinstance(size, str):
            sizes.append(None if size == "?" else size)
        elif isinstance(size, int | np.integer) and -1 <= size <= _runtime.max_size:
            sizes.append(None if size == -1 else int(size))
        else:
            raise UsageError(f'the shape of "{name}" has {size!r}, where a size, a name or None belongs')
    return tuple(sizes)


def _dtype_name(name: str, dtype: Any) -> str:
    """numpy's name for a type that is given as numpy, PyTorch or the command line would give it."""
    short = re.fullmatch(r"(bf|f|i|u)(8|16|32|64)", dtype) if isinstance(dtype, str) else None
    if short:
        return {"bf": "bfloat", "f": "float", "i": "int", "u": "uint"}[short[1]] + short[2]
    if type(dtype).__module__ == "torch":
        dtype = str(dtype).removeprefix("torch.")
    try:
        return (dtype_named(dtype) if isinstance(dtype, str) else np.dtype(dtype)).name
    except (TypeError, AttributeError):
        raise UsageError(f'the shape of "{name}" comes with {dtype!r}, which is not an element type') from None


def open_source(
    path: Path, shapes: Mapping[str, GivenShape], options: _runtime.ContextOptions, optimize: bool, linking: Linking
) -> _runtime.Runner | LateRunner:
    checked, dtypes = {}, {}
    for name, given in shapes.items():
        shape: Any = given
        if isinstance(shape, list | tuple) and len(shape) == 2 and isinstance(shape[1], list | tuple):
            dtypes[name], shape = _dtype_name(name, shape[0]), shape[1]
        checked[name] = _checked_shape(name, shape)
    try:
        return _compiled(path, checked, dtypes, options, optimize, linking)
    except UnknownRankError:
        return LateRunner(path, checked, dtypes, options, optimize, linking)
