"""`pliant serve` on a free port of the loopback address, for tests and benchmarks."""

import http.client
import json
import subprocess
import time
from collections.abc import Callable
from types import ModuleType
from typing import Any

import numpy as np
import tritonclient.grpc as triton_grpc
import tritonclient.http as triton
from tritonclient.utils import np_to_triton_dtype


class Server:
    def __init__(self, *arguments: object, **options: Any) -> None:
        command = ["pliant", "serve", "--port", "0", *map(str, arguments)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options)
        self.address = self.announced()
        self.grpc_address = self.announced() if "--grpc-port" in command else None

    def announced(self) -> str:
        line = self.process.stdout.readline()
        if not line:
            raise RuntimeError(f"the server ended with status {self.process.wait()}")
        return line.strip().rpartition("/")[2]

    def __enter__(self) -> "Server":
        return self

    def __exit__(self, *_: object) -> None:
        self.process.kill()
        self.process.communicate()

    def client(self) -> triton.InferenceServerClient:
        """For the calling thread only."""
        return triton.InferenceServerClient(self.address)

    def grpc_client(self, **options: Any) -> triton_grpc.InferenceServerClient:
        return triton_grpc.InferenceServerClient(self.grpc_address, **options)

    def client_of(self, protocol: ModuleType) -> Any:
        return self.client() if protocol is triton else self.grpc_client()

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection(self.address, timeout=30)

    def ask(self, path: str, body: Any = None, headers: dict[str, str] | None = None) -> tuple[int, Any]:
        """The status and the JSON or text of a GET, or of a POST if there is a body."""
        connection = self.connect()
        content = json.dumps(body) if isinstance(body, dict) else body
        connection.request("GET" if body is None else "POST", path, content, headers or {})
        return answer_on(connection)

    def metric(self, name: str) -> float:
        samples = dict(line.rsplit(" ", 1) for line in self.ask("/metrics")[1].splitlines() if line[0] != "#")
        return float(samples.get(name, 0))

    def await_metric(self, name: str, value: float) -> None:
        wait_until(lambda: self.metric(name) == value)


def answer_on(connection: http.client.HTTPConnection) -> tuple[int, Any]:
    response = connection.getresponse()
    text = response.read().decode()
    connection.close()
    return response.status, json.loads(text) if response.getheader("Content-Type") == "application/json" else text


def wait_until(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 30
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError
        time.sleep(0.01)


def triton_inputs(feed: dict[str, np.ndarray], binary: bool = True, protocol: ModuleType = triton) -> list[Any]:
    form = {"binary_data": binary} if protocol is triton else {}
    return [
        protocol.InferInput(name, list(x.shape), np_to_triton_dtype(x.dtype)).set_data_from_numpy(x, **form)
        for name, x in feed.items()
    ]
