"""OrtValue: a numpy array, or another result of a run, behind ONNX Runtime's methods."""

import math
import operator
from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

from pliant import _runtime
from pliant._port import Port, dtype_named
from pliant.onnxruntime._devices import OrtMemoryInfo, require_cpu
from pliant.onnxruntime._errors import misuse, refusal
from pliant.onnxruntime._metadata import node_arg

ElementType = DTypeLike | int
"""numpy's type, or ONNX's number for one."""

_NUMBERS = {name: number for number, (name, _) in _runtime.element_types.items()}
_CPU_IN_DLPACK = (1, 0)


class OrtValue:
    """A tensor, a sequence, a map or an empty optional. A tensor shares its memory with what it was made from."""

    def __init__(self, content: Any, port: Port | None = None) -> None:
        self._content = content
        self._port = port  # Tells the type of what is not a tensor.

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: NDArray[Any], /, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> Self:
        """Copies the array only if it is not contiguous."""
        require_cpu(device_type)
        if not isinstance(numpy_obj, np.ndarray):
            raise misuse(f"expected a numpy array, found {type(numpy_obj).__name__}")
        return cls(np.asarray(numpy_obj, _dtype_of(numpy_obj.dtype.type), order="C"))

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: NDArray[Any], /, onnx_element_type: int) -> Self:
        """Reads the array's bits as another type of the same width, such as bfloat16."""
        array, dtype = cls.ortvalue_from_numpy(data)._tensor(), _dtype_of(onnx_element_type)
        if array.itemsize != dtype.itemsize:
            raise misuse(f"expected elements of {dtype.itemsize} bytes for {dtype}, found {array.dtype}")
        return cls(array.view(dtype))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls,
        shape: Sequence[int],
        element_type: ElementType,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
        memory_info: OrtMemoryInfo | None = None,
    ) -> Self:
        """A new tensor of zeros."""
        require_cpu(device_type if memory_info is None else memory_info.name)
        return cls(np.zeros(_checked_shape(shape), _dtype_of(element_type)))

    @classmethod
    def from_dlpack(cls, data: Any, /) -> Self:
        """Takes a contiguous tensor of another library, or its capsule."""
        if not hasattr(data, "__dlpack__"):
            capsule = data
            data = SimpleNamespace(__dlpack__=lambda **_: capsule, __dlpack_device__=lambda: _CPU_IN_DLPACK)
        array = np.from_dlpack(data)
        if not array.flags.c_contiguous:
            raise misuse(f"expected a contiguous tensor, found the shape {array.shape} with strides {array.strides}")
        if not array.flags.writeable:  # numpy assumes so of any capsule from before DLPack 1.0.
            array = array_at(array.ctypes.data, array.dtype, array.shape, owner=array)
        return cls(array)

    def numpy(self) -> NDArray[Any]:
        """An array that shares the tensor's memory."""
        return self._tensor().view()

    def update_inplace(self, data: "NDArray[Any] | OrtValue") -> None:
        """Copies as many elements of the same type into the tensor's memory."""
        if not isinstance(data, np.ndarray | OrtValue):
            raise misuse(f"expected a numpy array or an OrtValue, found {type(data).__name__}", TypeError)
        tensor, source = self._tensor(), np.asarray(data)
        if (source.size, source.dtype) != (tensor.size, tensor.dtype):
            raise misuse(f"expected {tensor.size} elements of {tensor.dtype}, found {source.size} of {source.dtype}")
        np.copyto(tensor, source.reshape(tensor.shape))

    def data_ptr(self) -> int:
        tensor = self._tensor()
        return tensor.ctypes.data if tensor.size else 0

    def device_name(self) -> str:
        return "cpu"

    def shape(self) -> list[int]:
        return list(self._tensor().shape)

    def data_type(self) -> str:
        """Such as "tensor(float)"."""
        return node_arg(self._described()).type

    def element_type(self) -> int:
        """ONNX's number for it."""
        return _NUMBERS[self._described().dtype.name]

    def tensor_size_in_bytes(self) -> int:
        return self._tensor().nbytes

    def has_value(self) -> bool:
        return self._content is not None

    def is_tensor(self) -> bool:
        if self._content is None:
            return self._port is not None and not self._port.is_sequence
        return isinstance(self._content, np.ndarray)

    def is_tensor_sequence(self) -> bool:
        return self._port is not None and "seq(tensor" in self.data_type()

    def is_sparse_tensor(self) -> bool:
        return False

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.numpy(), dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        return self._tensor().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CPU_IN_DLPACK

    def _described(self) -> Port:
        if self._port is None or isinstance(self._content, np.ndarray):
            return Port("", self._tensor().dtype, None)
        return self._port

    def _tensor(self) -> NDArray[Any]:
        if not isinstance(self._content, np.ndarray):
            found = "no value" if self._content is None else self.data_type()
            raise misuse(f"expected an OrtValue that holds a tensor, found {found}")
        return self._content


def copy_tensors(src: Sequence[OrtValue], dst: Sequence[OrtValue], stream: None = None) -> None:
    """Copies each of `src` into the memory of its counterpart."""
    if len(src) != len(dst):
        raise misuse(f"expected a destination for each of {len(src)} tensors, found {len(dst)}")
    for source, destination in zip(src, dst, strict=True):
        destination.update_inplace(source)


def content_of(value: OrtValue, name: str) -> Any:
    if not isinstance(value, OrtValue):
        raise misuse(f'expected an OrtValue of Pliant for "{name}", found {type(value)}', TypeError)
    return value._content


def array_at(address: int, element_type: ElementType, shape: Sequence[int], owner: object = None) -> NDArray[Any]:
    """An array in memory that `owner`, or else the caller, keeps alive."""
    dtype, shape = _dtype_of(element_type), _checked_shape(shape)
    size = math.prod(shape) * dtype.itemsize
    if size == 0:
        return np.empty(shape, dtype)
    if not isinstance(address, int | np.integer) or address <= 0:
        raise misuse(f"expected the address of {size} bytes, found {address!r}")
    interface = {"version": 3, "data": (int(address), False), "typestr": "|u1", "shape": (size,)}
    return np.asarray(SimpleNamespace(__array_interface__=interface, owner=owner)).view(dtype).reshape(shape)


def _checked_shape(shape: Sequence[int]) -> tuple[int, ...]:
    try:
        sizes = tuple(map(operator.index, shape))
    except TypeError:
        raise misuse(f"expected a shape of integers, found {shape!r}", TypeError) from None
    if min(sizes, default=0) < 0:
        raise misuse(f"expected a shape without negative sizes, found {list(sizes)}")
    return sizes


_dtypes: dict[object, np.dtype[Any]] = {}  # numpy takes microseconds to tell a type's name.


def _dtype_of(element_type: ElementType) -> np.dtype[Any]:
    if (known := _dtypes.get(element_type)) is not None:
        return known
    number = element_type if isinstance(element_type, int) else _NUMBERS.get(np.dtype(element_type).name, 0)
    name, bits = _runtime.element_types.get(number, ("object", 0))
    if name == "object":
        raise misuse(f"expected a type of numbers or of bools, found {element_type!r}")
    if bits < 8:
        raise refusal(f"Pliant keeps each {name} in a byte, where ONNX Runtime packs them; give such arrays to `run`")
    return _dtypes.setdefault(element_type, dtype_named(name))
