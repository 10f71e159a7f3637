"""`pliant serve` beside the same models in process, and its behaviour over a long load."""

import argparse
import os
import platform
import re
import statistics
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from workloads import MODELS, Draw, Feed

import pliant

sys.path += [str(Path(__file__).resolve().parents[1] / folder) for folder in ("server", "real_models")]
import catalog
from served_load import cpu_seconds, put_load, step_of
from served_soak import soak
from server_process import Server, triton_grpc, triton_inputs

ROUNDS = 5
CLIENTS, TARGET_SHARE = 16, 0.8
STREAMS, CHUNK_SECONDS, TARGET_COST = 500, 0.032, 2
SIGNALS, CHUNKS = 10, 32


def seconds_for_each(work: Callable[[], object], items: int, seconds: float) -> float:
    start, count = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds:
        work()
        count += items
    return elapsed / count


def throughput(seconds: float = 20) -> bool:
    """MiniLM at 3 to 12 tokens: one worker against `run_many` on one thread, in turns."""
    path, turn = catalog.load("minilm")[0], seconds / ROUNDS / 4
    model, random = pliant.load(path, threads=1), np.random.default_rng(0)
    tokens = [random.integers(1000, 20000, (1, 3 + i % 10)) for i in range(10 * CLIENTS)]
    feeds = [{"input_ids": x, "attention_mask": np.ones_like(x), "token_type_ids": np.zeros_like(x)} for x in tokens]
    steps = [step_of("minilm", feed, model.run(feed)) for feed in feeds]
    scripts = [np.roll(range(10), -client) + 10 * client for client in range(CLIENTS)]
    scripts = [[steps[i] for i in script] for script in scripts]

    def in_batches() -> None:
        for first in range(0, len(feeds), CLIENTS):
            model.run_many(feeds[first : first + CLIENTS])

    with Server(f"minilm={path}", "--workers", 1) as server, Server(f"minilm={path}") as whole:
        ways = {
            f"run_many of {CLIENTS}": lambda: 1 / seconds_for_each(in_batches, len(feeds), turn),
            "one worker, 1 client": lambda: put_load(server, scripts[:1], turn).rate,
            f"one worker, {CLIENTS} clients": lambda: put_load(server, scripts, turn).rate,
            f"all workers, {CLIENTS} clients": lambda: put_load(whole, scripts, turn).rate,
        }
        rounds = [[way() for way in ways.values()] for _ in range(ROUNDS)]
    shares = [statistics.median(rates[i] / rates[0] for rates in rounds) for i in range(len(ways))]
    for i, way in enumerate(ways):
        print(f"{way:26} {statistics.median(rates[i] for rates in rounds):6.0f} requests/s {shares[i]:5.0%}")
    return shares[2] >= TARGET_SHARE


def flags_of(stream: int, chunk: int) -> dict[str, object]:
    return {"sequence_id": stream + 1, "sequence_start": chunk == 0, "sequence_end": chunk == CHUNKS - 1}


def grpc_cost(server: Server, signals: list[list[Feed]], alone: list[list[list[np.ndarray]]]) -> float:
    """The server's CPU time for a chunk, when Triton's Python client sends all sequences over one stream."""
    inputs = [[triton_inputs(feed, protocol=triton_grpc) for feed in signal] for signal in signals]
    order = [(stream, chunk) for chunk in range(CHUNKS) for stream in range(STREAMS)]
    results, answers, before = [], threading.Semaphore(0), cpu_seconds(server)
    with server.grpc_client() as client:
        client.start_stream(lambda result, error: (results.append(error or result), answers.release()))
        for stream, chunk in order:
            client.async_stream_infer("vad", inputs[stream % SIGNALS][chunk], **flags_of(stream, chunk))
        for _ in order:
            answers.acquire()
    cost = (cpu_seconds(server) - before) / len(order)
    for (stream, chunk), result in zip(order, results, strict=True):
        np.testing.assert_array_equal(result.as_numpy("output"), alone[stream % SIGNALS][chunk][0])
    return cost


def streams(seconds: float = 20) -> bool:
    """Silero VAD: the latency of live streams, and the server's CPU time for a chunk beside its time in process."""
    path, draw, turn = MODELS / "silero_vad.onnx", Draw(), seconds / ROUNDS / 4
    model = pliant.load(path, threads=1)
    own = [model.stream({"stateN": "state"}) for _ in range(STREAMS)]
    signals = [
        [{"input": draw.data(1, 576) / 10, "sr": np.array(16000)} for _ in range(CHUNKS)] for _ in range(SIGNALS)
    ]
    alone = [[stream.run(feed) for feed in signal] for stream, signal in zip(own, signals, strict=False)]
    scripts = [
        [step_of("vad", signals[i % SIGNALS][j], alone[i % SIGNALS][j], **flags_of(i, j)) for j in range(CHUNKS)]
        for i in range(STREAMS)
    ]
    chunks = [signals[i % SIGNALS][i % CHUNKS] for i in range(STREAMS)]

    def one_by_one() -> None:
        for stream, chunk in zip(own, chunks, strict=True):
            stream.run(chunk)

    latencies = []
    with Server(f"vad={path}", "--state", "stateN=state", "--grpc-port", 0) as server:

        def live() -> float:
            load = put_load(server, scripts, 2 * turn, CHUNK_SECONDS)
            latencies.extend(load.latencies)
            return load.cost

        ways = {
            "in process, one by one": lambda: seconds_for_each(one_by_one, STREAMS, turn / 2),
            "in process, pliant.step": lambda: seconds_for_each(lambda: pliant.step(own, chunks), STREAMS, turn / 2),
            "HTTP, at full load": lambda: put_load(server, scripts, turn).cost,
            "HTTP, live": live,
        }
        rounds = [[way() for way in ways.values()] for _ in range(ROUNDS)]
        on_grpc = [ways["in process, one by one"](), grpc_cost(server, signals, alone)]
    pairs = {way: [(times[0], times[i]) for times in rounds] for i, way in enumerate(ways)}
    ratios = {}
    for way, times in (pairs | {"gRPC, on one stream": [on_grpc]}).items():
        ratios[way] = statistics.median(cost / own_cost for own_cost, cost in times)
        cost = statistics.median(cost for _, cost in times)
        print(f"{way:26} {cost * 1e6:6.1f} µs of CPU for a chunk {ratios[way]:5.2f}x")
    middle, high, worst = np.quantile(latencies, [0.5, 0.99, 1]) * 1e3
    print(f"{STREAMS} live streams, {len(latencies)} chunks: median {middle:.2f} ms, 99% {high:.2f}, worst {worst:.1f}")
    return high <= CHUNK_SECONDS * 1e3 and ratios["HTTP, at full load"] <= TARGET_COST


def main() -> None:
    benchmarks = {"throughput": throughput, "streams": streams, "soak": soak}
    parser = argparse.ArgumentParser(prog="./dev served", description=__doc__)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("--seconds", type=float, help="by default 20, but 300 for soak")
    arguments = parser.parse_args()
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])  # The server and its clients share two CPUs.
    names = re.findall(r"(?m)^model name\s*: (.*)", Path("/proc/cpuinfo").read_text())  # Arm's has none.
    print(f"{len(os.sched_getaffinity(0))} CPUs of {names[0] if names else platform.machine()}")
    benchmark = benchmarks[arguments.benchmark]
    if not (benchmark(arguments.seconds) if arguments.seconds else benchmark()):
        sys.exit("the target is missed")


if __name__ == "__main__":
    main()
