"""How Pliant's costs grow: with steps, nodes and threads, for a new shape, and for a call that does nothing."""

import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from attention_memory import attention_memory
from graph import BOOL, F32, I64, Graph
from long_formulas import GRAPHS
from report import Cost
from workloads import WORKLOADS, Draw, Feed, Workload

import pliant

ROUNDS = 21


def seconds_of(job: Callable[..., object], *arguments: object) -> float:
    start = time.perf_counter()
    job(*arguments)
    return time.perf_counter() - start


def load(workload: Workload, folder: Path, threads: int = 1) -> pliant.Model:
    return pliant.load(workload.saved_in(folder), threads=threads, cache=False)


def empty_call(folder: Path) -> Iterator[Cost]:
    g, calls = Graph(), 10_000
    g.output("y", g.Neg(g.input("x", F32, ["n"])), F32, ["n"])
    run, feed = load(Workload(g.model(), []), folder).run, {"x": Draw().data(1)}

    def repeat() -> None:
        for _ in range(calls):
            run(feed)

    seconds = statistics.median(seconds_of(repeat) for _ in range(ROUNDS)) / calls
    yield Cost("A call from Python, with one input and one output", f"{seconds * 1e6:.2f} µs")


def new_shapes(folder: Path) -> Iterator[Cost]:
    def first_over_second(model: pliant.Model, feeds: list[Feed]) -> str:
        ratios = [seconds_of(model.run, feed) / seconds_of(model.run, feed) for feed in feeds]
        return f"{statistics.median(ratios[len(ratios) // 2 :]):.2f}x"

    lengths = tuple(np.random.default_rng(0).permutation(np.arange(20, 140)).tolist())
    for name in ("sentence_lstm", "minilm"):
        workload = WORKLOADS[name](lengths=lengths)
        yield Cost(
            f"`{name}` at a new length, over the same again",
            first_over_second(load(workload, folder), workload.feeds),
        )


def growing_state(steps: int) -> Workload:
    """A loop that does little but append a row to what it carries."""
    g, draw = Graph(), Draw()
    g.input("count", I64, []), g.input("row", F32, [4, 1, 32])
    body = Graph(g)
    body.input("t", I64, [])
    go, rows = body.input("go", BOOL, []), body.input("rows", F32, [4, None, 32])
    body.output("go_on", go, BOOL, [])
    body.output("more", body.Concat(rows, body.Mul("row", body.Cast("t", to=F32)), axis=1), F32, [4, None, 32])
    g.output("all", g.Loop("count", True, np.zeros((4, 0, 32), np.float32), body=body), F32, [4, None, 32])
    return Workload(g.model(), [{"count": np.array(steps), "row": draw.data(4, 1, 32)}])


def more_steps(folder: Path) -> Iterator[Cost]:
    builders = {f"`{name}`": WORKLOADS[name] for name in ("gru", "lstm_loop", "pendulums")}
    for name, build in (builders | {"A loop whose cache grows": growing_state}).items():
        short, long = build(steps=200), build(steps=2000)
        run = load(long, folder).run
        ratios = [seconds_of(run, long.feeds[0]) / seconds_of(run, short.feeds[0]) for _ in range(ROUNDS)]
        yield Cost(f"{name}, 2,000 steps over 200", f"{statistics.median(ratios):.1f}x")


def second_thread(folder: Path) -> Iterator[Cost]:
    def turn(model: pliant.Model, feeds: list[Feed]) -> float:
        passes: list[float] = []
        while len(passes) < 3 or sum(passes) < 0.02:
            passes.append(sum(seconds_of(model.run, feed) for feed in feeds))
        return statistics.median(passes)

    large = ("large_product", "lstm_loop", "lstm_unrolled", "sentence_lstm", "minilm")
    for name in (*large, "forecast_gru", "tree_lstm", "greedy_decoder", "detections", "voice_activity"):
        workload = WORKLOADS[name]()
        one, two = load(workload, folder), load(workload, folder, threads=2)
        ratios = [turn(one, workload.feeds) / turn(two, workload.feeds) for _ in range(ROUNDS)]
        yield Cost(f"`{name}`, speed on two threads over one", f"{statistics.median(ratios):.2f}x")


def compile_costs(workload: Workload, folder: Path) -> np.ndarray:
    """Seconds, peak bytes and the file's size."""
    command = ["pliant", "compile", workload.saved_in(folder), "-o", folder / "model.pliant"]
    # A child's peak starts from its parent's, so a small process has to start it.
    code = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    runs = [subprocess.check_output([sys.executable, "-S", "-c", code, *command]).split() for _ in range(3)]
    return np.append(np.array(runs, float).min(axis=0), (folder / "model.pliant").stat().st_size)


def more_nodes(folder: Path) -> Iterator[Cost]:
    for name, steps in (("gru_unrolled", 500), ("lstm_unrolled", 168)):
        few, some, many = (compile_costs(WORKLOADS[name](steps=n), folder) for n in (steps // 10, steps, steps * 10))
        seconds, memory, _ = many / some
        yield Cost(
            f"Compiling `{name}`, {steps * 10:,} steps over {steps}", f"{seconds:.1f}x time, {memory:.1f}x memory"
        )
        yield Cost(f"Its executable, {steps * 10:,} steps over {steps // 10}", f"{many[2] / few[2]:.2f}x")


def longer_formulas(folder: Path) -> Iterator[Cost]:
    for make in GRAPHS:
        some, many = (compile_costs(Workload(make(count)[0], []), folder) for count in (400, 4000))
        seconds, memory, _ = many / some
        name = make.__name__.replace("_", " ")
        yield Cost(f"Compiling symbolic sizes: {name}, 4,000 over 400", f"{seconds:.1f}x time, {memory:.1f}x memory")


MEASUREMENTS = {
    measure.__name__: measure
    for measure in (empty_call, new_shapes, more_steps, more_nodes, longer_formulas, attention_memory, second_thread)
}
