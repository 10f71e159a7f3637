"""What an InferenceSession keeps of a compiled model. It never changes, so copies of a session share it."""

from pathlib import Path
from typing import Any, Self

from pliant import _runtime
from pliant._errors import UsageError
from pliant._forks import delaying_forks
from pliant._options import Options
from pliant.onnxruntime._metadata import node_arg

BYTES_NAME = Path("the model's bytes")


class CompiledModel:
    @delaying_forks()
    def __init__(self, source: _runtime.Source, options: Options) -> None:
        self.session = _runtime.Session(source, options)
        self._options = options
        self._is_executable = source.is_executable
        self.inputs = {port.name: port for port in self.session.inputs}
        outputs = self.session.outputs
        self.outputs = {port.name: port for port in outputs}
        self.positions = {port.name: i for i, port in enumerate(outputs)}
        # Many programs ask for these at every run.
        self.input_args = [node_arg(port) for port in self.inputs.values() if not port.has_default]
        self.output_args = [node_arg(port) for port in outputs]

    @delaying_forks()
    def __reduce__(self) -> tuple[Any, ...]:
        if not self._is_executable:
            raise UsageError("a session of an ONNX model cannot be pickled; use an executable, or pliant.load")
        return _from_bytes, (self.session.to_bytes(), self._options)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return self


@delaying_forks()
def _from_bytes(executable: bytes, options: Options) -> CompiledModel:
    return CompiledModel(_runtime.Source(BYTES_NAME, executable, {}), options)
