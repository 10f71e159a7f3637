"""A long load on both ports, with reloads and with clients that go away."""

import shutil
import signal
import socket
import statistics
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnxruntime
from served_load import step_of
from server_process import Server, triton, triton_grpc, triton_inputs
from workloads import MODELS, Draw, Feed

import pliant

CLIENTS = 32
MEMORY_SAMPLES = 60  # A reload comes before each.
FLAT_GROWTH = 0.05  # From the second third of the time to the last.


@dataclass
class Case:
    model: str
    chunks: list[Feed]  # Several are the requests of a sequence.
    alone: list[np.ndarray]


def cases_of(name: str, signals: list[list[np.ndarray]]) -> list[Case]:
    """With the results in process, which are first compared with ONNX Runtime's."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    peer = onnxruntime.InferenceSession(MODELS / f"{name}.onnx", options)
    model, cases = pliant.load(MODELS / f"{name}.onnx", threads=1, stateful=True), []
    for chunks in signals:
        stream, feeds = model.stream(), [{"x": chunk} for chunk in chunks]
        alone = [stream.run(feed)[0] for feed in feeds]
        expected = peer.run(None, {"x": np.concatenate(chunks)})[0]
        np.testing.assert_allclose(np.concatenate(alone), expected, rtol=1e-3, atol=1e-4)
        cases.append(Case(name, feeds, alone))
    return cases


def keep_asking(server: Server, cases: list[Case], number: int, deadline: float) -> Counter[str]:
    random, counts, protocol = np.random.default_rng(number), Counter[str](), (triton, triton_grpc)[number % 2]
    with server.client_of(protocol) as client:
        while time.monotonic() < deadline:
            case = cases[random.integers(len(cases))]
            try:
                for i, (feed, expected) in enumerate(zip(case.chunks, case.alone, strict=True)):
                    ends = {"sequence_start": i == 0, "sequence_end": i + 1 == len(case.chunks)}
                    flags = {"sequence_id": number + 1, **ends} if len(case.chunks) > 1 else {}
                    found = client.infer(case.model, triton_inputs(feed, protocol=protocol), **flags).as_numpy("y0")
                    is_same = (found.shape, found.tobytes()) == (expected.shape, expected.tobytes())
                    counts["the same" if is_same else "different"] += 1
            except Exception as error:
                counts[f"error: {error}"] += 1
    return counts


def keep_dropping(server: Server, cases: list[Case], deadline: float) -> int:
    """Goes away in the middle of a request, of its run or of its response."""
    random, count = np.random.default_rng(), 0
    with server.grpc_client() as client:
        while time.monotonic() < deadline:
            case = cases[random.integers(len(cases))]
            request, _ = step_of(case.model, case.chunks[0], [])
            with socket.create_connection(tuple(server.address.split(":"))) as connection:
                connection.sendall(request[: random.integers(2 * len(request))])
                inputs = triton_inputs(case.chunks[0], protocol=triton_grpc)
                call = client.async_infer(case.model, inputs, lambda result, error: None)
                time.sleep(random.uniform(0, 0.02))
                call.cancel()
            count += 2
    return count


def soak(seconds: float = 300) -> bool:
    draw = Draw()
    sizes = [(int(steps), int(batch)) for steps, batch in draw.rng.integers([3, 1], [200, 5], (150, 2))]
    cases = cases_of("gru", [np.array_split(draw.data(*size, 100), 1 + i % 3) for i, size in enumerate(sizes)])
    cases += cases_of("forecast_lstm", [[draw.data(batch, steps, 14)] for steps, batch in sizes])
    memory, names = [], ["gru", "forecast_lstm"]
    with tempfile.TemporaryDirectory() as folder, open(Path(folder, "log"), "w") as log:
        for name in names:
            Path(folder, name, "1").mkdir(parents=True)
            shutil.copy(MODELS / f"{name}.onnx", Path(folder, name, "1/model.onnx"))
        with (
            Server(folder, "--stateful", "--model-control", "--grpc-port", 0, stderr=log) as server,
            ThreadPoolExecutor(CLIENTS + 1) as pool,
            server.grpc_client() as control,
        ):
            deadline = time.monotonic() + seconds
            clients = [pool.submit(keep_asking, server, cases, number, deadline) for number in range(CLIENTS)]
            dropping = pool.submit(keep_dropping, server, cases, deadline)
            for left in range(MEMORY_SAMPLES, 0, -1):
                server.process.send_signal(signal.SIGHUP) if left % 2 else control.load_model(names[left // 2 % 2])
                time.sleep(max(0, deadline - time.monotonic()) / (left + 1))
                memory.append(server.metric("process_resident_memory_bytes") / 2**20)
            counts, dropped = sum((client.result() for client in clients), Counter[str]()), dropping.result()
            server.await_metric("pliant_requests_in_flight", 0)
            reloads = sum(server.metric(f'pliant_reloads_total{{model="{name}",result="ok"}}') for name in names)
    early, middle, late = (statistics.median(third) for third in np.array_split(memory, 3))
    print(f"{CLIENTS} clients for {seconds:g} s, with {reloads:.0f} reloads and {dropped} dropped requests")
    print(f"answers beside those of each request alone: {dict(counts)}")
    print(f"resident MiB in each third: {early:.0f}, {middle:.0f}, {late:.0f}; at most {max(memory):.0f}")
    return list(counts) == ["the same"] and late <= middle * (1 + FLAT_GROWTH)
