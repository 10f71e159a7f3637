"""ONNX Runtime's exceptions. A failure is an instance both of these and of Pliant's own, so either can catch it."""

import functools
from typing import Any

from pliant import _errors
from pliant._errors import Error


class Fail(Exception):
    """A run failed or was terminated, or a model could not be loaded."""


class InvalidArgument(Exception):
    """An input, a name or an option is wrong."""


class NoSuchFile(Exception):
    """The model's file does not exist."""


class InvalidProtobuf(Exception):
    """The file is not a model."""


class InvalidGraph(Exception):
    """The model is invalid."""


class NotImplemented(Exception):
    """The model or an option needs something that Pliant lacks."""


class RuntimeException(Exception):
    """A node failed."""


class EPFail(Exception):
    """Never raised, like those that follow: programs name them in their handlers."""


class DeviceReset(Exception): ...


class EngineError(Exception): ...


class ModelLoadCanceled(Exception): ...


class ModelLoaded(Exception): ...


class ModelRequiresCompilation(Exception): ...


class NoModel(Exception): ...


class NotFound(Exception): ...


Kinds = tuple[type[Exception], ...]

# Where there are several, ONNX Runtime's choice depends on the operator, or on the step at which it notices.
_KINDS: dict[type[Exception], Kinds] = {
    _errors.UsageError: (InvalidArgument,),
    _errors.InputError: (InvalidArgument,),
    _errors.FileError: (InvalidProtobuf, InvalidArgument, Fail),
    _errors.ModelError: (InvalidGraph, InvalidArgument, Fail),
    _errors.UnsupportedError: (NotImplemented, InvalidGraph, Fail),
    _errors.RunError: (Fail, InvalidArgument, RuntimeException),
    _errors.LimitError: (Fail, RuntimeException),
}


def translated(error: Error, *kinds: type[Exception]) -> Exception:
    """The same failure, as an instance of `kinds` too, or else of what ONNX Runtime raises for its kind."""
    own = next(kind for kind in type(error).__mro__ if kind in _errors.BY_CODE.values())
    return _instance((own, *(kinds or _KINDS.get(own, (Fail,)))), error.args)


def misuse(message: str, kind: type[Exception] = RuntimeError) -> Exception:
    return translated(_errors.UsageError(message), kind)


def refusal(message: str) -> Exception:
    return translated(_errors.UnsupportedError(message), NotImplemented, RuntimeError)


def _instance(bases: Kinds, arguments: tuple[Any, ...]) -> Exception:
    return _joined(bases)(*arguments)


@functools.cache
def _joined(bases: Kinds) -> type[Exception]:
    # A pool of processes pickles exceptions, and could not find this class by its name.
    members = {"__module__": "pliant", "__reduce__": lambda self: (_instance, (bases, self.args))}
    return type(bases[0].__name__, bases, members)
