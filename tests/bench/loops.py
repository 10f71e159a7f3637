"""Times loops of small steps beside hand-written C++ and other peers, on one thread: ./dev bench --loops [NAME...]"""

import math
import pickle
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import verdicts
from engine import Engine, EngineError, Feed, agree, compiled
from report import Comparison, Figures, rounded, write_table
from turns import take_turns
from workloads import WORKLOADS

ROOT = Path(__file__).resolve().parents[2]
BY_HAND, NUMBA = "pliant_baselines", "numba_dtw"
# For each row, the most time that Pliant may take, as a multiple of a peer's. A workload also has its own target.
WORKLOAD_LIMITS = {
    "amplifier": {BY_HAND: 1.3},
    "pendulums": {},
    "forecast_gru": {},
    "forecast_lstm": {},
    "dilated_stack": {},
}
PROGRAM_LIMITS = {
    "dtw": {BY_HAND: 1.5, NUMBA: 1},
    "viterbi": {BY_HAND: 1.5},
    "kalman_by_hand": {BY_HAND: 1.5},
    "ode_adaptive": {BY_HAND: 1.5},
    "selective_scan": {BY_HAND: 1.5},
}
LIMITS = WORKLOAD_LIMITS | PROGRAM_LIMITS
TITLES = {"onnxruntime": "ONNX Runtime", BY_HAND: "C++", NUMBA: "numba"}


@dataclass
class Subject:
    paths: dict[str, Path]  # The file that each engine opens.
    timed: list[Feed]
    checked: list[Feed]
    expected: list[np.ndarray] | None = None  # Or else the first engine's results.
    target: float = 0


def amplifier_weights(model: onnx.ModelProto) -> dict[str, np.ndarray]:
    values = {tensor.name: onnx.numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    operands = {node.op_type: node.input[1:] for node in model.graph.node}
    names = zip(("input", "recurrent", "bias", "dense"), operands["LSTM"] + operands["MatMul"], strict=True)
    return {role: values[name] for role, name in names}


def prepare_workload(name: str, folder: Path) -> Subject:
    workload = WORKLOADS[name]()
    source = workload.saved_in(folder)
    paths = {"onnxruntime": source, "pliant": compiled(source, folder / f"{name}.pliant")}
    if name == "amplifier":
        paths[BY_HAND] = folder / f"{name}.npz"
        np.savez(paths[BY_HAND], **amplifier_weights(workload.model))
    return Subject(paths, workload.feeds, workload.feeds, target=workload.target)


def save_programs(names: list[str], folder: Path) -> None:
    """PyTorch has an environment of its own, which must not find this one's packages."""
    command = [ROOT / "build/torch/bin/python", "-s", ROOT / "tests/torch/save_programs.py", folder, *names]
    subprocess.run(["env", f"PYTHONPATH={ROOT / 'build/dev/python'}", *command], check=True)


def prepare_program(name: str, folder: Path) -> Subject:
    feeds, expected = pickle.loads((folder / f"{name}.cases").read_bytes())
    paths = {"pliant": folder / f"{name}.pliant"} | dict.fromkeys(LIMITS[name], folder / f"{name}.npz")
    return Subject(paths, feeds[-1:], feeds, expected)


def compare(subject: Subject, folder: Path, rounds: int) -> Comparison:
    result, expected = Comparison(0, target=subject.target), subject.expected
    with ExitStack() as stack:
        running: dict[str, Engine] = {}
        for name, path in subject.paths.items():
            engine = stack.enter_context(Engine(name, path, subject.timed, 1, folder / "cache"))
            try:
                ready = engine.load()
                outputs = engine.ask("outputs", subject.checked)
                expected = expected or outputs
                if not agree(outputs, expected):
                    raise EngineError("its results are wrong")
            except EngineError as error:
                result.failures[name] = str(error)
                continue
            running[name], result.engines[name] = engine, Figures(ready)
        take_turns(running, result, 1, rounds)
    return result


def misses(name: str, result: Comparison) -> Iterator[str]:
    yield from (f"{engine} failed: {why}" for engine, why in result.failures.items())
    for miss in (*verdicts.speed_misses(result, 1, peak=math.inf), *verdicts.time_misses(result, LIMITS[name])):
        yield miss.what


def table_rows(name: str, result: Comparison) -> Iterator[list[str]]:
    for peer, title in TITLES.items():
        if speedup := result.speedup(peer):
            times = [rounded(result.engines[engine].seconds * 1e6) for engine in ("pliant", peer)]
            if limit := LIMITS[name].get(peer):
                ratio, target = f"{rounded(1 / speedup)}x the time", f"At most {limit}x"
            else:
                ratio, target = f"{rounded(speedup)}x the speed", f"At least {result.target}x"
            yield [f"`{name}`", title, *times, ratio, target]


def describe(name: str, result: Comparison) -> str:
    ratios = [f"{ratio} of {peer}" for _, peer, _, _, ratio, _ in table_rows(name, result)]
    lines = [
        f"  {engine:18}{figures.seconds * 1e6:10.2f} us, in its best turn {min(figures.turns) * 1e6:.2f} us"
        for engine, figures in result.engines.items()
    ]
    return "\n".join(["  ".join([name, *ratios]), *lines])


def measure(names: list[str], rounds: int, rewrite_docs: bool) -> int:
    names, rows, missed = names or list(LIMITS), [], []
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        if programs := [name for name in names if name in PROGRAM_LIMITS]:
            save_programs(programs, folder)
        for name in names:
            prepare = prepare_program if name in programs else prepare_workload
            result = compare(prepare(name, folder), folder, rounds)
            print(describe(name, result), flush=True)
            rows += table_rows(name, result)
            missed += [f"MISSED {name}: {what}" for what in misses(name, result)]
    if rewrite_docs:
        write_table("loops", [["Model", "Peer", "Pliant, µs", "Peer, µs", "Pliant over the peer", "Target"], *rows])
    for line in missed:
        print(line)
    return int(bool(missed))
