from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any

from pliant._port import Port

version: str
max_rank: int
max_size: int

def is_executable_file(path: str | PathLike[str], /) -> bool: ...

class Program:
    @staticmethod
    def load(path: str | PathLike[str], /) -> Program: ...
    def save(self, path: str | PathLike[str], /) -> None: ...
    @property
    def exports(self) -> tuple[str, ...]: ...

class ContextOptions:
    def __init__(self, threads: int | None, memory_limit: int | None) -> None: ...

class Runner:
    def __init__(
        self,
        program: Program,
        options: ContextOptions,
        libraries: list[tuple[str, Program]],
        functions: dict[str, Callable[..., Any]],
        entry: str | None,
    ) -> None: ...
    def run(self, inputs: Mapping[str, Any] | Sequence[Any], timeout: float | None = None) -> list[Any]: ...
    @property
    def program(self) -> Program: ...
    @property
    def inputs(self) -> tuple[Port, ...]: ...
    @property
    def outputs(self) -> tuple[Port, ...]: ...
