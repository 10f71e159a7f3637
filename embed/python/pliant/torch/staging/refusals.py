"""Errors about the program that is being staged, and the lines of the user's code that they name."""

import functools
import linecache
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path
from types import FrameType
from typing import NamedTuple

import torch

_STAGING = Path(__file__).parent
_ENTRY = str(_STAGING / "program.py")
"""Frames beyond this one belong to the caller of from_torch, and not to the program."""
_ASSIGN_FOR_OTHERS = ("torch.nn.modules.module",)


class Line(NamedTuple):
    file: str
    number: int

    def __str__(self) -> str:
        return f"{Path(self.file).name}:{self.number}"


def is_installed(file: str) -> bool:
    return bool({"site-packages", "dist-packages"} & set(Path(file).parts))


@functools.cache
def is_standard_library(file: str) -> bool:
    return file.startswith("<frozen") or (file.startswith(sysconfig.get_path("stdlib")) and not is_installed(file))


@functools.cache
def is_framework(file: str) -> bool:
    folders = (Path(torch.__file__).parent, _STAGING.parent.parent)
    return is_standard_library(file) or any(Path(file).is_relative_to(folder) for folder in folders)


def _lines(frames: Iterator[tuple[FrameType, int]]) -> Iterator[Line]:
    for frame, number in frames:
        file = frame.f_code.co_filename
        if file == _ENTRY:
            return
        if not is_framework(file):
            yield Line(file, number)


def _stack() -> Iterator[tuple[FrameType, int]]:
    frame: FrameType | None = sys._getframe()
    while frame:
        yield frame, frame.f_lineno
        frame = frame.f_back


def lines_here() -> Iterator[Line]:
    """Those of the program's calls that are under way, innermost first."""
    return _lines(_stack())


def is_users_code() -> bool:
    """Whether the code at hand is neither PyTorch's nor that of transformers. Those keep caches and compare by `is`."""
    for frame, _ in _stack():
        file = frame.f_code.co_filename
        is_cache = frame.f_code.co_qualname.startswith("cached_property.")
        is_helper = file.startswith(str(_STAGING)) or (is_standard_library(file) and not is_cache)
        if not is_helper and frame.f_globals.get("__name__") not in _ASSIGN_FOR_OTHERS:
            return not is_framework(file) and frame.f_globals.get("__name__", "").partition(".")[0] != "transformers"
    return True


def lines_of(error: BaseException) -> list[Line]:
    frames, entry = [], error.__traceback__
    while entry:
        frames.append((entry.tb_frame, entry.tb_lineno))
        entry = entry.tb_next
    return [*_lines(reversed(frames)), *lines_here()]


def line_here() -> str:
    return str(next(lines_here(), ""))


def place(what: str, line: str | None = None) -> str:
    """As the profile shows it: "if at model.py:12"."""
    line = line_here() if line is None else line
    return f"{what} at {line}" if line else what


class Interruption(BaseException):
    """Staging's own exceptions, which the program's handlers never see."""


class Refusal(Interruption):
    """The program cannot be compiled."""

    def __init__(self, problem: str, way_out: str = "", lines: list[Line] | None = None) -> None:
        self.problem, self.way_out = problem, way_out
        self.lines = list(lines_here()) if lines is None else lines

    def __str__(self) -> str:
        # The user's own line, and before it the one inside a package if that is where the trouble is.
        own = next((line for line in self.lines if not is_installed(line.file)), None)
        shown = list(dict.fromkeys(filter(None, [*self.lines[:1], own])))
        text = [f"{shown[0]}: {self.problem}" if shown else self.problem]
        for line in shown:
            if line != shown[0]:
                text.append(f"  called from {line}")
            if source := linecache.getline(*line).strip():
                text.append(f"    {source[:200]}")
        return "\n".join([*text, f"  {self.way_out}"] if self.way_out else text)
