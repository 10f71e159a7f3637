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
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path

import growth
import loops
import narrow_workloads  # noqa: F401 (adds to WORKLOADS, as do the real workloads that it imports)
import numpy as np
import stream_speed
import verdicts
from engine import ENGINES, Engine, EngineError, agree, compiled
from report import ONE_THREAD, UNQUANTIZED, Comparison, Figures, describe, write_docs, write_table
from turns import take_turns
from workloads import WORKLOADS, Workload

COLD_STARTS = 3


def cold_start(engine: str, path: Path, workload: Workload, threads: int, cache: Path) -> float:
    with Engine(engine, path, workload.feeds[:1], threads, cache) as process:
        return process.load()


def relative_error(actual: list[np.ndarray], expected: list[np.ndarray]) -> float:
    """The root mean square, over the outputs, of the norm of the difference as a share of the output's norm."""
    shares = [np.linalg.norm(a - e) / np.linalg.norm(e) for a, e in zip(actual, expected, strict=True)]
    return float(np.sqrt(np.mean(np.square(shares))))


def compare_weights(workload: Workload, folder: Path, threads: int, rounds: int) -> Comparison:
    source, result = workload.saved_in(folder), Comparison(0, target=workload.target)
    with ExitStack() as stack:
        running: dict[str, Engine] = {}
        for name, options in ((UNQUANTIZED, ()), ("pliant", ("--weights", workload.weights))):
            path = compiled(source, folder / f"{name}.pliant", *options)
            running[name] = stack.enter_context(Engine("pliant", path, workload.feeds, threads, folder / "cache"))
            result.engines[name] = Figures(running[name].load())
        if threads > 1:
            running[ONE_THREAD] = stack.enter_context(Engine("pliant", path, workload.feeds, 1, folder / "cache"))
            result.engines[ONE_THREAD] = Figures(running[ONE_THREAD].load())
        take_turns(running, result, threads, rounds)
    return result


def compare(workload: Workload, folder: Path, threads: int, rounds: int) -> Comparison:
    if workload.weights:
        return compare_weights(workload, folder, threads, rounds)
    source = workload.saved_in(folder)
    paths = dict.fromkeys(ENGINES, source) | {"pliant": compiled(source, folder / "model.pliant")}
    start = functools.partial(cold_start, workload=workload, threads=threads, cache=folder / "cache")
    result = Comparison(workload.flops, compile_seconds=start("pliant", source), target=workload.target)
    result.cached_seconds = min(start("pliant", source) for _ in range(COLD_STARTS))
    result.growth = paths["pliant"].stat().st_size / source.stat().st_size
    # Now, while no other process holds the model.
    starts = {name: min(start(name, paths[name]) for _ in range(COLD_STARTS)) for name in ("onnxruntime", "pliant")}

    def outputs_for_error(engine: str, path: Path) -> list[np.ndarray]:
        """From a process of its own, since a sample's outputs would add to the peak memory."""
        with Engine(engine, path, workload.sample or workload.feeds, threads, folder / "cache") as process:
            process.load()
            return process.ask("outputs")

    reference = outputs_for_error("onnxruntime", workload.original) if workload.original else None
    entrants = {name: (name, threads) for name in ENGINES} | ({ONE_THREAD: ("pliant", 1)} if threads > 1 else {})
    with ExitStack() as stack:
        running: dict[str, Engine] = {}
        for name, (kind, its_threads) in entrants.items():
            engine = stack.enter_context(Engine(kind, paths[kind], workload.feeds, its_threads, folder / "cache"))
            try:
                ready = engine.load()
                outputs = engine.ask("outputs")
                reference = reference or outputs
                if not workload.original and not agree(outputs, reference):
                    raise EngineError("its results are not ONNX Runtime's")
            except EngineError as error:
                result.failures[name] = str(error)
                continue
            running[name], result.engines[name] = engine, Figures(starts.get(name, ready))
            if workload.original:
                found = outputs_for_error(kind, paths[kind]) if workload.sample else outputs
                result.engines[name].error = relative_error(found, reference)
        take_turns(running, result, threads, rounds)
    return result


def build(specification: str) -> Workload:
    name, _, sizes = specification.partition(":")
    call = ast.parse(f"f({sizes})", mode="eval").body
    return WORKLOADS[name](**{size.arg: ast.literal_eval(size.value) for size in call.keywords})


def measure_peak(threads: int) -> float:
    return threads * 1e9 * statistics.median(float(subprocess.check_output("pliant_peak")) for _ in range(3))


def measure_growth(names: list[str], rewrite_docs: bool) -> int:
    costs = []
    with tempfile.TemporaryDirectory() as folder:
        for name in names or growth.MEASUREMENTS:
            for cost in growth.MEASUREMENTS[name](Path(folder)):
                print(f"{cost.figure:>10}  {cost.what}", flush=True)
                costs.append(cost)
    if rewrite_docs:
        write_table("growth", [["Cost", "Measured"], *([cost.what, cost.figure] for cost in costs)])
    missed = [cost for cost in costs if cost.miss]
    for cost in missed:
        print(f"MISSED {cost.what}: {cost.miss}")
    return int(bool(missed))


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("workloads", nargs="*", metavar="WORKLOAD[:SIZE=VALUE,...]", help=", ".join(WORKLOADS))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=15)
    parser.add_argument("--json", type=Path, help="writes every measurement to this file")
    parser.add_argument(
        "--growth",
        nargs="*",
        choices=growth.MEASUREMENTS,
        help="measures how Pliant's own costs grow, instead: all of them, or those named",
    )
    parser.add_argument(
        "--loops",
        nargs="*",
        choices=loops.LIMITS,
        help="times only the loops of small steps, beside hand-written C++: all of them, or those named",
    )
    parser.add_argument("--streams", action="store_true", help="times only the chunks of stateful models")
    parser.add_argument("--docs", action="store_true", help="rewrites the figures of this run in docs/")
    options = parser.parse_args()
    if options.growth is not None:
        return measure_growth(options.growth, options.docs)
    if options.loops is not None:
        return loops.measure(options.loops, options.rounds, options.docs)
    if options.streams:
        return stream_speed.measure(options.rounds, options.docs)
    if unknown := [given for given in options.workloads if given.partition(":")[0] not in WORKLOADS]:
        parser.error(f"no workload is named {unknown[0]}; there are {', '.join(WORKLOADS)}")

    peak = measure_peak(options.threads)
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
    # A peak that was measured in a slow spell would excuse misses.
    peak = max(peak, measure_peak(options.threads))
    failed = any({"pliant", ONE_THREAD} & result.failures.keys() for result in results.values())
    for name, result in results.items():
        for miss in verdicts.misses(result, options.threads, peak):
            print(f"{'AT THE PEAK' if miss.at_peak else 'MISSED'} {name}: {miss.what}")
            failed |= not miss.at_peak
    if not options.workloads and options.threads == 1:
        failed |= loops.measure([], options.rounds, options.docs)
        failed |= stream_speed.measure(options.rounds, options.docs)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
