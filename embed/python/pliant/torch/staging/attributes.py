"""Reading and writing attributes."""

import functools
import types
from typing import Any

import torch

from pliant.torch.staging import containers, library, messages, pools, tensors
from pliant.torch.staging.branches import branch, condition_for, deciding, replaced
from pliant.torch.staging.operators import python_method
from pliant.torch.staging.prelude import product
from pliant.torch.staging.refusals import Refusal, is_users_code
from pliant.torch.staging.staging import current
from pliant.torch.staging.values import Choice, List, Marker, Number, Size, Staged, Unusable, holds, stand_in


def _in_class(kind: type, name: str) -> Any:
    return next((vars(each)[name] for each in kind.__mro__ if name in vars(each)), None)


def _holder_of(owner: Any, name: str) -> Any:
    is_slot = isinstance(_in_class(type(owner), name), types.MemberDescriptorType)
    return owner if is_slot or not hasattr(owner, "__dict__") else current().heap.attributes_of(vars(owner))


def _of_staged(owner: Number | List, name: str) -> Any:
    found = getattr(stand_in(owner), name)
    if isinstance(owner, List) and name in containers.LIST_METHODS:
        return functools.partial(containers.LIST_METHODS[name], owner)
    if isinstance(owner, Number) and name in ("bit_length", "is_integer"):
        return functools.partial(getattr(library, name), owner)
    if name == "__class__":
        return found
    if isinstance(owner, List) and name == "maxlen":
        return owner.most
    raise Refusal(f"the attribute {name} is not supported on {owner.summary()}, which is known only at run time")


def get_attribute(owner: Any, name: str) -> Any:
    if type(owner) is types.ModuleType:
        return getattr(owner, name)
    if name in ("append", "extend", "add") and isinstance(current().forwarded(owner), Unusable):
        return lambda _: None  # A log that nothing reads may hold anything.
    return _get(owner, name)


@deciding
def _get(owner: Any, name: str) -> Any:
    staging = current()
    owner = staging.concrete(owner)
    if isinstance(owner, Number | List):
        return _of_staged(owner, name)
    descriptor = _in_class(type(owner), name)
    if isinstance(owner, torch.Tensor) and isinstance(descriptor, types.GetSetDescriptorType) and name != "__dict__":
        return tensors.attribute(owner, name)
    if type(owner) is Size and name == "numel":
        return functools.partial(product, owner)
    if isinstance(descriptor, property) and isinstance(descriptor.fget, types.FunctionType | functools.partial):
        return staging.invoke(descriptor.fget, owner)
    if (getter := python_method(descriptor, "__get__")) and name not in getattr(owner, "__dict__", ()):
        return staging.invoke(getter, descriptor, owner, type(owner))
    if not isinstance(descriptor, types.FunctionType) and not staging.heap.serial_of(owner):
        staging.heap.note_read(getattr(owner, "__dict__", owner), name)
    value = getattr(owner, name)
    if isinstance(value, Choice) and hasattr(type(owner), name):
        value = replaced(value, Marker.UNBOUND, descriptor)
    elif staging.handlers and condition_for(value, lambda each: each is Marker.UNBOUND) is not False:
        staging.refuse_if_caught(AttributeError())
    return staging.heap.attributes_of(value) if name == "__dict__" and isinstance(value, dict) else value


@deciding
def get_by_name(owner: Any, name: Any, *default: Any) -> Any:
    """As `getattr`."""
    messages.refuse_holes(name := current().concrete(name))
    owner = current().concrete(owner) if default else owner
    try:
        value = get_attribute(owner, name)
    except AttributeError:
        if not default:
            raise
        return default[0]
    if default and isinstance(current().peek(value), Unusable):
        current().resolve(value)  # Whether it is there is not known either.
    is_unbound = bool(default) and condition_for(value, lambda each: each is Marker.UNBOUND)
    return branch(is_unbound, lambda: default[0], lambda: value)


@deciding
def has_attribute(owner: Any, name: Any) -> Any:
    owner = current().concrete(owner)
    if isinstance(owner, Staged):
        return hasattr(stand_in(owner), name)
    missing = object()
    return condition_for(get_by_name(owner, name, missing), lambda each: each is not missing)


def _will_assign(owner: Any, name: str, value: Any) -> None:
    heap = current().heap
    if isinstance(owner, type):
        if holds(value, Staged) or current().is_conditional or is_users_code():
            raise Refusal(f"this keeps state in the class {owner.__name__}", "Keep it in an instance.")
        return
    if heap.is_frozen(owner):
        pools.pool_from_now_on(owner)
    if pools.position_of(owner) is not None:
        raise Refusal(f"only some instances of {type(owner).__name__} get {name}", "Assign it in __init__.")
    holder = _holder_of(owner, name)
    heap.will_change(owner, holder)
    heap.note_assignment(holder, name)


def store_attribute(owner: Any, name: str, value: Any, setter: Any = object.__setattr__) -> None:
    """As `object.__setattr__`."""
    descriptor = _in_class(type(owner), name)
    if isinstance(descriptor, property) and descriptor.fset:
        current().invoke(descriptor.fset, owner, value)
    elif method := python_method(descriptor, "__set__"):
        current().invoke(method, descriptor, owner, value)
    else:
        _will_assign(owner, name, value)
        setter(owner, name, value)


@deciding
def set_attribute(value: Any, owner: Any, name: Any) -> None:
    owner = current().concrete(owner)
    messages.refuse_holes(name)
    if isinstance(owner, torch.Tensor) and name in ("data", "requires_grad"):
        if name == "data":
            tensors.set_data(owner, current().concrete(value))
    elif isinstance(current().peek(value), Unusable) and name not in getattr(owner, "_buffers", ()):
        store_attribute(owner, name, value)  # A module's own method would look at it.
    elif method := python_method(owner, "__setattr__"):
        current().invoke(method, owner, name, value)
    else:
        store_attribute(owner, name, value, setattr)


def remove_attribute(owner: Any, name: str, remover: Any = object.__delattr__) -> None:
    _will_assign(owner, name, None)
    remover(owner, name)


@deciding
def delete_attribute(owner: Any, name: str) -> None:
    owner = current().concrete(owner)
    method = python_method(owner, "__delattr__")
    current().invoke(method, owner, name) if method else remove_attribute(owner, name, delattr)
