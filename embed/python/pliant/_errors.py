"""One exception for each ErrorCode of vm/core/error.h, and one for the failures of a batch."""

import builtins
from typing import Any


class Error(Exception):
    """The base of every failure in Pliant."""


class UsageError(Error):
    """An option or argument makes no sense."""


class FileError(Error):
    """A file cannot be read or written, or is damaged."""


class ModelError(Error):
    """The model is invalid."""


class UnsupportedError(Error):
    """The model is valid, but uses something that Pliant lacks."""


class UnknownRankError(Error):
    """An input has no declared rank, and none was given."""


class InputError(Error):
    """An input does not match the model's signature."""


class RunError(Error):
    """A check inside the model failed on these inputs."""


class LimitError(Error):
    """A limit on size, memory or depth was passed."""


class TimeoutError(Error, builtins.TimeoutError):
    """A run took longer than its timeout."""


class CancelledError(Error):
    """A run was cancelled."""


class InternalError(Error):
    """A bug in Pliant."""


class BatchError(Error):
    """Some items of `Model.run_many` or `pliant.step` failed. The others have run.

    `results` has each item's outputs, or its exception. `failures` has those exceptions by position.
    """

    def __init__(self, results: list[Any]) -> None:
        super().__init__(results)
        self.results = results
        self.failures = {i: result for i, result in enumerate(results) if isinstance(result, Exception)}
        self.__cause__ = next(iter(self.failures.values()))

    def __str__(self) -> str:
        first, failure = next(iter(self.failures.items()))
        return f"{len(self.failures)} of {len(self.results)} items failed; item {first}: {failure}"

    def __repr__(self) -> str:
        return f"BatchError({str(self)!r})"


BY_CODE: dict[int, type[Error]] = {
    1: UsageError,
    2: FileError,
    3: ModelError,
    4: UnsupportedError,
    5: UnknownRankError,
    6: InputError,
    7: RunError,
    8: LimitError,
    9: TimeoutError,
    10: CancelledError,
    11: InternalError,
}
