"""Text that shows run-time values. It can become the message of an error, and nothing else."""

import re
from collections.abc import Callable
from typing import Any

from pliant._errors import Error
from pliant.torch.staging.refusals import Refusal, lines_of, place
from pliant.torch.staging.staging import current
from pliant.torch.staging.values import Number, Size, Staged

_OPEN, _CLOSE = "\ue000", "\ue001"
_HOLE = re.compile(f"{_OPEN}([0-9]+){_CLOSE}")


def hole(value: Any, expression: str = "") -> str:
    """An int is filled in when the run fails. Anything else shows as the expression that gave it."""
    holes = current().holes
    holes.append((value, f"{{{expression}}}" if expression else "?"))
    return f"{_OPEN}{len(holes) - 1}{_CLOSE}"


def text_of(value: Any, convert: Callable[[Any], str], expression: str = "") -> str:
    value = current().peek(value)
    if isinstance(value, Staged):
        return hole(value, expression)
    if type(value) is Size:
        return f"torch.Size({list(value)})"
    try:
        return convert(value)
    except Refusal:  # From a `__repr__` that looks at run-time values.
        return hole(value, expression)


def formatted(value: Any, conversion: int, style: str, expression: str) -> str:
    convert: Any = {ord("r"): repr, ord("s"): str, ord("a"): ascii}.get(conversion, lambda each: each)
    return text_of(value, lambda each: format(convert(each), style), expression)


def refuse_holes(*values: Any) -> None:
    for value in values:
        if type(value) is str and (found := _HOLE.search(value)):
            shown = current().holes[int(found[1])][0]
            raise Refusal(
                f"this uses a string that shows {shown.summary() if isinstance(shown, Staged) else 'an object'}, "
                "which is known only at run time",
                "Such a string can only be printed or be the message of an error. Use the number itself.",
            )


def failure_of(error: Exception) -> tuple[str, tuple[Any, ...], str]:
    """The error as the compiler takes it: a message, the ints for its holes, and its place."""
    staging = current()
    numbers: list[Any] = []

    def fill(found: re.Match[str]) -> str:
        value, expression = staging.holes[int(found[1])]
        if not (isinstance(value, Number) and value.kind is int and value.region.is_usable()):
            return expression
        numbers.append(staging.operand(value))
        return "{}"

    text = str(error) if isinstance(error, Error) else f"{type(error).__name__}: {error}".removesuffix(": ")
    message = _HOLE.sub(fill, text.replace("{}", "{ }"))
    return message, tuple(numbers), place("raise", str(next(iter(lines_of(error)), "")))


def without_holes(text: str) -> str:
    return _HOLE.sub("?", text)
