"""The functions of the module onnxruntime that programs call around a session."""

from collections.abc import Callable
from typing import Any

from pliant import _runtime
from pliant.onnxruntime._devices import CPU_PROVIDER, OrtArenaCfg, OrtEpDevice, OrtMemoryInfo
from pliant.onnxruntime._errors import misuse, refusal

VERSION = "1.32.0"  # Of the ONNX Runtime whose interface this is. Packages choose what to call by it.


def get_version_string() -> str:
    """The version of ONNX Runtime whose interface this is."""
    return VERSION


def get_build_info() -> str:
    """Tells that this is Pliant."""
    return f"Pliant {_runtime.version}, standing in for ONNX Runtime {VERSION}"


def print_debug_info() -> None:
    """Prints `get_build_info`."""
    print(get_build_info())


def get_available_providers() -> list[str]:
    """Only the CPU's."""
    return [CPU_PROVIDER]


def get_all_providers() -> list[str]:
    """Only the CPU's."""
    return [CPU_PROVIDER]


def get_ep_devices() -> list[OrtEpDevice]:
    """Only the CPU."""
    return [OrtEpDevice()]


def get_device() -> str:
    """Always "CPU"."""
    return "CPU"


def has_collective_ops() -> bool:
    """Always False."""
    return False


def preload_dlls(cuda: bool = True, cudnn: bool = True, msvc: bool = True, directory: str | None = None) -> None:
    """Has no effect, as Pliant needs none of those libraries."""


def register_execution_provider_library(name: str, path: str) -> None:
    """Refused."""
    raise refusal(f"Pliant cannot load ONNX Runtime's provider {name} from {path}")


def create_and_register_allocator(memory_info: OrtMemoryInfo, arena: OrtArenaCfg | None) -> None:
    """Has no effect, as Pliant plans a model's memory when it compiles it."""


def create_and_register_allocator_v2(
    provider: str, memory_info: OrtMemoryInfo, provider_options: dict[str, str], arena: OrtArenaCfg | None
) -> None:
    """Has no effect, as Pliant plans a model's memory when it compiles it."""


_shared_threads = 0


def set_global_thread_pool_sizes(intra_op_num_threads: int = 0, inter_op_num_threads: int = 0) -> None:
    """Sets the number of threads for later sessions whose `use_per_session_threads` is off."""
    global _shared_threads
    _shared_threads = intra_op_num_threads


def shared_threads() -> int:
    return _shared_threads


def set_default_logger_severity(level: int) -> None:
    """Has no effect, as Pliant keeps no log."""


def set_default_logger_verbosity(level: int) -> None:
    """Has no effect, as Pliant keeps no log."""


def set_default_logger_callback(callback: Callable[..., Any] | None, severity: int = 2) -> None:
    """The callback is never called, as Pliant keeps no log."""
    if callback is not None and not callable(callback):
        raise misuse(f"expected a function or None, found {callback!r}", TypeError)


def disable_telemetry_events() -> None:
    """Has no effect, as Pliant has no telemetry."""


def enable_telemetry_events() -> None:
    """Has no effect, as Pliant has no telemetry."""


def set_seed(seed: int) -> None:
    """Refused."""
    raise refusal("Pliant has no seed for all models; give each random node its attribute `seed`")
