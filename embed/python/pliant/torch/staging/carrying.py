"""What a loop, a recursive function or the model itself passes from one trip, call or run to the next."""

from collections.abc import Collection
from typing import Any

from pliant.torch.staging import forms
from pliant.torch.staging.heap import Slot, without_overlaps
from pliant.torch.staging.staging import current


class Carried:
    """The slots that the code changes, each with a form that covers all the values that it has been seen with."""

    def __init__(self) -> None:
        self.forms: dict[Slot, forms.Form] = {}
        self.changed_in_kind: set[Slot] = set()

    def describe(self, slots: Collection[Slot]) -> list[forms.Form]:
        return forms.describe(list(map(current().heap.read, slots)))

    def widen(self, more: list[Slot], start: int) -> bool:
        """To cover the values that the slots have now. Returns whether that was needed."""
        slots = without_overlaps([*self.forms, *more])
        joiner, wider = forms.Joiner(start), {}
        for slot, found in zip(slots, self.describe(slots), strict=True):
            joiner.changes_kind = False
            wider[slot] = joiner.join(self.forms[slot], found) if slot in self.forms else joiner.generalized(found)
            if joiner.changes_kind:
                self.changed_in_kind.add(slot)
        is_needed = any(self.forms.get(slot) is not form for slot, form in wider.items())
        self.forms = wider
        return is_needed

    def leaves(self) -> list[Any]:
        return forms.leaves_of(list(self.forms.values()), self.describe(self.forms))

    def assign(self, leaves: Any, source: str, variables: Collection[int] = ()) -> None:
        for slot, value in zip(self.forms, forms.rebuilt(list(self.forms.values()), leaves, source), strict=True):
            current().heap.write(slot, value, slot.holder_id in variables)
