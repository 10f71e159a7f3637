"""IOBinding: a session's inputs and outputs, in memory that the caller chooses."""

import copy
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pliant.onnxruntime._devices import require_cpu
from pliant.onnxruntime._errors import misuse
from pliant.onnxruntime._values import ElementType, OrtValue, array_at, content_of

if TYPE_CHECKING:
    from pliant.onnxruntime._session import InferenceSession


class IOBinding:
    """What `run_with_iobinding` reads and writes. Memory that is bound by its address must outlive those runs."""

    def __init__(self, session: "InferenceSession") -> None:
        self._compiled = session._compiled
        self._inputs: dict[str, Any] = {}
        self._outputs: dict[str, OrtValue] = {}
        self._in_callers_memory: set[str] = set()

    def bind_cpu_input(self, name: str, arr_on_cpu: NDArray[Any]) -> None:
        """Each run reads what the array holds at that time."""
        if name not in self._compiled.inputs:
            raise misuse(f"expected a name among the inputs {list(self._compiled.inputs)}, found {name!r}")
        self._inputs[name] = arr_on_cpu

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: ElementType,
        shape: Sequence[int],
        buffer_ptr: int,
    ) -> None:
        require_cpu(device_type)
        self.bind_cpu_input(name, array_at(buffer_ptr, element_type, shape))

    def bind_ortvalue_input(self, name: str, ortvalue: OrtValue) -> None:
        self.bind_cpu_input(name, content_of(ortvalue, name))

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: ElementType | None = None,
        shape: Sequence[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Without an address, a run allocates the output, and later runs write there while its shape stays."""
        require_cpu(device_type)
        if buffer_ptr is None:
            self.bind_ortvalue_output(name, OrtValue(None))
        elif element_type is None or shape is None:
            raise misuse(f'expected an element type and a shape with the address of output "{name}"', ValueError)
        else:
            self.bind_ortvalue_output(name, OrtValue(array_at(buffer_ptr, element_type, shape)))

    def bind_ortvalue_output(self, name: str, ortvalue: OrtValue) -> None:
        content = content_of(ortvalue, name)
        if not isinstance(content, np.ndarray):
            self._in_callers_memory.discard(name)
        elif content.flags.writeable:
            self._in_callers_memory.add(name)
        else:
            raise misuse(f'expected memory that output "{name}" may be written to, found a read-only array')
        self._outputs[name] = ortvalue

    def get_outputs(self) -> list[OrtValue]:
        """In the order in which they were first bound."""
        return list(self._outputs.values())

    get_outputs_as_ortvaluevector = get_outputs

    def copy_outputs_to_cpu(self) -> list[Any]:
        """The outputs as `run` gives them, which later runs leave alone."""
        return [copy.deepcopy(value._content) for value in self._outputs.values()]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._outputs.clear()
        self._in_callers_memory.clear()

    def synchronize_inputs(self) -> None:
        """Has no effect, as nothing is copied to a device."""

    def synchronize_outputs(self) -> None:
        """Has no effect, as a run has written its outputs when it returns."""

    def _store(self, results: list[Any]) -> None:
        """Writes all of a run's results or, if one does not fit its memory, none."""
        by_name = dict(zip(self._outputs, results, strict=True))
        for name in self._in_callers_memory:
            memory, result = self._outputs[name]._content, by_name[name]
            if not _fits(result, memory):
                raise misuse(f'output "{name}" is {_type_of(result)}, but is bound to {_type_of(memory)}')
        for name, result in by_name.items():
            memory = self._outputs[name]._content
            if _fits(result, memory):
                np.copyto(memory, result)
            else:
                self._outputs[name] = OrtValue(result, self._compiled.outputs[name])


def _fits(result: Any, memory: Any) -> bool:
    are_tensors = isinstance(result, np.ndarray) and isinstance(memory, np.ndarray)
    return are_tensors and (result.shape, result.dtype) == (memory.shape, memory.dtype)


def _type_of(value: Any) -> str:
    return f"{value.dtype}{list(value.shape)}" if isinstance(value, np.ndarray) else f"a {type(value).__name__}"
