"""Objects that change while they are in a run-time list, or that refer to each other, as the nodes of a tree do.

The instances of such a class live in a pool, which has a list for each attribute. The program holds their positions,
so any number of lists and objects can refer to one of them. A pool only grows, until the run ends.
"""

import dataclasses
import functools
import operator
from typing import Any

from pliant.torch.staging import layouts, lists
from pliant.torch.staging.layouts import attributes_of
from pliant.torch.staging.refusals import Refusal
from pliant.torch.staging.staging import Restart, current
from pliant.torch.staging.values import Choice, List

POSITION = "_position_in_pool"


def _read(column: List, reference: Any) -> Any:
    return current().invoke(operator.getitem, column, vars(reference)[POSITION])


def _write(column: List, reference: Any, value: Any) -> None:
    current().invoke(operator.setitem, column, vars(reference)[POSITION], value)


class Pool:
    def __init__(self, kind: type, attributes: tuple[str, ...]) -> None:
        self._columns = {name: lists.copied([]) for name in attributes}
        fields = {
            name: property(functools.partial(_read, column), functools.partial(_write, column))
            for name, column in self._columns.items()
        }
        self._reference = type(kind)(kind.__name__, (kind,), {"__module__": kind.__module__, "_pooled": kind, **fields})

    def add(self, instance: Any) -> Any:
        staging, attributes = current(), attributes_of(instance)
        if attributes.keys() != self._columns.keys():
            raise Refusal(
                f"the instances of {type(instance).__name__} differ in their attributes",
                "Assign all of them in __init__.",
            )
        reference = staging.heap.born(object.__new__(self._reference))
        vars(reference)[POSITION] = staging.invoke(len, next(iter(self._columns.values())))
        for name, value in attributes.items():
            staging.invoke(staging.invoke(getattr, self._columns[name], "append"), value)
        staging.heap.forward(instance, reference)
        return reference


def unpooled(kind: type) -> Any:
    """The program's own class, also for that of the references into its pool."""
    return vars(kind).get("_pooled", kind)


def class_of(value: Any) -> Any:
    return unpooled(type(value))


def position_of(value: Any) -> Any:
    """None if it is in no pool."""
    return vars(value)[POSITION] if class_of(value) is not type(value) else None


def pool_from_now_on(instance: Any) -> None:
    """Returns only if that is of no use."""
    pooled = current().plan.pooled
    if layouts.is_plain_object(instance) and class_of(instance) not in pooled and attributes_of(instance):
        pooled[type(instance)] = tuple(attributes_of(instance))
        raise Restart


def plan_for_refusal() -> None:
    """The objects that have been confused with their copies are worth a try in pools."""
    heap, plan = current().heap, current().plan
    confused = [each for each in heap.confused if heap.serial_of(each) and type(each) is class_of(each)]
    pooled = {type(each): tuple(attributes_of(each)) for each in confused if layouts.is_plain_object(each)}
    dicts = {tuple(each) for each in confused if type(each) is dict}
    is_new = pooled.keys() - plan.pooled.keys() or dicts - plan.changing_dicts
    wider = dataclasses.replace(plan, pooled=pooled | plan.pooled, changing_dicts=dicts | plan.changing_dicts)
    plan.if_refused = dataclasses.replace(wider, if_refused=None) if is_new else None


def _refers_to(kind: type, value: Any) -> bool:
    value = current().peek(value)
    parts = [each for _, each in value.alternatives] if isinstance(value, Choice) else value
    return type(value) is kind or (type(parts) in (list, tuple) and any(type(each) is kind for each in parts))


def constructed(instance: Any) -> Any:
    staging = current()
    if pool := staging.pools.get(type(instance)):
        return pool.add(instance)
    if staging.is_conditional and any(_refers_to(type(instance), each) for each in attributes_of(instance).values()):
        pool_from_now_on(instance)
    return instance


def open_pools() -> None:
    current().pools = {kind: Pool(kind, attributes) for kind, attributes in current().plan.pooled.items()}
