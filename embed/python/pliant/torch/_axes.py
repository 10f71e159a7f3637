"""Finds which axes of a module's inputs vary, by running it at other sizes."""

import dataclasses
import itertools
from collections.abc import Iterator, Mapping
from typing import Any

from pliant._errors import UsageError
from pliant.torch._examples import Axis, Example, Group

Wanted = dict[Axis, str | None]
"""Each with the name that the user gave it."""


def _wanted_axes(example: Example, dynamic: Any) -> Wanted:
    tensors = example.tensors()
    if dynamic is None:
        return {(name, axis): None for name, tensor in tensors.items() for axis in range(tensor.dim())}
    if not isinstance(dynamic, Mapping | list | tuple):
        raise UsageError(
            f'dynamic must be a dict such as {{"x": {{0: "batch"}}}}, or a list by position, not {dynamic!r}'
        )
    wanted: Wanted = {}
    for name, axes in (
        dynamic.items() if isinstance(dynamic, Mapping) else zip(example.arguments, dynamic, strict=False)
    ):
        if axes and name not in tensors:
            raise UsageError(f"dynamic names {name!r}, and the tensors among the inputs are {', '.join(tensors)}")
        for axis in axes or ():
            rank = tensors[name].dim()
            if not isinstance(axis, int) or not -rank <= axis < rank:
                raise UsageError(f"dynamic has the axis {axis!r} for {name!r}, whose rank is {rank}")
            label = axes[axis] if isinstance(axes, Mapping) else None
            wanted[name, axis % rank] = getattr(label, "__name__", label if isinstance(label, str) else None)
    return wanted


def _grow(example: Example, first: Axis, wanted: Wanted) -> Group | None:
    """The fewest axes that the module lets grow with `first`, while the earlier groups are at their other sizes."""
    size, label = example.size(first), wanted[first]
    alike = [axis for axis in wanted if example.size(axis) == size and (label is None or wanted[axis] == label)]
    across = [axis for axis in alike if axis[1] == first[1]]
    # An axis of size 1 can often grow alone only because the others broadcast to it.
    choices = [alike] if label else [across, [first], alike] if size == 1 else [[first], across, alike]
    grown = example.at_other_size()
    for other_size in (size + 2 + len(example.groups), 2 * size):
        for axes in choices:
            if other_size > size and grown.resized(dict.fromkeys(axes, other_size)).runs():
                for axis in axes[1:] if label is None and size > 1 else []:
                    fewer = [kept for kept in axes if kept != axis]
                    axes = fewer if grown.resized(dict.fromkeys(fewer, other_size)).runs() else axes
                return Group.of(axes, label, other_size)
    return None


def _other_sizes(group: Group, others: list[Group]) -> Iterator[dict[Group, int]]:
    """For a group that cannot grow alone: along with another, and then smaller, as at the longest length allowed."""
    size = group.other_size
    for partner in others:
        yield {group: size + 2, partner: partner.other_size + 2}
        yield {group: 2 * size, partner: 2 * partner.other_size}
    for smaller in filter(lambda each: each > 1, (size - 1, size // 2)):
        yield {group: smaller}
        # A matrix with repeated rows has no inverse, and its corner does.
        yield dict.fromkeys([group, *(other for other in others if other.other_size == size)], smaller)


def _vary_the_rest(example: Example, stuck: list[Group]) -> Example:
    """Adds those of `stuck`, whose other sizes are still their own, that can vary in some way."""
    while stuck:
        group, *stuck = stuck
        size = example.size(group.axes[0])
        # It may only have to stay within an axis that has grown, as an index does within what it indexes.
        peers = [{group: peer.other_size} for peer in example.groups if example.size(peer.axes[0]) == size]
        for sizes in itertools.chain(peers, _other_sizes(group, [*example.groups, *stuck])):
            groups = [dataclasses.replace(each, other_size=sizes.get(each, each.other_size)) for each in example.groups]
            groups += [dataclasses.replace(each, other_size=sizes[each]) for each in [group, *stuck] if each in sizes]
            trial = dataclasses.replace(example, groups=tuple(groups))
            if trial.at_other_size().runs():
                example, stuck = trial, [each for each in stuck if each not in sizes]
                break
    return example


def find_axes(example: Example, dynamic: Any) -> list[Example]:
    """The example with its groups: those that the user names, or all that the module accepts another size for.

    Further examples have fewer groups, for a module that no route can save with all of them.
    """
    wanted = _wanted_axes(example, dynamic)
    stuck: dict[object, Wanted] = {}
    while wanted:
        first = next(iter(wanted))
        if group := _grow(example, first, wanted):
            example = dataclasses.replace(example, groups=(*example.groups, group))
        else:
            stuck.setdefault(wanted[first] or (first[1], example.size(first)), {})[first] = wanted[first]
        wanted = {axis: name for axis, name in wanted.items() if axis not in (group.axes if group else [first])}

    rest = [Group.of(list(axes), next(iter(axes.values())), example.size(next(iter(axes)))) for axes in stuck.values()]
    widest = _vary_the_rest(example, rest)
    fixed = [group.axes[0] for group in rest if group.axes[0] not in widest.dynamic_axes()]
    if fixed and dynamic is not None:
        name, axis = fixed[0]
        raise UsageError(f"axis {axis} of {name!r} is to be dynamic, but the module fails at other sizes")
    choices: dict[tuple[Group, ...], Example] = {}
    for choice in [widest] if dynamic is not None else [widest, example]:
        choices.setdefault(choice.groups, choice)
        # A module may put up with sizes that differ, where what PyTorch saves of it does not.
        tied = choice.tied()
        if tied.groups not in choices and tied.at_other_size().runs():
            choices[tied.groups] = tied
    return list(choices.values())
