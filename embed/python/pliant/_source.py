"""Source models. Importing this loads the compiler."""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from pliant import _compiler, _runtime
from pliant._errors import InputError, UnknownRankError, UsageError
from pliant._forks import ProcessLock, delaying_forks
from pliant._held_file import HeldFile
from pliant._linking import Linking
from pliant._pickling import pack
from pliant._port import GivenShape, Port, Shape, Size, dtype_named

# For each input that the model declares no rank for: its name, its rank, and its type if that is undeclared too.
Ranks = tuple[tuple[str, int, str | None], ...]


@dataclasses.dataclass(frozen=True)
class Source:
    """A source model, and how to compile it."""

    file: Path | HeldFile
    shapes: dict[str, Shape | None]
    dtypes: dict[str, str] = dataclasses.field(default_factory=dict)
    optimize: bool = True
    stateful: bool = False
    state: dict[str, str] = dataclasses.field(default_factory=dict)
    as_onnx_runtime: bool = False

    @property
    def path(self) -> Path:
        return self.file if isinstance(self.file, Path) else self.file.path

    @delaying_forks()
    def compile(self, options: _runtime.ContextOptions, linking: Linking) -> _runtime.Runner:
        program = _compiler.compile_model(
            self.file,
            self.shapes,
            self.dtypes,
            self.optimize,
            linking.libraries,
            linking.exports,
            self.stateful,
            self.state,
            self.as_onnx_runtime,
        )
        return linking.runner(self.path, program, options)


class LateRunner:
    """Stands in for a Runner where inputs have no declared rank: compiles for the ranks that each call brings."""

    def __init__(self, source: Source, options: _runtime.ContextOptions, linking: Linking) -> None:
        file = HeldFile.read(source.path)
        self._takes_types = not _compiler.declares_input_types(file)  # Of the two kinds that get here, TorchScript.
        declared = {} if self._takes_types else _compiler.onnx_declarations(file)
        file = file.with_external_data(declared.get("external_locations", ()))
        self._source = dataclasses.replace(source, file=file)
        self._options = options
        self._linking = linking
        self._compiling = ProcessLock()
        self._by_ranks: dict[Ranks, _runtime.Runner] = {}
        self._latest: Ranks | None = None
        self.metadata: dict[str, str] = declared.get("custom_metadata_map", {})
        self.exports = _exports(
            source.path, declared.get("graph_name") or "main", declared.get("functions", []), linking
        )
        self.inputs = tuple(
            dataclasses.replace(
                port,
                shape=source.shapes.get(port.name, port.shape),
                dtype=dtype_named(source.dtypes[port.name]) if port.name in source.dtypes else port.dtype,
            )
            for port in (declared["inputs"] if declared else _compiler.declared_inputs(file))
        )

    def run(
        self,
        inputs: Mapping[str, Any] | Sequence[Any],
        *,
        timeout: float | None = None,
        cancel: _runtime.Cancellation | None = None,
    ) -> list[Any]:
        ranks = self._ranks(inputs)
        runner = self._runner_for(ranks)
        self._latest = ranks
        return runner.run(inputs, timeout=timeout, cancel=cancel)

    def latest(self) -> _runtime.Runner:
        if self._latest is None:
            names = ", ".join(f'"{port.name}"' for port in self.inputs if port.shape is None)
            raise UnknownRankError(
                f"{self._source.path} declares no rank for {names}: run the model first, or give `shapes` to "
                "pliant.load"
            )
        return self._runner_for(self._latest)

    @property
    def outputs(self) -> tuple[Port, ...]:
        return self.latest().outputs

    @property
    def program(self) -> _runtime.Program:
        return self.latest().program

    def release_memory(self) -> None:
        for runner in list(self._by_ranks.values()):
            runner.release_memory()

    @delaying_forks()
    def __getstate__(self) -> dict[str, Any]:
        linking = self._linking
        if self._source.optimize:
            libraries = [(name, _compiler.with_all_targets(program)) for name, program in linking.libraries]
            linking = dataclasses.replace(linking, libraries=libraries)
        state = vars(self) | {"_by_ranks": {}, "packed": pack(self._options, linking)}
        del state["_options"], state["_linking"]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._options, self._linking = state.pop("packed").unpack()
        vars(self).update(state)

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
            if value is not None and (found := _type_and_rank(value, port)):
                ranks.append(
                    (port.name, found[1], found[0] if self._takes_types and not _is_empty_list(value) else None)
                )
        return tuple(ranks)

    def _runner_for(self, ranks: Ranks) -> _runtime.Runner:
        if ranks not in self._by_ranks:
            shapes = self._source.shapes | {name: _checked_shape(name, [None] * rank) for name, rank, _ in ranks}
            dtypes = self._source.dtypes | {name: dtype for name, _, dtype in ranks if dtype}
            source = dataclasses.replace(self._source, shapes=shapes, dtypes=dtypes)
            with self._compiling.current():
                if ranks not in self._by_ranks:
                    self._by_ranks[ranks] = source.compile(self._options, self._linking)
        return self._by_ranks[ranks]


def _exports(path: Path, main: str, functions: list[str], linking: Linking) -> tuple[str, ...]:
    """What every compilation will export, in its order."""

    def only_match(wanted: str, names: list[str]) -> str:
        found = _compiler.matching_names(wanted, names)
        if len(found) != 1:
            raise UsageError(f'{path}: expected the name of one function among {names}, found "{wanted}"')
        return found[0]

    names = [main, *dict.fromkeys(only_match(name, functions) for name in linking.exports)]
    if linking.entry is not None:
        entry = names.index(only_match(linking.entry, names))
        names[0], names[entry] = names[entry], names[0]
    return tuple(names)


def _type_and_rank(value: Any, port: Port) -> tuple[str, int] | None:
    """None for a sequence whose items do not tell one rank."""
    items = value if port.is_sequence and isinstance(value, list | tuple) else [value]
    found = [(dtype, len(shape)) for dtype, shape in (_runtime.type_and_shape(item, port.name) for item in items)]
    return found[0] if len({rank for _, rank in found}) == 1 else None


def _is_empty_list(value: Any) -> bool:
    return isinstance(value, list | tuple) and all(map(_is_empty_list, value))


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
    path: Path,
    shapes: Mapping[str, GivenShape],
    options: _runtime.ContextOptions,
    optimize: bool,
    linking: Linking,
    stateful: bool,
    state: dict[str, str],
) -> _runtime.Runner | LateRunner:
    checked: dict[str, Shape | None] = {}
    dtypes = {}
    for name, given in shapes.items():
        shape: Any = given
        if isinstance(shape, list | tuple) and len(shape) == 2 and isinstance(shape[1], list | tuple):
            dtypes[name], shape = _dtype_name(name, shape[0]), shape[1]
        checked[name] = _checked_shape(name, shape)
    source = Source(path, checked, dtypes, optimize, stateful, state)
    try:
        return source.compile(options, linking)
    except UnknownRankError:
        return LateRunner(source, options, linking)
