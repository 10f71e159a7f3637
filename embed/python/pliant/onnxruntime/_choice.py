"""The base of ONNX Runtime's enumerations."""

from enum import Enum, IntEnum


class Choice(IntEnum):
    def __str__(self) -> str:
        return Enum.__str__(self)
