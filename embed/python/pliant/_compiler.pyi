from os import PathLike
from typing import Any

from pliant._held_file import HeldFile
from pliant._port import Port, Shape
from pliant._runtime import FileBytes, Program

def compile_model(
    file: str | PathLike[str] | HeldFile,
    shapes: dict[str, Shape | None],
    dtypes: dict[str, str],
    optimize: bool,
    libraries: list[tuple[str, Program]],
    exports: list[str],
    stateful: bool,
    state: dict[str, str],
    as_onnx_runtime: bool,
    /,
) -> Program:
    """Generates machine code for this CPU only, and none without `optimize`."""

def with_all_targets(program: Program, /) -> Program: ...
def declared_inputs(file: str | PathLike[str] | HeldFile, /) -> tuple[Port, ...]: ...
def onnx_declarations(file: HeldFile, /) -> dict[str, Any]:
    """The fields of a ModelMetadata, and the lists of OnnxDeclarations in frontends/onnx/declarations.h."""

def external_data(model: str | PathLike[str], location: str, /) -> FileBytes: ...
def matching_names(wanted: str, names: list[str], /) -> list[str]:
    """Those of `names` that an export or an entry called `wanted` could mean."""

def declares_input_types(file: HeldFile, /) -> bool: ...
