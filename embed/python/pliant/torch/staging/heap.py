"""The program's own Python objects. Changes to them can be undone, so that both arms of a branch start alike."""

import contextlib
import dataclasses
import itertools
import types
from collections.abc import Iterator, MappingView
from typing import Any, NamedTuple, Self

from pliant.torch.staging import layouts
from pliant.torch.staging.refusals import Refusal, is_users_code
from pliant.torch.staging.values import Marker, Staged, Unusable

_MAY_BE_THE_SAME = (
    "this list or object may be the same as one that has been changed, and whether it is, is known only at run time; "
    "copy it before the change"
)


class _State(NamedTuple):
    contents: Any
    forward: Any

    def is_same(self, other: Self) -> bool:
        return self.forward is other.forward and layouts.are_same_contents(self.contents, other.contents)


@dataclasses.dataclass(frozen=True)
class Slot:
    """A variable, an attribute or an entry of a dict. Without a key, it is all the contents of a container."""

    holder_id: int
    key: Any
    holder: Any = dataclasses.field(compare=False)

    @property
    def is_whole(self) -> bool:
        return self.key is Marker.VARIES


@dataclasses.dataclass(eq=False)
class Held:
    """As an origin of a run-time list: an object that the list has a copy of."""

    item: Any


@dataclasses.dataclass(eq=False)
class Region:
    """An arm of a branch, a loop's body, or the whole program."""

    parent: "Region | None"
    start: int
    """Values with a lower serial number were there before it."""
    is_open: bool = True
    is_merged: bool = False
    """Whether it has become a part of its parent, as an arm does if the other one fails."""
    before: dict[int, tuple[Any, _State]] = dataclasses.field(default_factory=dict)
    after: dict[int, tuple[Any, _State]] = dataclasses.field(default_factory=dict)
    variables: set[int] = dataclasses.field(default_factory=set)
    """The cells that the code around it knows of."""
    facts: dict[int, tuple[Any, bool]] = dataclasses.field(default_factory=dict)
    assigned: set[tuple[int, Any]] = dataclasses.field(default_factory=set)

    def chain(self) -> Iterator["Region"]:
        region: Region | None = self
        while region:
            yield region
            region = region.parent

    def is_usable(self) -> bool:
        return next(each for each in self.chain() if not each.is_merged).is_open


class Heap:
    def __init__(self) -> None:
        self._serials = itertools.count(1)
        self.region = self.outermost = Region(None, 1)
        self._births: dict[int, tuple[int, Region, Any]] = {}
        self.forwards: dict[int, Any] = {}
        """What stands for an object from now on, as a run-time list does for a list that a loop appends to."""
        self._origins: dict[int, list[Any]] = {}
        self._derived: dict[int, list[Any]] = {}
        self._held: dict[int, Held] = {}
        self._sources: dict[int, tuple[Any, Any]] = {}
        """For what has been read from a run-time list, itself and the first such list."""
        self._copied: dict[int, Any] = {}
        self._attribute_dicts: dict[int, Any] = {}
        self.read_slots: set[tuple[int, Any]] = set()
        """The attributes that may have been read before the program assigned them."""
        self.kept_by_user: set[int] = set()
        """The holders from outside the program that the user's own code changes."""
        self._stand_ins: dict[int, Any] = {}
        self.confused: list[Any] = []
        """The objects that have been changed while they may have had a copy."""
        self.assigned_attributes: set[tuple[int, Any]] = set()

    def next_serial(self) -> int:
        return next(self._serials)

    def born(self, value: Any) -> Any:
        for each in value, getattr(value, "__dict__", None) if not isinstance(value, type) else None:
            if each is not None and id(each) not in self._births:
                self._births[id(each)] = self.next_serial(), self.region, each
        return value

    def serial_of(self, value: Any) -> int:
        """0 for what was there before the program ran."""
        value = value.item if type(value) is Held else value
        return getattr(value, "serial", 0) if isinstance(value, Staged) else self._births.get(id(value), (0,))[0]

    def attributes_of(self, owner: Any) -> dict[str, Any]:
        """Unlike other dicts, these may lack a key on some paths only."""
        attributes: dict[str, Any] = owner if isinstance(owner, dict) else vars(owner)
        self._attribute_dicts[id(attributes)] = attributes
        return attributes

    def note_read(self, holder: Any, key: Any) -> None:
        slot = id(holder), key
        if slot not in self.read_slots and not any(slot in region.assigned for region in self.region.chain()):
            self.read_slots.add(slot)

    def note_assignment(self, holder: Any, key: Any) -> None:
        self.region.assigned.add((id(holder), key))
        self.assigned_attributes.add((id(holder), key))

    def origins_of(self, value: Any) -> list[Any]:
        return self._origins.get(id(value), [])

    def may_be(self, value: Any, origins: list[Any]) -> None:
        """Where paths join, an object is made that stands for one of several others."""
        self._origins[id(value)] = origins
        for origin in origins:
            self._derived.setdefault(id(origin), []).append(value)

    def held(self, origin: Any) -> Held:
        return origin if type(origin) is Held else self._held.setdefault(id(origin), Held(origin))

    def read_from(self, source: Any, result: Any, is_item: bool) -> None:
        """`result` is a list that is an item of the run-time list `source`, or that has some of its items."""
        if held := [each for each in self.origins_of(source) if type(each) is Held]:
            self.may_be(result, [*self.origins_of(result), *held, *(each.item for each in held if is_item)])
            self._sources[id(result)] = result, self._sources.get(id(source), (None, source))[1]

    def _relatives_of(self, owner: Any) -> Iterator[Any]:
        """What may be the same object, or have a copy of it. The compiler follows an item back into its own list."""
        source = self._sources.get(id(owner), (None, None))[1]
        family = {id(x) for each in self.origins_of(source) if type(each) is not Held for x in self._derived[id(each)]}
        for origin in [owner, *self.origins_of(owner)]:
            if type(origin) is not Held:
                copies = self._derived.get(id(self._held.get(id(origin))), [])
                for relative in [origin, *self._derived.get(id(origin), []), *copies]:
                    if id(self._sources.get(id(relative), (None, relative))[1]) not in family:
                        yield relative

    def stands_in(self, value: Any) -> Any:
        """It comes from a join or from a run-time list, and so may be any older value of its kind."""
        self._stand_ins[id(value)] = value
        return value

    def may_be_identical(self, a: Any, b: Any) -> bool:
        """For two values that are not the same Python object."""
        for newer, older in (a, b), (b, a):
            if id(newer) in self._stand_ins and self.serial_of(newer) >= self.serial_of(older):
                origins = self.origins_of(newer)
                if self.serial_of(older) or not origins or any(each is older for each in origins):
                    return True
        return False

    def freeze(self, value: Any) -> None:
        self._copied[id(value)] = value

    def is_frozen(self, value: Any) -> bool:
        return id(value) in self._copied

    def will_change(self, owner: Any, holder: Any = None) -> None:
        """`holder` is the dict of attributes, if the change is to that."""
        if self.is_frozen(owner):
            self.confused.append(owner)
            raise Refusal(
                f"this changes a {type(owner).__name__} that is in a list whose length is known only at run time",
                "Put a changed copy in its place, or use a dataclass.",
            )
        self.will_keep(owner if holder is None else holder)
        for relative in self._relatives_of(owner):
            if relative is not owner and id(relative) not in self.forwards and self._is_in_reach(relative):
                self.forward(relative, Unusable(_MAY_BE_THE_SAME))
                self.confused += [] if isinstance(relative, MappingView) else [owner]

    def _is_in_reach(self, value: Any) -> bool:
        """What a closed region has made lives on only as the object that was made where its paths joined."""
        region = value.region if isinstance(value, Staged) else self._births.get(id(value), (0, self.outermost))[1]
        return bool(region.is_usable())

    def will_keep(self, holder: Any) -> None:
        """The program is about to change it."""
        if not self.serial_of(holder) and is_users_code():
            self.kept_by_user.add(id(holder))
        self.remember(holder)

    def remember(self, holder: Any) -> None:
        if id(holder) not in self.region.before and self.serial_of(holder) < self.region.start:
            self.region.before[id(holder)] = holder, self._state(holder)

    def forward(self, holder: Any, value: Any) -> None:
        self.remember(holder)
        self.forwards[id(holder)] = value
        if isinstance(holder, list):
            holder[:] = [Unusable("code that is not rewritten reads a list whose items are known only at run time")]

    def _state(self, holder: Any) -> _State:
        return _State({} if isinstance(holder, Staged) else layouts.contents_of(holder), self.forwards.get(id(holder)))

    def _restore(self, holder: Any, state: _State) -> None:
        if not state.is_same(self._state(holder)):
            layouts.refill(holder, state.contents)
        self.forwards.pop(id(holder), None)
        if state.forward is not None:
            self.forwards[id(holder)] = state.forward

    def open(self, cells: tuple[types.CellType, ...] = ()) -> Region:
        region = Region(self.region, self.next_serial(), is_open=False, variables=set(map(id, cells)))
        region.before = {id(cell): (cell, self._state(cell)) for cell in cells}
        return region

    @contextlib.contextmanager
    def inside(self, region: Region) -> Iterator[Region]:
        """Objects are as the region has left them so far. Afterwards they are as they were before it."""
        outer, self.region, region.is_open = self.region, region, True
        for holder, state in region.after.values():
            self._restore(holder, state)
        try:
            yield region
        finally:
            self.region, region.is_open = outer, False
            region.after = {key: (holder, self._state(holder)) for key, (holder, _) in region.before.items()}
            for holder, state in region.before.values():
                self._restore(holder, state)

    def adopt(self, region: Region) -> None:
        region.is_merged = True
        self.region.facts |= region.facts
        self.region.assigned |= region.assigned
        for key, (holder, state) in region.after.items():
            if key not in region.variables:
                self.remember(holder)
            self._restore(holder, state)

    def changed_slots(self, region: Region) -> list[Slot]:
        slots = []
        for number, (holder, after) in region.after.items():
            before = region.before[number][1]
            if before.is_same(after):
                continue
            has_keys = isinstance(before.contents, dict) and before.forward is after.forward
            if isinstance(holder, dict) and number not in self._attribute_dicts:
                has_keys &= list(before.contents) == list(after.contents)
            keys = [*before.contents | after.contents] if has_keys else [Marker.VARIES]
            old, new = (x.contents if has_keys else {} for x in (before, after))
            slots += [Slot(number, key, holder) for key in keys if not has_keys or _differs(old, new, key)]
        return slots

    def changed_so_far(self, outer: Region) -> list[Slot]:
        """Since the start of a region that is still open."""
        summary = Region(None, outer.start)
        for region in self.region.chain():
            for key, (holder, state) in region.before.items():
                if key not in region.variables and self.serial_of(holder) < outer.start:
                    summary.before[key], summary.after[key] = (holder, state), (holder, self._state(holder))
            if region is outer:
                break
        return self.changed_slots(summary)

    def read(self, slot: Slot) -> Any:
        if not slot.is_whole:
            return layouts.contents_of(slot.holder).get(slot.key, Marker.UNBOUND)
        if slot.holder_id in self.forwards or not isinstance(slot.holder, layouts.CONTAINERS):
            return self.forwards.get(slot.holder_id, slot.holder)
        copy = layouts.put_together(*layouts.taken_apart(slot.holder))  # type: ignore[misc]
        self._births[id(copy)] = self.next_serial(), Region(None, 0, is_open=False), copy
        return copy

    def write(self, slot: Slot, value: Any, is_variable: bool = False) -> None:
        holder = slot.holder
        if not is_variable:
            self.remember(holder)
        if not slot.is_whole:
            contents = layouts.contents_of(holder) | {slot.key: value}
            layouts.refill(holder, {key: each for key, each in contents.items() if each is not Marker.UNBOUND})
        elif type(value) is type(holder) and (value is holder or isinstance(holder, layouts.CONTAINERS)):
            self._restore(holder, _State(self._state(value).contents, None))
        else:
            self.forward(holder, value)


def _differs(old: dict[Any, Any], new: dict[Any, Any], key: Any) -> bool:
    return old.get(key, Marker.UNBOUND) is not new.get(key, Marker.UNBOUND)


def without_overlaps(slots: list[Slot]) -> list[Slot]:
    wholes = {slot.holder_id for slot in slots if slot.is_whole}
    return [slot for slot in dict.fromkeys(slots) if slot.is_whole or slot.holder_id not in wholes]
