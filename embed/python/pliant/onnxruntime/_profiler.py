"""A session's profile, as the trace that ONNX Runtime writes and that its tools and Perfetto read."""

import os
import re
import threading
import time
from pathlib import Path
from typing import Any

from pliant import _runtime
from pliant._errors import FileError
from pliant.onnxruntime._devices import CPU_PROVIDER
from pliant.onnxruntime._errors import Fail, translated

MAX_EVENTS = 1_000_000  # As in ONNX Runtime.


class Profiler:
    def __init__(self, prefix: str) -> None:
        self.start_time_ns = time.time_ns()
        seconds, nanoseconds = divmod(self.start_time_ns, 10**9)
        date = time.strftime("%Y-%m-%d_%H-%M-%S", time.localtime(seconds))
        self._name = f"{prefix}_{date}_{nanoseconds // 1000:06}.json"
        self._path = Path(self._name).absolute()
        self._origin = time.monotonic_ns()  # The clock that kernel calls are timed by.
        self._process = os.getpid()
        self._events: list[dict[str, Any]] = []

    def note(self, name: str, start: int) -> None:
        """A step of the session that ends now."""
        self._add("Session", name, start, time.monotonic_ns() - start, {})

    def run(self, session: _runtime.Session, feed: Any, cancel: _runtime.Cancellation | None) -> list[Any]:
        began = time.monotonic_ns()
        outputs, calls = session.run_profiled(feed, cancel, max(0, MAX_EVENTS - len(self._events)))
        duration = time.monotonic_ns() - began
        for kernel, sources, start, nanoseconds in calls:
            # A fused kernel goes by the first of its nodes.
            node = re.search(r'"(.*?)" \((\w+)\)', sources[0]) if sources else None
            name, operator = node.groups() if node else (kernel, kernel)
            about = {"op_name": operator, "provider": CPU_PROVIDER, "kernel": kernel, "nodes": sources}
            self._add("Node", f"{name}_kernel_time", start, nanoseconds, about)
        self._add("Session", "model_run", began, duration, {})
        return outputs

    def write(self) -> str:
        """Gives the file's name. The child of a fork writes a file of its own."""
        import json

        path = self._path
        if os.getpid() != self._process:
            path = path.with_stem(f"{path.stem}_{os.getpid()}")
        partial = path.with_suffix(".part")
        try:
            partial.write_text("[\n" + ",\n".join(map(json.dumps, self._events)) + "\n]\n")
            partial.replace(path)
        except OSError as error:
            partial.unlink(missing_ok=True)
            raise translated(FileError(f"cannot write the profile {path}: {error.strerror}"), Fail) from None
        return os.path.join(os.path.dirname(self._name), path.name)

    def _add(self, category: str, name: str, start: int, duration: int, about: dict[str, Any]) -> None:
        if len(self._events) < MAX_EVENTS:
            place = {"pid": os.getpid(), "tid": threading.get_native_id()}
            times = {"ts": (start - self._origin) // 1000, "dur": round(duration / 1000)}
            self._events.append({"cat": category, "name": name, "ph": "X", **place, **times, "args": about})
