"""Requests run together, each with the result that it has alone. No test here is timed: one that would wait for an
endless request never ends."""

import numpy as np
import pytest
from harness import assert_same, ints, normal, onnx_runtime
from served_models import FOREVER, GRPC, begin, decoder, infer, inputs_for
from server_process import answer_on, triton, triton_grpc, triton_inputs
from tritonclient.utils import InferenceServerException

import pliant

STEPS = {"datatype": "INT64"}


def start_endless(server, **parameters):
    connection, _ = begin(server, "decode", FOREVER, **STEPS, **parameters)
    server.await_metric("pliant_requests_running", 1)
    return connection


def test_requests_join_and_leave_a_running_loop(serve, models, protocol):
    server = serve("decode", "negate", "--workers", 1, *GRPC)
    endless, client = start_endless(server), server.client_of(protocol)
    alone, peer = pliant.load(models["decode"], threads=1), onnx_runtime(decoder())
    for steps in (3, 0, 20):
        feed = {"x": ints(steps), "start": normal(1, 512, seed=steps)}
        found = client.infer("decode", triton_inputs(feed, protocol=protocol)).as_numpy("y")
        assert found.tobytes() == alone.run(feed)[0].tobytes()
        assert_same(found, peer.run(None, feed)[0], atol=1e-4)
    assert infer(server, "negate", 1) == (200, [-1]), "another model gets its turn too"
    assert server.metric("pliant_requests_running") == 1
    endless.close()


def test_requests_pass_a_loop_in_machine_code(serve):
    server = serve("count", "--workers", 1)
    endless, _ = begin(server, "count", FOREVER, **STEPS)
    server.await_metric("pliant_requests_running", 1)
    assert infer(server, "count", 2, **STEPS) == (200, [3])
    assert infer(server, "count", 3_000_000, **STEPS) == (200, [3_000_001])
    assert server.metric("pliant_requests_running") == 1
    endless.close()


@pytest.mark.parametrize("width", [3, 700])
def test_a_loop_in_machine_code_goes_on_after_its_pauses(serve, write_model, width):
    """It has carried values that change places, and a scan that grows."""
    graph = f"""(int64[1] x, int64[{width}] a, int64[{width}] b) => (last, before, tops)
        <bool yes = {{1}}, int64 prime = {{10007}}> {{
        trips = Squeeze(x)
        before, last, tops = Loop("", yes, a, b) <body = g (i, go, u, v) => (more, v, w, top) {{
            sum = Add(u, v)
            w = Mod(sum, prime)
            top = ReduceMax<keepdims = 0>(w)
            more = Less(i, trips)
        }}>
    }}"""
    u, v, tops = np.arange(width), np.ones(width, np.int64), []
    feed = {"x": ints(20_000), "a": u, "b": v}
    for _ in range(20_001):
        u, v = v, (u + v) % 10007
        tops.append(v.max())
    result = serve(write_model(graph)).client_of(triton).infer("model", triton_inputs(feed))
    for name, expected in {"last": v, "before": u, "tops": tops}.items():
        np.testing.assert_array_equal(result.as_numpy(name), expected)


def test_what_is_waiting_runs_as_one_batch(serve, models):
    server, alone = serve("decode", "stuck", "--workers", 1), pliant.load(models["decode"], threads=1)
    blocker, _ = begin(server, "stuck", FOREVER, **STEPS)
    server.await_metric("pliant_requests_running", 1)
    client = triton.InferenceServerClient(server.address, concurrency=8)
    feeds = [{"x": ints(5), "start": normal(1, 512, seed=seed)} for seed in range(8)]
    pending = [client.async_infer("decode", triton_inputs(feed)) for feed in feeds]
    wrong, _ = begin(server, "decode", 1, 2, **STEPS)
    server.await_metric("pliant_requests_waiting", 9)
    blocker.close()
    for feed, request in zip(feeds, pending, strict=True):
        assert request.get_result().as_numpy("y").tobytes() == alone.run(feed)[0].tobytes()
    assert answer_on(wrong)[0] == 400
    (usage,) = client.get_inference_statistics("decode")["model_stats"]
    assert (usage["inference_count"], usage["inference_stats"]["fail"]["count"]) == (8, 1)
    assert usage["execution_count"] < 8


def test_a_request_that_passes_its_deadline_fails_alone(serve, protocol):
    server = serve("decode", "--workers", 1, *GRPC)
    endless = start_endless(server)
    with pytest.raises(InferenceServerException, match="time"):
        server.client_of(protocol).infer("decode", inputs_for(protocol, FOREVER, dtype=np.int64), timeout=20_000)
    assert server.metric("pliant_requests_running") == 1
    endless.close()


def test_a_client_that_goes_away_cancels_its_run(serve):
    server = serve("decode", "--timeout", 1000, *GRPC)
    start_endless(server).close()
    server.await_metric('pliant_requests_total{model="decode",status="499"}', 1)

    client, inputs = server.grpc_client(), inputs_for(triton_grpc, FOREVER, dtype=np.int64)
    call = client.async_infer("decode", inputs, lambda result, error: None)
    server.await_metric("pliant_requests_running", 1)
    call.cancel()
    server.await_metric('pliant_requests_total{model="decode",status="499"}', 2)

    client.start_stream(lambda result, error: None)
    client.async_stream_infer("decode", inputs)
    server.await_metric("pliant_requests_running", 1)
    client.stop_stream(cancel_requests=True)
    server.await_metric('pliant_requests_total{model="decode",status="499"}', 3)
    server.await_metric("pliant_requests_in_flight", 0)


def test_a_cancelled_request_leaves_its_sequence_as_it_was(serve):
    server, step = serve("count", "--state", "end=start"), STEPS | {"sequence_id": 1}
    assert infer(server, "count", 2, sequence_start=True, **step) == (200, [3])
    connection, _ = begin(server, "count", FOREVER, **step)
    server.await_metric("pliant_requests_running", 1)
    connection.close()
    server.await_metric("pliant_requests_in_flight", 0)
    assert infer(server, "count", 1, **step) == (200, [4])


def test_an_urgent_request_passes_those_that_wait(serve, protocol):
    server = serve("decode", "--workers", 1, "--max-batch", 1, *GRPC)
    endless = start_endless(server, priority=2)
    waiting, _ = begin(server, "decode", 1, priority=2, **STEPS)
    server.await_metric("pliant_requests_waiting", 1)
    result = server.client_of(protocol).infer("decode", inputs_for(protocol, 2, dtype=np.int64), priority=1)
    assert_same(result.as_numpy("y"), onnx_runtime(decoder()).run(None, {"x": ints(2)})[0])
    assert server.metric("pliant_requests_waiting") == 1
    endless.close()
    assert answer_on(waiting)[0] == 200


def test_waiting_requests_start_in_the_order_of_their_priorities(serve, write_model):
    # Each run draws the next number, so the numbers tell the order of the runs.
    model = write_model("(float[1] x) => (y) { y = RandomUniformLike<seed = 1.0>(x) }", "draw.onnx")
    reference = serve(model)
    draws = [infer(reference, "draw", 0)[1] for _ in range(4)]
    server = serve(model, "stuck", "--workers", 1)
    blocker, _ = begin(server, "stuck", FOREVER, **STEPS)
    server.await_metric("pliant_requests_running", 1)
    waiting = {priority: begin(server, "draw", 0, priority=priority)[0] for priority in (0, 7, 1, 3)}
    server.await_metric("pliant_requests_waiting", 4)
    blocker.close()
    assert [answer_on(waiting[priority])[1]["outputs"][0]["data"] for priority in (1, 3, 7, 0)] == draws
    assert len({draw[0] for draw in draws}) == 4


def test_a_request_that_waits_too_long_is_refused_while_the_worker_is_stuck(serve):
    server = serve("count", "stuck", "--workers", 1)
    blocker, _ = begin(server, "stuck", FOREVER, **STEPS)
    server.await_metric("pliant_requests_running", 1)
    status, message = infer(server, "count", 1, timeout=1000, **STEPS)
    assert status == 503 and "before it could run" in message
    blocker.close()
