"""Which variables a piece of code reads, assigns and leaves for later code, and how it can end."""

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_CONSUMERS = {"all", "any", "dict", "extend", "join", "list", "max", "min", "next", "set", "sorted", "sum", "tuple"}


def walk(nodes: Iterable[ast.AST], stops: tuple[type, ...] = FUNCTIONS) -> Iterator[ast.AST]:
    """Gives the nodes of those kinds too, but not what is inside them."""
    for node in nodes:
        yield node
        if not isinstance(node, stops):
            yield from walk(ast.iter_child_nodes(node), stops)


def reads(*nodes: ast.AST) -> set[str]:
    every = [each for node in nodes for each in ast.walk(node)]
    updated = [each.target for each in every if isinstance(each, ast.AugAssign)]
    return {
        each.id
        for each in every
        if isinstance(each, ast.Name) and (each in updated or not isinstance(each.ctx, ast.Store))
    }


def assigned(*nodes: ast.AST) -> set[str]:
    """By statements. `:=` is left out."""
    names: set[str] = set()
    for node in walk(nodes, (*FUNCTIONS, *COMPREHENSIONS, ast.NamedExpr)):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add(node.asname or node.name.partition(".")[0])
        elif isinstance(name := getattr(node, "name", None) or getattr(node, "rest", None), str):
            names.add(name)
    return names


def declared(kind: type[ast.Global | ast.Nonlocal], nodes: Iterable[ast.AST]) -> set[str]:
    return {name for node in nodes if isinstance(node, kind) for name in node.names}


def may_exit(block: list[ast.stmt]) -> bool:
    """Whether it can leave by `return`, or by `break` or `continue` for a loop around it."""
    for node in walk(block, (*FUNCTIONS, ast.For, ast.While, ast.expr)):
        if isinstance(node, ast.Return | ast.Break | ast.Continue):
            return True
        if isinstance(node, ast.For | ast.While) and (
            may_exit(node.orelse) or any(isinstance(each, ast.Return) for each in walk(node.body))
        ):
            return True
    return False


def must_exit(block: list[ast.stmt]) -> bool:
    return any(
        isinstance(each, ast.Return | ast.Break | ast.Continue)
        or (isinstance(each, ast.If) and must_exit(each.body) and must_exit(each.orelse))
        for each in block
    )


def _used_up_by(node: ast.AST) -> list[ast.expr]:
    name = getattr(node.func, "id", None) or getattr(node.func, "attr", None) if isinstance(node, ast.Call) else None
    return node.args if isinstance(node, ast.Call) and name in _CONSUMERS else []


class _Onward(NamedTuple):
    """The variables that may be read after each way to leave a block."""

    end: set[str]
    on_break: set[str]
    on_continue: set[str]


class Liveness:
    """Finds the variables whose values may still be read, since only those need to pass through a branch or a loop."""

    def __init__(self, body: list[ast.stmt]) -> None:
        self._after: dict[ast.stmt, set[str]] = {}
        self._on_break: dict[ast.stmt, set[str]] = {}
        self._in_later_trips: dict[ast.stmt, set[str]] = {}
        # A nested function, a handler or a generator that is not used up at once may run at any time.
        used_up = {x for each in walk(body) for x in _used_up_by(each) if isinstance(x, ast.GeneratorExp)}
        later = (*FUNCTIONS, ast.ExceptHandler, ast.GeneratorExp)
        self._always = reads(*(each for each in walk(body) if isinstance(each, later) and each not in used_up))
        self._always |= reads(*(last for each in walk(body) for last in getattr(each, "finalbody", [])))
        self._always |= declared(ast.Nonlocal, (each for node in body for each in ast.walk(node)))
        self._before(body, _Onward(set(), set(), set()))

    def after(self, statement: ast.stmt) -> set[str]:
        return self._after[statement] | self._always

    def on_exits(self, statement: ast.stmt) -> tuple[set[str], set[str]]:
        """After a `break` out of it, and after a `return`."""
        return self._on_break[statement] | self._always, self._always

    def in_later_trips(self, loop: ast.stmt) -> set[str]:
        return self._in_later_trips[loop] | self._always

    def _before(self, block: list[ast.stmt], onward: _Onward) -> set[str]:
        live = onward.end
        for statement in reversed(block):
            self._after[statement] = live | onward.on_break | onward.on_continue
            self._on_break[statement] = onward.on_break
            live = self._before_statement(statement, onward._replace(end=live))
        return live

    def _before_statement(self, node: ast.stmt, onward: _Onward) -> set[str]:
        match node:
            case ast.Break():
                return onward.on_break
            case ast.Continue():
                return onward.on_continue
            case ast.Return() | ast.Raise():
                return reads(node)
            case ast.If():
                return reads(node.test) | self._before(node.body, onward) | self._before(node.orelse, onward)
            case ast.For() | ast.While():
                return self._before_loop(node, onward)
            case ast.With():
                return reads(*node.items) | self._before(node.body, onward)
            case ast.Try():
                self._before(node.finalbody, onward)
                rest = self._before(node.orelse, onward)
                handled = (self._before(handler.body, onward) for handler in node.handlers)
                return self._before(node.body, onward._replace(end=rest)).union(onward.end, *handled)
            case ast.Match():
                return reads(node).union(onward.end, *(self._before(case.body, onward) for case in node.cases))
            case ast.AnnAssign(value=None):
                return onward.end
        return onward.end - assigned(node) | reads(node)

    def _before_loop(self, loop: ast.For | ast.While, onward: _Onward) -> set[str]:
        head, target = (loop.iter, [loop.target]) if isinstance(loop, ast.For) else (loop.test, [])
        in_body = self._before(loop.body, _Onward(set(), set(), set())) - assigned(*target)
        later = self._in_later_trips[loop] = in_body | reads(*(target or [head]))
        at_head = later | self._before(loop.orelse, onward)
        self._before(loop.body, _Onward(at_head, onward.end, at_head))
        return at_head | onward.end | reads(head)
