"""PyTorch's functions, methods and properties, as calls of the compiler's table of ATen operators."""

import functools
import types
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from pliant import _compiler
from pliant.torch.staging import element_types, lists
from pliant.torch.staging.branches import deciding
from pliant.torch.staging.refusals import Refusal
from pliant.torch.staging.staging import current
from pliant.torch.staging.values import RUN_TIME, List, Number, Size, Staged, Tensor, holds, shape_of, stand_in

_NAMESPACES = (torch._C._VariableFunctions, torch._C._nn, torch._C._fft, torch._C._linalg, torch._C._special)
_TAKE_SIZES = {"zeros", "ones", "empty", "full", "rand", "randn"}
_METHODS_THAT_TAKE_SIZES = {"view", "reshape", "permute", "expand", "repeat", "tile", "flip", "broadcast_to"} | {
    f"new_{name}" for name in ("zeros", "ones", "empty", "full")
}
_CASTS = {
    **{name: getattr(torch, name) for name in ("float", "double", "half", "bfloat16", "long", "int", "short", "bool")},
    **{"byte": torch.uint8, "char": torch.int8, "cfloat": torch.cfloat, "cdouble": torch.cdouble},
}
_OTHER_NAMES = {"ndimension": "dim", "nelement": "numel", "__int__": "Int", "__float__": "Float", "__bool__": "Bool"}
_PROPERTIES = {"T": "numpy_T", "H": "matrix_H", "ndim": "dim", "shape": "size"} | {
    name: name for name in ("mT", "mH", "real", "imag", "data")
}
_ABOUT_SHAPES = {"size", "dim", "numel", "len"}
_ABOUT_TYPES = {
    "result_type",
    "is_floating_point",
    "is_complex",
    "is_signed",
    "element_size",
    "get_device",
    "is_inference",
}
_WITHOUT_EFFECT = ("device", "layout", "pin_memory", "non_blocking", "requires_grad", "generator")
_LONGEST_SPELLED_OUT = {"tolist": 16}


@functools.cache
def _builtins() -> dict[Any, str]:
    functions = ((getattr(space, name), name) for space in _NAMESPACES for name in dir(space) if name[:2] != "__")
    return {function: name for function, name in functions if isinstance(function, types.BuiltinFunctionType)}


def operator_name(function: Any) -> str | None:
    """Of one of PyTorch's functions that are not written in Python. A method has no name here."""
    if isinstance(function, torch._ops.OpOverloadPacket | torch._ops.OpOverload):
        space, _, name = getattr(function, "overloadpacket", function)._qualified_op_name.partition("::")
        return str(name if space in ("aten", "prim") else f"{space}::{name}")
    return _builtins().get(function) if isinstance(function, types.BuiltinFunctionType) else None


def is_constant(tensor: Any) -> bool:
    return not isinstance(tensor, Staged) and id(tensor) not in current().substitutes


def rank_of(tensor: Any) -> Any:
    rank = tensor.rank if isinstance(tensor, Tensor) else tensor.dim()
    return current().call("dim", tensor) if rank is None else rank


def type_of(tensor: Any) -> Any:
    return tensor.element_type if isinstance(tensor, Tensor) else tensor.dtype


def attribute(tensor: Any, name: str) -> Any:
    if name in _PROPERTIES:
        return call(_PROPERTIES[name], None, (tensor,), {})
    if isinstance(tensor, Tensor) and name in ("nbytes", "_base", "_version", "_cdata"):
        tensor.refuse()
    return getattr(stand_in(tensor), name)


def _map(change: Callable[[Any], Any], value: Any) -> Any:
    value = current().concrete(value)
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(_map(change, item) for item in value)
    return change(value)


def as_number(value: Any) -> Any:
    return current().call("item", value) if isinstance(value, torch.Tensor) and rank_of(value) == 0 else value


def known_tensor(value: Any) -> Any:
    """A real tensor in place of a staged one, whose elements must be known already."""
    value = current().substitutes.get(id(value), value)
    if not isinstance(value, Staged):
        return value
    found = current().stage.known(current().operand(value)) if isinstance(value, Tensor) else None
    if found is None:
        value.refuse()
    assert isinstance(value, Tensor)
    return torch.from_numpy(np.frombuffer(found[0], np.uint8).copy()).view(value.element_type).view(found[1])


def _eagerly(name: str, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """For an operator that the table lacks. That will do if all of its operands are known."""
    missing = Refusal(f"the operator {name} is not supported", "Write it with others: `pliant operators` lists them.")
    try:
        operands, keywords = _map(known_tensor, args), {key: _map(known_tensor, x) for key, x in kwargs.items()}
    except Refusal:
        raise missing from None
    generator = torch.get_rng_state()
    if function is None or name.endswith("_"):
        raise missing
    result = function(*operands, **keywords)
    if name == "from_numpy" and current().heap.serial_of(args[0]):
        args[0].flags.writeable = False  # A write would not reach the tensor.
    if not torch.equal(generator, torch.get_rng_state()):
        raise missing
    parts = [
        current().call("clone", x) if torch.is_tensor(x) else x
        for x in (result if isinstance(result, tuple) else [result])
    ]
    return type(result)(parts) if isinstance(result, tuple) else parts[0]


def new_tensor(data: Any, dtype: Any = None) -> Any:
    staging = current()
    data = staging.concrete(data)
    if isinstance(data, torch.Tensor):
        return staging.call("_to_copy", data, dtype=dtype)
    if not holds(_map(lambda x: x, data), RUN_TIME):
        return staging.call("clone", torch.tensor(data, dtype=dtype))
    kinds: list[Any] = []

    def number(item: Any) -> Any:
        kinds.append(_default_type(item))
        return staging.call("item", item) if isinstance(item, torch.Tensor) else item

    numbers = _map(number, data)
    if dtype is None and kinds and all(kinds):
        dtype = functools.reduce(torch.promote_types, kinds)
    return staging.call("tensor", numbers, dtype=dtype)


def _default_type(item: Any) -> Any:
    """None for a run-time list, whose items the compiler looks at."""
    if isinstance(item, torch.Tensor | List):
        return None if isinstance(item, List) else type_of(item)
    return torch.tensor(stand_in(item)).dtype


def sized_or_filled(dtype: Any, *args: Any, **_: Any) -> Any:
    """As torch.FloatTensor and Tensor.new, which take either a shape or the elements."""
    first = current().concrete(args[0]) if args else ()
    if isinstance(first, torch.Size | Size | int | Number):
        return current().call("zeros", first if isinstance(first, tuple) else args, dtype=dtype)
    return new_tensor(first, dtype)


def _as_tensor(data: Any, dtype: Any = None, *_: Any, copy: Any = None) -> Any:
    data = current().concrete(data)
    return (
        call("to", None, (data, dtype), {}) if isinstance(data, torch.Tensor) and not copy else new_tensor(data, dtype)
    )


def _numpy(tensor: Any, **_: Any) -> Any:
    array = known_tensor(tensor).detach().numpy().copy()
    array.flags.writeable = False  # A write would not reach the tensor.
    return array


def _type(tensor: Any, dtype: Any = None, **_: Any) -> Any:
    if dtype is None:
        return stand_in(tensor).type()
    return call("to", None, (tensor, stand_in(tensor).new_empty(0).type(dtype).dtype), {})


def _nonzero(tensor: Any, as_tuple: bool = False) -> Any:
    return _call_table("nonzero_numpy" if as_tuple else "nonzero", (tensor,), {})


_SPECIAL: dict[str, Callable[..., Any]] = {
    "tensor": lambda data, dtype=None: new_tensor(data, dtype),
    "new_tensor": lambda like, data, dtype=None: new_tensor(data, dtype or type_of(like)),
    "new": lambda like, *args: sized_or_filled(type_of(like), *args),
    "as_tensor": _as_tensor,
    "asarray": _as_tensor,
    "numpy": _numpy,
    "type": _type,
    "nonzero": _nonzero,
    "__index__": as_number,
}


def _spelled_out(name: str, result: Any) -> Any:
    """A list of known length becomes Python's own."""
    if isinstance(result, tuple):
        parts = [_spelled_out("", each) for each in result]
        return getattr(torch.return_types, name, tuple)(parts)
    if not isinstance(result, List):
        return result
    result.kind = list if name == "tolist" else Size if name == "size" else tuple
    count = lists.length(result)
    if isinstance(count, Number) or count > _LONGEST_SPELLED_OUT.get(name, 1 << 10):
        return result
    items = [_spelled_out(name, current().call("__getitem__", result, position)) for position in range(count)]
    return shape_of(items) if name == "size" else current().heap.born(items) if name == "tolist" else tuple(items)


def _call_table(name: str, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    staging = current()
    try:
        result = staging.call(name, *args, **kwargs)
    except Refusal as refusal:
        # PyTorch also takes a tensor of rank 0 for a number.
        if "no supported form" not in refusal.problem:
            raise
        first = args[:1] if args and isinstance(args[0], torch.Tensor) else _map(as_number, args[:1])
        try:
            result = staging.call(
                name, *first, *_map(as_number, args[1:]), **{k: _map(as_number, x) for k, x in kwargs.items()}
            )
        except Refusal:
            raise refusal from None
    if name.endswith("_") and isinstance(result, Tensor) and isinstance(args[0], torch.Tensor):
        return _changed_in_place(staging.concrete(args[0]), result)
    is_same = isinstance(result, Tensor) and args and isinstance(args[0], torch.Tensor)
    return args[0] if is_same and result.handle.is_same(staging.operand(args[0])) else _spelled_out(name, result)


def set_data(target: Any, value: Any) -> None:
    """For a tensor of the module's, this is how PyTorch's users spell a write."""
    if isinstance(target, Tensor) and type_of(target) == type_of(value):
        _changed_in_place(target, current().call("alias", value))
    elif type_of(target) == type_of(value):
        call("copy_", None, (target, value), {})
    else:
        raise Refusal("this changes the element type of a tensor in place", "Assign the new tensor to the variable.")


def _changed_in_place(target: Any, result: Tensor) -> Any:
    staging = current()
    if not result.handle.is_same(staging.operand(target)):
        if not isinstance(target, Tensor) or target.serial < staging.heap.region.start:
            raise Refusal(
                "this changes the shape or the `data` of a tensor from outside the branch or the loop",
                "Assign the result of the operator without the underscore.",
            )
        target.handle, target.rank = result.handle, result.rank
    return target


@deciding
def call(name: str, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], is_method: bool = False) -> Any:
    """`function` is the operator itself, for operands that are all known."""
    args, kwargs = _map(lambda x: x, args), {key: _map(lambda x: x, value) for key, value in kwargs.items()}
    if str(kwargs.get("device") or "cpu").partition(":")[0] != "cpu":
        raise Refusal(f"expected the device cpu, found {kwargs['device']}")
    given = {key: value for key, value in kwargs.items() if key not in _WITHOUT_EFFECT}
    name = _OTHER_NAMES.get(name, name)
    if name in _ABOUT_TYPES:
        return function(*map(stand_in, args), **kwargs)
    if name in _ABOUT_SHAPES and is_constant(args[0]) and not holds((args[1:], given), Staged):
        return getattr(args[0], "__len__" if name == "len" else name)(*args[1:], **given)
    if name in _SPECIAL:
        return _SPECIAL[name](*args, **given)
    if is_method and name in _CASTS:
        name, args = "to", (args[0], _CASTS[name])
    if is_method and name == "where":
        args = (args[1], args[0], *args[2:])
    if not _compiler.has_operator(name):
        return _eagerly(name, function, args, kwargs)
    first_size = 1 if is_method and name in _METHODS_THAT_TAKE_SIZES else 0 if name in _TAKE_SIZES else len(args)
    if args[first_size:] and not isinstance(args[first_size], list | tuple | List | torch.dtype):
        args = (*args[:first_size], _map(as_number, args[first_size:]))
    elif args[first_size:]:
        args = (*args[:first_size], _map(as_number, args[first_size]), *args[first_size + 1 :])
    target = given.pop("out", None)
    result = _call_table(name, args, given)
    if isinstance(target, tuple):
        return tuple(_call_table("copy_", pair, {}) for pair in zip(target, result, strict=True))
    return result if target is None else _call_table("copy_", (target, result), {})


def constant_of(number: Any, dtype: Any) -> Any:
    return current().call("scalar_tensor", number, dtype=element_types.OF_NUMBERS.get(dtype, dtype))
