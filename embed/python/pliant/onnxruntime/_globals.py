"""The functions of the module onnxruntime that programs call around a session."""

from pliant._errors import UnsupportedError

CPU_PROVIDER = "CPUExecutionProvider"


def get_available_providers() -> list[str]:
    """Only the CPU's."""
    return [CPU_PROVIDER]


def get_all_providers() -> list[str]:
    """Only the CPU's."""
    return [CPU_PROVIDER]


def get_device() -> str:
    """Always "CPU"."""
    return "CPU"


def set_default_logger_severity(level: int) -> None:
    """Has no effect, as Pliant keeps no log."""


def set_default_logger_verbosity(level: int) -> None:
    """Has no effect, as Pliant keeps no log."""


def disable_telemetry_events() -> None:
    """Has no effect, as Pliant has no telemetry."""


def enable_telemetry_events() -> None:
    """Has no effect, as Pliant has no telemetry."""


def set_seed(seed: int) -> None:
    """Refused."""
    raise UnsupportedError("Pliant has no seed for all models; give each random node its attribute `seed`")
