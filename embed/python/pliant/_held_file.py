"""A model that can be read again later, whatever becomes of its path."""

import ctypes
import os
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

from pliant._errors import Error, FileError

Result = TypeVar("Result")


def _identity(path: Path) -> tuple[int, ...] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns


def _file_in_memory() -> int:
    # Pythons that are built for old systems, as conda's are, lack os.memfd_create.
    close_on_exec = 1
    number: int = ctypes.CDLL(None, use_errno=True).memfd_create(b"model", close_on_exec)
    if number < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return number


class HeldFile:
    """Keeps a file open, or keeps bytes in a file that lives only in memory."""

    def __init__(self, source: Path | bytes) -> None:
        self._name = str(source) if isinstance(source, Path) else "the model's bytes"
        try:
            # Without O_NONBLOCK, opening a named pipe would wait for a writer.
            number = os.open(source, os.O_NONBLOCK) if isinstance(source, Path) else _file_in_memory()
            weakref.finalize(self, os.close, number)
            if isinstance(source, bytes):
                with open(number, "wb", closefd=False) as file:
                    file.write(source)
        except (OSError, ValueError) as error:
            raise FileError(f"cannot read {self._name}: {getattr(error, 'strerror', error)}") from None
        held = Path(f"/proc/self/fd/{number}")
        # Its own path comes first, since external data is found from there.
        self._paths = [source.absolute(), held] if isinstance(source, Path) else [held]
        self._identity = _identity(self._paths[0])

    def is_in_place(self) -> bool:
        """Whether its path still leads to what it held at first."""
        return _identity(self._paths[0]) == self._identity

    def read(self, reader: Callable[[Path], Result]) -> Result:
        """Calls `reader` with a path that leads to what the file held at first."""
        path = next((path for path in self._paths if _identity(path) == self._identity), None)
        if path is None:
            raise FileError(f"{self._name} has to be compiled again, but was written over since it was loaded")
        try:
            return reader(path)
        except Error as error:
            raise type(error)(str(error).replace(str(path), self._name)) from None

    def __reduce__(self) -> str:
        raise TypeError("a session cannot be pickled or copied; a model from pliant.load can be pickled")
