"""Loading, running and saving models."""

import dataclasses
import pickle
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

from pliant import _runtime
from pliant._errors import UsageError
from pliant._forks import delaying_forks
from pliant._options import (
    HostFunctions,
    Link,
    Options,
    WeightFormat,
    checked_functions,
    checked_integer,
    checked_items,
    checked_path,
    checked_shapes,
    checked_weights,
)
from pliant._port import GivenShape, Port
from pliant._stream import Stream, checked_pairs, open_stream


class Model:
    """A compiled model, as `pliant.load` gives it. Any number of threads may run it at once.

    It keeps working in the child of a fork. Its pickle holds its weights, its linked models and its options.
    """

    def __init__(self, source: _runtime.Source, path: Path, options: Options) -> None:
        self._session = _runtime.Session(source, options)
        self._path = path
        self._source_file = None if source.is_executable else path.absolute()
        self._options = dataclasses.replace(options, links=())  # The session keeps what it needs of them.
        if type(self).run is Model.run:
            # Hides the method, so that a call goes straight into C++.
            self.run = self._session.run  # type: ignore[method-assign]

    @property
    def inputs(self) -> tuple[Port, ...]:
        """The inputs, those with defaults included, in the order that `run` takes a list in."""
        return self._session.inputs

    @property
    def outputs(self) -> tuple[Port, ...]:
        """The outputs, in the order that `run` gives them."""
        return self._session.outputs

    @property
    def exports(self) -> tuple[str, ...]:
        """The names of the functions that other models may import, and that `pliant.load` takes as `entry`."""
        return self._session.exports

    @property
    def metadata(self) -> dict[str, str]:
        """The keys and values that the source model came with."""
        return self._session.metadata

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
        return self._session.run(inputs, timeout=timeout, cancel=cancel)

    def run_many(
        self,
        feeds: Iterable[Mapping[str, Any] | Sequence[Any]],
        *,
        timeout: float | None = None,
        cancel: _runtime.Cancellation | None = None,
    ) -> list[list[Any]]:
        """Gives what `run` gives for each of `feeds`, to the bit, but reads the weights once for many of them.

        The feeds may differ in shape. If some fail, the others still run, and a `pliant.BatchError` holds all results.
        Each has the time limit `timeout`, which leaves out the time in which it waits for the others.
        """
        return self._session.run_many(checked_items(feeds, "feeds"), timeout, cancel)

    def stream(self, state: Mapping[str, str] | None = None, *, initial: Mapping[str, Any] | None = None) -> Stream:
        """Opens a stream, which keeps state from each run to the next.

        Args:
            state: For each output that is state, the input that it becomes. What the model was compiled with, as
                `state` or by `stateful`, needs no entry.
            initial: First values by the names of those inputs. The others start as their defaults, or as zeros.
        """
        return open_stream(self._session, checked_pairs(state), {} if initial is None else initial)

    def release_memory(self) -> None:
        """Returns to the system the memory that is kept for later runs. Runs in progress keep theirs."""
        self._session.release_memory()

    @delaying_forks()
    def save(self, path: str | PathLike[str], *, targets: Iterable[str] = ()) -> None:
        """Writes an executable, whole or not at all. By default it has the same bytes as that of `pliant compile`.

        `targets` names the architectures to add machine code for: "x86-64" or "aarch64". The default is this one.
        """
        names = list(checked_items(targets, "targets", "architecture"))
        if str(path).endswith("/"):  # Path would drop the slash.
            raise UsageError(f"expected the path of a file, found that of a folder, {path}")
        path = checked_path(path)
        with suppress(OSError):
            if self._source_file and self._source_file.samefile(path):
                raise UsageError(f"saving to {path} would overwrite the source model")
        self._session.save(path, [str(name).encode(errors="backslashreplace").decode() for name in names])

    @delaying_forks()
    def __getstate__(self) -> dict[str, Any]:
        options = self._options
        _refuse_unpicklable(options.functions)
        if self._session.is_fixed:
            options = Options(options.threads, options.memory_limit, options.functions)
            source: tuple[bytes, dict[str, bytes]] = self._session.to_bytes(), {}
        else:
            content, external_data, links = self._session.parts()
            source, options = (content, external_data), dataclasses.replace(options, links=links)
        added = {name: value for name, value in vars(self).items() if name not in ("run", "_session", "_source_file")}
        return added | {"_options": options, "_source": source, "_ranks": self._session.latest_ranks()}

    @delaying_forks()
    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        Model.__init__(self, _runtime.Source(self._path, *vars(self).pop("_source")), self._path, self._options)
        self._source_file = None
        if (ranks := vars(self).pop("_ranks")) is not None:
            self._session.select_ranks(ranks)

    # A model never changes, so it serves as its own copy.
    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self


def _refuse_unpicklable(functions: HostFunctions) -> None:
    for name, function in functions.items():
        try:
            pickle.dumps(function)
        except Exception as error:
            raise UsageError(
                f'the model cannot be pickled, as its host function "{name}" cannot: {error}\n'
                "  define the function at the top level of a module, or load the model in each process"
            ) from error


class LiveModel(NamedTuple):
    """What `from_torch` gives to `load` in place of a path."""

    name: Path
    source: _runtime.Source


Library = Model | str | PathLike[str]


def _checked_links(link: Sequence[Library] | Mapping[str, Library]) -> list[Link]:
    if not isinstance(link, list | tuple | Mapping):
        raise UsageError(f"link must be a list of models or paths, or a dict of them by name, not {link!r}")
    links: list[Link] = []
    for name, library in link.items() if isinstance(link, Mapping) else (("", each) for each in link):
        if not isinstance(name, str) or not isinstance(library, Model | str | PathLike):
            raise UsageError(f"link takes models or paths, named by strings if at all, not {library!r:.60}")
        if isinstance(library, Model):
            links.append((name or library._path.stem, library._session))
        else:
            links.append((name, checked_path(library)))
    return links


@delaying_forks()
def load(
    path: str | PathLike[str] | LiveModel,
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
    weights: WeightFormat | None = None,
    leave_out: Sequence[str] = (),
    unchecked_weights: bool = False,
    cache: bool = True,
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
        stateful: Gives a source model the state that its recurrent layers and its windows over time need, so that its
            streams take a signal in chunks. A model for which that would change the result is refused.
        state: For each output that is state, the input that it becomes, as `Model.stream` takes them. Named here for a
            source model, state that it only appends to, such as a key-value cache, stays in place.
        weights: Rounds a source model's weights to "int8", "int4", "f16" or "bf16". That makes it smaller and faster,
            and changes its results; `pliant.report_weights` tells how much.
        leave_out: The names of layers whose weights stay as they are. A name may end with "*".
        unchecked_weights: Starts sooner, without computing the checksum of an executable's weights. Damage to them
            then goes unnoticed.
        cache: False compiles a source model even if the compile cache has it, and does not add it to the cache.
    """
    if isinstance(path, bytes | bytearray | memoryview):
        raise UsageError("expected the path of a file, found bytes; pliant.InferenceSession takes a model's bytes")
    path, source = path if isinstance(path, LiveModel) else (checked_path(path), None)
    is_list = isinstance(export, Collection) and not isinstance(export, str)
    if not is_list or not all(isinstance(name, str) for name in [*export, "" if entry is None else entry]):
        raise UsageError("export must be a list of names, and entry a name")
    sizes, dtypes = checked_shapes({} if shapes is None else shapes)
    options = Options(
        threads=checked_integer("threads", threads, 32),
        memory_limit=checked_integer("memory_limit", memory_limit, 64),
        functions=checked_functions(functions or {}),
        shapes=sizes,
        dtypes=dtypes,
        state=checked_pairs(state),
        links=_checked_links(link),
        exports=list(export),
        entry=entry,
        optimize=bool(optimize),
        stateful=bool(stateful),
        weights=checked_weights(weights, leave_out),
        check_weights=not unchecked_weights,
        use_cache=bool(cache),
    )
    return Model(source or _runtime.Source(path), path, options)
