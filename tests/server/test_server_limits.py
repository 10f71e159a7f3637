"""Past each limit the server refuses, and afterwards it still answers."""

import os
from pathlib import Path

import pytest
from harness import normal
from served_models import FOREVER, begin, infer
from server_process import answer_on, triton_inputs, wait_until
from tritonclient.utils import InferenceServerException


def assert_refused(answer, status, cause):
    assert answer[0] == status and cause in str(answer[1]), answer


def test_the_size_and_nesting_of_a_body(serve):
    server, path = serve("negate", "--max-body", "1MiB"), "/v2/models/negate/infer"
    with pytest.raises(InferenceServerException, match=r"\[413\].*--max-body"):
        server.client().infer("negate", triton_inputs({"x": normal(1 << 21)}))
    assert_refused(server.ask(path, b"", {"Content-Length": str(1 << 50)}), 413, "--max-body")
    assert_refused(server.ask(path, (b" " * 65536 for _ in range(17))), 413, "--max-body")
    assert_refused(server.ask(path, b"[" * 100_000), 413, "32 levels")
    assert_refused(server.ask(path, b'{"inputs": [{"data": ' + b"[" * 100_000), 413, "32 levels")
    assert_refused(server.ask(path, {"inputs": [{}] * 100_000}), 413, "65536 values")
    assert infer(server, "negate", 1) == (200, [-1])


def test_the_head_and_the_id_of_a_request(serve):
    server = serve("negate")
    assert server.ask("/" + "a" * 9000)[0] == 414
    assert server.ask("/v2", headers={"Long": "a" * 9000})[0] == 400
    assert server.ask("/v2", headers={f"Header-{i}": "a" for i in range(101)})[0] == 400
    assert_refused(infer(server, "negate", 1, sequence_id="a" * 257), 400, "up to 256 bytes")
    assert infer(server, "negate", 1) == (200, [-1])


def test_the_memory_and_time_of_a_run(serve):
    server = serve("zeros", "count", "--memory-limit", "1MiB", "--timeout", 1)
    assert_refused(infer(server, "zeros", 1 << 38, datatype="INT64"), 413, "memory limit of 1048576")
    assert infer(server, "zeros", 2, datatype="INT64") == (200, [0, 0])
    late, rest = begin(server, "count", 1, datatype="INT64", held_back=5)
    server.await_metric("pliant_requests_in_flight", 1)
    assert_refused(infer(server, "count", FOREVER, datatype="INT64"), 503, "time limit")
    late.send(rest)
    assert_refused(answer_on(late), 408, "took too long")
    assert infer(server, "count", 2, datatype="INT64") == (200, [3])


def test_the_queue(serve):
    server = serve("count", "negate", "--workers", 1, "--max-queue", 1, "--max-batch", 1)
    running, _ = begin(server, "count", FOREVER, datatype="INT64", timeout=2_000_000)
    server.await_metric("pliant_requests_running", 1)
    waiting, _ = begin(server, "count", 1, datatype="INT64")
    server.await_metric("pliant_requests_waiting", 1)
    assert_refused(infer(server, "negate", 2), 503, "--max-queue")
    assert server.ask("/v2/health/ready")[0] == 200
    assert_refused(answer_on(running), 503, "time limit")
    assert answer_on(waiting)[1]["outputs"][0]["data"] == [2]


def test_a_slow_body_holds_its_bytes_but_no_worker(serve):
    server = serve("negate", "--workers", 1, "--max-body", "4KiB", "--max-buffered", "4KiB")
    slow, rest = begin(server, "negate", *[1] * 1000, held_back=5)
    server.await_metric("pliant_requests_in_flight", 1)
    assert infer(server, "negate", 1) == (200, [-1])
    assert_refused(infer(server, "negate", *[1] * 1000), 503, "--max-buffered")
    slow.send(rest)
    assert answer_on(slow)[1]["outputs"][0]["data"] == [-1] * 1000


def test_a_client_that_goes_away_frees_its_place(serve):
    server = serve("negate", "zeros")
    arriving, _ = begin(server, "negate", 1, held_back=5)
    leaving, _ = begin(server, "zeros", 1 << 24, datatype="INT64", binary_data_output=True)
    server.await_metric("pliant_requests_in_flight", 2)
    arriving.close()
    leaving.close()
    server.await_metric("pliant_requests_in_flight", 0)


def test_the_connections(serve):
    server = serve("negate", "--max-connections", 1)
    idle = server.connect()
    idle.connect()
    assert_refused(infer(server, "negate", 1), 503, "--max-connections")
    assert server.ask("/v2/health/live")[0] == 200
    idle.close()
    wait_until(lambda: infer(server, "negate", 1) == (200, [-1]))


def test_idle_connections_hold_no_thread(serve):
    server = serve("negate")
    threads = Path(f"/proc/{server.process.pid}/task")
    before, connections = len(list(threads.iterdir())), [server.connect() for _ in range(300)]
    for connection in connections:
        connection.request("GET", "/v2")
        assert connection.getresponse().read()
    assert len(list(threads.iterdir())) <= before
    for connection in connections:
        connection.close()


@pytest.mark.parametrize("source", ["file", "environment"])
def test_the_token_guards_all_but_health(serve, tmp_path, source):
    (tmp_path / "token").write_bytes(b"s3cret\r\n")
    if source == "file":
        server = serve("negate", "--token-file", tmp_path / "token")
    else:
        server = serve("negate", env=os.environ | {"PLIANT_TOKEN": "s3cret"})
    assert server.ask("/v2/health/live")[0] == server.ask("/v2/health/ready")[0] == 200
    assert_refused(infer(server, "negate", 1), 401, "Bearer")
    for path in ["/v2", "/metrics", "/v2/models/negate", "/v2/models/other"]:
        for given in ["", "s3cret", "Bearer s3cre", "Bearer s3crets3cret", "Basic s3cret"]:
            assert server.ask(path, headers={"Authorization": given})[0] == 401
    x = normal(3)
    result = server.client().infer("negate", triton_inputs({"x": x}), headers={"Authorization": "Bearer s3cret"})
    assert list(result.as_numpy("y")) == list(-x)
