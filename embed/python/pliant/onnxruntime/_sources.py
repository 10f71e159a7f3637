"""The two kinds of file that a session takes. The compiler is imported only where it is needed."""

from collections.abc import Mapping
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from pliant import _runtime
from pliant._errors import Error, UnsupportedError, UsageError
from pliant._linking import Linking
from pliant._model import Model
from pliant._port import Port, Shape
from pliant.onnxruntime._metadata import ModelMetadata, merged_output
from pliant.onnxruntime._variants import Variants, can_depart

_NAME_OF_BYTES = Path("the model's bytes")
_NO_LINKING = Linking([], {}, [], None)


class ExecutableSource:
    """Compiled already, so its signature stays as it is."""

    def __init__(self, model: Path | bytes, options: _runtime.ContextOptions, fixed_sizes: Mapping[str, int]) -> None:
        if fixed_sizes:
            raise UsageError(f"the model is already compiled, so its sizes {list(fixed_sizes)} cannot be fixed")
        if isinstance(model, Path):
            name, program = model, _runtime.Program.load(model, True)
        else:
            try:
                name, program = _NAME_OF_BYTES, _runtime.Program.from_bytes(model)
            except Error as error:
                raise type(error)(f"{_NAME_OF_BYTES}: {error}") from None
        self.as_declared = Model(_NO_LINKING.runner(name, program, options), name=name.stem, needs_all_targets=False)
        self.inputs, self.outputs = self.as_declared.inputs, self.as_declared.outputs

    def select(self, feed: Mapping[str, Any]) -> Model:
        return self.as_declared

    def metadata(self) -> ModelMetadata:
        return ModelMetadata(self.as_declared.metadata)


class OnnxSource:
    """Compiled now if it declares its ranks, and again where inputs depart from what it declares."""

    def __init__(self, model: Path | bytes, options: _runtime.ContextOptions, fixed_sizes: Mapping[str, int]) -> None:
        from pliant import _compiler
        from pliant._held_file import HeldFile
        from pliant._source import Source

        file = (
            HeldFile.read(model) if isinstance(model, Path) else HeldFile(_NAME_OF_BYTES, _runtime.FileBytes(model), {})
        )
        declared = _compiler.onnx_declarations(file)
        self._metadata = ModelMetadata(
            **{f.name: declared[f.name] for f in fields(ModelMetadata) if f.name in declared}
        )
        written = declared["written_inputs"]
        self.inputs = tuple(_with_sizes(port, port, fixed_sizes) for port in written)
        inputs = [_with_sizes(*pair, fixed_sizes) for pair in zip(declared["inputs"], written, strict=True)]
        if can_depart(inputs):
            file = file.with_external_data(declared["external_locations"])

        def compile_for(shapes: dict[str, Shape | None]) -> _runtime.Runner:
            return Source(file, shapes, as_onnx_runtime=True).compile(options, _NO_LINKING)

        variants = Variants(inputs, compile_for)
        self.as_declared, self.select = variants.as_declared, variants.select

        outputs, untyped = declared["outputs"], declared["untyped_outputs"]
        if self.as_declared:
            sizes = {size for port in inputs for size in port.shape or ()}
            outputs = [merged_output(*pair, sizes) for pair in zip(outputs, self.as_declared.outputs, strict=True)]
        elif untyped:
            raise UnsupportedError(f"expected a type for the outputs {untyped}, or a rank for every input")
        self.outputs: tuple[Port, ...] = tuple(outputs)

    def metadata(self) -> ModelMetadata:
        return replace(self._metadata, custom_metadata_map=dict(self._metadata.custom_metadata_map))

    def __reduce__(self) -> str:
        raise TypeError("a session cannot be pickled or copied; a model from pliant.load can be pickled")


def open_session_source(
    model: Path | bytes, options: _runtime.ContextOptions, fixed_sizes: Mapping[str, int]
) -> ExecutableSource | OnnxSource:
    is_compiled = _runtime.is_executable_file(model) if isinstance(model, Path) else _runtime.is_executable(model)
    return (ExecutableSource if is_compiled else OnnxSource)(model, options, fixed_sizes)


def _with_sizes(port: Port, written: Port, fixed_sizes: Mapping[str, int]) -> Port:
    """Fixes each size of `port` by the name that it was written with."""
    if not port.shape or not written.shape:
        return port
    pairs = zip(port.shape, written.shape, strict=True)
    return replace(
        port, shape=tuple(fixed_sizes.get(name, size) if isinstance(name, str) else size for size, name in pairs)
    )
