"""The route through torch.export, with guards for the sizes 0 and 1 wherever its program is not right for them."""

import itertools
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.export.dynamic_shapes import _IntWrapper
from torch.utils import _pytree
from torch.utils._sympy.printers import PythonPrinter

from pliant._model import Model
from pliant.torch._check import Failure, first_difference
from pliant.torch._examples import Axis, Example
from pliant.torch._patches import plain_attention, recorded_questions, shape_only_recurrence
from pliant.torch._routes import FIXED, GUARDED, Candidate, Conversion, RouteError, calling_pytorch
from pliant.torch._watching import as_lines, reads_of_varying_ranks

_LARGEST_TRIAL = 4097
_MOST_FURTHER_EXPORTS = 7

Symbol = Any
"""SymPy's, for a size."""


class _Export:
    """A program, with the symbols that it has for the example's sizes."""

    def __init__(self, example: Example, dynamic: Sequence[Axis], keeps_integers: bool) -> None:
        self.example = example
        call = example.call()
        if keeps_integers:
            call = _pytree.tree_map_only(lambda value: type(value) is int, _IntWrapper, call)
        leaves, wanted = _pytree.tree_leaves(call), torch.export.ShapesCollection()
        names = {id(tensor): name for name, tensor in example.tensors().items()}
        for leaf in leaves:
            if isinstance(leaf, _IntWrapper):
                wanted[leaf] = torch.export.Dim.AUTO
            elif id(leaf) in names:
                wanted[leaf] = {axis: torch.export.Dim.DYNAMIC for name, axis in dynamic if name == names[id(leaf)]}
        with calling_pytorch(example), shape_only_recurrence(), plain_attention(), recorded_questions() as questions:
            self.program = torch.export.export(example.module, *call, dynamic_shapes=wanted)
        self.questions = [question for question in questions if question.condition.node.expr.free_symbols]

        self.sizes: dict[Axis, Any] = {}
        self.hints: dict[Symbol, int] = {}
        self.integers: list[Symbol] = []
        self._sources: dict[str, str] = {}
        # Weights come first among the program's inputs.
        placeholders = self.program.graph.find_nodes(op="placeholder")
        for position, (leaf, node) in enumerate(
            zip(leaves, placeholders[len(placeholders) - len(leaves) :], strict=True)
        ):
            fake, source = node.meta.get("val"), f"L['flat_args'][{position}]"
            if isinstance(fake, torch.SymInt) and fake.node.expr.is_Symbol:
                self.integers.append(fake.node.expr)
                self._sources.setdefault(str(fake.node.expr), source)
            for axis, size in enumerate(fake.shape if id(leaf) in names else []):
                if isinstance(size, torch.SymInt):
                    self.sizes[names[id(leaf)], axis] = size.node.expr
                    if size.node.expr.is_Symbol:
                        self.hints[size.node.expr] = leaf.shape[axis]
                        self._sources.setdefault(str(size.node.expr), f"{source}.size()[{axis}]")

    def save(self, path: Path) -> None:
        with path.open("wb") as file:
            torch.export.save(self.program, file)

    def add_guard(self, condition: str) -> None:
        self.program._guards_code.append(re.sub(r"\bs\d+\b", lambda symbol: self._sources[symbol[0]], condition))

    def at(self, values: Mapping[Symbol, int]) -> Example:
        sizes = {axis: size.subs(self.hints | dict(values)) for axis, size in self.sizes.items()}
        return self.example.resized({axis: max(int(size), 0) for axis, size in sizes.items() if size.is_Integer})

    def lost_numbers(self) -> int:
        guards = " ".join(self.program._guards_code)
        leaves = _pytree.tree_leaves_with_path(self.example.arguments)
        guarded = sum(f"L{_pytree.keystr(path)}" in guards for path, leaf in leaves if type(leaf) is int)
        return FIXED * (len(self.example.numbers()) - len(self.integers)) + GUARDED * min(guarded, len(self.integers))

    def turning_at(self, size: int, *, in_libraries: bool) -> list[Symbol]:
        """The symbols for which this size gives some question another answer."""
        conditions = [
            (question.condition.node.expr, question.answer)
            for question in self.questions
            if question.is_from_library == in_libraries
        ]
        return [
            symbol
            for symbol in self.hints
            if any(x.free_symbols == {symbol} and bool(x.subs(symbol, size)) != answer for x, answer in conditions)
        ]

    def squeezed_sizes(self) -> list[Any]:
        """Those that vary. torch.export takes it that their axes stay."""
        sizes = []
        for node in self.program.graph.nodes:
            if str(node.target).startswith(("aten.squeeze.", "aten.squeeze_.")):
                shape = node.args[0].meta["val"].shape
                axes = _pytree.tree_leaves((node.args[1:], dict(node.kwargs))) or range(len(shape))
                sizes += [shape[axis].node.expr for axis in axes if shape and isinstance(shape[axis], torch.SymInt)]
        return [size for size in dict.fromkeys(sizes) if size.free_symbols]

    def past_ranges(self) -> Iterator[Example]:
        """A branch on a size makes torch.export narrow its range to the example's side."""
        for symbol in self.hints:
            if bounds := self.program.range_constraints.get(symbol):
                edges = (bounds.lower - 1, bounds.upper + 1)
                yield from (self.at({symbol: int(edge)}) for edge in edges if 1 < edge <= _LARGEST_TRIAL)


def _subsets(symbols: Sequence[Symbol]) -> list[tuple[Symbol, ...]]:
    return [subset for count in range(len(symbols)) for subset in itertools.combinations(symbols, count + 1)]


def _has_no_further_branch(exported: _Export, ones: Mapping[Symbol, int]) -> bool:
    """Whether the path that the module takes at these sizes is one and the same for all other sizes and all data."""
    dynamic = [axis for axis, size in exported.sizes.items() if size.subs(ones).free_symbols]
    try:
        small = _Export(exported.at(ones), dynamic, keeps_integers=bool(exported.integers))
    except RouteError:
        return False
    return {question.place for question in small.questions} <= {question.place for question in exported.questions}


def _wrong_small_sizes(exported: _Export, model: Model, tolerance: float) -> Iterator[Mapping[Symbol, int]]:
    """No sample shows that a branch changes nothing. Only the shortcuts in libraries are taken on that evidence."""
    wrong = [{symbol: size} for size in (1, 0) for symbol in exported.turning_at(size, in_libraries=False)]
    yield from wrong
    asked = [symbol for symbol in exported.turning_at(1, in_libraries=True) if {symbol: 1} not in wrong]
    is_affordable = 2 ** len(asked) - 1 <= _MOST_FURTHER_EXPORTS
    singles = [(symbol,) for symbol in exported.hints]
    branching = _subsets(asked) if is_affordable else [(symbol,) for symbol in asked]
    cases = [dict.fromkeys(subset, 1) for subset in dict.fromkeys([*singles, *branching, tuple(exported.hints)])]
    for values in filter(None, [*cases, *(dict.fromkeys(single, 0) for single in singles)]):
        if any(known.items() <= values.items() for known in wrong):
            continue
        trial = exported.at(values)
        runs, branches = trial.runs(), tuple(values) in branching and 1 in values.values()
        difference = first_difference(model, trial.with_other_data(), tolerance) if runs else None
        if isinstance(difference, Failure) and not branches:
            continue
        if difference or (branches and not (runs and is_affordable and _has_no_further_branch(exported, values))):
            wrong.append(values)
            yield values


def _guard_ranks(exported: _Export, example: Example) -> str | None:
    """Returns which sizes the model is going to refuse, if any."""
    sizes = exported.squeezed_sizes()
    lines = ", ".join(as_lines(reads_of_varying_ranks(example))) if sizes else ""
    if not lines:
        return None
    for size in sizes:
        if not size.free_symbols <= {*exported.hints, *exported.integers}:
            raise RouteError(f"the rank that is read at {lines} depends on the data, through `squeeze`")
        exported.add_guard(f"{PythonPrinter().doprint(size)} != 1")
    return f"the shape that is read at {lines} has another rank if `squeeze` meets a dynamic size of 1"


def export(conversion: Conversion, keeps_integers: bool) -> Candidate:
    example = conversion.example
    exported = _Export(example.without_ones(), example.dynamic_axes(), keeps_integers)
    conversion.edges.extend(exported.past_ranges())
    for question in exported.questions:
        condition = question.condition.node.expr
        if len(condition.free_symbols) > 1 and condition.free_symbols <= {*exported.hints, *exported.integers}:
            exported.add_guard(f"{'' if question.answer else 'not '}({PythonPrinter().doprint(condition)})")
    refusal = _guard_ranks(exported, example)
    model = conversion.compile(exported.save)
    if wrong := list(_wrong_small_sizes(exported, model, conversion.tolerance)):
        for values in wrong:
            exported.add_guard(" or ".join(f"{symbol} != {size}" for symbol, size in values.items()))
            conversion.edges.append(exported.at(values))
        model = conversion.compile(exported.save)
    trials = [example.with_other_numbers()] if exported.integers else []
    return Candidate(model, exported.lost_numbers(), trials, refusal=refusal)
