"""ONNX Runtime's options. Those that only tune it are kept and ignored; those that promise more are refused."""

import copy
import operator
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self, SupportsIndex

from pliant._errors import UnsupportedError, UsageError
from pliant._options import Options, checked_integer
from pliant._runtime import Cancellation, check_config_entry, max_size
from pliant.onnxruntime._choice import Choice
from pliant.onnxruntime._devices import OrtEpDevice, OrtExecutionProviderDevicePolicy
from pliant.onnxruntime._errors import misuse, refusal
from pliant.onnxruntime._globals import shared_threads
from pliant.onnxruntime._values import OrtValue


class GraphOptimizationLevel(Choice):
    """Pliant optimizes at every level."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(Choice):
    """Pliant runs one kernel at a time in either mode."""

    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(Choice):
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
        raise misuse(f'no entry "{key}" was added; there are {list(entries)}')
    return entries[key]


@dataclass(slots=True, weakref_slot=True, kw_only=True, eq=False)
class SessionOptions:
    """Options for an `InferenceSession`. Fields without a description have no effect."""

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
    """If off, `set_global_thread_pool_sizes` gives the number of threads."""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    enable_profiling: bool = False
    """Times every kernel call until `end_profiling`."""
    profile_file_prefix: str = "onnxruntime_profile_"
    """How the path of the profile starts."""
    optimized_model_filepath: str = ""
    """Where the ONNX Runtime that is installed is to write its optimized graph. Without one, it is refused."""
    _entries: dict[str, str] = field(default_factory=dict, init=False)
    _fixed_sizes: dict[str, int] = field(default_factory=dict, init=False)
    _initializers: dict[str, OrtValue] = field(default_factory=dict, init=False)
    _external_files: dict[str, bytes] = field(default_factory=dict, init=False)
    _providers: list[str] = field(default_factory=list, init=False)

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
        raise refusal("Pliant reads no denotations; use add_free_dimension_override_by_name")

    def add_initializer(self, name: str, value: Any) -> None:
        """Refused."""
        raise refusal(f'Pliant cannot replace the initializer "{name}"; make it an input of the model')

    def add_external_initializers(self, names: list[str], values: list[OrtValue]) -> None:
        """Serves only to write `optimized_model_filepath`. A session that is to run refuses them."""
        if len(names) != len(values):
            raise misuse(f"expected a value for each of {len(names)} names, found {len(values)}")
        self._initializers.update(zip(names, values, strict=True))

    def add_external_initializers_from_files_in_memory(
        self, names: Sequence[str], buffers: Sequence[Any], lengths: Sequence[int]
    ) -> None:
        """Gives the contents of all the files that the model's external data is in."""
        if not len(names) == len(buffers) == len(lengths):
            raise misuse(f"expected {len(names)} buffers and lengths, found {len(buffers)} and {len(lengths)}")
        for name, buffer, length in zip(names, buffers, lengths, strict=True):
            content = memoryview(buffer).cast("B")
            if not 0 <= length <= len(content):
                raise misuse(f'expected a length of at most {len(content)} for "{name}", found {length}')
            self._external_files[name] = bytes(content[:length])

    def add_provider(self, name: str, provider_options: Mapping[str, str]) -> None:
        """As the session's `providers`."""
        self._providers.append(name)

    def add_provider_for_devices(self, devices: Sequence[OrtEpDevice], provider_options: Mapping[str, str]) -> None:
        """As the session's `providers`."""
        self._providers.extend(device.ep_name for device in devices)

    def has_providers(self) -> bool:
        """Whether any was added."""
        return bool(self._providers)

    def set_provider_selection_policy(self, policy: OrtExecutionProviderDevicePolicy) -> None:
        """Has no effect, as there is one provider."""

    def register_custom_ops_library(self, path: str) -> None:
        """Refused."""
        raise refusal(f"Pliant cannot load ONNX Runtime's operators from {path}; see pliant.load's functions")

    def _copy(self) -> Self:
        other = copy.copy(self)
        other._entries, other._fixed_sizes = dict(self._entries), dict(self._fixed_sizes)
        return other


def compile_options(options: SessionOptions) -> Options:
    """Refuses what would not be honoured."""
    if options._initializers:
        raise UnsupportedError(
            f"Pliant reads external data only from files, and not from the values {list(options._initializers)}; "
            "see add_external_initializers_from_files_in_memory"
        )
    for key, value in options._entries.items():
        check_config_entry(str(key), str(value))
    wanted = options.intra_op_num_threads if options.use_per_session_threads else shared_threads()
    threads = as_integer(wanted, "intra_op_num_threads")
    return Options(
        threads=checked_integer("threads", threads if threads > 0 else None, 32),
        fixed_sizes=dict(options._fixed_sizes),
        as_onnx_runtime=True,
    )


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
        raise refusal("Pliant applies no adapters; give their weights as inputs")
