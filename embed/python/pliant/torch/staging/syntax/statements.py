"""Rewrites the statements that do not branch or loop."""

import ast
import copy
import itertools

from pliant.torch.staging.syntax import names
from pliant.torch.staging.syntax.expressions import ExpressionRewriter
from pliant.torch.staging.syntax.nodes import cells_of, deferred, hook, load, store

_numbers = itertools.count()


def fresh_name() -> str:
    return f"_pliant_{next(_numbers)}"


def _raises_again(handler: ast.ExceptHandler) -> bool:
    return isinstance(handler.body[-1], ast.Raise) and not names.may_exit(handler.body)


class StatementRewriter:
    """On its own it leaves control flow to Python, which is how a generator is rewritten."""

    def __init__(self, function: ast.FunctionDef, class_name: str | None, first_parameter: str | None) -> None:
        self.function = function
        self.class_name, self.first_parameter = class_name, first_parameter
        self.expressions = ExpressionRewriter(class_name, first_parameter, self._hoist)
        self.globals = names.declared(ast.Global, names.walk(function.body))
        self.hoisted: list[ast.stmt] = []

    def nested(self, function: ast.FunctionDef) -> ast.FunctionDef:
        raise NotImplementedError

    def _hoist(self, function: ast.FunctionDef) -> str:
        rewritten = self.nested(function)
        rewritten.name = fresh_name()
        self.hoisted.append(rewritten)
        return rewritten.name

    def preamble(self) -> list[ast.stmt]:
        """Declares the variables, and tells `hooks` of those that other functions assign."""
        body, arguments = self.function.body, self.function.args
        outer = names.declared(ast.Nonlocal, names.walk(body))
        own = names.assigned(*body) - outer - self.globals
        if self.function.name != "loops":  # In a comprehension, `:=` assigns to the function around it.
            own |= {each.target.id for each in names.walk(body) if isinstance(each, ast.NamedExpr)} - outer
        own |= {each.arg for each in ast.walk(arguments) if isinstance(each, ast.arg)}
        every = [each for node in body for each in ast.walk(node)]
        shared = names.declared(ast.Nonlocal, every) | {x.target.id for x in every if isinstance(x, ast.NamedExpr)}
        statements: list[ast.stmt] = [ast.Nonlocal(sorted(outer))] if outer else []
        if own:
            binding = ast.Assign([store(name) for name in sorted(own)], ast.Constant(None))
            statements.append(ast.If(ast.Constant(False), [binding], []))
        if outer or shared & own:
            statements.append(ast.Expr(hook("share_variables", cells_of(shared & own), cells_of(outer))))
        if arguments.kwarg:
            statements.append(ast.Expr(hook("new", load(arguments.kwarg.arg))))
        return statements

    def block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        return [each for statement in statements for each in self.statement(statement)] or [ast.Pass()]

    def statement(self, node: ast.stmt) -> list[ast.stmt]:
        outer, self.hoisted = self.hoisted, []
        rewritten = getattr(self, f"rewrite_{type(node).__name__.lower()}", lambda node: [node])(copy.copy(node))
        result, self.hoisted = [*self.hoisted, *rewritten], outer
        return [each if hasattr(each, "lineno") else ast.copy_location(each, node) for each in result]

    def assignments(self, target: ast.expr, value: ast.expr) -> list[ast.stmt]:
        visit = self.expressions.visit
        match target:
            case ast.Name(id=name) if name in self.globals:
                return [ast.Expr(hook("set_global", value, deferred(ast.Constant(None)), name))]
            case ast.Attribute():
                return [
                    ast.Expr(hook("set_attribute", value, visit(target.value), self.expressions.mangled(target.attr)))
                ]
            case ast.Subscript():
                return [ast.Expr(hook("set_item", value, visit(target.value), visit(target.slice)))]
            case ast.Tuple() | ast.List():
                star = next((i for i, each in enumerate(target.elts) if isinstance(each, ast.Starred)), None)
                parts = [fresh_name() for _ in target.elts]
                unpacked = hook("unpack", value, len(parts), star)
                statements: list[ast.stmt] = [ast.Assign([ast.Tuple(list(map(store, parts)), ast.Store())], unpacked)]
                for each, part in zip(target.elts, parts, strict=True):
                    statements += self.assignments(each.value if isinstance(each, ast.Starred) else each, load(part))
                return statements
        return [ast.Assign([target], value)]

    def _kept(self, value: ast.expr) -> tuple[ast.stmt, ast.expr]:
        name = fresh_name()
        return ast.Assign([store(name)], self.expressions.visit(value)), load(name)

    def rewrite_expr(self, node: ast.Expr) -> list[ast.stmt]:
        return [ast.Expr(self.expressions.visit(node.value))]

    def rewrite_assign(self, node: ast.Assign) -> list[ast.stmt]:
        if len(node.targets) == 1:
            return self.assignments(node.targets[0], self.expressions.visit(node.value))
        keeping, value = self._kept(node.value)
        return [keeping, *(each for target in node.targets for each in self.assignments(target, value))]

    def rewrite_annassign(self, node: ast.AnnAssign) -> list[ast.stmt]:
        return self.assignments(node.target, self.expressions.visit(node.value)) if node.value else []

    def rewrite_augassign(self, node: ast.AugAssign) -> list[ast.stmt]:
        def updated(old: ast.expr) -> ast.expr:
            return hook("in_place", type(node.op).__name__, old, self.expressions.visit(node.value))

        target = node.target
        if isinstance(target, ast.Name):
            return self.assignments(target, updated(load(target.id)))
        keeping, owner = self._kept(target.value)
        if isinstance(target, ast.Attribute):
            name = self.expressions.mangled(target.attr)
            return [keeping, ast.Expr(hook("set_attribute", updated(hook("get_attribute", owner, name)), owner, name))]
        keeping_index, index = self._kept(target.slice)
        value = updated(hook("get_item", owner, index))
        return [keeping, keeping_index, ast.Expr(hook("set_updated_item", value, owner, index))]

    def rewrite_delete(self, node: ast.Delete) -> list[ast.stmt]:
        statements: list[ast.stmt] = []
        visit = self.expressions.visit
        for target in node.targets:
            if isinstance(target, ast.Attribute):
                name = self.expressions.mangled(target.attr)
                statements.append(ast.Expr(hook("delete_attribute", visit(target.value), name)))
            elif isinstance(target, ast.Subscript):
                statements.append(ast.Expr(hook("delete_item", visit(target.value), visit(target.slice))))
            else:
                statements.append(ast.Delete([target]))
        return statements

    def rewrite_global(self, _: ast.Global) -> list[ast.stmt]:
        return []

    def rewrite_nonlocal(self, _: ast.Nonlocal) -> list[ast.stmt]:
        return []

    def rewrite_raise(self, node: ast.Raise) -> list[ast.stmt]:
        cause = node.cause and self.expressions.visit(node.cause)
        return [ast.Raise(node.exc and hook("raising", self.expressions.visit(node.exc)), cause)]

    def rewrite_assert(self, node: ast.Assert) -> list[ast.stmt]:
        message = self.expressions.visit(node.msg) if node.msg else ast.Constant(ast.unparse(node.test))
        return [ast.Expr(hook("check", self.expressions.test(node.test), deferred(message)))]

    def rewrite_with(self, node: ast.With) -> list[ast.stmt]:
        body = self.block(node.body)
        for item in reversed(node.items):
            entered = fresh_name()
            if item.optional_vars:
                body = [*self.assignments(item.optional_vars, load(entered)), *body]
            manager = hook("manager", self.expressions.visit(item.context_expr))
            body = [ast.With([ast.withitem(manager, store(entered))], body)]
        return body

    def tried(self, node: ast.Try, body: list[ast.stmt], otherwise: list[ast.stmt]) -> list[ast.stmt]:
        # A handler that raises again leaves the run failed, as it would be without it.
        caught = [x.type or load("Exception") for x in node.handlers if not _raises_again(x)]
        if caught:
            body = [ast.With([ast.withitem(hook("catching", deferred(ast.Tuple(caught, ast.Load()))))], body)]
        handlers = [ast.ExceptHandler(each.type, each.name, self.block(each.body)) for each in node.handlers]
        if handlers:
            handlers.insert(0, ast.ExceptHandler(hook("own_exceptions"), None, [ast.Raise()]))
        return [ast.Try(body, handlers, otherwise, self.block(node.finalbody) if node.finalbody else [])]

    def rewrite_try(self, node: ast.Try) -> list[ast.stmt]:
        return self.tried(node, self.block(node.body), self.block(node.orelse) if node.orelse else [])

    def rewrite_match(self, node: ast.Match) -> list[ast.stmt]:
        cases = [
            ast.match_case(each.pattern, each.guard and self._known_test(each.guard), self.block(each.body))
            for each in node.cases
        ]
        subject = ast.copy_location(hook("subject", self.expressions.visit(node.subject)), node.subject)
        return [ast.Match(subject, cases)]

    def _known_test(self, test: ast.expr) -> ast.expr:
        return hook("known_test", self.expressions.test(test))

    def rewrite_return(self, node: ast.Return) -> list[ast.stmt]:
        return [ast.Return(node.value and self.expressions.visit(node.value))]

    def rewrite_if(self, node: ast.If) -> list[ast.stmt]:
        return [ast.If(self._known_test(node.test), self.block(node.body), self.block(node.orelse))]

    def rewrite_while(self, node: ast.While) -> list[ast.stmt]:
        return [ast.While(self._known_test(node.test), self.block(node.body), self.block(node.orelse))]

    def rewrite_for(self, node: ast.For) -> list[ast.stmt]:
        item, source = fresh_name(), hook("iterate", self.expressions.visit(node.iter))
        body = [*self.assignments(node.target, load(item)), *self.block(node.body)]
        return [ast.For(store(item), source, body, self.block(node.orelse))]
