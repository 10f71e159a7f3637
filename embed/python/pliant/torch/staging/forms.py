"""What the values that meet at a branch or a loop have in common. Where they differ, a form has leaves.

Each leaf is a number, a tensor or a run-time list, which the compiler passes along the edges.
"""

import collections
import dataclasses
import enum
import types
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch

from pliant.torch.staging import layouts, tables
from pliant.torch.staging.layouts import Layout
from pliant.torch.staging.refusals import Refusal, place
from pliant.torch.staging.staging import Encoded, current
from pliant.torch.staging.values import Choice, List, Marker, Number, Size, Staged, Tensor, Unusable

_DEEPEST, _DEEPEST_CHANGE, _MOST_ALTERNATIVES = 24, 8, 256
_NUMBERS = (bool, int, float)
"""Each holds those before it."""
_OWN_ATTRIBUTES = {*Staged.__annotations__, *Tensor.__annotations__}
_BY_EQUALITY = (bool, int, float, complex, str, bytes, range, frozenset, torch.device, types.MethodType, np.generic)


class Kind(enum.Enum):
    NUMBER = enum.auto()
    TENSOR = enum.auto()
    LIST = enum.auto()
    RECORD = enum.auto()
    """A container or a plain object, with a part for each value in it."""
    CHOICE = enum.auto()
    OPAQUE = enum.auto()
    UNUSABLE = enum.auto()


@dataclasses.dataclass(eq=False)
class Form:
    kind: Kind
    detail: Any = None
    """The type of a number, the type and rank of a tensor, a layout, or why it is unusable."""
    value: Any = Marker.VARIES
    """If it is this on every path. Then the form has no leaves."""
    parts: list["Form"] = dataclasses.field(default_factory=list)
    conditions: list[Any] = dataclasses.field(default_factory=list)
    """Of a choice that is described, for each part."""
    origins: list[Any] = dataclasses.field(default_factory=list)
    """The mutable objects that it may be."""

    @property
    def varies(self) -> bool:
        return self.value is Marker.VARIES

    def alternatives(self) -> list["Form"]:
        return self.parts if self.kind is Kind.CHOICE else [self]


def is_same(a: Any, b: Any) -> bool:
    # NaN and -0.0 are told by their text.
    return a is b or (
        type(a) is type(b) and isinstance(a, _BY_EQUALITY) and (repr(a) == repr(b) if isinstance(a, float) else a == b)
    )


def describe(values: list[Any]) -> list[Form]:
    """The values as they are now. An object that is reached twice has one form.

    Choices are not narrowed, since the compiler may be in the other arm of a branch, where other facts hold.
    """
    staging = current()
    known: dict[int, Form] = {}

    def form_of(value: Any, depth: int) -> Form:
        value = staging.forwarded(value)
        if isinstance(value, np.floating | np.integer | np.bool_):
            value = value.item()
        if isinstance(value, Number) or type(value) in _NUMBERS:
            return Form(Kind.NUMBER, getattr(value, "kind", type(value)), value)
        if id(value) in known:
            return known[id(value)]
        known[id(value)] = Form(Kind.OPAQUE, value=value)  # For an object that holds itself.
        known[id(value)] = form = structure_of(value, depth + 1)
        return form

    def structure_of(value: Any, depth: int) -> Form:
        if isinstance(value, torch.Tensor):
            is_staged = isinstance(value, Tensor)
            if is_staged and vars(value).keys() - _OWN_ATTRIBUTES:
                return Form(Kind.OPAQUE, value=value)  # A leaf would lose the attributes that the program has given it.
            return Form(
                Kind.TENSOR, (value.element_type, value.rank) if is_staged else (value.dtype, value.dim()), value
            )
        origins = staging.heap.origins_of(value)
        if isinstance(value, List):
            return Form(Kind.LIST, Layout(value.kind, Marker.VARIES, (), value.most), value, origins=origins)
        if isinstance(value, Unusable):
            return Form(Kind.UNUSABLE, value.reason)
        if isinstance(value, Choice):
            form = Form(Kind.CHOICE, value=value)
            for condition, alternative in value.alternatives:
                inner = form_of(alternative, depth)
                form.parts += inner.alternatives()
                form.conditions += [(*each, condition) for each in inner.conditions or [()]]
            return form
        if depth > _DEEPEST or not (apart := layouts.taken_apart(value)):
            return Form(Kind.OPAQUE, value=value)
        parts = [form_of(part, depth) for part in apart[1]]
        return Form(Kind.RECORD, apart[0], value, parts, origins=[] if isinstance(value, tuple) else origins or [value])

    return [form_of(value, 0) for value in values]


def _sequence_type(form: Form) -> Any:
    is_sequence = form.kind in (Kind.LIST, Kind.RECORD) and form.detail.kind in (list, tuple, Size, collections.deque)
    return (tuple if form.detail.kind is Size else form.detail.kind, form.detail.setting) if is_sequence else None


def _stored_alternatives(form: Form) -> list[Form]:
    """`total = 0` stays a number only if nothing is ever added to it. A run that then stores it among tensors fails."""
    has_tensor = any(each.kind is Kind.TENSOR for each in form.alternatives())
    return [each for each in form.alternatives() if not (has_tensor and each.kind is Kind.NUMBER)]


def can_be_items(forms: list[Form]) -> bool:
    """Whether one run-time list can hold them all."""
    forms = [each for form in forms for each in _stored_alternatives(form) if each.value is not None]
    if not forms or all(form.kind is Kind.NUMBER for form in forms):
        return True
    first = forms[0]
    if first.kind is Kind.TENSOR:
        return all(form.kind is Kind.TENSOR and form.detail[0] == first.detail[0] for form in forms)
    if all(form.kind is Kind.RECORD and form.detail == first.detail for form in forms):
        return all(can_be_items(list(parts)) for parts in zip(*(form.parts for form in forms), strict=True))
    if all(_sequence_type(form) for form in forms):
        return can_be_items([part for form in forms for part in form.parts])
    return all(form.kind is Kind.OPAQUE and is_same(form.value, first.value) for form in forms)


def _like(form: Form, other: Form) -> Form:
    """A dict or a set as a table, if the other one has become one."""
    kinds = [each.detail.kind if each.kind is Kind.RECORD else object for each in (form, other)]
    if not any(issubclass(kinds[0], x) and kinds[1] is y for x, y in ((dict, tables.Table), (set, tables.Members))):
        return form
    (table,) = describe([tables.table_for(kinds[0], list(form.detail.keys), [], form.detail.setting)])
    for name, part in zip(table.detail.attributes, table.parts, strict=True):
        if name == "stored":
            part.detail, part.parts = Layout(list, len(form.parts)), form.parts
        if part.kind is Kind.RECORD:
            part.value, part.origins = Marker.VARIES, []
    table.value, table.origins = Marker.VARIES, form.origins
    return table


def _matches(a: Form, b: Form) -> bool:
    """Whether the two can be one alternative."""
    a, b = _like(a, b), _like(b, a)
    if a.kind is Kind.OPAQUE or b.kind is Kind.OPAQUE:
        return not a.varies and is_same(a.value, b.value)
    if a.kind is b.kind and (a.kind is Kind.NUMBER or a.detail == b.detail):
        return True
    if not _sequence_type(a) or _sequence_type(a) != _sequence_type(b):
        return False
    is_alike = a.kind is b.kind and len(a.parts) == len(b.parts)
    items = a.parts + b.parts
    are_opaque = items and all(item.kind is Kind.OPAQUE and item.value is not None for item in items)
    return is_alike or (can_be_items(items) and not are_opaque)


def _all_origins(form: Form) -> Iterator[Any]:
    yield from form.origins
    for part in form.parts:
        yield from _all_origins(part)


class Joiner:
    """Joins forms. A result is the first operand itself if that covers the second."""

    def __init__(self, start: int) -> None:
        self._start, self._heap = start, current().heap
        self._joined: dict[tuple[int, int], Form] = {}
        self._met: set[int] = set()
        self._converted: list[Form] = []
        """They are kept, so that their ids stay theirs."""
        self.changes_kind = False
        """Whether a second operand has nothing of the kind of the first."""

    def _is_old(self, value: Any) -> bool:
        return self._heap.serial_of(value) < self._start

    def generalized(self, form: Form) -> Form:
        """A copy with leaves for all that is new, for a form that is on only one path."""
        parts = [self.generalized(part) for part in form.parts]
        is_tuple_of_new = isinstance(form.value, tuple) and any(part.varies for part in parts)
        if form.kind is Kind.OPAQUE or (not form.varies and self._is_old(form.value) and not is_tuple_of_new):
            return form
        return Form(form.kind, form.detail, parts=parts, origins=form.origins)

    def join(self, a: Form, b: Form, depth: int = 0) -> Form:
        if not a.varies and not b.varies and is_same(a.value, b.value):
            return a
        if (id(a), id(b)) not in self._joined:
            # What has been one object in two places may be two from now on.
            first = dataclasses.replace(a) if id(a) in self._met else a
            self._met.add(id(a))
            self._joined[id(a), id(b)] = self._join_different(first, b, depth + 1)
        return self._joined[id(a), id(b)]

    def _join_different(self, a: Form, b: Form, depth: int) -> Form:
        if a.value is Marker.DEAD or b.value is Marker.DEAD:
            return a if a.varies else self.generalized(b if a.value is Marker.DEAD else a)
        if a.kind is Kind.UNUSABLE or b.kind is Kind.UNUSABLE:
            return a if a.kind is Kind.UNUSABLE else b
        if depth > _DEEPEST_CHANGE:
            return Form(Kind.UNUSABLE, "this holds objects whose nesting depends on run-time values; use a list")
        if Kind.CHOICE in (a.kind, b.kind) or not _matches(a, b):
            return self._join_alternatives(a, b, depth)
        old, a, b = a, _like(a, b), _like(b, a)
        self._converted += a, b
        kind, detail, parts, origins = a.kind, a.detail, [], a.origins + b.origins
        if kind is Kind.NUMBER:
            detail = max(a.detail, b.detail, key=_NUMBERS.index)
        elif kind is Kind.RECORD and b.kind is Kind.RECORD and len(a.parts) == len(b.parts):
            parts = [self.join(x, y, depth) for x, y in zip(a.parts, b.parts, strict=True)]
        elif kind is not Kind.TENSOR:
            kind, detail = Kind.LIST, Layout(_sequence_type(a)[0], Marker.VARIES, (), a.detail.setting)
            origins += [self._heap.held(each) for part in a.parts + b.parts for each in _all_origins(part)]
        origins = list({id(each): each for each in origins}.values())
        return self._unless_covered(old, Form(kind, detail, parts=parts, origins=origins))

    def _unless_covered(self, old: Form, new: Form) -> Form:
        olds, news = ([id(x) for x in form.origins if self._is_old(x)] for form in (old, new))
        is_covered = (
            old.varies
            and (old.kind, old.detail, olds, len(old.parts)) == (new.kind, new.detail, news, len(new.parts))
            and all(x is y for x, y in zip(old.parts, new.parts, strict=True))
        )
        return old if is_covered else new

    def _join_alternatives(self, a: Form, b: Form, depth: int) -> Form:
        is_settled = a.varies and a.kind is Kind.CHOICE
        parts = list(a.parts) if is_settled else []
        others = b.alternatives()
        self.changes_kind |= a.kind is not Kind.CHOICE and not any(_matches(a, other) for other in others)
        for other in others if is_settled else a.alternatives() + others:
            position = next((i for i, part in enumerate(parts) if _matches(part, other)), None)
            if position is None:
                parts.append(self.generalized(other))
            else:
                parts[position] = Joiner(self._start).join(parts[position], other, depth)
        if unusable := [part for part in parts if part.kind is Kind.UNUSABLE]:
            return unusable[0]
        if len(parts) > (_MOST_ALTERNATIVES if all(x.kind is Kind.OPAQUE for x in parts) else _DEEPEST_CHANGE):
            return Form(
                Kind.UNUSABLE,
                "this value keeps changing its structure, as a list of strings that grows does; a list whose length "
                "depends on run-time values can hold numbers, tensors, and lists, tuples and objects of them",
            )
        return self._unless_covered(a, Form(Kind.CHOICE, parts=parts))


def _chosen_item(form: Form) -> Any:
    staging, stored, present = current(), _stored_alternatives(form), []
    for conditions, part in zip(form.conditions, form.parts, strict=True):
        condition = staging.decide(staging.all_of(list(conditions)))
        if part not in stored:
            staging.require(staging.negated(condition), TypeError("a list of tensors cannot hold a number too"))
        elif part.value is not None and condition is not False:
            present.append((condition, (Encoded(item_operand(part)),)))
    if not present:
        return None
    value = staging.operand(_selected(present)[0])
    if all(part.value is not None for part in stored):
        return value
    return staging.stage.maybe(staging.operand(staging.any_of([condition for condition, _ in present])), value)


def item_operand(form: Form) -> Any:
    """A described value as an item of a run-time list, or as that list."""
    staging = current()

    def key_of(constant: Any) -> str:
        key = next(
            (key for key, each in staging.constants.items() if each is constant or _is_equal(each, constant)), None
        )
        staging.constants[key := key or str(len(staging.constants))] = constant
        return key

    if form.kind is Kind.UNUSABLE:
        raise Refusal(form.detail)
    if form.kind is Kind.OPAQUE and form.value is not None:
        return staging.stage.name(key_of(form.value))
    if form.kind is Kind.CHOICE:
        return _chosen_item(form)
    if form.kind is Kind.RECORD:
        parts = [item_operand(part) for part in form.parts]
        if form.detail.kind is tuple and all(part.detail is int for part in form.parts):
            staging.plan.tuple_lengths.add(len(parts))
            if staging.plan.tuples_vary:
                return staging.stage.record(key_of(Layout(tuple, Marker.VARIES)), (parts,))
        if form.detail.kind in (list, tuple):
            return form.detail.kind(parts)
        return staging.stage.record(key_of(form.detail), tuple(parts))
    operand = staging.operand(form.value)
    if form.kind is Kind.LIST and form.detail.kind is tuple:
        staging.plan.tuple_lengths.add(None)
    is_other_sequence = form.kind is Kind.LIST and form.detail.kind is not list
    return staging.stage.record(key_of(form.detail), (operand,)) if is_other_sequence else operand


def _is_equal(a: Any, b: Any) -> bool:
    return is_same(a, b) or (type(a) is type(b) is Layout and a == b)


def _selected(choices: list[tuple[Any, tuple[Any, ...]]]) -> Any:
    """The leaves whose condition holds."""
    staging, (condition, leaves) = current(), choices[0]
    if len(choices) == 1 or not leaves:
        return leaves
    arms = staging.operand((leaves, _selected(choices[1:])))
    merged = staging.stage.branch(staging.operand(condition), place("if"), lambda _: None, arms.__getitem__)
    return tuple(map(Encoded, merged))


def leaves_of(forms: list[Form], described: list[Form]) -> list[Any]:
    """Of values that the forms cover. `...` stands for a leaf of an alternative that is not taken."""
    staging = current()
    leaves: list[Any] = []
    done: set[int] = set()

    def add(form: Form, found: Form | None) -> None:
        if not form.varies or form.kind is Kind.UNUSABLE or id(form) in done:
            return
        done.add(id(form))
        found = None if found and found.value is Marker.DEAD else found
        if form.kind is Kind.CHOICE:
            add_alternatives(form, found)
        elif form.kind is Kind.RECORD:
            found = found and _like(found, form)
            for position, part in enumerate(form.parts):
                add(part, found and found.parts[position])
        elif found is None:
            leaves.append(...)
        elif form.kind is Kind.NUMBER and form.detail is not found.detail:
            leaves.append(staging.call("Float" if form.detail is float else "Int", found.value))
        else:
            is_spelled_out = found.kind is Kind.RECORD
            leaves.append(Encoded([item_operand(part) for part in found.parts]) if is_spelled_out else found.value)

    def add_alternatives(form: Form, found: Form | None) -> None:
        pairs = zip(found.conditions or [()], found.alternatives(), strict=True) if found else ()
        possible = [(staging.all_of([staging.decide(x) for x in each]), part) for each, part in pairs]
        possible = [each for each in possible if each[0] is True] or [each for each in possible if each[0] is not False]
        for part in form.parts:
            own = [each for each in possible if next(x for x in form.parts if _matches(x, each[1])) is part]
            leaves.append(bool(own) if len(own) == len(possible) else staging.any_of([x for x, _ in own]))
            if len(own) > 1:
                leaves.extend(_selected([(x, tuple(leaves_of([part], [each]))) for x, each in own]))
            else:
                add(part, own[0][1] if own else None)

    for form, found in zip(forms, described, strict=True):
        add(form, found)
    return leaves


def rebuilt(forms: list[Form], leaves: Any, source: str) -> list[Any]:
    staging, remaining = current(), iter(leaves)
    done: dict[int, Any] = {}

    def value_of(form: Form) -> Any:
        if not form.varies:
            return form.value
        if id(form) not in done:
            done[id(form)] = value = new_value(form)
            if form.kind in (Kind.TENSOR, Kind.LIST, Kind.RECORD) and value is not ...:
                staging.heap.stands_in(value)
            if form.origins and value is not ...:
                staging.heap.may_be(value, form.origins)
        return done[id(form)]

    def new_value(form: Form) -> Any:
        if form.kind is Kind.UNUSABLE:
            return Unusable(form.detail)
        if form.kind is Kind.CHOICE:
            pairs = [(next(remaining), value_of(part)) for part in form.parts]
            pairs = [(x, y) for (x, y), part in zip(pairs, form.parts, strict=True) if y is not ... or not part.varies]
            return staging.choose(pairs, source) if pairs else ...
        if form.kind is Kind.RECORD:
            values = [value_of(part) for part in form.parts]
            if any(value is ... and part.varies for value, part in zip(values, form.parts, strict=True)):
                return ...
            record = layouts.put_together(form.detail, values)
            return record if isinstance(record, tuple) else staging.heap.born(record)
        leaf = next(remaining)
        if isinstance(leaf, List):
            leaf.kind, leaf.most = form.detail.kind, form.detail.setting
        return leaf

    return [value_of(form) for form in forms]
