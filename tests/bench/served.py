"""`pliant serve` under Triton's client: its throughput beside that in process, and its behaviour over a long load."""

import argparse
import multiprocessing
import statistics
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
from workloads import MODELS, WORKLOADS, Draw, Feed

import pliant

sys.path.append(str(Path(__file__).resolve().parents[1] / "server"))
from server_process import Server, triton_inputs
from tritonclient.http import InferenceServerClient

Case = tuple[str, Feed, np.ndarray]  # A model, its inputs and ONNX Runtime's output.
TARGET_SHARE = 0.8
ROUNDS = 10
CLIENTS = 64
MEMORY_SAMPLES = 30
FLAT_GROWTH = 0.05  # From the second third of the time to the last.


def cases_of(name: str, feeds: list[Feed]) -> list[Case]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(MODELS / f"{name}.onnx", options)
    return [(name, feed, session.run(None, feed)[0]) for feed in feeds]


def is_right(found: np.ndarray, expected: np.ndarray) -> bool:
    return found.shape == expected.shape and np.allclose(found, expected, rtol=1e-3, atol=1e-4)


def served_rate(address: str, case: Case, seconds: float) -> float:
    name, feed, expected = case
    with InferenceServerClient(address) as client:
        start, count = time.perf_counter(), 0
        while (elapsed := time.perf_counter() - start) < seconds:
            found, count = client.infer(name, triton_inputs(feed)).as_numpy("y0"), count + 1
    if not is_right(found, expected):
        raise ValueError("the served result differs from ONNX Runtime's")
    return count / elapsed


def own_rate(model: pliant.Model, feed: Feed, seconds: float) -> float:
    start, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds:
        model.run(feed)
        count += 1
    return count / elapsed


def throughput(seconds: float = 30) -> bool:
    """One worker against one thread, in turns. With two clients, a request is on its way while another runs."""
    [case] = cases_of("gru", WORKLOADS["gru"]().feeds)
    model, turn = pliant.load(MODELS / "gru.onnx", threads=1), seconds / ROUNDS / 3
    with (
        Server(MODELS / "gru.onnx", "--workers", 1) as server,
        ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool,
    ):

        def rate_with(clients: int) -> float:
            return sum(pool.map(served_rate, *zip(*[(server.address, case, turn)] * clients, strict=True)))

        rate_with(2)
        rounds = [(own_rate(model, case[1], turn), rate_with(1), rate_with(2)) for _ in range(ROUNDS)]
    shares = [statistics.median(rates[i] / rates[0] for rates in rounds) for i in range(3)]
    for i, way in enumerate(["in process", "served to 1 client", "served to 2 clients"]):
        print(f"{way:20} {statistics.median(rates[i] for rates in rounds):6.0f} runs/s {shares[i]:5.0%}")
    return shares[2] >= TARGET_SHARE


def keep_asking(server: Server, cases: list[Case], number: int, deadline: float) -> Counter[str]:
    """Each client draws its own cases. One in eight feeds them to the stateful GRU in two chunks."""
    random, counts = np.random.default_rng(number), Counter[str]()
    with InferenceServerClient(server.address) as client:
        while time.monotonic() < deadline:
            name, feed, expected = cases[random.integers(len(cases))]
            chunks = np.array_split(feed["x"], 2) if name == "gru" and number % 8 == 0 else []
            try:
                if chunks:
                    flags = [{"sequence_id": number + 1, f"sequence_{end}": True} for end in ("start", "end")]
                    calls = [({"x": chunk}, flag) for chunk, flag in zip(chunks, flags, strict=True)]
                else:
                    calls = [(feed, {})]
                parts = [client.infer(name, triton_inputs(given), **flag).as_numpy("y0") for given, flag in calls]
                counts["right" if is_right(np.concatenate(parts), expected) else "wrong"] += 1
            except Exception as error:
                counts[f"error: {error}"] += 1
    return counts


def soak(seconds: float = 300) -> bool:
    draw = Draw()
    sizes = [(int(steps), int(batch)) for steps, batch in draw.rng.integers(1, [200, 5], (200, 2))]
    cases = cases_of("gru", [{"x": draw.data(steps, batch, 100)} for steps, batch in sizes])
    cases += cases_of("forecast_lstm", [{"x": draw.data(batch, steps, 14)} for steps, batch in sizes])
    memory = []
    with (
        Server(MODELS / "gru.onnx", MODELS / "forecast_lstm.onnx", "--stateful") as server,
        ThreadPoolExecutor(CLIENTS) as pool,
    ):
        deadline = time.monotonic() + seconds
        clients = [pool.submit(keep_asking, server, cases, number, deadline) for number in range(CLIENTS)]
        for left in range(MEMORY_SAMPLES, 0, -1):
            time.sleep(max(0, deadline - time.monotonic()) / (left + 1))
            memory.append(server.metric("process_resident_memory_bytes") / 2**20)
        counts = sum((client.result() for client in clients), Counter[str]())
    early, middle, late = (statistics.median(third) for third in np.array_split(memory, 3))
    print(f"{CLIENTS} clients for {seconds:g} s: {dict(counts)}")
    print(f"resident MiB in each third: {early:.0f}, {middle:.0f}, {late:.0f}; at most {max(memory):.0f}")
    return list(counts) == ["right"] and late <= middle * (1 + FLAT_GROWTH)


def main() -> None:
    benchmarks = {"throughput": throughput, "soak": soak}
    parser = argparse.ArgumentParser(prog="./dev served", description=__doc__)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("--seconds", type=float, help="by default 30 for throughput, and 300 for soak")
    arguments = parser.parse_args()
    benchmark = benchmarks[arguments.benchmark]
    if not (benchmark(arguments.seconds) if arguments.seconds else benchmark()):
        sys.exit("the target is missed")


if __name__ == "__main__":
    main()
