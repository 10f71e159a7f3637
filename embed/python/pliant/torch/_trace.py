"""The route through torch.jit.trace, and the places where it takes a value for a constant."""

import ast
import functools
import inspect
import linecache
import sys
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch.utils import _pytree

from pliant.torch._examples import Example, children
from pliant.torch._patches import plain_attention
from pliant.torch._routes import FIXED, Candidate, Conversion, RouteError, calling_pytorch
from pliant.torch._watching import Place, as_lines, calling_place, name_of, reads_of_varying_ranks, tensors_in

_WARNINGS = ("Converting a tensor", "Iterating over a tensor", "Using len")
_READS = {
    *("__bool__", "__complex__", "__float__", "__index__", "__int__", "item", "tolist"),
    *("__contains__", "__iter__", "__len__", "allclose", "equal", "is_nonzero", "is_same_size"),
    *("__array__", "__dlpack__", "data_ptr", "numpy", "storage", "storage_offset", "stride", "untyped_storage"),
}
_CONSTRUCTORS = {"as_tensor", "asarray", "new", "new_tensor", "tensor"}


def _is_computed(tensor: Any) -> bool:
    """As opposed to a constant or a weight. The graph cannot say from what: it omits writes through views."""
    return torch._C._get_value_trace(tensor).node().kind() not in ("prim::Constant", "prim::TracedAttr")


def _reads_values(name: str, arguments: tuple[Any, ...]) -> bool:
    if name in _CONSTRUCTORS:
        arguments = tuple(each for each in arguments if not torch.is_tensor(each))
    return name in _READS | _CONSTRUCTORS and any(map(_is_computed, tensors_in(arguments)))


def _uses(tensor: Any) -> int | None:
    """In the graph so far. None for a constant."""
    value = torch._C._get_value_trace(tensor)
    return None if value.node().kind() == "prim::Constant" else len(value.uses())


class _FrozenValues(torch.overrides.TorchFunctionMode):  # type: ignore[misc]
    """Collects their places. Tracing does not warn of all, as of x.roll(n), and a module may silence its warnings."""

    def __init__(self) -> None:
        super().__init__()
        self.places: list[Place] = []

    def show_warning(self, message: Warning | str, category: type[Warning], file: str, line: int, *_: Any) -> None:
        if issubclass(category, torch.jit.TracerWarning) and str(message).startswith(_WARNINGS):
            self.places.append((file, line))

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        operands = filter(torch.is_tensor, _pytree.tree_leaves((args, kwargs)))
        # A size is a tensor of rank 0 here.
        before = [(x, _uses(x)) for x in operands if x.dim() == 0 or function == torch.Tensor.data.__get__]
        # Iteration is not dispatched, but the calls that it makes are.
        name = "__iter__" if sys._getframe(1).f_code is torch.Tensor.__iter__.__code__ else name_of(function)
        is_read = _reads_values(name, (*args, *(kwargs or {}).values()))
        known = len(self.places)
        result = function(*args, **(kwargs or {}))
        results = list(filter(torch.is_tensor, _pytree.tree_leaves(result)))
        unused = [x for x, uses in before if uses is not None and _uses(x) == uses]
        is_dropped = results and any(all(x is not each for each in results) for x in unused)
        # A warning from within this call names this method, or the dispatcher.
        inner = [
            place for place in self.places[known:] if Path(place[0]).name not in ("_tensor.py", Path(__file__).name)
        ]
        is_warned = len(inner) < len(self.places) - known
        self.places[known:] = inner
        if is_warned or is_dropped or is_read:
            self.places.append(calling_place())
        return result


def _only_complains(statement: ast.AST) -> bool:
    if isinstance(statement, ast.If):
        blocks = [block for block in (statement.body, statement.orelse) if block]
        return all(isinstance(block[-1], ast.Raise) or all(map(_only_complains, block)) for block in blocks)
    is_warning = isinstance(statement, ast.Expr) and ast.unparse(statement).startswith("warnings.warn(")
    return is_warning or isinstance(statement, ast.Assert | ast.Raise)


@functools.cache
def _checking_lines(file: str) -> set[int]:
    """Those of the conditions that decide only whether there is an error or a warning."""
    nodes = ast.walk(ast.parse("".join(linecache.getlines(file))))
    tests = [node.test for node in nodes if isinstance(node, ast.Assert | ast.If) and _only_complains(node)]
    return {line for test in tests for line in range(test.lineno, (test.end_lineno or test.lineno) + 1)}


def _is_check_of_pytorch(place: Place) -> bool:
    """Its layers check the sizes of their inputs, and so does the compiled model."""
    return Path(place[0]).is_relative_to(Path(torch.__file__).parent) and place[1] in _checking_lines(place[0])


def _traceable(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _traceable(child) for key, child in value.items() if child is not None}
    return tuple(_traceable(child) for _, child in children(value) if child is not None) if children(value) else value


def _traced(example: Example, frozen: _FrozenValues) -> Any:
    names = [name for name in example.arguments if any(path.split(".")[0] == name for path in example.tensors())]

    def forward(self: Any, *values: Any) -> Any:
        args, kwargs = example.call(dict(zip(names, values, strict=True)))
        with frozen:
            return _traceable(self.module(*args, **kwargs))

    # Tracing takes tensors only, by position, and names them after this.
    parameters = [inspect.Parameter(name, inspect.Parameter.POSITIONAL_OR_KEYWORD) for name in ["self", *names]]
    forward.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    wrapper = type("Traced", (torch.nn.Module,), {"forward": forward})()
    wrapper.module = example.module
    values = tuple(_traceable(example.arguments[name]) for name in names)
    with calling_pytorch(example), warnings.catch_warnings(action="always"), plain_attention():
        warnings.showwarning = frozen.show_warning  # type: ignore[assignment]
        return torch.jit.trace(wrapper, values, strict=False, check_trace=False)


def trace(conversion: Conversion, may_freeze: bool) -> Candidate:
    example = conversion.example
    frozen = _FrozenValues()
    traced = _traced(example.without_ones(), frozen)
    places = [place for place in frozen.places if not _is_check_of_pytorch(place)]
    lines = as_lines(places + reads_of_varying_ranks(example))
    if lines and not may_freeze:
        raise RouteError(
            f"tracing has turned a tensor or a size into a Python value at {', '.join(lines)}, so other inputs would "
            "take the example's path; let the module be scripted, use torch.cond or torch.while_loop, or pass "
            'route="trace" if that path is the only one'
        )
    model = conversion.compile(traced.save)
    return Candidate(model, FIXED * len(example.numbers()), [] if lines else [example.with_other_data()], lines)
