"""ONNX Runtime's names for providers, devices and memory. Pliant has only the CPU's."""

from dataclasses import dataclass, field
from typing import Any, Self

from pliant.onnxruntime._choice import Choice
from pliant.onnxruntime._errors import refusal

CPU_PROVIDER = "CPUExecutionProvider"


def require_cpu(device_type: str) -> None:
    if not isinstance(device_type, str) or device_type.lower() != "cpu":
        raise refusal(f'expected the device "cpu", which is the only one that Pliant has, found {device_type!r}')


class OrtAllocatorType(Choice):
    INVALID = -1
    ORT_DEVICE_ALLOCATOR = 0
    ORT_ARENA_ALLOCATOR = 1


class OrtMemType(Choice):
    CPU_INPUT = -2
    CPU_OUTPUT = -1
    CPU = -1
    DEFAULT = 0


class OrtHardwareDeviceType(Choice):
    CPU = 0
    GPU = 1
    NPU = 2


class OrtExecutionProviderDevicePolicy(Choice):
    """Every policy falls back on the CPU."""

    DEFAULT = 0
    PREFER_CPU = 1
    PREFER_NPU = 2
    PREFER_GPU = 3
    MAX_PERFORMANCE = 4
    MAX_EFFICIENCY = 5
    MIN_OVERALL_POWER = 6


@dataclass(frozen=True)
class OrtMemoryInfo:
    """A kind of memory."""

    name: str = "Cpu"
    allocator_type: OrtAllocatorType = OrtAllocatorType.ORT_ARENA_ALLOCATOR
    device_id: int = 0
    mem_type: OrtMemType = OrtMemType.DEFAULT

    def __post_init__(self) -> None:
        require_cpu(self.name)


class OrtArenaCfg:
    """Has no effect, as Pliant plans a model's memory when it compiles it."""

    def __init__(self, *settings: Any) -> None: ...


@dataclass(frozen=True)
class OrtDevice:
    """The CPU."""

    _id: int = 0

    @classmethod
    def make(cls, ort_device_name: str, device_id: int, vendor_id: int = -1) -> Self:
        require_cpu(ort_device_name)
        return cls(device_id)

    def device_id(self) -> int:
        return self._id

    def device_type(self) -> int:
        return OrtHardwareDeviceType.CPU.value


@dataclass(frozen=True)
class OrtHardwareDevice:
    """The CPU, as `get_ep_devices` describes it."""

    type: OrtHardwareDeviceType = OrtHardwareDeviceType.CPU
    vendor: str = ""
    vendor_id: int = 0
    device_id: int = 0
    metadata: dict[str, str] = field(default_factory=dict, hash=False)


@dataclass(frozen=True)
class OrtEpDevice:
    """A provider with the device that it runs on."""

    ep_name: str = CPU_PROVIDER
    ep_vendor: str = "Pliant"
    device: OrtHardwareDevice = field(default_factory=OrtHardwareDevice)
    ep_metadata: dict[str, str] = field(default_factory=dict, hash=False)
    ep_options: dict[str, str] = field(default_factory=dict, hash=False)
