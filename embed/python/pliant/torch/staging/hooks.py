"""All that rewritten code calls. `syntax` says which construct becomes which call."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any

from pliant.torch.staging import containers, iterators, layouts, loops, messages, operators, prelude, sequences
from pliant.torch.staging.attributes import delete_attribute, get_attribute, set_attribute
from pliant.torch.staging.branches import Block, Scope, branch, catching, deciding, raising, resume, split
from pliant.torch.staging.calls import call, dispatch
from pliant.torch.staging.containers import delete_item, display, get_item, set_item, set_updated_item, unpack
from pliant.torch.staging.messages import formatted
from pliant.torch.staging.operators import binary, both, compare, either, in_place, negated, truth, unary
from pliant.torch.staging.refusals import Interruption, Refusal
from pliant.torch.staging.replacements import entries_of
from pliant.torch.staging.staging import Undecided, current, is_staging
from pliant.torch.staging.values import Choice, List, Marker, Number, Return, Staged, Tensor

__all__ = [
    "Return", "Scope", "binary", "both", "branch", "call", "catching", "compare", "delete_attribute", "delete_item",
    "display", "either", "entries_of", "formatted", "get_attribute", "get_item", "in_place", "negated", "raising",
    "resume", "set_attribute", "set_item", "set_updated_item", "truth", "unary", "unpack",
]  # fmt: skip

BREAK, CONTINUE = Marker.BREAK, Marker.CONTINUE
Slice = slice


def nothing(*_: Any) -> None:
    return None


def own_exceptions() -> Any:
    return Interruption


@deciding
def result(ending: Any) -> Any:
    """Of a function whose body has ended like this."""
    ending = current().concrete(ending) if type(ending) is Choice else ending
    return None if ending is None else ending.value


def new(container: Any) -> Any:
    return current().heap.born(container)


def known(value: Any) -> Any:
    """For Python's own use."""
    try:
        return current().concrete(value)
    except Undecided as undecided:
        undecided.choice.refuse()


def call_unpacking(function: Any, args: tuple[Any, ...], *keywords: tuple[str | None, Any]) -> Any:
    """A keyword without a name is a `**mapping`."""
    try:
        mappings = [{name: value} if name else current().concrete(value) for name, value in keywords]
    except Undecided as undecided:
        choice = undecided.choice
    else:
        return functools.reduce(_with_keywords, mappings, functools.partial(call, function, *args))()
    return split(choice, lambda: call_unpacking(function, args, *keywords))


def _with_keywords(function: functools.partial[Any], mapping: Any) -> functools.partial[Any]:
    if repeated := function.keywords.keys() & mapping.keys():
        raise TypeError(f"got multiple values for keyword argument {repeated.pop()!r}")
    return functools.partial(function, **mapping)


def subject(value: Any) -> Any:
    """Of a `match`."""
    if layouts.reaches(value := known(value), (Number, List, Choice)):
        raise Refusal("a `match` cannot look at a value that is known only at run time", "Use `if`.")
    return value


def manager(value: Any) -> Any:
    """Of a `with`."""
    return _suppressing(value) if isinstance(value := known(value), contextlib.suppress) else value


@contextlib.contextmanager
def _suppressing(suppress: Any) -> Iterator[None]:
    with suppress, catching(lambda: suppress._exceptions):
        yield


def known_test(condition: Any) -> Any:
    if isinstance(condition, Number):
        raise Refusal(
            f"this generator or `match` cannot branch on {condition.summary()}, which is known only at run time",
            "Append the items to a list and return that, or use `if`.",
        )
    return condition


def iterate(value: Any) -> Any:
    return sequences.iterate(known(value))


def check(condition: Any, message: Block) -> None:
    def fail() -> None:
        raise raising(AssertionError(message()))

    branch(condition, nothing, fail)


def share_variables(own: Any, outer: Any) -> None:
    """A function's variables that nested functions assign, and those of other functions that it assigns."""
    for cell in own.__closure__ or ():
        current().heap.born(cell)
    for cell in outer.__closure__ or ():
        current().heap.will_keep(cell)


def assign(variable: Any, value: Any) -> Any:
    """`:=`"""
    (cell,) = variable.__closure__
    current().heap.remember(cell)
    cell.cell_contents = value
    return value


def set_global(value: Any, function: Any, name: str) -> None:
    heap = current().heap
    heap.will_keep(heap.attributes_of(function.__globals__))
    function.__globals__[name] = value


def comprehend(make_items: Callable[[Any, Any], None], source: Any, kind: str) -> Any:
    items = new({"set": set, "dict": dict}.get(kind, list)())
    make_items(source, containers.adder(items))
    return items


def generate(make_items: Callable[[Any, Any], None], source: Any) -> Any:
    return new(sequences.Generator(make_items, source))


def first_of(function: Any, generator: Any, *default: Any) -> Any:
    """`next(item for ...)`, where nothing can ask for a second item."""
    return iterators.first_of(generator, *default) if function is next else call(function, generator, *default)


def unzip(function: Any, rows: Any, **options: Any) -> Any:
    """`zip(*rows)`"""
    if function is not zip:
        return call(function, *iterate(rows), **options)
    rows = known(call(list, rows))
    return call(iter, call(prelude.columns, rows)) if isinstance(rows, List) else call(zip, *rows, **options)


def for_loop(value: Any, body: Callable[[Any], Any], otherwise: Block | None, scope: Scope) -> Any:
    if isinstance(current().peek(value), sequences.Generator):
        return iterators.loop_over(current().peek(value), body, otherwise, scope)
    try:
        source = sequences.source_of(value)
    except Undecided as undecided:
        choice = undecided.choice
        return split(choice, lambda: for_loop(value, body, otherwise, scope), scope)
    items = sequences.indexed(source)
    trips = sequences.IndexedTrips(items, body) if items else sequences.IteratorTrips(iter(source), body)
    return loops.run_loop(trips, otherwise, scope)


def while_loop(test: Block, body: Block, otherwise: Block | None, scope: Scope) -> Any:
    return loops.run_loop(loops.WhileTrips(test, body), otherwise, scope)


def _serve_code_that_is_not_rewritten() -> None:
    """Arithmetic on run-time values works there too, as far as Python's special methods can do it."""

    def method(hook: Callable[..., Any], name: str, is_reflected: bool = False) -> Any:
        return lambda *operands: hook(name, *(operands[::-1] if is_reflected else operands))

    for kind in Number, List:
        for name, each in operators.ARITHMETIC.items():
            setattr(kind, f"__{each.method}__", method(binary, name))
            setattr(kind, f"__r{each.method}__", method(binary, name, is_reflected=True))
        for name, each in operators.COMPARISONS.items():
            setattr(kind, f"__{each.method}__", method(compare, name))
    methods: dict[Any, dict[str, Any]] = {
        Number: {f"__{each.method}__": method(unary, name) for name, each in operators.UNARY.items()},
        List: {"__iter__": lambda items: sequences.iterate(items), "__getitem__": lambda *both: get_item(*both)},
        Tensor: {"dispatch": staticmethod(dispatch)},
    }
    methods[Number]["__torch_function__"] = classmethod(
        lambda _, f, __, args=(), kwargs=None: dispatch(f, args, kwargs or {})
    )
    for kind, named in methods.items():
        for name, function in named.items():
            setattr(kind, name, function)
    for name in "__repr__", "__str__", "__format__":
        setattr(Staged, name, lambda value, *_: messages.hole(value) if is_staging() else "<a staged value>")


_serve_code_that_is_not_rewritten()
