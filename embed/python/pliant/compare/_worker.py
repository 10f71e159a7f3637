"""Runs one model on one runtime. It is started as a script, so that its process never loads the other runtime."""

import importlib
import pickle
import re
import statistics
import sys
import time
from pathlib import Path
from typing import Any

MIN_RUNS = 5


def measure(runtime: str, model: str, feed: dict[str, Any], threads: int, seconds: float) -> dict[str, Any]:
    importlib.import_module("numpy")  # Both need it, and a program has imported it anyway.
    began = time.perf_counter()
    module = importlib.import_module(runtime)
    options = module.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 4
    session = module.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    outputs = session.run(None, feed)
    start = time.perf_counter() - began

    times: list[float] = []
    end = time.perf_counter() + seconds
    while seconds and (time.perf_counter() < end or len(times) < MIN_RUNS):
        began = time.perf_counter()
        session.run(None, feed)
        times.append(time.perf_counter() - began)
    # getrusage would count the parent's memory from before the exec.
    (kibibytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return {
        "version": module.__version__,
        "outputs": {port.name: value for port, value in zip(session.get_outputs(), outputs, strict=True)},
        "start_seconds": start,
        "run_seconds": statistics.median(times or [0]),
        "peak_bytes": int(kibibytes) << 10,
    }


if __name__ == "__main__":
    exchange = Path(sys.argv[1])
    result: dict[str, Any] | str
    try:
        result = measure(**pickle.loads(exchange.read_bytes()))
    except Exception as error:
        result = str(error).strip() or repr(error)
    exchange.write_bytes(pickle.dumps(result))
