"""Starts a process for each measurement."""

import os
import pickle
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pliant._errors import RunError
from pliant.onnxruntime._installed import without_switch

PLIANT, ONNX_RUNTIME = "Pliant", "ONNX Runtime"
_MODULES = {PLIANT: "pliant", ONNX_RUNTIME: "onnxruntime"}


@dataclass(frozen=True)
class Measurement:
    version: str
    outputs: dict[str, Any]
    start_seconds: float
    """From before the import to the first result."""
    run_seconds: float
    peak_bytes: int


@dataclass(frozen=True)
class Runtimes:
    folder: Path
    """Empty at first. It gets a compile cache of its own, so that the first start is known to compile."""
    feed: dict[str, Any]
    threads: int

    def measure(self, runtime: str, model: Path, seconds: float = 0) -> Measurement:
        job = {"runtime": _MODULES[runtime], "model": str(model), "feed": self.feed, "threads": self.threads}
        exchange = self.folder / "exchange.pickle"
        exchange.write_bytes(pickle.dumps(job | {"seconds": seconds}))
        inherited = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(without_switch(inherited)),
            "PLIANT_CACHE_DIR": str(self.folder / "cache"),
            "ORT_DISABLE_TELEMETRY": "1",
        }
        environment.pop("PLIANT_CACHE_LIMIT", None)
        command = [sys.executable, "-P", str(Path(__file__).with_name("_worker.py")), str(exchange)]
        status = subprocess.run(command, env=environment).returncode
        result = f"its process ended with the status {status}" if status else pickle.loads(exchange.read_bytes())
        if isinstance(result, str):
            raise RunError(f"{runtime} failed: {result}")
        return Measurement(**result)
