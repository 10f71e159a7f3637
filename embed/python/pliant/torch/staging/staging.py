"""The state of one run through the program, and the way from Python's values to the compiler's and back."""

import dataclasses
import threading
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.linalg import LinAlgError

from pliant import _compiler
from pliant._errors import LimitError, UnsupportedError
from pliant.torch.staging import element_types, layouts
from pliant.torch.staging.heap import Heap
from pliant.torch.staging.refusals import Interruption, Line, Refusal, line_here, lines_here, place
from pliant.torch.staging.values import Choice, List, Marker, Number, Staged, Tensor, Unusable


class Undecided(Interruption):
    """From an operation that has changed nothing yet. `branches.deciding` does it again for each alternative."""

    def __init__(self, choice: Choice) -> None:
        self.choice = choice


class Restart(Interruption):
    """The plan has gained something that matters from the program's first line on."""


class Encoded(NamedTuple):
    """An operand that is ready for the compiler."""

    operand: Any


@dataclasses.dataclass
class Plan:
    """What earlier runs through the program have found out."""

    stages_known_loops: bool = True
    has_staged_known_loop: bool = False
    tuples_vary: bool = False
    """Whether tuples of ints, as items of run-time lists, are stored as lists."""
    tuple_lengths: set[Any] = dataclasses.field(default_factory=set)
    pooled: dict[type, tuple[str, ...]] = dataclasses.field(default_factory=dict)
    changing_dicts: set[tuple[Any, ...]] = dataclasses.field(default_factory=set)
    """The keys of the dicts that change while they are in a run-time list."""
    generators: set[tuple[str, str]] = dataclasses.field(default_factory=set)
    """The files and names of the generator functions that branch or loop on run-time values."""
    if_refused: "Plan | None" = None
    """It has more pools, which are slower, and do not suit all classes."""
    recursive: set[Any] = dataclasses.field(default_factory=set)
    written: dict[int, Any] = dataclasses.field(default_factory=dict)
    """The tensors from outside the program that it writes to, by their ids."""

    def is_recursive(self, code: Any) -> bool:
        return any(key[0] is code for key in self.recursive)


@dataclasses.dataclass(eq=False)
class Function:
    """A function of the model that is being built."""

    stage: _compiler.Stage
    start: int = 0
    capture: Callable[[Staged], Any] | None = None
    """Gives the operand for a value of its caller's."""
    weights: dict[int, tuple[Any, _compiler.Handle]] = dataclasses.field(default_factory=dict)
    autocast: Any = None


_running = threading.local()
_FAIL_ON_DATA = dict.fromkeys(("cholesky", "inverse", "linalg_cholesky", "linalg_inv", "linalg_solve"), LinAlgError)


def current() -> "Staging":
    staging: Staging | None = getattr(_running, "staging", None)
    if staging is None:
        raise UnsupportedError("this value is left from compiling a model, and has no elements")
    return staging


def is_staging() -> bool:
    return getattr(_running, "staging", None) is not None


def _parts_of(value: Any) -> Iterator[Any]:
    yield value
    if isinstance(value, Choice):
        yield from (part for _, each in value.alternatives for part in _parts_of(each))
    elif apart := layouts.taken_apart(value):
        yield from (part for each in apart[1] for part in _parts_of(each))


class Staging:
    def __init__(self, stage: _compiler.Stage, plan: Plan, invoke: Callable[..., Any]) -> None:
        self.plan, self.heap, self.function = plan, Heap(), Function(stage)
        self.invoke = invoke
        """Calls a function as rewritten code would."""
        self.call_count = 0
        self.substitutes: dict[int, Tensor] = {}
        """The inputs that stand for the tensors of `Plan.written`."""
        self.constants: dict[str, Any] = {}
        """The layouts and the Python values that the items of run-time lists refer to."""
        self.holes: list[tuple[Any, str]] = []
        self.handlers: list[tuple[Any, Callable[[], Any]]] = []
        self.calls: dict[Any, list[Any]] = {}
        """Those that are under way, by their code."""
        self.pools: dict[type, Any] = {}
        self.caches: dict[Any, Any] = {}
        self.last_write: list[Line] = []
        self.procedures: dict[Any, Any] = {}
        self.known_loops: list[Any] = []

    def __enter__(self) -> "Staging":
        self._outer, _running.staging = getattr(_running, "staging", None), self
        return self

    def __exit__(self, *_: object) -> None:
        _running.staging = self._outer

    @property
    def stage(self) -> _compiler.Stage:
        return self.function.stage

    @property
    def is_conditional(self) -> bool:
        """Whether the code at hand runs only on some runs, or many times."""
        return self.heap.region is not self.heap.outermost

    def call(self, name: str, *args: Any, **kwargs: Any) -> Any:
        """An operator of the table."""
        operands, keywords = self.operand(args), {key: self.operand(value) for key, value in kwargs.items()}
        line = line_here()
        self.call_count += 1
        if error := _FAIL_ON_DATA.get(name):
            self.refuse_if_caught(error(name))
        autocast = torch.get_autocast_dtype("cpu") if torch.is_autocast_enabled("cpu") else None
        if autocast != self.function.autocast:
            self.stage.call("_set_autocast", (self.operand(autocast),), {}, line)
            self.function.autocast = autocast
        try:
            result = self.wrap(self.stage.call(name, operands, keywords, line), place(name, line))
        except (UnsupportedError, LimitError) as error:
            raise Refusal(f"{name}: {error}") from error
        if result is ...:
            raise IndexError("the list is empty")
        if args and type(args[0]) in (List, Encoded):
            self._note_items(args, result, is_item=name in ("__getitem__", "pop"))
        if name.endswith("_") and not name.startswith("_"):
            self.last_write = list(lines_here())
        if name.endswith("_") and (number := self.stage.written_weight()) is not None:
            tensor = list(self.function.weights.values())[number][0]
            self.plan.written[id(tensor)] = tensor
            raise Restart
        if isinstance(result, Number) and (staged := [x for x in args if isinstance(x, Staged | torch.Tensor)]):
            result.is_countable = all(isinstance(x, Number) and x.is_countable for x in staged)
        return result

    def _note_items(self, operands: tuple[Any, ...], result: Any, is_item: bool) -> None:
        for part in _parts_of(result) if is_item else [result]:
            if is_item and (isinstance(part, Tensor | List) or layouts.taken_apart(part)):
                self.heap.stands_in(part)
            for source in operands if type(part) is List else ():
                self.heap.read_from(source, part, is_item)

    def made(self, value: Any, source: str, handle: Any = None) -> Any:
        value.handle, value.source = handle, source
        value.region, value.serial = self.heap.region, self.heap.next_serial()
        return value

    def wrap(self, result: Any, source: str) -> Any:
        if isinstance(result, tuple):
            return tuple(self.wrap(item, source) for item in result)
        if not isinstance(result, _compiler.Handle):
            return result
        match result.describe():
            case "tensor", code, rank:
                return self.made(Tensor(element_types.TYPES[code], rank), source, result)
            case (("int" | "float" | "bool") as kind,):
                return self.made(Number({"int": int, "float": float, "bool": bool}[kind]), source, result)
            case "name", key:
                return self.constants[key]
            case "record", key, items:
                return self._record(self.constants[key], list(self.wrap(items, source)))
            case "maybe", present, value:
                present = self.wrap(present, source)
                absent = self.negated(present)
                return self.choose([(absent, None), (present, self.wrap(value, source))], source)
            case "unusable", reason:
                return Unusable(f"{reason} ({source})")
        return self.made(List(), source, result)

    def _record(self, layout: layouts.Layout, values: list[Any]) -> Any:
        if layout.keys is Marker.VARIES:
            values[0].kind, values[0].most = layout.kind, layout.setting
            return values[0]
        record = layouts.put_together(layout, values)
        if not isinstance(record, tuple):
            self.heap.freeze(self.heap.born(record))
        return record

    def operand(self, value: Any) -> Any:
        if value is None or value is ... or type(value) in (int, float, bool, str):
            return value
        if type(value) is Encoded:
            return value.operand
        value = self.substitutes.get(id(value), value)
        value = self.concrete(value)
        if isinstance(value, Staged):
            return self._handle(value)
        if isinstance(value, torch.Tensor):
            return self._weight(value)
        if isinstance(value, tuple | list | range):
            return (tuple if isinstance(value, tuple) else list)(map(self.operand, value))
        return self._plain_operand(value)

    def _plain_operand(self, value: Any) -> Any:
        if isinstance(value, complex):
            return self.call("Complex", value.real, value.imag).handle
        if isinstance(value, np.ndarray):
            return self._weight(torch.tensor(value))
        if isinstance(value, np.generic):
            return self.operand(value.item())
        if isinstance(value, torch.dtype) or any(value is kind for kind in element_types.OF_NUMBERS):
            return element_types.code_of(element_types.OF_NUMBERS.get(value, value))
        if isinstance(value, torch.memory_format):
            return element_types.FORMATS.index(value)
        if isinstance(value, torch.device):
            return value.type
        for kind in bool, int, float, str:
            if isinstance(value, kind):
                return kind(value)
        if value is None:
            return None
        raise TypeError(f"PyTorch takes no {type(value).__name__} here")

    def _handle(self, value: Staged) -> Any:
        if self.function.capture and value.serial < self.function.start:
            return self.function.capture(value)
        if not value.region.is_usable():
            raise Refusal(
                f"{value.summary()} has left its branch or loop by way of a function or an object that Pliant cannot "
                "look into",
                "Keep it in a variable, a list, a dict or an attribute.",
            )
        return value.handle

    def _weight(self, tensor: Any) -> _compiler.Handle:
        if id(tensor) not in self.function.weights:
            if tensor.layout != torch.strided or tensor.is_quantized or tensor.device.type != "cpu":
                raise Refusal(
                    "sparse and quantized tensors, and those on other devices than the CPU, are not supported"
                )
            memory = tensor.untyped_storage().data_ptr()
            others = (each for each in self.plan.written.values() if each is not tensor)
            if tensor.numel() and any(each.untyped_storage().data_ptr() == memory for each in others):
                raise Refusal(
                    "this tensor shares its memory with another of the module's, which the program writes to",
                    "Keep one of them, and take views of that inside the program.",
                )
            dense = tensor.detach().resolve_conj().resolve_neg()
            dense = dense if dense.is_contiguous() else dense.clone()
            storage = dense.as_strided([dense.numel()], [1]).view(torch.uint8).numpy()
            handle = self.stage.weight(storage, element_types.code_of(dense.dtype), [*dense.shape], [*dense.stride()])
            self.function.weights[id(tensor)] = tensor, handle
        return self.function.weights[id(tensor)][1]

    def decide(self, condition: Any) -> Any:
        """A bool, if the branches and checks on the way here settle it."""
        if not isinstance(condition, Number):
            return condition
        for region in self.heap.region.chain():
            if id(condition) in region.facts:
                return region.facts[id(condition)][1]
        decided = self.stage.decide(self._handle(condition))
        return condition if decided is None else decided

    def negated(self, condition: Any) -> Any:
        return self.call("__not__", condition) if isinstance(condition, Number) else not condition

    def any_of(self, conditions: list[Any]) -> Any:
        result = False
        for condition in conditions:
            if condition is True:
                return True
            if condition is not False:
                result = condition if result is False else self.call("__or__", result, condition)
        return result

    def all_of(self, conditions: list[Any]) -> Any:
        return self.negated(self.any_of([self.negated(each) for each in conditions]))

    def require(self, condition: Any, error: Exception) -> None:
        """Fails the run with that error unless the condition holds."""
        condition = self.decide(condition)
        if condition is False:
            raise error
        if condition is not True:
            self.refuse_if_caught(error)
            self.stage.require(self.operand(condition), (f"{type(error).__name__}: {error}", (), place("a check")))

    def refuse_if_caught(self, error: Exception, lines: list[Line] | None = None) -> None:
        """For an error that only some runs have."""
        if any(isinstance(error, kinds()) for _, kinds in self.handlers):
            raise Refusal(
                f"whether this raises {type(error).__name__} is known only at run time, so no `except` can catch it",
                "Test the condition with `if`. The functions of torch.linalg have `_ex` forms for that.",
                lines,
            )

    def choose(self, alternatives: list[tuple[Any, Any]], source: str) -> Any:
        """Exactly one of the conditions holds."""
        decided = [(self.decide(condition), value) for condition, value in alternatives]
        possible = [each for each in decided if each[0] is True] or [each for each in decided if each[0] is not False]
        if len(possible) <= 1:
            return (possible or decided)[-1][1]  # With none, no run gets here.
        return self.made(Choice(possible), source)

    def forwarded(self, value: Any) -> Any:
        while id(value) in self.heap.forwards:
            value = self.heap.forwards[id(value)]
        return value

    def peek(self, value: Any) -> Any:
        """What the value is by now, as far as that is known."""
        value = self.forwarded(value)
        if type(value) is not Choice:
            return value
        narrowed = self.choose(value.alternatives, value.source)
        return narrowed if type(narrowed) is Choice else self.peek(narrowed)

    def resolve(self, value: Any) -> Any:
        """The same, for a value that the program uses."""
        value = self.peek(value)
        if type(value) is Choice and (unbound := [x for x, each in value.alternatives if each is Marker.UNBOUND]):
            self.require(self.negated(unbound[0]), NameError("a variable is used on a path that has not assigned it"))
            self.heap.region.facts[id(unbound[0])] = unbound[0], False
            value = self.peek(value)
        if value is Marker.UNBOUND:
            raise NameError("a variable is used on a path that has not assigned it")
        if type(value) is Unusable:
            value.refuse()
        return value

    def concrete(self, value: Any) -> Any:
        value = self.resolve(value)
        if type(value) is Choice:
            raise Undecided(value)
        return value
