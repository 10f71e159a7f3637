"""Times Pliant beside ONNX Runtime and OpenVINO on the same models, and checks that the results agree.

A workload may be given other sizes, as in `gru:steps=37,batch=5`. docs/performance.md has the method.
"""

import argparse
import ast
import functools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

import growth
import numpy as np
import real_workloads  # noqa: F401 (adds to WORKLOADS)
from engine import ENGINES, Engine, EngineError
from report import Comparison, Figures, describe, write_docs, write_table
from workloads import WORKLOADS, Workload

TURN_SECONDS = 0.1
# ONNX Runtime's workers spin for a while after a run, on cores that the next engine needs.
SETTLE_SECONDS = 0.1
COLD_STARTS = 3


def agree(actual: list[np.ndarray], expected: list[np.ndarray]) -> bool:
    def close(a: np.ndarray, e: np.ndarray) -> bool:
        return a.shape == e.shape and a.dtype == e.dtype and np.allclose(a, e, rtol=1e-3, atol=1e-4)

    return len(actual) == len(expected) and all(map(close, actual, expected))


def cold_start(engine: str, path: Path, workload: Workload, threads: int, cache: Path) -> float:
    with Engine(engine, path, workload.feeds[:1], threads, cache) as process:
        return process.load()


def compare(workload: Workload, folder: Path, threads: int, rounds: int) -> Comparison:
    source, executable = workload.saved_in(folder), folder / "model.pliant"
    subprocess.run(["pliant", "compile", source, "-o", executable], check=True, stdout=subprocess.DEVNULL)
    paths = dict.fromkeys(ENGINES, source) | {"pliant": executable}
    start = functools.partial(cold_start, workload=workload, threads=threads, cache=folder / "cache")
    result = Comparison(workload.flops, compile_seconds=start("pliant", source))
    result.cached_seconds = min(start("pliant", source) for _ in range(COLD_STARTS))
    with ExitStack() as stack:
        running: dict[str, Engine] = {}
        reference = None
        for name, path in paths.items():
            engine = stack.enter_context(Engine(name, path, workload.feeds, threads, folder / "cache"))
            try:
                ready = engine.load()
                outputs = engine.ask("outputs")
                reference = outputs if name == "onnxruntime" else reference
                if reference is None or not agree(outputs, reference):
                    raise EngineError("its results are not ONNX Runtime's")
            except EngineError as error:
                result.failures[name] = str(error)
                continue
            if name != "openvino":
                ready = min(ready, *(start(name, path) for _ in range(COLD_STARTS - 1)))
            running[name], result.engines[name] = engine, Figures(ready)
        for _ in range(rounds):
            for name, engine in running.items():
                time.sleep(SETTLE_SECONDS if threads > 1 else 0)
                result.engines[name].turns.append(engine.ask("time", TURN_SECONDS))
        for name, engine in running.items():
            result.engines[name].peak_bytes = engine.ask("peak_bytes")
    return result


def build(specification: str) -> Workload:
    name, _, sizes = specification.partition(":")
    call = ast.parse(f"f({sizes})", mode="eval").body
    return WORKLOADS[name](**{size.arg: ast.literal_eval(size.value) for size in call.keywords})


def measure_growth(rewrite_docs: bool) -> int:
    rows = [["Cost", "Measured"]]
    with tempfile.TemporaryDirectory() as folder:
        for measure in growth.MEASUREMENTS:
            for what, figure in measure(Path(folder)):
                print(f"{figure:>10}  {what}", flush=True)
                rows.append([what, figure])
    if rewrite_docs:
        write_table("growth", rows)
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD[:SIZE=VALUE,...]", help=", ".join(WORKLOADS))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--json", type=Path, help="writes every measurement to this file")
    parser.add_argument("--growth", action="store_true", help="measures how Pliant's own costs grow, instead")
    parser.add_argument("--docs", action="store_true", help="rewrites the figures of this run in docs/")
    options = parser.parse_args()
    if options.growth:
        return measure_growth(options.docs)
    if unknown := [given for given in options.workloads if given.partition(":")[0] not in WORKLOADS]:
        parser.error(f"no workload is named {unknown[0]}; there are {', '.join(WORKLOADS)}")

    peak = options.threads * 1e9 * statistics.median(float(subprocess.check_output("pliant_peak")) for _ in range(3))
    print(f"{options.threads} thread(s), multiply-add peak {peak / 1e9:.0f} GFLOP/s")
    results = {}
    for specification in options.workloads or WORKLOADS:
        with tempfile.TemporaryDirectory() as folder:
            results[specification] = compare(build(specification), Path(folder), options.threads, options.rounds)
        print(describe(specification, results[specification], peak), flush=True)
    if options.json:
        options.json.write_text(json.dumps({name: asdict(result) for name, result in results.items()}, indent=1))
    if options.docs:
        write_docs(results, options.threads)
    return int(any("pliant" in result.failures for result in results.values()))


if __name__ == "__main__":
    sys.exit(main())
