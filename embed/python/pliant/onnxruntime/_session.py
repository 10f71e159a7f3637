"""ONNX Runtime's InferenceSession, on Pliant."""

import functools
import os
import time
import warnings
import weakref
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from pliant import _runtime
from pliant._errors import Error, FileError, InputError, UsageError
from pliant._forks import delaying_forks
from pliant._options import checked_path
from pliant.onnxruntime import _background
from pliant.onnxruntime._binding import IOBinding
from pliant.onnxruntime._devices import CPU_PROVIDER, OrtEpDevice, OrtMemoryInfo
from pliant.onnxruntime._errors import InvalidArgument, NoSuchFile, misuse, translated
from pliant.onnxruntime._feeds import as_arrays
from pliant.onnxruntime._metadata import ModelMetadata, NodeArg, node_arg
from pliant.onnxruntime._model import BYTES_NAME, CompiledModel
from pliant.onnxruntime._optimizer import write_optimized_model
from pliant.onnxruntime._options import RunOptions, SessionOptions, compile_options
from pliant.onnxruntime._profiler import Profiler
from pliant.onnxruntime._values import OrtValue, content_of

Providers = str | Iterable[str | tuple[str, Mapping[str, Any]]]


class InferenceSession:
    """Stands in for onnxruntime.InferenceSession. Any number of threads may run one session at once.

    Args:
        path_or_bytes: An ONNX model, or an executable (.pliant), which is to be trusted like a shared library.
        sess_options: Read once, here.
        providers: Any but the CPU's causes a warning, and the model runs on the CPU.
        provider_options: Has no effect, like the other keywords that ONNX Runtime takes.
    """

    def __init__(
        self,
        path_or_bytes: str | PathLike[str] | bytes,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **kwargs: Any,
    ) -> None:
        if not isinstance(path_or_bytes, str | PathLike | bytes):
            raise misuse(f"expected a model's path or its bytes, found {type(path_or_bytes).__name__}", TypeError)
        options = sess_options or SessionOptions()
        if not isinstance(options, SessionOptions):
            raise misuse(f"expected a pliant.SessionOptions, found {type(options)}", TypeError)
        _warn_of_other_providers(options._providers if providers is None else providers)
        model = path_or_bytes if isinstance(path_or_bytes, bytes) else os.fspath(path_or_bytes)

        # Packages read these, although ONNX Runtime has them as private.
        self._model_path = model if isinstance(model, str) else None
        self._sess_options = options
        self._providers = [CPU_PROVIDER]
        self._provider_options: dict[str, dict[str, str]] = {CPU_PROVIDER: {}}

        self._converts_feeds = False  # Until one has needed it, feeds are first tried as they come.
        self._profiler = Profiler(options.profile_file_prefix) if options.enable_profiling else None
        self._profiling_start_time_ns = self._profiler.start_time_ns if self._profiler else 0
        began = time.monotonic_ns()
        source = _open(model, options._external_files)
        if options.optimized_model_filepath:
            write_optimized_model(model, options, kwargs.get("disabled_optimizers") or ())
            self._postponed = source, options._copy()
        else:
            self._compiled = _compile(source, options)
        if self._profiler:
            self._profiler.note("session_initialization", began)
            self._write_profile = weakref.finalize(self, self._profiler.write)

    @functools.cached_property
    def _compiled(self) -> CompiledModel:
        """A session that writes an optimized model is seldom run, so it is compiled at its first use."""
        return _compile(*self._postponed)

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: RunOptions | None = None
    ) -> list[Any]:
        """Runs the whole model, and returns the named outputs, or all of them if none is named.

        A tensor is an array of exactly the input's element type, an `OrtValue`, or nested lists, which are converted.
        """
        model = self._compiled
        positions = _positions_of(output_names, model) if output_names else None
        cancel = None if run_options is None else _cancellation_of(run_options)
        try:
            outputs = None
            if not (self._converts_feeds or self._profiler):
                try:  # noqa: SIM105  (suppress would cost as much as a small model does)
                    outputs = model.session.run(input_feed, cancel=cancel)
                except InputError:
                    pass
            if outputs is None:
                outputs = self._run_converted(input_feed, cancel)
        except Error as error:
            if isinstance(error, InputError) and _missing(input_feed, model):
                raise translated(error, ValueError, InvalidArgument) from None
            raise translated(error) from None
        return outputs if positions is None else [outputs[i] for i in positions]

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        """As `run`, from and to `OrtValue`s. Nothing is copied."""
        feed = {name: content_of(value, name) for name, value in input_dict_ort_values.items()}
        names = output_names or [output.name for output in self._compiled.output_args]
        results = InferenceSession.run(self, names, feed, run_options)  # A subclass may have a `run` that calls this.
        return [OrtValue(result, self._compiled.outputs[name]) for name, result in zip(names, results, strict=True)]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: _background.Callback,
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Returns at once. Another thread runs the model, and calls `callback(outputs, user_data, error_message)`."""
        if not callable(callback):
            raise misuse(f"expected a function as the callback, found {callback!r}", TypeError)
        if missing := _missing(input_feed, self._compiled):
            raise translated(InputError(f'input "{missing[0]}" is missing'), ValueError)
        run = functools.partial(InferenceSession.run, self, list(output_names or ()), dict(input_feed), run_options)
        _background.start(run, callback, user_data)

    def io_binding(self) -> IOBinding:
        """A new binding, for `run_with_iobinding`."""
        return IOBinding(self)

    def run_with_iobinding(self, iobinding: IOBinding, run_options: RunOptions | None = None) -> None:
        """Runs the model on the bound inputs, and writes the bound outputs."""
        if not isinstance(iobinding, IOBinding) or iobinding._compiled is not self._compiled:
            raise misuse("expected an IOBinding of this session, found another", ValueError)
        if not iobinding._outputs:
            raise misuse(
                f"expected a binding for at least one of the outputs {list(self._compiled.outputs)}, found none"
            )
        try:
            results = InferenceSession.run(self, list(iobinding._outputs), iobinding._inputs, run_options)
        except Error as error:
            raise translated(error, RuntimeError) from None
        iobinding._store(results)

    def end_profiling(self) -> str:
        """Writes the profile and gives its file's name, or "" if the session is not profiling."""
        if self._profiler is None:
            return ""
        self._profiler = None
        return self._write_profile() or ""

    def get_profiling_start_time_ns(self) -> int:
        """The time since 1970 that the profile's times count from."""
        return self._profiling_start_time_ns

    def get_inputs(self) -> list[NodeArg]:
        """The inputs that have no default, as the model declares them."""
        return self._compiled.input_args.copy()

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that have a default."""
        return [node_arg(port) for port in self._compiled.inputs.values() if port.has_default]

    def get_outputs(self) -> list[NodeArg]:
        """The outputs, in the order that `run` gives them."""
        return self._compiled.output_args.copy()

    _inputs_meta = property(get_inputs)
    _outputs_meta = property(get_outputs)

    def get_input_memory_infos(self) -> list[OrtMemoryInfo]:
        """The CPU's, for each input."""
        return [OrtMemoryInfo() for _ in self._compiled.input_args]

    def get_output_memory_infos(self) -> list[OrtMemoryInfo]:
        """The CPU's, for each output."""
        return [OrtMemoryInfo() for _ in self._compiled.output_args]

    def get_input_epdevices(self) -> list[OrtEpDevice]:
        """The CPU, for each input."""
        return [OrtEpDevice() for _ in self._compiled.input_args]

    def get_modelmeta(self) -> ModelMetadata:
        """What the model says about itself."""
        session = self._compiled.session
        about: dict[str, Any] = {k: int(v) if k == "version" else v for k, v in session.about.items()}
        return ModelMetadata(session.metadata, **about)

    def get_session_options(self) -> SessionOptions:
        """The options that the session was made with."""
        return self._sess_options

    def get_providers(self) -> list[str]:
        """Only the CPU's."""
        return [CPU_PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        """The CPU's provider has none."""
        return {CPU_PROVIDER: {}}

    def set_providers(
        self, providers: Providers | None = None, provider_options: Sequence[Mapping[str, Any]] | None = None
    ) -> None:
        """Warns of any but the CPU's."""
        _warn_of_other_providers(providers)

    def enable_fallback(self) -> None:
        """Has no effect, as there is one provider."""

    def disable_fallback(self) -> None:
        """Has no effect, as there is one provider."""

    def __getstate__(self) -> dict[str, Any]:
        """A copy shares the compiled model, and does not add to the profile."""
        state = vars(self) | {"_compiled": self._compiled, "_profiler": None}
        return {name: value for name, value in state.items() if name not in ("_postponed", "_write_profile")}

    def _run_converted(self, feed: Mapping[str, Any], cancel: _runtime.Cancellation | None) -> list[Any]:
        session, arrays = self._compiled.session, as_arrays(feed, self._compiled.inputs)
        if profiler := self._profiler:
            return profiler.run(session, arrays, cancel)
        outputs = session.run(arrays, cancel=cancel)
        self._converts_feeds = True
        return outputs


@delaying_forks()
def _open(model: str | bytes, external_files: dict[str, bytes]) -> _runtime.Source:
    try:
        if isinstance(model, bytes):
            return _runtime.Source(BYTES_NAME, model, external_files)
        source = _runtime.Source(checked_path(model))
        return _runtime.Source(Path(model), Path(model).read_bytes(), external_files) if external_files else source
    except Error as error:
        if isinstance(error, FileError) and isinstance(model, str) and not os.path.exists(model):
            raise translated(error, NoSuchFile) from None
        raise translated(error) from None


def _compile(source: _runtime.Source, options: SessionOptions) -> CompiledModel:
    try:
        return CompiledModel(source, compile_options(options))
    except Error as error:
        raise translated(error) from None


def _positions_of(names: Sequence[str], model: CompiledModel) -> list[int]:
    if not isinstance(names, str):
        try:
            return [model.positions[name.decode() if isinstance(name, bytes) else name] for name in names]
        except (KeyError, TypeError, UnicodeError):
            pass
    raise translated(UsageError(f"expected a list of names among the outputs {list(model.outputs)}, found {names!r}"))


def _cancellation_of(options: RunOptions) -> _runtime.Cancellation:
    if not isinstance(options, RunOptions):
        raise misuse(f"expected a pliant.RunOptions, found {type(options)}", TypeError)
    return options._cancellation


def _missing(feed: Mapping[str, Any], model: CompiledModel) -> list[str]:
    required = [port.name for port in model.inputs.values() if not (port.has_default or port.is_optional)]
    return [name for name in required if not isinstance(feed, Mapping) or name not in feed]


def _warn_of_other_providers(providers: Providers | None) -> None:
    if providers is None:
        return
    if not isinstance(providers, Iterable):
        raise misuse(f"expected a list of providers, found {providers!r}", ValueError)
    listed = [providers] if isinstance(providers, str) else providers
    names = [provider[0] if isinstance(provider, list | tuple) and provider else provider for provider in listed]
    if others := [name for name in names if name != CPU_PROVIDER]:
        warnings.warn(f"Pliant runs the model on the CPU, and does not have the providers {others}", stacklevel=3)
