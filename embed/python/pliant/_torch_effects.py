"""Refuses a module that does something besides giving its result, which a compiled model would not do."""

from typing import Any

import torch
from torch.utils import _pytree

from pliant._errors import UnsupportedError
from pliant._torch_examples import Example, children, walk
from pliant._torch_state import ModuleState, is_same


def refuse_lost_effects(example: Example) -> None:
    module = type(example.module).__name__
    generator = torch.get_rng_state()
    try:
        used = example.resized({})
        # `detach` keeps the elements in view, whatever is done to the shape.
        before = {
            name: part.detach() if torch.is_tensor(part) else children(part) for name, part in used.values().items()
        }
        parts = used.values()
        result = used.call_module()
        if written := _lost_write(example, parts, before, result):
            raise UnsupportedError(
                f"{module} writes to its input {written!r}, and a compiled model only reads its inputs; return that "
                "input too, or copy it before the write"
            )
        reason = _why_stateful(example, result, generator)
    finally:
        example.state.restore()
    if reason:
        raise UnsupportedError(
            f"{module} {reason}, and a compiled model keeps no state; take the state as an input and return it"
        )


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


def _why_stateful(example: Example, first: Any, generator: Any) -> str | None:
    """The module has just given `first`. An attribute that each call sets, and no later one reads, is no state."""
    changed = example.state.changed()
    if registered := [name for name in changed if name in example.state.registered]:
        return f"changes {registered[0]}"
    first = _pytree.tree_map_only(torch.Tensor, torch.clone, first)
    after_first = ModuleState(example.module) if changed else example.state
    if not _are_same(first, _last_result([example], generator)):
        return "gives another result when it is called again"
    if not changed:
        return None
    if growing := after_first.changed():
        return f"changes {growing[0]} with each call"
    example.state.restore()
    other = example.with_other_data()
    for earlier, later in (example, other), (other, example):
        results = []
        for calls in [later], [earlier, later]:
            example.state.restore()
            results.append(_last_result(calls, generator))
        if not _are_same(*results):
            return f"keeps {changed[0]} for its next call"
    return None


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
