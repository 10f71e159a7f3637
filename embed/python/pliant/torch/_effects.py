"""Finds what a module does besides giving its result, by running it."""

import contextlib
from typing import Any, NoReturn, Self

import torch
from torch.utils import _pytree

from pliant._errors import UnsupportedError
from pliant.torch._examples import Example, children, walk
from pliant.torch._state import ModuleState, is_same
from pliant.torch._watching import SHAPE_READS, Call, Watching, tensors_in


def refuse_lost_writes(example: Example) -> None:
    try:
        for each in example, example.with_other_data():
            _refuse_writes(each, torch.get_rng_state())
    finally:
        example.state.restore()


def reason_for_state(example: Example) -> str | None:
    """What a call leaves for later ones, if anything."""
    generator, other = torch.get_rng_state(), example.with_other_data()
    try:
        for first, second in (example, other), (other, example):
            if reason := _why_stateful(first, _refuse_writes(first, generator), second, generator):
                return reason
            example.state.restore()
    finally:
        example.state.restore()
    return None


def harmless_changes(example: Example) -> list[str] | None:
    """What calls change with no effect on later ones, such as a counter or a cache. None if the module keeps state."""
    if reason_for_state(example):
        return None
    try:
        example.resized({}).call_module()
        return [*example.state.changed(), *example.state.replaced()]
    finally:
        example.state.restore()


def _refuse_writes(example: Example, generator: Any) -> Any:
    """To the inputs. Returns the module's result."""
    used = example.resized({})
    # `detach` keeps the elements in view, whatever is done to the shape.
    before = {name: part.detach() if torch.is_tensor(part) else children(part) for name, part in used.values().items()}
    parts = used.values()
    torch.set_rng_state(generator)
    result = used.call_module()
    if written := _lost_write(example, parts, before, result):
        raise UnsupportedError(
            f"{example.name} writes to its input {written!r}, and a compiled model only reads its "
            "inputs; return that input too, or copy it before the write"
        )
    result = _pytree.tree_map_only(torch.Tensor, torch.clone, result)
    example.state.restore()
    return result


def _lost_write(example: Example, parts: dict[str, Any], before: dict[str, Any], result: Any) -> str | None:
    returned = [part for _, part in walk("output", result)] + _pytree.tree_leaves(result)
    for name, original in example.values().items():
        part = parts[name]
        if torch.is_tensor(part):
            is_lost = not is_same(before[name], original) and not any(_shows_all_of(x, part) for x in returned)
        else:
            then, now = ([(key, id(item)) for key, item in items] for items in (before[name], children(part)))
            is_lost = then != now and not any(part is each for each in returned)
        if is_lost:
            return name
    return None


def _shows_all_of(view: Any, tensor: Any) -> bool:
    return torch.is_tensor(view) and (view.data_ptr(), view.numel()) == (tensor.data_ptr(), tensor.numel())


def _why_stateful(example: Example, first: Any, other: Example, generator: Any) -> str | None:
    """An attribute that a call sets, and no later one reads, is no state."""
    _last_result([example], generator)
    changed = example.state.changed() or list(example.state.replaced())
    if reason := _carried_tensor(example, example.state, generator):
        return reason
    after_first = ModuleState(example.module) if changed else example.state
    if not _are_same(first, _last_result([example], generator)):
        return "gives another result when it is called again"
    if not changed:
        return None
    growing = after_first.changed()
    if reason := _carried_tensor(example, after_first, generator):
        return reason
    if growing and not _are_never_read(growing, example, after_first, generator):
        return f"changes {growing[0]} with each call"
    results = []
    for calls in [other], [example, other]:
        example.state.restore()
        results.append(_last_result(calls, generator))
    return None if _are_same(*results) else f"keeps {changed[0]} for its next call"


def _carried_tensor(example: Example, before: ModuleState, generator: Any) -> str | None:
    """The module has had one call since `before`. Values say nothing here: other data may change what this did not."""
    replaced = before.replaced()
    if written := before.written() or [name for name in [*replaced, *before.changed()] if name in before.registered]:
        return f"changes {written[0]}"
    if not replaced:
        return None
    read: set[int] = set()
    old = {id(tensor) for tensor in replaced.values()}

    def note(call: Call) -> None:
        if call.name not in {*SHAPE_READS, "device", "dtype"}:
            read.update(old.intersection(map(id, tensors_in(call.arguments))))

    before.restore()
    with Watching(note):
        _last_result([example], generator)
    return next((f"keeps {name} for its next call" for name, tensor in replaced.items() if id(tensor) in read), None)


class _WriteOnly:
    """Stands in for a counter or a log. It has no value, so nothing that the module computes can depend on one."""

    def __init__(self) -> None:
        self.was_read = False

    def _write(self, _: Any) -> Self:
        return self

    def _read(self, *_: Any) -> NoReturn:
        self.was_read = True
        raise TypeError("a counter or a log was read")

    __iadd__ = __isub__ = __add__ = __sub__ = add = append = appendleft = extend = _write
    __bool__ = __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __hash__ = _read
    __float__ = __getattr__ = __getitem__ = __index__ = __len__ = __repr__ = _read


def _are_never_read(names: list[str], example: Example, state: ModuleState, generator: Any) -> bool:
    stand_in = _WriteOnly()
    state.restore()
    if all(state.substitute(name, stand_in) for name in names):
        with contextlib.suppress(Exception):
            _last_result([example], generator)
            return not stand_in.was_read
    return False


def _last_result(calls: list[Example], generator: Any) -> Any:
    """Each call draws the same random numbers."""
    for call in calls:
        torch.set_rng_state(generator)
        result = call.resized({}).call_module()
    return _pytree.tree_map_only(torch.Tensor, torch.clone, result)


def _are_same(first: Any, second: Any) -> bool:
    ours, theirs = (
        [leaf for leaf in _pytree.tree_leaves(tree) if isinstance(leaf, torch.Tensor | int | float)]
        for tree in (first, second)
    )
    return len(ours) == len(theirs) and all(map(is_same, ours, theirs))
