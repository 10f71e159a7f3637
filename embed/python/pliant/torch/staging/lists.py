"""The operations on run-time lists, and how Python's lists become such."""

import collections
from typing import Any

import torch

from pliant.torch.staging import element_types, forms, layouts
from pliant.torch.staging.branches import deciding
from pliant.torch.staging.loops import prefer_known
from pliant.torch.staging.refusals import Refusal, place
from pliant.torch.staging.staging import Encoded, current
from pliant.torch.staging.values import Choice, List, Number, Size, Staged

SEQUENCES = (list, tuple, collections.deque, List)
_MOST_CHOICES = 256


def kind_of(sequence: Any) -> type:
    return sequence.kind if isinstance(sequence, List) else tuple if isinstance(sequence, tuple) else type(sequence)


def _as_kind(result: List, like: Any) -> List:
    result.kind, result.most = kind_of(like), getattr(like, "most", None) or getattr(like, "maxlen", None)
    return result


def _prepare(value: Any) -> None:
    """The compiler follows changes to the lists in an item. Other objects are copied, and so must not change."""
    staging = current()
    value = staging.forwarded(value)
    for _, alternative in value.alternatives if isinstance(value, Choice) else ():
        _prepare(alternative)
    if type(value) is list and staging.heap.serial_of(value):
        promoted(value)
    elif not isinstance(value, Staged) and (apart := layouts.taken_apart(value)):
        for part in apart[1]:
            _prepare(part)
        if not isinstance(value, tuple):
            staging.heap.freeze(value)


def stored(item: Any) -> Encoded:
    _prepare(item := current().resolve(item))
    return Encoded(forms.item_operand(forms.describe([item])[0]))


def _operand(sequence: Any) -> Any:
    return sequence if isinstance(sequence, List) else Encoded([stored(item).operand for item in sequence])


def copied(sequence: Any) -> List:
    return _as_kind(current().call("list", _operand(sequence)), sequence)


def promoted(sequence: Any) -> List:
    """From now on, a run-time list stands for this list or deque."""
    if isinstance(sequence, List):
        return sequence
    result = copied(sequence)
    current().heap.will_change(sequence)
    current().heap.forward(sequence, result)
    return result


def length(sequence: Any) -> Any:
    sequence = current().forwarded(sequence)
    return current().call("len", sequence) if isinstance(sequence, List) else len(sequence)


def change(sequence: Any, name: str, *arguments: Any) -> Any:
    """By an operator of the table."""
    target = promoted(current().forwarded(sequence))
    operands = current().operand(arguments)
    current().heap.will_change(target)
    return current().call(name, target, *map(Encoded, operands))


def extend(sequence: Any, more: Any) -> None:
    change(sequence, "extend", _operand(more))


def joined(first: Any, second: Any) -> List:
    return _as_kind(current().call("add", _operand(first), _operand(second)), first)


def repeated(sequence: Any, count: Any) -> List:
    prefer_known(count)
    return _as_kind(current().call("mul", _operand(sequence), count), sequence)


def part_of(sequence: Any, bounds: slice) -> List:
    for bound in bounds.start, bounds.stop:
        if not isinstance(sequence, List):
            prefer_known(bound)
    step = 1 if bounds.step is None else bounds.step
    return _as_kind(current().call("slice", _operand(sequence), bounds.start, bounds.stop, step), sequence)


def taken(sequence: Any, positions: Any) -> List:
    """The items at the positions in a tensor."""
    return current().call("_take", _operand(current().forwarded(sequence)), positions)  # type: ignore[no-any-return]


@deciding
def merged(choice: Any) -> Any:
    """Alternatives of one kind become one."""
    return current().concrete(choice)


def chosen(items: list[Any], conditions: list[Any], error: Exception) -> Any:
    staging = current()
    if len(items) > _MOST_CHOICES:
        raise Refusal(
            f"this chooses at run time among {len(items)} values, and the limit is {_MOST_CHOICES}",
            "Keep them in a tensor.",
        )
    staging.require(staging.any_of(conditions), error)
    choice = staging.choose(list(zip(conditions, items, strict=True)), place("an index"))
    # Objects stay themselves, so that a change to the chosen one reaches it.
    is_by_value = any(isinstance(item, Staged | torch.Tensor | tuple | int | float) for item in items)
    return merged(choice) if is_by_value else choice


def item_at(sequence: Any, position: Any) -> Any:
    staging = current()
    sequence = staging.forwarded(sequence)
    if isinstance(sequence, List):
        if staging.handlers and staging.decide(staging.call("lt", position, length(sequence))) is not True:
            staging.refuse_if_caught(IndexError())
        return staging.call("__getitem__", sequence, position)
    if not isinstance(position, Number):
        return sequence[position]
    kinds = set(map(type, sequence))
    if len(kinds) == 1 and kinds <= element_types.OF_NUMBERS.keys():
        table = torch.tensor(sequence, dtype=element_types.OF_NUMBERS[kinds.pop()])
        return staging.call("item", staging.call("select", table, 0, position))
    prefer_known(position)
    described = forms.describe(list(sequence))
    has_objects = any(
        form.kind is forms.Kind.RECORD and form.detail.kind not in (list, tuple, Size) for form in described
    )
    if described and not has_objects and forms.can_be_items(described) and described[0].kind is not forms.Kind.OPAQUE:
        item = staging.call("__getitem__", _operand(sequence), position)
        if isinstance(item, List) and not staging.heap.serial_of(sequence[0]):
            staging.heap.freeze(item)
        return item
    count = len(sequence)
    place_from_start = staging.call("remainder", position, max(count, 1))
    inside = staging.all_of([staging.call("ge", position, -count), staging.call("lt", position, count)])
    staging.require(inside, IndexError(f"an index is out of range for {count} items"))
    return chosen(list(sequence), [staging.call("eq", place_from_start, i) for i in range(count)], IndexError())
