"""Starting, reloading and stopping."""

import shutil
import signal
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from served_models import GRPC, begin, infer
from server_process import answer_on, wait_until

SCALED_TOTAL = """(float[1] x, float[1] before) => (float[1] y, float[1] after) {
    after = Add(before, x)
    all = Mul(after, scale)
    y = ReduceMax(all)
}"""


@pytest.fixture
def publish(write_model, cli, tmp_path):
    """Writes over live.pliant in place, as `cp` does, with a model that multiplies its total by `scale`."""

    def copy_over(scale):
        source = write_model(SCALED_TOTAL, scale=np.full(5000, scale, np.float32))
        cli("compile", source, "--state", "after=before", "-o", "new.pliant")
        return shutil.copy(tmp_path / "new.pliant", tmp_path / "live.pliant")

    return copy_over


def reload(server, result, count=1):
    server.process.send_signal(signal.SIGHUP)
    server.await_metric(f'pliant_reloads_total{{model="live",result="{result}"}}', count)


def test_a_reload_drops_no_request(serve, publish):
    server, is_done = serve(publish(1)), threading.Event()

    def keep_asking():
        answers = [infer(server, "live", 1)]
        while not is_done.wait(0.001):
            answers.append(infer(server, "live", 1))
        return [*answers, infer(server, "live", 1)]

    assert infer(server, "live", 1, sequence_id=1, sequence_start=True) == (200, [1])
    with ThreadPoolExecutor(3) as pool:
        clients = [pool.submit(keep_asking) for _ in range(3)]
        try:
            for count, scale in enumerate([2, 3], 1):
                publish(scale)
                reload(server, "ok", count)
        finally:
            is_done.set()
    for answers in (client.result() for client in clients):
        assert answers == sorted(answers) and answers[0][0] == 200 and answers[-1] == (200, [3])
    assert infer(server, "live", 1, sequence_id=1) == (200, [2]), "an open sequence keeps its version"


def test_a_bad_file_leaves_the_old_model(serve, publish, capfd):
    path = publish(2)
    server = serve(path)
    path.write_bytes(path.read_bytes()[:-100])
    reload(server, "failed")
    path.unlink()
    reload(server, "failed", 2)
    assert infer(server, "live", 1) == (200, [2])
    assert "cut short" in capfd.readouterr().err


def test_requests_in_flight_finish_before_the_end(serve):
    server = serve("negate", "zeros")
    idle = server.connect()
    idle.connect()
    arriving, rest = begin(server, "negate", 1, held_back=5)
    leaving, _ = begin(server, "zeros", 1 << 23, datatype="INT64", binary_data_output=True)
    server.await_metric("pliant_requests_in_flight", 2)
    server.process.terminate()
    wait_until(lambda: server.ask("/v2/health/ready")[0] == 503)
    assert infer(server, "negate", 1) == (503, "the server is shutting down")
    arriving.send(rest)
    assert answer_on(arriving)[1]["outputs"][0]["data"] == [-1]
    assert leaving.getresponse().read().endswith(bytes(4 << 23))
    assert server.process.wait(10) == 0


def test_a_second_signal_does_not_wait(serve):
    server = serve("negate")
    arriving, _ = begin(server, "negate", 1, held_back=5)
    server.await_metric("pliant_requests_in_flight", 1)
    server.process.send_signal(signal.SIGINT)
    wait_until(lambda: server.ask("/v2/health/ready")[0] == 503)
    server.process.send_signal(signal.SIGINT)
    assert server.process.wait(5) == 128 + signal.SIGINT
    arriving.close()


def test_a_port_that_is_taken(serve, cli, models):
    port = serve("negate").address.split(":")[1]
    assert "already in use" in cli("serve", models["negate"], "--port", port, status=1, timeout=30)
    port = serve("negate", *GRPC).grpc_address.split(":")[1]
    assert "already in use" in cli("serve", models["negate"], "--port", 0, "--grpc-port", port, status=1, timeout=30)


def test_a_file_may_be_given_a_name(serve, models):
    server = serve(f"minus={models['negate']}", "negate", f"sum={models['total']}", "--state", "sum:after=before")
    assert [infer(server, name, 2) for name in ("minus", "negate", "sum")] == [(200, [-2]), (200, [-2]), (200, [2])]
    assert infer(server, "total", 2)[0] == 404


@pytest.mark.unsanitized
def test_the_other_commands_load_neither_grpc_nor_openssl():
    libraries = subprocess.check_output(["ldd", shutil.which("pliant")], text=True)
    assert "libpliant_compiler" in libraries and "grpc" not in libraries and "libssl" not in libraries


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("absent.onnx", 1, "No such file"),
        ("list.onnx", 1, "which the protocol cannot carry"),
        ("a.onnx other/a.onnx", 2, 'would both be served as "a"'),
        ("a.onnx list.onnx --state y=x", 2, "start with one of a:, list:"),
        ("a.onnx --stateful", 1, "no recurrent layer"),
        ("a.onnx --token-file empty", 2, "found nothing"),
        ("a.onnx --token-file absent", 1, "cannot read absent"),
        ("absent.onnx --host 0.0.0.0", 2, "0.0.0.0 is not a loopback address"),
        ("absent.onnx --host 0", 2, "--token-file"),
        ("absent.onnx --host ::", 2, "--auth-by-proxy"),
        ("absent.onnx --host ::ffff:0.0.0.0", 2, "not a loopback address"),
        # These pass the check of the address, and stop at the model before anything listens.
        ("absent.onnx --host 0.0.0.0 --auth-by-proxy", 1, "cannot read absent.onnx"),
        ("absent.onnx --host 0.0.0.0 --token-file token", 1, "cannot read absent.onnx"),
        ("absent.onnx --host localhost", 1, "cannot read absent.onnx"),
        ("absent.onnx --host 127.1", 1, "cannot read absent.onnx"),
        ("absent.onnx --host 0:0:0:0:0:0:0:1", 1, "cannot read absent.onnx"),
        ("=a.onnx", 2, "expected NAME=FILE"),
        (".", 1, "expected models as NAME/VERSION/model.onnx"),
        (". .", 2, "expected one folder"),
        ("a.onnx --model-control", 2, "needs a folder"),
        ("a.onnx --tls-cert token", 2, "requires --tls-key"),
        ("a.onnx --tls-cert token --tls-key token", 1, "expected certificates in PEM"),
        ("a.onnx --max-batch 65", 2, "not in range"),
        ("a.onnx --timeout nan", 2, "found nan"),
        ("a.onnx --max-body 2GiB", 2, "--max-buffered must be at least that"),
    ],
)
def test_a_server_that_cannot_start_says_why(cli, write_model, tmp_path, arguments, status, message):
    write_model("(float[n] x) => (float[n] y) { y = Neg(x) }", "a.onnx")
    write_model("(float[n] x) => (seq(float[n]) y) { y = SequenceConstruct(x) }", "list.onnx")
    (tmp_path / "empty").write_text("\n")
    (tmp_path / "token").write_text("secret\n")
    assert message in cli("serve", "--port", 0, *arguments.split(), status=status, timeout=30)


def test_the_options_for_loading_are_those_of_the_other_commands(serve, write_model, cli, tmp_path):
    assert infer(serve("negate", "--no-optimize"), "negate", 1) == (200, [-1])
    cli(
        "compile", write_model("(float[2] x) => (float[2] y) <float[2] w = {1, 2}> { y = Add(x, w) }"), "-o", "a.pliant"
    )
    (tmp_path / "a.pliant").write_bytes((tmp_path / "a.pliant").read_bytes()[:-1] + b"\1")
    assert "weights" in cli("serve", "a.pliant", "--port", 0, status=1, timeout=30)
    assert infer(serve(tmp_path / "a.pliant", "--unchecked-weights"), "a", 1, 1)[0] == 200
