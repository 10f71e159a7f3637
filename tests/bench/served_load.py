"""Many HTTP clients, run by pliant_load, which checks every response."""

import os
import struct
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from server_process import Server, triton_inputs
from tritonclient.http import InferenceServerClient
from workloads import Feed

Step = tuple[bytes, bytes]  # A request, and the bytes that its response must end with.


def step_of(model: str, feed: Feed, outputs: list[np.ndarray], **flags: Any) -> Step:
    """The request has the body that Triton's client gives it."""
    body, json_length = InferenceServerClient.generate_request_body(triton_inputs(feed), **flags)
    head = f"POST /v2/models/{model}/infer HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n"
    head += f"Inference-Header-Content-Length: {json_length}\r\n\r\n"
    return head.encode() + body, b"".join(output.tobytes() for output in outputs)


def cpu_seconds(server: Server) -> float:
    """Of all its threads, in its own code and in the kernel."""
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@dataclass
class Load:
    latencies: np.ndarray
    rate: float  # Responses per second.
    cost: float  # The server's CPU time for each.


def put_load(server: Server, scripts: list[list[Step]], seconds: float, period: float = 0) -> Load:
    """Each script is one client's. With a period, they ask that often, and not as often as they can."""

    def counted(items: Any) -> bytes:
        parts = [items] if isinstance(items, bytes) else map(counted, items)
        return b"".join([] if isinstance(items, tuple) else [struct.pack("Q", len(items))]) + b"".join(parts)

    command, before = ["pliant_load", server.address.split(":")[1], str(seconds), str(period)], cpu_seconds(server)
    numbers = np.frombuffer(subprocess.check_output(command, input=counted(scripts)))
    latencies = numbers[:-1]
    return Load(latencies, len(latencies) / numbers[-1], (cpu_seconds(server) - before) / len(latencies))
