"""What PyTorch's three ways to write a module to a file have in common, and the simplest of them."""

import contextlib
import dataclasses
import io
import warnings
import weakref
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from pathlib import Path
from typing import Any

import torch

from pliant import _runtime
from pliant._forks import delaying_forks
from pliant._model import Model, load
from pliant.torch._examples import Example

# What it costs a model that an int or float argument may take only some values, or only the example's.
GUARDED, FIXED = 1, 2


class RouteError(Exception):
    """One route does not suit the module, and another may."""


@dataclasses.dataclass
class Candidate:
    """What a route makes of a module."""

    model: Model
    lost_numbers: int = 0
    """The sum of GUARDED or FIXED over the arguments that are."""
    trials: list[Example] = dataclasses.field(default_factory=list)
    """Further inputs on which it must not differ from the module."""
    frozen_lines: list[str] = dataclasses.field(default_factory=list)
    """At which tracing took a value for a constant."""
    refusal: str | None = None
    """The model's error at a size that the module accepts."""

    def shortfall(self) -> tuple[int, bool]:
        return self.lost_numbers, self.refusal is not None


@dataclasses.dataclass
class Conversion:
    """What the routes share while they are tried on one example."""

    example: Example
    path: Path
    tolerance: float
    options: Mapping[str, Any]
    edges: list[Example] = dataclasses.field(default_factory=list)
    """Sizes at which the module may go another way than for the example. A route adds those that it finds."""
    _sources: MutableMapping[Model, bytes] = dataclasses.field(default_factory=weakref.WeakKeyDictionary)
    """The file of each model that is still a candidate, if it has to be compiled again."""

    def compile(self, save: Callable[[Path], None]) -> Model:
        self.path.unlink(missing_ok=True)
        with calling_pytorch(self.example):
            save(self.path)
        model = self._load(weights=None, leave_out=())
        if self.options.get("weights") is not None or self.options.get("leave_out"):
            self._sources[model] = self.path.read_bytes()
        return model

    def with_weights_rounded(self, model: Model) -> Model:
        """Candidates keep their weights, since rounding would hide a route's faults, or be taken for one."""
        if model not in self._sources:
            return model
        self.path.write_bytes(self._sources.pop(model))
        return self._load()

    def _load(self, **changes: Any) -> Model:
        with delaying_forks():
            shapes = self.example.shapes(_runtime.Source(self.path).declared_inputs())
        # Most such files are candidates that lose, and no later load could name one.
        return load(self.path, shapes=shapes, **{"cache": False, **self.options, **changes})


@contextlib.contextmanager
def calling_pytorch(example: Example) -> Iterator[None]:
    # An export that fails prints its whole graph.
    with warnings.catch_warnings(action="ignore"), contextlib.redirect_stderr(io.StringIO()):
        try:
            yield
        except Exception as error:
            lines = [line.strip() for line in str(error).splitlines() if line.strip()]
            raise RouteError(f"PyTorch failed with {type(error).__name__}: {' '.join(lines[:3])[:400]}") from error
        finally:
            example.state.restore()


def script(conversion: Conversion) -> Candidate:
    example = conversion.example
    model = conversion.compile(lambda path: torch.jit.script(example.module).save(path))
    return Candidate(model, trials=[example.with_other_numbers()] if example.numbers() else [])
