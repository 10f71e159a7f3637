"""Loading, running and saving models."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pliant import _runtime
from pliant._errors import Error, UsageError
from pliant._port import GivenShape, Port

if TYPE_CHECKING:
    from pliant._source import LateRunner


class Model:
    """A compiled model, as `pliant.load` gives it. Any number of threads may run it at once."""

    def __init__(self, runner: "_runtime.Runner | LateRunner", *, needs_all_targets: bool) -> None:
        self._runner = runner
        self._needs_all_targets = needs_all_targets
        if type(self).run is Model.run:
            # Hides the method, so that a call goes straight into C++.
            self.run = runner.run  # type: ignore[method-assign]

    @property
    def inputs(self) -> tuple[Port, ...]:
        """The inputs, those with defaults included, in the order that `run` takes a list in."""
        return self._runner.inputs

    @property
    def outputs(self) -> tuple[Port, ...]:
        """The outputs, in the order that `run` gives them."""
        return self._runner.outputs

    def run(self, inputs: Mapping[str, Any] | Sequence[Any], timeout: float | None = None) -> list[Any]:
        """Runs the model, without holding the GIL, and returns its outputs.

        Args:
            inputs: A dict by name, or a list by position. A tensor is a numpy array or scalar of exactly the input's
                element type, and a sequence is a list of those. None, or leaving an input out, takes its default or
                leaves an optional empty. Arrays are only read, and are copied only if their layout requires it.
            timeout: Seconds after which the run stops with `pliant.TimeoutError`.
        """
        return self._runner.run(inputs, timeout)

    def save(self, path: str | PathLike[str]) -> None:
        """Writes an executable for every supported CPU: the same bytes as `pliant compile`, whole or not at all."""
        program = self._runner.program
        if self._needs_all_targets:
            from pliant import _compiler

            program = _compiler.with_all_targets(program)
        program.save(path)


def load(
    path: str | PathLike[str],
    threads: int | None = None,
    shapes: Mapping[str, GivenShape] | None = None,
    memory_limit: int | None = None,
    optimize: bool = True,
) -> Model:
    """Compiles a source model, or maps an executable, which is to be trusted like a shared library.

    A source model with inputs of no declared rank is compiled by its first call, and again for other ranks. Its
    `outputs` and `save` are those of the latest call.

    Args:
        path: An ONNX model, PyTorch's .pt2 or TorchScript .pt, the text IR (.pir) or an executable (.pliant).
        threads: How many threads a run may use. By default, every CPU that the process may use.
        shapes: Shapes for inputs of a source model, in place of those it declares, such as
            {"x": ("batch", None, 14)}. Inputs that share a name must agree on that size. TorchScript declares no
            element types either, so a shape may come with one: {"tokens": ("int64", ("batch", "seq"))}.
        memory_limit: Bytes that one run may hold, past which it stops with `pliant.LimitError`.
        optimize: False compiles a source model without the optional passes and without machine code. That is slow,
            and tells a fault of the compiler from a fault of the model.
    """
    path = Path(path)
    options = _runtime.ContextOptions(threads, memory_limit)
    if not _runtime.is_executable_file(path):
        from pliant._source import open_source

        return Model(open_source(path, shapes or {}, options, optimize), needs_all_targets=optimize)

    if shapes:
        raise UsageError(f"{path} is already compiled, so its shapes cannot be changed")
    if not optimize:
        raise UsageError(f"{path} is already compiled, so optimize=False cannot change it")
    program = _runtime.Program.load(path)
    try:
        return Model(_runtime.Runner(program, options), needs_all_targets=False)
    except Error as error:
        raise type(error)(f"{path}: {error}") from None
