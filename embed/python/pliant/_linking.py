"""What `pliant.load` binds a model's imports to."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pliant import _runtime
from pliant._errors import Error, UsageError

HostFunctions = Mapping[str, Callable[..., Any]]


@dataclass(frozen=True)
class Linking:
    libraries: list[tuple[str, _runtime.Program]]
    functions: HostFunctions
    exports: list[str]
    entry: str | None

    def __post_init__(self) -> None:
        if not isinstance(self.functions, Mapping) or not all(
            isinstance(name, str) and callable(function) for name, function in self.functions.items()
        ):
            raise UsageError(f"functions must be a dict of callables by name, not {self.functions!r}")

    def runner(self, path: Path, program: _runtime.Program, options: _runtime.ContextOptions) -> _runtime.Runner:
        try:
            return _runtime.Runner(program, options, self.libraries, dict(self.functions), self.entry)
        except Error as error:
            raise type(error)(f"{path}: {error}") from None
