"""Rewrites branches, loops and exits.

Each block becomes a nested function, which shares the variables by `nonlocal`. It returns how it ended: None if it ran
to its end, or else `hooks.BREAK`, `hooks.CONTINUE` or a `hooks.Return`.
"""

import ast
import copy
from collections.abc import Iterable
from typing import Any

from pliant.torch.staging.syntax import names
from pliant.torch.staging.syntax.nodes import cells_of, deferred, define, from_hooks, hook, load, parameters, store
from pliant.torch.staging.syntax.statements import StatementRewriter, fresh_name


def _with_guards_nested(block: list[ast.stmt]) -> list[ast.stmt]:
    """What follows `if done: return` becomes its `else`, so that nothing has to record whether it has returned."""
    result: list[ast.stmt] = []
    for position, original in enumerate(block):
        node, rest = copy.copy(original), block[position + 1 :]
        result.append(node)
        is_guard = isinstance(node, ast.If) and (names.must_exit(node.body) or names.must_exit(node.orelse))
        if is_guard and isinstance(node, ast.If):
            node.body, node.orelse = (x if names.must_exit(x) else x + rest for x in (node.body, node.orelse))
        for field in () if isinstance(node, names.FUNCTIONS) else ("body", "orelse"):
            if hasattr(node, field):
                setattr(node, field, _with_guards_nested(getattr(node, field)))
        if is_guard:
            break
    return result


class FunctionRewriter(StatementRewriter):
    def __init__(self, function: ast.FunctionDef, class_name: str | None, first_parameter: str | None) -> None:
        super().__init__(function, class_name, first_parameter)
        self._body = _with_guards_nested(function.body)
        self._liveness = names.Liveness(self._body)
        self._original: ast.stmt = function

    def rewritten(self) -> ast.FunctionDef:
        name = self._function(self._body)
        body = [*self.preamble(), *self.hoisted, ast.Return(hook("result", ast.Call(name, [], [])))]
        return ast.copy_location(define("function", self.function.args, body), self.function)

    def nested(self, function: ast.FunctionDef) -> ast.FunctionDef:
        return FunctionRewriter(function, self.class_name, self.first_parameter).rewritten()

    def _variables(self, *nodes: ast.AST) -> set[str]:
        return names.assigned(*nodes) - self.globals

    def _function(self, block: list[ast.stmt], target: ast.expr | None = None) -> ast.expr:
        """With a `target`, it takes the value for that."""
        if not block:
            return from_hooks("nothing")
        name, item = fresh_name(), fresh_name()
        variables = sorted(self._variables(*block, *([target] if target else [])))
        body: list[ast.stmt] = [ast.Nonlocal(variables)] if variables else []
        body += self.assignments(target, load(item)) if target else []
        function = define(name, parameters(item) if target else parameters(), body + self.block(block))
        self.hoisted.append(ast.copy_location(function, target or block[0]))
        return load(name)

    def _scope(self, block: list[ast.stmt], later: Iterable[str] = (), also_after: Iterable[str] = ()) -> ast.expr:
        variables, after = self._variables(*block), self._after(block).union(also_after)
        needed = after, later, *self._liveness.on_exits(block[-1])
        sets = (tuple(map(self.expressions.mangled, variables.intersection(x))) for x in needed)
        return hook("Scope", cells_of(variables), *sets)

    def _after(self, block: list[ast.stmt]) -> set[str]:
        return self._liveness.after(block[-1])

    def _followed(self, first: ast.expr, rest: list[ast.stmt]) -> ast.expr:
        return hook("resume", first, self._function(rest), self._scope(rest)) if rest else first

    def block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        position = next((i for i, each in enumerate(statements[:-1]) if names.may_exit([each])), None)
        if position is None:
            return super().block(statements)
        leaving, before = statements[position], super().block(statements[:position])
        outer, self.hoisted = self.hoisted, []
        ending = self._followed(ast.Call(self._function([leaving]), [], []), statements[position + 1 :])
        result, self.hoisted = [*before, *self.hoisted, ast.copy_location(ast.Return(ending), leaving)], outer
        return result

    def statement(self, node: ast.stmt) -> list[ast.stmt]:
        self._original = node  # Liveness knows the node, and not its copy.
        return super().statement(node)

    @staticmethod
    def _ending(node: ast.stmt, ending: ast.expr) -> list[ast.stmt]:
        # At the first line, so that a line number in an error is that of the `if` or the loop.
        head: Any = getattr(node, "test", None) or getattr(node, "iter", node)
        return [ast.copy_location(ast.Return(ending) if names.may_exit([node]) else ast.Expr(ending), head)]

    def rewrite_return(self, node: ast.Return) -> list[ast.stmt]:
        return [ast.Return(hook("Return", node.value and self.expressions.visit(node.value)))]

    def rewrite_break(self, _: ast.Break) -> list[ast.stmt]:
        return [ast.Return(from_hooks("BREAK"))]

    def rewrite_continue(self, _: ast.Continue) -> list[ast.stmt]:
        return [ast.Return(from_hooks("CONTINUE"))]

    def rewrite_if(self, node: ast.If) -> list[ast.stmt]:
        scope, test = self._scope([self._original]), self.expressions.test(node.test)
        return self._ending(node, hook("branch", test, self._function(node.body), self._function(node.orelse), scope))

    def _loop(self, name: str, node: ast.For | ast.While, head: ast.expr, target: ast.expr | None) -> list[ast.stmt]:
        loop = self._original
        later = self._liveness.in_later_trips(loop)
        scope = self._scope([loop], later, names.reads(*node.orelse))  # That runs after the loop.
        body = self._function(node.body, target)
        otherwise = self._function(node.orelse) if node.orelse else ast.Constant(None)
        return self._ending(node, hook(name, head, body, otherwise, scope))

    def rewrite_for(self, node: ast.For) -> list[ast.stmt]:
        return self._loop("for_loop", node, self.expressions.visit(node.iter), node.target)

    def rewrite_while(self, node: ast.While) -> list[ast.stmt]:
        return self._loop("while_loop", node, deferred(self.expressions.test(node.test)), None)

    def rewrite_try(self, node: ast.Try) -> list[ast.stmt]:
        if not node.orelse or not names.may_exit(node.body):
            return super().rewrite_try(node)
        ending = fresh_name()
        body: list[ast.stmt] = [ast.Assign([store(ending)], ast.Call(self._function(node.body), [], []))]
        return self.tried(node, body, [ast.Return(self._followed(load(ending), node.orelse))])


class GeneratorRewriter(StatementRewriter):
    """A `yield` cannot move into a nested function, so a generator branches only on values that are known."""

    def rewritten(self) -> ast.FunctionDef:
        body = [*self.preamble(), *self.block(self.function.body)]
        return ast.copy_location(define("function", self.function.args, body), self.function)

    def nested(self, function: ast.FunctionDef) -> ast.FunctionDef:
        return FunctionRewriter(function, self.class_name, self.first_parameter).rewritten()
