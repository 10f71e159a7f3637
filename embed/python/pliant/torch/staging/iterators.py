"""`iter`, `next`, and loops over generator expressions."""

import types
from collections.abc import Callable
from typing import Any

import torch

from pliant.torch.staging import attributes, operators, prelude, sequences
from pliant.torch.staging.branches import Block, Scope, branch, condition_for, deciding, raising, replaced
from pliant.torch.staging.loops import after_loop
from pliant.torch.staging.sequences import Cursor, Generator, Indexed
from pliant.torch.staging.staging import current
from pliant.torch.staging.values import List, Marker


def cursor(items: Any) -> Any:
    return current().heap.born(Cursor(items))


@deciding
def iterator(value: Any, *sentinel: Any) -> Any:
    if isinstance(value := current().concrete(value), Cursor):
        return value
    source = value if sentinel else sequences.source_of(value)
    if isinstance(source, List | Indexed | torch.Tensor | range) or type(source) is list:
        return cursor(source)
    result = iter(source, *sentinel)
    return result if result is source else current().heap.born(result)


def first_of(generator: Generator, *default: Any) -> Any:
    first = current().invoke(prelude.first_item, generator, *default)
    current().require(condition_for(first, lambda each: each is not Marker.UNBOUND), StopIteration())
    return first


@deciding
def next_item(source: Any, *default: Any) -> Any:
    staging = current()
    source = staging.concrete(source)
    if isinstance(source, Generator):
        staging.heap.forward(source, source := cursor(source.rest()))
    if not isinstance(source, Cursor):
        sequences.refuse_shared_iterator(source)
        method = operators.python_method(source, "__next__")
        return staging.invoke(method, source) if method else next(source, *default)
    items, position = sequences.indexed(staging.concrete(source.items)), source.position
    assert items

    def advance() -> Any:
        attributes.store_attribute(source, "position", sequences.compute("add", position, 1))
        return items.item(position)

    def end() -> Any:
        if not default:
            raise raising(StopIteration)
        return default[0]

    return branch(items.has(position), advance, end)


def loop_over(generator: Generator, body: Callable[[Any], Any], otherwise: Block | None, scope: Scope) -> Any:
    """The body runs inside the generator's own loops, so that it makes no item that a `break` would skip."""
    heap, ending = current().heap, types.CellType(None)
    cells = [heap.born(cell) for cell in (ending, *scope.cells().values())]

    def take(item: Any) -> Any:
        for cell in cells:
            heap.remember(cell)
        ending.cell_contents = replaced(body(item), Marker.CONTINUE, None)
        return condition_for(ending.cell_contents, lambda each: each is not None)

    sequences.use_up(generator)
    generator.loops(generator.source, take)
    return after_loop(replaced(ending.cell_contents, None, Marker.FINISHED), otherwise, scope)
