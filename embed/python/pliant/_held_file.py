"""A source model that can be compiled again later, whatever becomes of its files."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

from pliant import _compiler
from pliant._runtime import FileBytes


@dataclass(frozen=True)
class HeldFile:
    """What a file held when it was loaded. The compiler takes it in place of a path, and it can be pickled."""

    path: Path
    """For errors, and for finding external data that is not held."""
    content: FileBytes
    external_data: dict[str, FileBytes] | None = None

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls(path, FileBytes.read(path))

    def with_external_data(self, locations: Iterable[str]) -> Self:
        if self.external_data is not None:
            return self
        return replace(self, external_data={name: _compiler.external_data(self.path, name) for name in locations})
