"""ONNX Runtime's options. Those that only tune it are kept and ignored; those that promise more are refused."""

import operator
from dataclasses import dataclass, field
from enum import Enum, IntEnum
from typing import Any, SupportsIndex

from pliant._errors import UnsupportedError, UsageError
from pliant._runtime import Cancellation, check_config_entry, max_size


class _Choice(IntEnum):
    def __str__(self) -> str:
        return Enum.__str__(self)


class GraphOptimizationLevel(_Choice):
    """Pliant optimizes at every level."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(_Choice):
    """Pliant runs one kernel at a time in either mode."""

    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(_Choice):
    """Pliant chooses its own order."""

    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


def as_integer(value: SupportsIndex, role: str) -> int:
    try:
        return int(operator.index(value))
    except TypeError:
        raise UsageError(f"expected a number as {role}, found {value!r}") from None


def _entry(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise UsageError(f'no entry "{key}" was added; there are {list(entries)}')
    return entries[key]


@dataclass(slots=True, weakref_slot=True, kw_only=True, eq=False)
class SessionOptions:
    """Options for an `InferenceSession`. Of the fields, only `intra_op_num_threads` has an effect."""

    intra_op_num_threads: int = 0
    """How many threads a run may use, or 0 for every CPU that the process may use."""
    inter_op_num_threads: int = 0
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    enable_profiling: bool = False
    """A session refuses True."""
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""
    """A session refuses a path."""
    _entries: dict[str, str] = field(default_factory=dict, init=False)
    _fixed_sizes: dict[str, int] = field(default_factory=dict, init=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Keeps the entry. A session refuses the few that would change results or write files."""
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        """The value that was added."""
        return _entry(self._entries, key)

    def add_free_dimension_override_by_name(self, name: str | bytes, size: SupportsIndex) -> None:
        """Fixes the size of the inputs' dimensions of that name. -1 leaves them free."""
        name = name.decode(errors="surrogateescape") if isinstance(name, bytes) else name
        size = as_integer(size, f'the size of the dimension "{name}"')
        if not -1 <= size <= max_size:
            raise UsageError(f'expected a size for the dimension "{name}", found {size}')
        if size == -1:
            self._fixed_sizes.pop(name, None)
        else:
            self._fixed_sizes[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int) -> None:
        """Refused."""
        raise UnsupportedError("Pliant reads no denotations; use add_free_dimension_override_by_name")

    def add_initializer(self, name: str, value: Any) -> None:
        """Refused."""
        raise UnsupportedError(f'Pliant cannot replace the initializer "{name}"; make it an input of the model')

    def add_external_initializers(self, names: list[str], values: list[Any]) -> None:
        """Refused."""
        raise UnsupportedError("Pliant reads external data only from files beside the model")

    def register_custom_ops_library(self, path: str) -> None:
        """Refused."""
        raise UnsupportedError(f"Pliant cannot load ONNX Runtime's operators from {path}; see pliant.load's functions")


def refuse_what_is_not_honoured(options: SessionOptions) -> None:
    if options.enable_profiling:
        raise UnsupportedError("a session writes no profile, so enable_profiling must be off; `pliant bench` has one")
    if options.optimized_model_filepath:
        raise UnsupportedError("a session writes no optimized_model_filepath; `pliant compile` writes an executable")
    for key, value in options._entries.items():
        check_config_entry(str(key), str(value))


@dataclass(slots=True, weakref_slot=True, kw_only=True, eq=False)
class RunOptions:
    """Options for `InferenceSession.run`. Only `terminate` has an effect."""

    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    only_execute_path_to_fetches: bool = False
    _entries: dict[str, str] = field(default_factory=dict, init=False)
    _cancellation: Cancellation = field(default_factory=Cancellation, init=False)

    @property
    def terminate(self) -> bool:
        """Setting it, from any thread, stops the runs that have these options, and later ones until it is cleared."""
        return self._cancellation.is_cancelled

    @terminate.setter
    def terminate(self, value: bool) -> None:
        if value:
            self._cancellation.cancel()
        elif self.terminate:
            self._cancellation = Cancellation()  # A reset could come before the runs in progress have noticed.

    def add_run_config_entry(self, key: str, value: str) -> None:
        """Keeps the entry, which has no effect."""
        self._entries[key] = value

    def get_run_config_entry(self, key: str) -> str:
        """The value that was added."""
        return _entry(self._entries, key)

    def add_active_adapter(self, adapter: Any) -> None:
        """Refused."""
        raise UnsupportedError("Pliant applies no adapters; give their weights as inputs")
