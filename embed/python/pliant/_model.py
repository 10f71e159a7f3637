"""Loading, running and saving models."""

import operator
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from pliant import _runtime
from pliant._errors import UsageError
from pliant._forks import delaying_forks
from pliant._linking import HostFunctions, Linking
from pliant._pickling import pack
from pliant._port import GivenShape, Port
from pliant._stream import Stream, checked_pairs, open_stream

if TYPE_CHECKING:
    from pliant._source import LateRunner


class Model:
    """A compiled model, as `pliant.load` gives it. Any number of threads may run it at once.

    It keeps working in the child of a fork. Its pickle holds its weights, its linked models and its options.
    """

    def __init__(
        self, runner: "_runtime.Runner | LateRunner", *, name: str, needs_all_targets: bool, source: Path | None = None
    ) -> None:
        self._name = name
        self._source = source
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

    @property
    def exports(self) -> tuple[str, ...]:
        """The names of the functions that other models may import, and that `pliant.load` takes as `entry`."""
        return self._declarations().exports

    @property
    def metadata(self) -> dict[str, str]:
        """The keys and values that the source model came with."""
        return dict(self._declarations().metadata)

    def _declarations(self) -> "_runtime.Program | LateRunner":
        return self._runner.program if isinstance(self._runner, _runtime.Runner) else self._runner

    def run(
        self,
        inputs: Mapping[str, Any] | Sequence[Any],
        *,
        timeout: float | None = None,
        cancel: _runtime.Cancellation | None = None,
    ) -> list[Any]:
        """Runs the model, without holding the GIL, and returns its outputs. Ctrl-C stops a run on the main thread.

        Args:
            inputs: A dict by name, or a list by position. A tensor is a numpy array or scalar, or any DLPack tensor on
                the CPU, of exactly the input's element type. A sequence is a list of those. None, or leaving an input
                out, takes its default or leaves an optional empty. Tensors are only read, and are copied only if
                their layout requires it.
            timeout: Seconds after which the run stops with `pliant.TimeoutError`.
            cancel: A `pliant.Cancellation`, with which another thread stops the run with `pliant.CancelledError`.
        """
        return self._runner.run(inputs, timeout=timeout, cancel=cancel)

    def stream(self, state: Mapping[str, str] | None = None, *, initial: Mapping[str, Any] | None = None) -> Stream:
        """Opens a stream, which keeps state from each run to the next.

        Args:
            state: For each output that is state, the input that it becomes. What the model was compiled with, as
                `state` or by `stateful`, needs no entry.
            initial: First values by the names of those inputs. The others start as their defaults, or as zeros.
        """
        runner = self._runner if isinstance(self._runner, _runtime.Runner) else self._runner.latest()
        return open_stream(runner, checked_pairs(state), {} if initial is None else initial)

    def release_memory(self) -> None:
        """Returns to the system the memory that is kept for later runs. Runs in progress keep theirs."""
        self._runner.release_memory()

    def save(self, path: str | PathLike[str]) -> None:
        """Writes an executable for every supported CPU: the same bytes as `pliant compile`, whole or not at all."""
        if str(path).endswith("/"):  # Path would drop the slash.
            raise UsageError(f"expected the path of a file, found that of a folder, {path}")
        path = checked_path(path)
        with suppress(OSError):
            if self._source and self._source.samefile(path):
                raise UsageError(f"saving to {path} would overwrite the source model")
        self._portable_program().save(path)

    @delaying_forks()
    def _portable_program(self) -> _runtime.Program:
        if not self._needs_all_targets:
            return self._runner.program
        from pliant import _compiler

        return _compiler.with_all_targets(self._runner.program)

    def __getstate__(self) -> dict[str, Any]:
        state = {name: value for name, value in vars(self).items() if name not in ("run", "_source")}
        if isinstance(self._runner, _runtime.Runner):
            packed = pack(self._runner.options, Linking([], self._runner.functions, [], None))
            state |= {"_runner": (self._portable_program().to_bytes(), packed), "_needs_all_targets": False}
        return state

    @delaying_forks()
    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        runner = state["_runner"]
        if isinstance(runner, tuple):
            options, linking = runner[1].unpack()
            runner = linking.runner(Path(self._name), _runtime.Program.from_bytes(runner[0]), options)
        Model.__init__(self, runner, name=self._name, needs_all_targets=self._needs_all_targets)

    # A model never changes, so it serves as its own copy.
    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self


def checked_path(path: str | PathLike[str]) -> Path:
    if not isinstance(path, str | PathLike) or "\0" in str(path):
        raise UsageError(f"expected the path of a file, found {path!r:.60}")
    return Path(path)


def _checked_integer(name: str, value: int | None, bits: int) -> int | None:
    if value is None:
        return None
    try:
        number = operator.index(value)
    except TypeError:
        raise UsageError(f"{name} must be an integer or None, not {value!r}") from None
    if number.bit_length() >= bits:
        raise UsageError(f"{name} must fit an integer of {bits} bits, and {number} does not")
    return number


def checked_options(threads: int | None, memory_limit: int | None) -> _runtime.ContextOptions:
    return _runtime.ContextOptions(
        _checked_integer("threads", threads, 32), _checked_integer("memory_limit", memory_limit, 64)
    )


Library = Model | str | PathLike[str]


def _libraries(
    link: Sequence[Library] | Mapping[str, Library], optimize: bool, check_weights: bool
) -> list[tuple[str, _runtime.Program]]:
    if not isinstance(link, list | tuple | Mapping):
        raise UsageError(f"link must be a list of models or paths, or a dict of them by name, not {link!r}")
    libraries = []
    for name, library in link.items() if isinstance(link, Mapping) else (("", each) for each in link):
        if not isinstance(name, str) or not isinstance(library, Model | str | PathLike):
            raise UsageError(f"link takes models or paths, named by strings if at all, not {library!r}")
        if isinstance(library, Model):
            libraries.append((name or library._name, library._runner.program))
            continue
        if _runtime.is_executable_file(library):
            program = _runtime.Program.load(library, check_weights)
        else:
            from pliant import _compiler

            program = _compiler.compile_model(library, {}, {}, optimize, [], [], False, {}, False)
        libraries.append((name or Path(library).stem, program))
    return libraries


@delaying_forks()
def load(
    path: str | PathLike[str],
    *,
    threads: int | None = None,
    shapes: Mapping[str, GivenShape] | None = None,
    memory_limit: int | None = None,
    optimize: bool = True,
    link: Sequence[Library] | Mapping[str, Library] = (),
    functions: HostFunctions | None = None,
    export: Sequence[str] = (),
    entry: str | None = None,
    stateful: bool = False,
    state: Mapping[str, str] | None = None,
    unchecked_weights: bool = False,
) -> Model:
    """Compiles a source model, or loads an executable, which is to be trusted like a shared library.

    Nothing that later happens to the file changes the model. A source model with inputs of no declared rank is
    compiled by its first call, and again for other ranks. Its `outputs` and `save` are those of the latest call.

    Args:
        path: An ONNX model, PyTorch's .pt2 or TorchScript .pt, the text IR (.pir) or an executable (.pliant).
        threads: How many threads a run may use. By default, models share a pool with every CPU that the process may
            use.
        shapes: Shapes for inputs of a source model, in place of those it declares, such as
            {"x": ("batch", None, 14)}. Inputs that share a name must agree on that size. TorchScript declares no
            element types either, so a shape may come with one: {"tokens": ("int64", ("batch", "seq"))}.
        memory_limit: Bytes that one run may hold, past which it stops with `pliant.LimitError`.
        optimize: False compiles a source model without the optional passes and without machine code. That is slow,
            and tells a fault of the compiler from a fault of the model.
        link: Models, or their paths, whose exports serve this model's imports. Each model is also exported under its
            file's name without the extension, or under its key if `link` is a dict.
        functions: Python functions that serve imports, by name. One takes an array for each input and a keyword for
            each attribute, and returns an array, or a tuple of them.
        export: Functions of an ONNX model to compile on their own as well, and export.
        entry: An exported function to run in place of the model.
        stateful: Makes the hidden state of a source model's recurrent layers the state of its streams, so that a
            sequence may be fed in chunks. A model for which that would change the result is refused.
        state: For each output of a source model that is state, the input that it becomes, as `Model.stream` takes
            them. Named here, state that the model only appends to, such as a key-value cache, stays in place.
        unchecked_weights: Starts sooner, without computing the checksum of an executable's weights. Damage to them
            then goes unnoticed.
    """
    path = checked_path(path)
    options = checked_options(threads, memory_limit)
    optimize, stateful, check_weights = bool(optimize), bool(stateful), not unchecked_weights
    is_list = isinstance(export, Collection) and not isinstance(export, str)
    if not is_list or not all(isinstance(name, str) for name in [*export, entry or ""]):
        raise UsageError("export must be a list of names, and entry a name")
    if not isinstance(shapes, Mapping | None):
        raise UsageError(f"shapes must be a dict of shapes by the inputs' names, not {shapes!r}")
    linking = Linking(_libraries(link, optimize, check_weights), functions or {}, list(export), entry)
    if not _runtime.is_executable_file(path):
        from pliant._source import open_source

        runner = open_source(path, shapes or {}, options, optimize, linking, stateful, checked_pairs(state))
        return Model(runner, name=path.stem, needs_all_targets=optimize, source=path.absolute())

    if shapes:
        raise UsageError(f"{path} is already compiled, so its shapes cannot be changed")
    if not optimize:
        raise UsageError(f"{path} is already compiled, so optimize=False cannot change it")
    if export:
        raise UsageError(f"{path} is already compiled, so its exports cannot be changed")
    if stateful:
        raise UsageError(f"{path} is already compiled, so it is stateful only if it was compiled with --stateful")
    if state:
        raise UsageError(f"{path} is already compiled, so give `state` to its stream(), or compile it with --state")
    runner = linking.runner(path, _runtime.Program.load(path, check_weights), options)
    return Model(runner, name=path.stem, needs_all_targets=bool(link))
