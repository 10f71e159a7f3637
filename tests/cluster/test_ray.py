"""The Ray samples on a cluster of two nodes. `./dev test ray` runs this in namespaces of its own."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
import pyarrow
import pyarrow.parquet
import pytest
from numpy.testing import assert_allclose

SAMPLES = Path(__file__).parents[2] / "samples"
HEAD, WORKER = "127.0.0.2", "127.0.0.3"
GRU = """(float[seq, 1, 4] x) => (float[1, 1, 8] last) { states, last = GRU<hidden_size = 8>(x, w, r) }"""
BAD_QUESTIONS = {
    '{"x": [1]}': "rank must be 3",
    '{"x": [[[1, 2, 3, NaN]]]}': "not JSON compliant",
    '{"z": 1}': '"z"',
    "[]": "expected a JSON object",
    "{": "line 1 column 2",
}
PATIENCE = 300  # Seconds, after which something has hung.


@pytest.fixture(scope="module")
def cluster():
    """The environment for a program that is to use the cluster."""
    # Ray listens on every interface, and asks outside addresses about its own.
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    assert os.getpid() == 1 and not routes, "Ray may only start in namespaces of its own: use ./dev test ray"
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    # Not pytest's folder, whose path is too long for a socket.
    with tempfile.TemporaryDirectory(prefix="ray", ignore_cleanup_errors=True) as folder:
        environment = os.environ | {"RAY_USAGE_STATS_ENABLED": "0", "RAY_TMPDIR": folder, "HOME": folder}
        ray = Path(sys.executable).with_name("ray")
        # Kept in HOME, where both nodes and the samples find it.
        subprocess.run([ray, "get-auth-token", "--generate"], env=environment, check=True, stdout=subprocess.DEVNULL)
        start = [ray, "start", "--disable-usage-stats", "--num-cpus=2"]
        start += ["--num-gpus=0", "--object-store-memory=200000000"]
        for role in [
            ["--head", "--include-dashboard=false", "--port=6379", f"--node-ip-address={HEAD}"],
            [f"--address={HEAD}:6379", f"--node-ip-address={WORKER}"],
        ]:
            subprocess.run([*start, *role], env=environment, check=True, timeout=PATIENCE)
        # Ray's processes end with this one, which is the first of their namespace.
        yield environment


@pytest.fixture
def gru(write_model):
    """Its path, and a function that gives ONNX Runtime's result."""
    random = np.random.default_rng(0)
    w, r = (random.uniform(-0.5, 0.5, (1, 24, width)).astype(np.float32) for width in (4, 8))
    path = write_model(GRU, w=w, r=r)
    session = onnxruntime.InferenceSession(path)
    return path, lambda x: session.run(None, {"x": x})[0]


def sequences(count):
    random = np.random.default_rng(1)
    return [random.standard_normal((1 + i % 23, 1, 4), dtype=np.float32) for i in range(count)]


def post(body):
    """Gives the status, the answer and the node that made it."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        response = opener.open("http://127.0.0.1:8000/", body.encode(), PATIENCE)
    except urllib.error.HTTPError as error:
        response = error
    with response:
        return response.status, json.load(response), response.headers["Ray-Node"]


def test_workers_on_both_nodes_score_rows_of_any_length(cluster, gru, tmp_path):
    path, expected = gru
    rows = sequences(400)
    table = pyarrow.Table.from_pylist([{"id": i, "x": x.tolist()} for i, x in enumerate(rows)])
    pyarrow.parquet.write_table(table, tmp_path / "in.parquet")

    # Three workers do not fit on one node, and none may finish the job before the others are up.
    command = [sys.executable, SAMPLES / "ray_batch.py", path, tmp_path / "in.parquet", tmp_path / "out"]
    environment = cluster | {"RAY_DATA_DEFAULT_WAIT_FOR_MIN_ACTORS_S": str(PATIENCE)}
    subprocess.run([*command, "--workers=3", "--rows-per-task=10"], env=environment, check=True, timeout=PATIENCE)
    scored = pyarrow.parquet.read_table(tmp_path / "out").sort_by("id").to_pydict()
    assert scored["id"] == list(range(len(rows)))
    assert_allclose(scored["last"], [expected(x) for x in rows], atol=1e-5)
    assert len(set(scored["ray_node"])) == 2


def test_replicas_on_both_nodes_answer_at_any_length(cluster, gru):
    path, expected = gru
    command = [sys.executable, SAMPLES / "ray_serve.py", path, "--replicas=2", "--threads=2"]  # A node for each.
    as_in_the_background = ["sh", "-c", 'trap "" INT; exec "$@"', "sh"]
    with subprocess.Popen([*as_in_the_background, *command], env=cluster, stdout=subprocess.PIPE, text=True) as sample:
        watchdog = threading.Timer(2 * PATIENCE, sample.kill)
        watchdog.start()
        try:
            assert "serving\n" in sample.stdout
            questions = sequences(200)
            with ThreadPoolExecutor(32) as clients:
                replies = list(clients.map(post, (json.dumps({"x": x.tolist()}) for x in questions)))
            assert {status for status, _, _ in replies} == {200}
            assert_allclose([answer["last"] for _, answer, _ in replies], list(map(expected, questions)), atol=1e-5)
            assert len({node for _, _, node in replies}) == 2

            for body, message in BAD_QUESTIONS.items():
                status, answer, _ = post(body)
                assert status == 400
                assert message in answer["error"]
            sample.send_signal(signal.SIGINT)
            assert sample.wait(PATIENCE) == 0
        finally:
            watchdog.cancel()
            sample.kill()
