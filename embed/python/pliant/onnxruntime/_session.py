"""ONNX Runtime's InferenceSession, on Pliant."""

import copy
import warnings
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from pliant import _runtime
from pliant._errors import InputError, UnsupportedError, UsageError
from pliant._forks import delaying_forks
from pliant._options import Options, checked_integer, checked_path
from pliant._port import Port
from pliant.onnxruntime._globals import CPU_PROVIDER
from pliant.onnxruntime._metadata import ModelMetadata, NodeArg, node_arg
from pliant.onnxruntime._options import RunOptions, SessionOptions, as_integer, refuse_what_is_not_honoured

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
            raise UsageError(f"expected a model's path or its bytes, found {type(path_or_bytes).__name__}")
        self._options = sess_options or SessionOptions()
        if not isinstance(self._options, SessionOptions):
            raise UsageError(f"expected a pliant.SessionOptions, found {type(self._options)}")
        refuse_what_is_not_honoured(self._options)
        _warn_of_other_providers(providers)
        threads = as_integer(self._options.intra_op_num_threads, "intra_op_num_threads")

        options = Options(
            threads=checked_integer("threads", threads if threads > 0 else None, 32),
            fixed_sizes=self._options._fixed_sizes,
            as_onnx_runtime=True,
        )
        with delaying_forks():
            if isinstance(path_or_bytes, bytes):
                source = _runtime.Source(Path("the model's bytes"), path_or_bytes, {})
            else:
                source = _runtime.Source(checked_path(path_or_bytes))
            self._session = _runtime.Session(source, options)
        self._threads = options.threads
        self._is_executable = source.is_executable
        self._ports = {port.name: port for port in self._session.inputs}
        self._positions = {port.name: i for i, port in enumerate(self._session.outputs)}
        self._converts_feeds = False  # Until one has needed it, feeds are first tried as they come.

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: RunOptions | None = None
    ) -> list[Any]:
        """Runs the whole model, and returns the named outputs, or all of them if none is named.

        A tensor is an array of exactly the input's element type, or nested lists, which are converted to it.
        """
        positions = self._positions_of(output_names) if output_names else None
        if run_options is not None and not isinstance(run_options, RunOptions):
            raise UsageError(f"expected a pliant.RunOptions, found {type(run_options)}")
        cancel = None if run_options is None else run_options._cancellation

        outputs = None
        if not self._converts_feeds:
            try:  # noqa: SIM105  (suppress would cost as much as a small model does)
                outputs = self._session.run(input_feed, cancel=cancel)
            except InputError:
                pass
        if outputs is None:
            outputs = self._session.run(self._as_arrays(input_feed), cancel=cancel)
            self._converts_feeds = True
        return outputs if positions is None else [outputs[i] for i in positions]

    def get_inputs(self) -> list[NodeArg]:
        """The inputs that have no default, as the model declares them."""
        return [node_arg(port) for port in self._ports.values() if not port.has_default]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that have a default."""
        return [node_arg(port) for port in self._ports.values() if port.has_default]

    def get_outputs(self) -> list[NodeArg]:
        """The outputs, in the order that `run` gives them."""
        return [node_arg(port) for port in self._session.outputs]

    def get_modelmeta(self) -> ModelMetadata:
        """What the model says about itself."""
        about: dict[str, Any] = {k: int(v) if k == "version" else v for k, v in self._session.about.items()}
        return ModelMetadata(self._session.metadata, **about)

    def get_session_options(self) -> SessionOptions:
        """The options that the session was made with."""
        return self._options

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

    def io_binding(self) -> None:
        """Refused."""
        raise UnsupportedError("Pliant has no IOBinding; `run` reads its inputs in place and copies no output")

    @delaying_forks()
    def __getstate__(self) -> dict[str, Any]:
        if not self._is_executable:
            raise UsageError("a session of an ONNX model cannot be pickled; use an executable, or pliant.load")
        return vars(self) | {"_session": self._session.to_bytes()}

    @delaying_forks()
    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        source = _runtime.Source(Path("the model's bytes"), state["_session"], {})
        self._session = _runtime.Session(source, Options(threads=self._threads, as_onnx_runtime=True))

    # The compiled model never changes, so copies share it.
    def __copy__(self) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        other = memo[id(self)] = object.__new__(type(self))
        memo[id(self._session)] = self._session
        vars(other).update(copy.deepcopy(vars(self), memo))
        return other

    def _positions_of(self, names: Sequence[str]) -> list[int]:
        if not isinstance(names, str):
            try:
                return [self._positions[name.decode() if isinstance(name, bytes) else name] for name in names]
            except (KeyError, TypeError, UnicodeError):
                pass
        raise UsageError(f"expected a list of names among the outputs {list(self._positions)}, found {names!r}")

    def _as_arrays(self, feed: Mapping[str, Any]) -> dict[str, Any]:
        if not isinstance(feed, Mapping):
            raise InputError(f"expected a dict of inputs by name, found {type(feed).__name__}")
        arrays = {name: value for name, value in feed.items() if value is not None}
        for name, value in arrays.items():
            if (port := self._ports.get(name)) and not port.is_sequence:
                arrays[name] = _as_array(value, port)
        return arrays


def _as_array(value: Any, port: Port) -> Any:
    if isinstance(value, list | tuple):
        try:
            value = np.array(value, port.dtype)
        except (OverflowError, TypeError, ValueError) as error:
            raise InputError(f'input "{port.name}": expected lists of {port.dtype}, but: {error}') from None
    if port.dtype == object and isinstance(value, np.ndarray) and value.dtype == object:
        return np.array([_as_text(item, port) for item in value.flat], object).reshape(value.shape)
    return value


def _as_text(item: object, port: Port) -> str | bytes:
    """ONNX Runtime takes any object among strings, such as a number or None, for what it prints as."""
    if isinstance(item, list | tuple):
        raise InputError(f'input "{port.name}": expected lists of strings, but they differ in length or depth')
    return item if isinstance(item, str | bytes) else str(item)


def _warn_of_other_providers(providers: Providers | None) -> None:
    if providers is None:
        return
    if not isinstance(providers, Iterable):
        raise UsageError(f"expected a list of providers, found {providers!r}")
    listed = [providers] if isinstance(providers, str) else providers
    names = [provider[0] if isinstance(provider, list | tuple) and provider else provider for provider in listed]
    if others := [name for name in names if name != CPU_PROVIDER]:
        warnings.warn(f"Pliant runs the model on the CPU, and does not have the providers {others}", stacklevel=3)
