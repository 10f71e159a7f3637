"""The two kinds of file that a session takes. The compiler is imported only where it is needed."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pliant._errors import UnknownRankError, UnsupportedError, UsageError
from pliant._held_file import HeldFile
from pliant._model import Model, load
from pliant._port import Port
from pliant._session_metadata import ModelMetadata, merged_output
from pliant._session_variants import Variants


class ExecutableSource:
    """Compiled already, so its signature stays as it is."""

    def __init__(self, file: HeldFile, threads: int | None, fixed_sizes: Mapping[str, int]) -> None:
        if fixed_sizes:
            raise UsageError(f"the model is already compiled, so its sizes {list(fixed_sizes)} cannot be fixed")
        self.as_declared = file.read(lambda path: load(path, threads=threads))
        self.inputs, self.outputs = self.as_declared.inputs, self.as_declared.outputs

    def select(self, feed: Mapping[str, Any]) -> Model:
        return self.as_declared

    def metadata(self) -> ModelMetadata:
        return ModelMetadata(self.as_declared.metadata)


class OnnxSource:
    """Compiled now if it declares its ranks, and again where inputs depart from what it declares."""

    def __init__(self, file: HeldFile, threads: int | None, fixed_sizes: Mapping[str, int]) -> None:
        from pliant import _compiler

        declared = file.read(_compiler.onnx_declarations)
        self.inputs = tuple(_with_sizes(port, fixed_sizes) for port in declared.pop("inputs"))
        outputs, untyped = declared.pop("outputs"), declared.pop("untyped_outputs")
        self._metadata = ModelMetadata(**declared)
        variants = Variants(
            self.inputs, lambda shapes: file.read(lambda path: load(path, threads=threads, shapes=shapes))
        )
        self.as_declared, self.select = variants.as_declared, variants.select

        compiled = None
        with suppress(UnknownRankError):
            compiled = self.as_declared.outputs if self.as_declared else None
        if compiled is not None:
            sizes = {size for port in self.inputs for size in port.shape or ()}
            outputs = [merged_output(*pair, sizes) for pair in zip(outputs, compiled, strict=True)]
        elif untyped:
            raise UnsupportedError(f"expected a type for the outputs {untyped}, or a rank for every input")
        self.outputs: tuple[Port, ...] = tuple(outputs)

    def metadata(self) -> ModelMetadata:
        return replace(self._metadata, custom_metadata_map=dict(self._metadata.custom_metadata_map))


def _with_sizes(port: Port, fixed_sizes: Mapping[str, int]) -> Port:
    if not port.shape:
        return port
    return replace(port, shape=tuple(fixed_sizes.get(s, s) if isinstance(s, str) else s for s in port.shape))
