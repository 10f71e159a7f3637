"""PyTorch's numbers for its element types and memory formats, which the table of operators takes."""

from typing import Any

import torch

from pliant.torch.staging.refusals import Refusal

_NAMES = {
    **dict(enumerate(["uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"])),
    **{9: "complex64", 10: "complex128", 11: "bool", 15: "bfloat16", 27: "uint16", 28: "uint32", 29: "uint64"},
    **dict(enumerate(["float8_e5m2", "float8_e4m3fn", "float8_e5m2fnuz", "float8_e4m3fnuz"], 23)),
}
TYPES: dict[int, Any] = {code: getattr(torch, name) for code, name in _NAMES.items()}
OF_NUMBERS: dict[type, Any] = {int: torch.int64, float: torch.float64, bool: torch.bool}
FORMATS = [torch.contiguous_format, torch.preserve_format, torch.channels_last, torch.channels_last_3d]

_CODES = {dtype: code for code, dtype in TYPES.items()}


def code_of(dtype: Any) -> int:
    if dtype not in _CODES:
        raise Refusal(f"tensors of {dtype} are not supported")
    return _CODES[dtype]
