"""What a program keeps from one call to the next. It becomes pairs of inputs and outputs: the state of a stream."""

import functools
from typing import Any

import torch

from pliant.torch._effects import harmless_changes
from pliant.torch._examples import Example
from pliant.torch.staging import element_types, forms, tensors
from pliant.torch.staging.carrying import Carried
from pliant.torch.staging.heap import Slot
from pliant.torch.staging.ports import Input, as_number
from pliant.torch.staging.refusals import Refusal
from pliant.torch.staging.staging import Restart, current
from pliant.torch.staging.tables import Table
from pliant.torch.staging.values import Alarm, Marker, Number, Staged, Unusable, holds

_WAY_OUT = "Keep tensors and numbers in attributes of the module, or take the state as an argument and return it."


def _leaf_forms(form: forms.Form) -> list[forms.Form]:
    if not form.varies:
        return []
    if form.kind is forms.Kind.CHOICE:
        return [leaf for part in form.parts for leaf in [forms.Form(forms.Kind.NUMBER, bool), *_leaf_forms(part)]]
    return [leaf for part in form.parts for leaf in _leaf_forms(part)] if form.kind is forms.Kind.RECORD else [form]


class State:
    """It lasts through all the runs through the program that one conversion takes."""

    def __init__(self, example: Example) -> None:
        self._example = example
        self._slots: dict[str, Carried] = {}
        self._sizes: dict[str, list[int | str]] = {}
        """Of each tensor, with "" for those that change."""
        self._values: dict[str, Any] = {}
        self._wants_trial = self._has_tried = self._has_left = False
        self._harmless: list[str] | None = None
        self._watched: dict[Slot, list[Slot]] = {}
        """The slots that the user's code changes. They are state only if it also uses what they held before."""
        self._used: set[Slot] = set()

    def prepare(self) -> None:
        """Between two runs through the program, the module itself can be run."""
        if self._wants_trial and not self._has_tried:
            self._harmless, self._has_tried = harmless_changes(self._example), True

    def pairs(self) -> dict[str, str]:
        return {f"{name}.next": name for name in self._values}

    def _leaves(self, name: str) -> dict[str, tuple[forms.Form, Any]]:
        carried = self._slots[name]
        leaf_forms = [leaf for form in carried.forms.values() for leaf in _leaf_forms(form)]
        if any(form.kind not in (forms.Kind.NUMBER, forms.Kind.TENSOR) for form in leaf_forms):
            raise Refusal(f"{name} is kept for the next call, and its length or its structure keeps changing", _WAY_OUT)
        leaves = carried.leaves()
        names = [name] if len(leaves) == 1 else [f"{name}.{position}" for position in range(len(leaves))]
        return dict(zip(names, zip(leaf_forms, leaves, strict=True), strict=True))

    def inputs(self) -> list[Input]:
        """Their defaults are the module's values now."""
        inputs = []
        for name in self._slots:
            self._slots[name].widen([], 1)
            inputs += [self._input(key, form, leaf) for key, (form, leaf) in self._leaves(name).items()]
        for tensor in self._written():
            inputs.append(Input(self._name_of(tensor), tensor.dtype, [*tensor.shape], default=tensor))
        self._values = {each.name: each.default for each in inputs}
        return inputs

    def _written(self) -> list[Any]:
        """Those that no slot holds."""
        held = {id(leaf) for name in self._slots for _, leaf in self._leaves(name).values()}
        return [tensor for tensor in current().plan.written.values() if id(tensor) not in held]

    def _name_of(self, tensor: Any) -> str:
        if name := self._example.state.name_of(tensor):
            return name
        raise Refusal("this program writes to a tensor from outside, which is not the module's", _WAY_OUT)

    def _input(self, name: str, form: forms.Form, leaf: Any) -> Input:
        if form.kind is forms.Kind.NUMBER:
            return Input(
                name, element_types.OF_NUMBERS[form.detail], [], as_number, form.detail() if leaf is ... else leaf
            )
        dtype, rank = form.detail
        sizes = self._sizes.get(name) or ([""] * (rank or 0) if leaf is ... else [*leaf.shape])
        default = torch.zeros([size or 0 for size in sizes], dtype=dtype) if leaf is ... else leaf
        self._sizes[name] = sizes = [n if n == m else "" for n, m in zip(sizes, default.shape, strict=True)]
        return Input(name, dtype, sizes, default=default)

    def enter(self, values: list[Any]) -> None:
        staging = current()
        defaults, self._values = self._values, dict(zip(self._values, values, strict=True))
        for name, default in defaults.items():
            if id(default) in staging.plan.written:
                staging.substitutes[id(default)] = self._values[name]
        remaining = iter(values)
        for name, carried in self._slots.items():
            carried.assign(remaining, name)
        for slot, parts in self._watched.items():
            alarm = Alarm("this uses what an earlier call has left")
            alarm.ring = functools.partial(self._note_use, slot)
            for part in parts:
                staging.heap.write(part, Unusable(alarm))

    def _watch(self, slot: Slot) -> None:
        """A dict with new keys stays usable, and only the entries that change do not."""
        heap = current().heap
        self._watched[slot] = [slot]
        if slot.is_whole and isinstance(slot.holder, dict) and isinstance(now := current().peek(heap.read(slot)), dict):
            before = heap.outermost.before[slot.holder_id][1].contents
            keys = [key for key, value in now.items() if before.get(key, Marker.UNBOUND) is not value]
            self._watched[slot] = [Slot(slot.holder_id, key, slot.holder) for key in keys] or [slot]

    def _note_use(self, slot: Slot) -> None:
        self._used.add(slot)
        del self._watched[slot]
        raise Restart

    def _is_state(self, slot: Slot, name: str | None) -> bool:
        heap, state = current().heap, self._example.state
        if name in state.registered or slot in self._used:
            return True
        if slot in self._watched or any(slot in parts for parts in self._watched.values()):
            return False
        # An object without a name may be a new one in each run, and so is watched only from the first.
        # A dict with run-time keys cannot be state, but it may be a cache, as one of masks by their size is.
        is_table = slot.is_whole and isinstance(heap.read(slot), Table)
        if slot.holder_id in heap.kept_by_user and (name or not self._has_left) and not is_table:
            self._watch(slot)
            return False
        slot_id = slot.holder_id, slot.key
        if slot_id in heap.assigned_attributes and slot_id not in heap.read_slots:
            return False
        if not self._has_tried:
            self._wants_trial = True
            raise Restart
        is_staged = is_table or holds(heap.read(slot), Staged)
        if not name:
            return is_staged and not slot.is_whole and self._harmless is None
        if self._harmless is None:
            return True
        return is_staged and not any(each == name or each.startswith(f"{name}.") for each in self._harmless)

    def leave(self) -> None:
        """Adds the outputs, or starts again if the program has changed more than was foreseen."""
        staging, is_wider, watched = current(), False, len(self._watched)
        for slot in staging.heap.changed_so_far(staging.heap.outermost):
            name = self._example.state.name_of(slot.holder, *(() if slot.is_whole else (slot.key,)))
            if name in self._slots or self._is_state(slot, name):
                if not name:
                    what = slot.key if isinstance(slot.key, str) else "a value"
                    raise Refusal(f"the program keeps {what} for its next call", _WAY_OUT)
                is_wider |= self._slots.setdefault(name, Carried()).widen([slot], 1)
        self._has_left = True
        if is_wider or len(self._watched) > watched:
            raise Restart
        outputs = dict(self._values)
        for name in self._slots:
            outputs |= {key: leaf for key, (_, leaf) in self._leaves(name).items() if leaf is not ...}
        kept = [id(value) for value in outputs.values() if isinstance(value, torch.Tensor)]
        if staging.plan.written and len(set(kept)) < len(kept):
            raise Refusal("the module keeps one tensor under two names, and writes to its state", "Keep a clone().")
        for name, value in outputs.items():
            if name in self._sizes:
                found = tensors.attribute(value, "shape")
                sizes = [
                    n if not isinstance(m, Number) and n == m else ""
                    for n, m in zip(self._sizes[name], found, strict=True)
                ]
                is_wider |= sizes != self._sizes[name]
                self._sizes[name] = sizes
            staging.stage.add_state(f"{name}.next", staging.operand(value))
        if is_wider:
            raise Restart
