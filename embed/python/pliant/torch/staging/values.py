"""What stands in for the values that are known only at run time. None of them ever gives the example's value."""

import enum
from collections import deque
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, NoReturn, Self

import torch

from pliant import _compiler
from pliant.torch.staging.refusals import Refusal


class Marker(enum.Enum):
    UNBOUND = enum.auto()
    """A variable or an attribute that has not been assigned."""
    DEAD = enum.auto()
    """A variable that nothing reads any more on this path."""
    VARIES = enum.auto()
    BREAK = enum.auto()
    CONTINUE = enum.auto()
    FINISHED = enum.auto()
    """A loop has run out of items, or its condition has failed."""


class Return(NamedTuple):
    value: Any


class Staged:
    """`staging.wrap` fills these in."""

    handle: _compiler.Handle
    region: Any
    """The branch or the loop that it was made in."""
    serial: int
    source: str
    """The operator and the line that made it."""

    def summary(self) -> str:
        raise NotImplementedError

    def refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise Refusal(
            f"this needs the value of {self.summary()}, which is known only at run time",
            "Use it only in operators and functions of PyTorch and math, and in Python code whose source is in a file.",
        )


def _refusing(*names: str) -> Callable[[type], type]:
    def add(cls: Any) -> Any:
        for name in names:
            setattr(cls, f"__{name}__", lambda self, *_, **__: self.refuse())
        return cls

    return add


_CONVERSIONS = ("bool", "int", "float", "complex", "index", "array", "reduce_ex")


@_refusing(*_CONVERSIONS, "hash")
class Number(Staged):
    """A Python int, float or bool."""

    def __init__(self, kind: type) -> None:
        self.kind = kind
        self.is_countable = False
        """Whether it would be known, if a loop that need not be staged were unrolled."""

    def summary(self) -> str:
        return f"the {self.kind.__name__} from {self.source}"


@_refusing(*_CONVERSIONS, "dlpack")
class Tensor(Staged, torch.Tensor):  # type: ignore[misc]
    """It is a torch.Tensor, so that libraries take it for one. But it has no elements, and no shape of its own."""

    dispatch: ClassVar[Callable[..., Any]]
    """For the calls of code that is not rewritten."""
    element_type: Any
    rank: int | None

    def __new__(cls, element_type: Any, rank: int | None) -> Self:
        tensor: Self = torch.Tensor._make_wrapper_subclass(cls, (), dtype=element_type)
        tensor.element_type, tensor.rank = element_type, rank
        return tensor

    @classmethod
    def __torch_function__(cls, function: Any, _: Any, args: Any = (), kwargs: Any = None) -> Any:
        return Tensor.dispatch(function, args, kwargs or {})

    @classmethod
    def __torch_dispatch__(cls, function: Any, *_: Any, **__: Any) -> Any:
        raise Refusal(f"native code calls {function} on a tensor that is known only at run time", "Write it in Python.")

    def summary(self) -> str:
        return f"the tensor from {self.source}"


@_refusing(*_CONVERSIONS, "hash", "len")
class List(Staged):
    """A list, a tuple or a deque whose length, or the position of a change to it, is known only at run time."""

    def __init__(self, kind: type = list, most: int | None = None) -> None:
        self.kind, self.most = kind, most

    def summary(self) -> str:
        return f"the {self.kind.__name__} from {self.source}"


@_refusing(*_CONVERSIONS, "hash", "len", "iter", "eq", "ne", "call", "getitem")
class Choice(Staged):
    """One of several values of different kinds, such as None or a tensor. Exactly one of the conditions holds."""

    def __init__(self, alternatives: list[tuple[Any, Any]]) -> None:
        self.alternatives = alternatives

    def summary(self) -> str:
        return f"what {self.source} chooses"


@_refusing(*_CONVERSIONS, "hash", "len", "iter", "eq", "ne", "call", "getitem")
class Unusable(Staged):
    """Staging goes on past a value that cannot be represented, and fails only if the program uses it."""

    def __init__(self, reason: str) -> None:
        self.reason = reason

    def refuse(self, *_: Any, **__: Any) -> NoReturn:
        if isinstance(self.reason, Alarm):
            self.reason.ring()
        raise Refusal(self.reason)


class Alarm(str):
    """As the reason of an unusable value, it tells whether the program uses that value."""

    ring: Callable[[], None]


class Size(tuple[Any, ...]):
    """A torch.Size with sizes that are known only at run time."""

    __slots__ = ()


def shape_of(sizes: Any) -> Any:
    return torch.Size(sizes) if all(type(size) is int for size in sizes) else Size(sizes)


def stand_in(value: Any) -> Any:
    """A value of the type that the program would have here."""
    if isinstance(value, Number | List):
        return value.kind()
    if isinstance(value, Tensor):
        return torch.empty([1] * (value.rank or 0), dtype=value.element_type)
    return torch.Size() if type(value) is Size else value


def holds(value: Any, kinds: Any, depth: int = 8) -> bool:
    """Whether it is of those kinds, or is a container with such a value."""
    if isinstance(value, kinds):
        return True
    if isinstance(value, slice):
        value = value.start, value.stop, value.step
    items = dict.values(value) if isinstance(value, dict) else value if isinstance(value, list | tuple | deque) else ()
    return depth > 0 and any(holds(item, kinds, depth - 1) for item in items)


RUN_TIME = (Staged, torch.Tensor)
"""Python must not compute with these itself. Even a module's own tensor may turn out to be state."""
