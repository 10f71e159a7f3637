"""Streams over HTTP, by the sequence extension."""

from pathlib import Path

import numpy as np
import onnx
from harness import assert_same, normal, onnx_runtime, parse
from served_models import FOREVER, begin, infer, request
from server_process import answer_on, triton_inputs

GRU = Path(__file__).parents[1] / "bench/models/gru.onnx"


def test_interleaved_sequences_each_equal_their_whole(serve):
    client, session = serve(GRU, "--stateful").client(), onnx_runtime(onnx.load(GRU))
    wholes = {7: normal(9, 1, 100), "7": normal(9, 2, 100), 2**64 - 1: normal(9, 3, 100)}
    expected = {key: session.run(None, {"x": x})[0] for key, x in wholes.items()}
    assert [port["name"] for port in client.get_model_metadata("gru")["inputs"]] == ["x"]
    for start, end in [(0, 4), (4, 5), (5, 9)]:
        for key, x in wholes.items():
            flags = {"sequence_id": key, "sequence_start": start == 0, "sequence_end": end == 9}
            result = client.infer("gru", triton_inputs({"x": x[start:end]}), **flags)
            assert_same(result.as_numpy("y0"), expected[key][start:end])
    assert_same(client.infer("gru", triton_inputs({"x": wholes[7]})).as_numpy("y0"), expected[7])


def test_the_end_of_a_sequence_gives_the_frames_that_were_held_back(serve, tmp_path):
    model, x = parse("(float[1, 2, time] x) => (y) { y = Conv<pads=[1, 3]>(x, w) }", w=normal(2, 2, 5)), normal(1, 2, 9)
    onnx.save(model, tmp_path / "ahead.onnx")
    client, chunks = serve(tmp_path / "ahead.onnx", "--stateful").client(), []
    for start, end in [(0, 2), (2, 7), (7, 9)]:
        flags = {"sequence_id": 1, "sequence_start": start == 0, "sequence_end": end == 9}
        chunks.append(client.infer("ahead", triton_inputs({"x": x[..., start:end]}), **flags).as_numpy("y"))
    (expected,) = onnx_runtime(model).run(None, {"x": x})
    assert [chunk.shape[2] for chunk in chunks] == [0, 4, 5]
    assert_same(np.concatenate(chunks, 2), expected)
    assert_same(client.infer("ahead", triton_inputs({"x": x})).as_numpy("y"), expected)


def test_a_sequence_from_start_to_end(serve):
    server = serve("total", "negate", "--state", "total:after=before")
    assert "is not open" in infer(server, "total", 1, sequence_id=1)[1]
    assert "need a sequence_id" in infer(server, "total", 1, sequence_start=True)[1]
    assert "keeps no state" in infer(server, "negate", 1, sequence_id=1, sequence_start=True)[1]
    assert infer(server, "total", 1, sequence_id=1, sequence_start=True) == (200, [1])
    assert infer(server, "total", 1, 2, sequence_id=1)[0] == 400
    assert infer(server, "total", 2, sequence_id=1) == (200, [3])
    assert infer(server, "total", 5, sequence_id=1, sequence_start=True) == (200, [5])
    assert infer(server, "total", 1, sequence_id=1, sequence_end=True) == (200, [6])
    assert "is not open" in infer(server, "total", 1, sequence_id=1)[1]
    assert server.metric("pliant_streams") == server.metric("pliant_stream_state_bytes") == 0


def test_only_the_start_may_bring_state(serve):
    server, body = serve("total", "--state", "after=before"), request(1, sequence_id="a", sequence_start=True)
    body["inputs"].append(body["inputs"][0] | {"name": "before", "data": [100]})
    assert server.ask("/v2/models/total/infer", body)[1]["outputs"][0]["data"] == [101]
    del body["parameters"]["sequence_start"]
    assert "only with sequence_start" in server.ask("/v2/models/total/infer", body)[1]["error"]


def test_a_sequence_serves_one_request_at_a_time(serve):
    server = serve("count", "--state", "end=start", "--workers", 2)
    step = {"datatype": "INT64", "sequence_id": 1}
    assert infer(server, "count", 2, sequence_start=True, **step) == (200, [3])
    both = [begin(server, "count", FOREVER, timeout=1_000_000, **step)[0] for _ in range(2)]
    assert sorted(answer_on(connection)[0] for connection in both) == [409, 503]
    assert infer(server, "count", 1, **step) == (200, [4])


def test_idle_sequences_expire_and_make_room(serve):
    server = serve("total", "--state", "after=before", "--max-streams", 1, "--stream-idle", 1)
    assert infer(server, "total", 1, sequence_id=1, sequence_start=True)[0] == 200
    status, message = infer(server, "total", 1, sequence_id=2, sequence_start=True)
    assert status == 503 and "--max-streams" in message
    server.await_metric("pliant_streams_expired_total", 1)
    assert "--stream-idle" in infer(server, "total", 1, sequence_id=1)[1]
    assert infer(server, "total", 1, sequence_id=2, sequence_start=True)[0] == 200


def test_a_step_that_is_refused_leaves_no_trace_in_a_cache(serve):
    server = serve("history", "--state", "after=before", "--max-stream-memory", "4KiB")
    assert infer(server, "history", 1, sequence_id=1, sequence_start=True) == (200, [-1])
    status, message = infer(server, "history", *np.ones(2000), sequence_id=1)
    assert status == 503 and "--max-stream-memory" in message
    assert infer(server, "history", 2, sequence_id=1) == (200, [-1, -2])
    assert infer(server, "history", 3, 4, sequence_id=1) == (200, [-1, -2, -3, -4])
