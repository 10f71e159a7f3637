"""One engine with one model, in a process of its own, so that no thread pool or allocator disturbs another's."""

import importlib
import os
import pickle
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

import numpy as np

Feed = dict[str, np.ndarray]
Runner = Callable[[Feed], list[np.ndarray]]
# OpenVINO sends no telemetry under CI.
ENVIRONMENT = {"CI": "true", "ORT_DISABLE_TELEMETRY": "1", "OPENBLAS_NUM_THREADS": "1"}


def compiled(source: Path, executable: Path, *options: str) -> Path:
    subprocess.run(["pliant", "compile", source, "-o", executable, *options], check=True, stdout=subprocess.DEVNULL)
    return executable


def agree(actual: list[np.ndarray], expected: list[np.ndarray]) -> bool:
    def close(a: np.ndarray, e: np.ndarray) -> bool:
        return a.shape == e.shape and a.dtype == e.dtype and np.allclose(a, e, rtol=1e-3, atol=1e-4)

    return len(actual) == len(expected) and all(map(close, actual, expected))


def open_onnxruntime(module: Any, path: str, threads: int) -> Runner:
    options = module.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    session = module.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda feed: session.run(None, feed)


def open_openvino(module: Any, path: str, threads: int) -> Runner:
    config = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    request = module.Core().compile_model(path, "CPU", config).create_infer_request()
    return lambda feed: list(request.infer(feed, share_inputs=True, share_outputs=False).to_tuple())


def open_pliant(module: Any, path: str, threads: int) -> Runner:
    return module.load(path, threads=threads).run


def open_baseline(module: Any, path: str, _threads: int) -> Runner:
    """The file is named after the baseline, and holds its weights."""
    weights = {name: value.ravel().tolist() for name, value in np.load(path).items()}
    return getattr(module, Path(path).stem)(weights).run


def open_numba_dtw(module: Any, _path: str, _threads: int) -> Runner:
    return lambda feed: [module.dtw(*feed.values())]


# By the names of their modules. The hand-written ones run only the models that they were written for.
ENGINES = {"onnxruntime": open_onnxruntime, "openvino": open_openvino, "pliant": open_pliant}
HAND_WRITTEN = {"pliant_baselines": open_baseline, "numba_dtw": open_numba_dtw}


class Loaded:
    """What the child process holds. Its methods are the requests that it answers."""

    def __init__(self, engine: str, path: str, feeds: list[Feed], threads: int) -> None:
        module = importlib.import_module(engine)
        start = time.perf_counter()
        self.run, self.feeds = (ENGINES | HAND_WRITTEN)[engine](module, path, threads), feeds
        self.run(feeds[0])
        self.ready_seconds = time.perf_counter() - start

    def first_result(self) -> float:
        return self.ready_seconds

    def outputs(self, feeds: list[Feed] | None = None) -> list[np.ndarray]:
        return [output for feed in feeds or self.feeds for output in self.run(feed)]

    def time(self, seconds: float) -> float:
        """The median time of a pass over all feeds."""
        run, feeds, passes = self.run, self.feeds, []
        deadline = time.perf_counter() + seconds
        while len(passes) < 3 or time.perf_counter() < deadline:
            start = time.perf_counter()
            for feed in feeds:
                run(feed)
            passes.append(time.perf_counter() - start)
        return statistics.median(passes)

    def peak_bytes(self) -> int:
        # Not getrusage, whose peak starts from that of the parent.
        status = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
        return 1024 * int(status["VmHWM"].split()[0])


class EngineError(Exception):
    pass


class Child:
    """The parent's handle on a script that calls `serve`."""

    def __init__(self, script: str, variables: dict[str, str]) -> None:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.child = subprocess.Popen([sys.executable, script], env=os.environ | ENVIRONMENT | variables, **pipes)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.child.communicate()

    def ask(self, request: str, *arguments: Any) -> Any:
        pickle.dump((request, arguments), self.child.stdin)
        self.child.stdin.flush()
        try:
            answer = pickle.load(self.child.stdout)
        except EOFError:
            raise EngineError(f"it ended with status {self.child.wait()}") from None
        if isinstance(answer, str):
            raise EngineError(answer)
        return answer


class Engine(Child):
    """The parent's handle on a `Loaded`."""

    def __init__(self, engine: str, path: Path, feeds: list[Feed], threads: int, cache: Path) -> None:
        super().__init__(__file__, {"PLIANT_CACHE_DIR": str(cache)})
        self.model = (engine, str(path), feeds, threads)

    def load(self) -> float:
        """Gives the time from the model's file to its first result."""
        self.ask("load", *self.model)
        return self.ask("first_result")


def serve(load: Callable[..., object]) -> None:
    """The request "load" makes the object whose methods answer the later ones."""
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever an engine prints stays out of the answers.
    loaded = None
    while sys.stdin.buffer.peek(1):
        request, arguments = pickle.load(sys.stdin.buffer)
        try:
            if request == "load":
                loaded, answer = load(*arguments), None
            else:
                answer = getattr(loaded, request)(*arguments)
        except Exception as error:
            answer = " ".join(str(error).split())[-200:]
        pickle.dump(answer, answers)
        answers.flush()


if __name__ == "__main__":
    serve(Loaded)
