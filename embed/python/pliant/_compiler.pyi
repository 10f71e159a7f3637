from os import PathLike
from typing import Any

from pliant._port import Port, Shape
from pliant._runtime import Program

def compile_model(
    path: str | PathLike[str],
    shapes: dict[str, Shape],
    dtypes: dict[str, str],
    optimize: bool,
    libraries: list[tuple[str, Program]],
    exports: list[str],
    stateful: bool,
    state: dict[str, str],
    /,
) -> Program:
    """Generates machine code for this CPU only, and none without `optimize`."""

def with_all_targets(program: Program, /) -> Program: ...
def declared_inputs(path: str | PathLike[str], /) -> tuple[Port, ...]: ...
def onnx_declarations(path: str | PathLike[str], /) -> dict[str, Any]:
    """The fields of a ModelMetadata, the ports `inputs` and `outputs`, and the names in `untyped_outputs`."""

def declares_input_types(path: str | PathLike[str], /) -> bool: ...
