"""Rewrites expressions."""

import ast
import copy
from collections.abc import Callable

from pliant.torch.staging.syntax.nodes import cells_of, deferred, define, hook, load, parameters, tuple_of

Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


class ExpressionRewriter(ast.NodeTransformer):
    def __init__(self, class_name: str | None, first_parameter: str | None, hoist: Callable[[ast.FunctionDef], str]):
        """`hoist` rewrites a function, defines it before the statement at hand, and gives its name."""
        self._class_name = (class_name or "").lstrip("_")
        self._first_parameter = first_parameter
        self._hoist = hoist

    def visit(self, node: ast.AST) -> ast.expr:
        """The original stays as it is, since other functions of its file share the tree."""
        shallow = copy.copy(node)
        for field, value in ast.iter_fields(node):
            setattr(shallow, field, list(value) if isinstance(value, list) else value)
        result: ast.expr = ast.copy_location(super().visit(shallow), node)
        return result

    def test(self, node: ast.expr) -> ast.expr:
        """As a bool, of which nothing else is wanted."""
        if isinstance(node, ast.BoolOp):
            return self._chain(node, self.test)
        return ast.copy_location(hook("truth", self.visit(node)), node)

    def mangled(self, name: str) -> str:
        is_private = self._class_name and name.startswith("__") and not name.endswith("__")
        return f"_{self._class_name}{name}" if is_private else name

    def _chain(self, node: ast.BoolOp, rewrite: Callable[[ast.expr], ast.expr]) -> ast.expr:
        result = rewrite(node.values[-1])
        for value in reversed(node.values[:-1]):
            result = hook("both" if isinstance(node.op, ast.And) else "either", rewrite(value), deferred(result))
        return ast.copy_location(result, node)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        return self._chain(node, self.visit)

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        return hook("branch", self.test(node.test), deferred(self.visit(node.body)), deferred(self.visit(node.orelse)))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        if isinstance(node.op, ast.Not):
            return hook("negated", self.test(node.operand))
        return hook("unary", type(node.op).__name__, self.visit(node.operand))

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        return hook("binary", type(node.op).__name__, self.visit(node.left), self.visit(node.right))

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        (first, *later), (second, *others) = (type(op).__name__ for op in node.ops), map(self.visit, node.comparators)
        rest = (tuple_of([ast.Constant(op), deferred(other)]) for op, other in zip(later, others, strict=True))
        return hook("compare", first, self.visit(node.left), second, *rest)

    def visit_NamedExpr(self, node: ast.NamedExpr) -> ast.expr:
        return hook("assign", cells_of([node.target.id]), self.visit(node.value))

    def visit_Lambda(self, node: ast.Lambda) -> ast.expr:
        return node  # It is rewritten when it is called.

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        return hook("get_attribute", self.visit(node.value), self.mangled(node.attr))

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        return hook("get_item", self.visit(node.value), self.visit(node.slice))

    def visit_Slice(self, node: ast.Slice) -> ast.expr:
        return hook("Slice", *(part and self.visit(part) for part in (node.lower, node.upper, node.step)))

    def visit_Starred(self, node: ast.Starred) -> ast.expr:
        return ast.Starred(hook("iterate", self.visit(node.value)), ast.Load())

    def visit_Call(self, node: ast.Call) -> ast.expr:
        name = node.func.id if isinstance(node.func, ast.Name) else None
        if name == "super" and not node.args and self._first_parameter:
            node.args = [load("__class__"), load(self._first_parameter)]
        if name == "zip" and len(node.args) == 1 and isinstance(rows := node.args[0], ast.Starred):
            call = hook("unzip", node.func, self.visit(rows.value))
            call.keywords = [ast.keyword(each.arg, self.visit(each.value)) for each in node.keywords]
            return call
        if name == "next" and node.args and isinstance(node.args[0], ast.GeneratorExp):
            return hook("first_of", node.func, *map(self.visit, node.args))
        arguments = list(map(self.visit, node.args))
        if any(keyword.arg is None for keyword in node.keywords):
            keywords = (tuple_of([ast.Constant(each.arg), self.visit(each.value)]) for each in node.keywords)
            return hook("call_unpacking", self.visit(node.func), tuple_of(arguments), *keywords)
        call = hook("call", self.visit(node.func), *arguments)
        call.keywords = [ast.keyword(each.arg, self.visit(each.value)) for each in node.keywords]
        return call

    def _display(self, node: ast.List | ast.Tuple | ast.Set, kind: str) -> ast.expr:
        if isinstance(node, ast.Set) or any(isinstance(item, ast.Starred) for item in node.elts):
            parts = (x.value if isinstance(x, ast.Starred) else ast.copy_location(tuple_of([x]), x) for x in node.elts)
            return hook("display", kind, *map(self.visit, parts))
        node.elts = list(map(self.visit, node.elts))
        return hook("new", node) if isinstance(node, ast.List) else node

    def visit_List(self, node: ast.List) -> ast.expr:
        return self._display(node, "list")

    def visit_Tuple(self, node: ast.Tuple) -> ast.expr:
        return self._display(node, "tuple")

    def visit_Set(self, node: ast.Set) -> ast.expr:
        return self._display(node, "set")

    def visit_Dict(self, node: ast.Dict) -> ast.expr:
        parts = (
            tuple_of([tuple_of([self.visit(key), self.visit(value)])]) if key else hook("entries_of", self.visit(value))
            for key, value in zip(node.keys, node.values, strict=True)
        )
        return hook("display", "dict", *parts)

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.expr:
        style = self.visit(node.format_spec) if node.format_spec else ""
        text = hook("formatted", self.visit(node.value), node.conversion, style, ast.unparse(node.value))
        return ast.FormattedValue(text, -1, None)

    def _comprehension(self, name: str, node: Comprehension, *more: str) -> ast.expr:
        """Its loops become a function that hands each item to a callback, until that gives true."""
        item = tuple_of([node.key, node.value]) if isinstance(node, ast.DictComp) else node.elt
        body: ast.stmt = ast.If(ast.Call(load("_pliant_emit"), [item], []), [ast.Return()], [])
        for clause in reversed(node.generators):
            for test in reversed(clause.ifs):
                body = ast.If(test, [body], [])
            source = load("_pliant_source") if clause is node.generators[0] else clause.iter
            body = ast.For(clause.target, source, [body], [])
        function = ast.copy_location(define("loops", parameters("_pliant_source", "_pliant_emit"), [body]), node)
        loops = load(self._hoist(ast.fix_missing_locations(function)))
        return ast.copy_location(hook(name, loops, self.visit(node.generators[0].iter), *more), node)

    def visit_ListComp(self, node: ast.ListComp) -> ast.expr:
        return self._comprehension("comprehend", node, "list")

    def visit_SetComp(self, node: ast.SetComp) -> ast.expr:
        return self._comprehension("comprehend", node, "set")

    def visit_DictComp(self, node: ast.DictComp) -> ast.expr:
        return self._comprehension("comprehend", node, "dict")

    def visit_GeneratorExp(self, node: ast.GeneratorExp) -> ast.expr:
        return self._comprehension("generate", node)
