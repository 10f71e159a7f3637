"""The gRPC port, through Triton's client and through its generated stubs."""

import queue
from pathlib import Path

import grpc
import numpy as np
import onnx
import pytest
from harness import assert_same, normal, onnx_runtime
from served_models import EXTREMES, FOREVER, GRPC, ONLY_BINARY, echo, infer, inputs_for
from server_process import Server, triton_grpc, triton_inputs, wait_until
from tritonclient.grpc import service_pb2, service_pb2_grpc
from tritonclient.utils import InferenceServerException, np_to_triton_dtype

GRU = Path(__file__).parents[1] / "bench/models/gru.onnx"
CONTENTS = {"b": "int", "h": "int", "i": "int", "l": "int64", "B": "uint", "H": "uint", "I": "uint", "L": "uint64"}
CONTENTS |= {"f": "fp32", "d": "fp64", "bool": "bool", "text": "bytes"}


@pytest.fixture(scope="module")
def server(models, tmp_path_factory):
    path = tmp_path_factory.mktemp("served") / "echo.onnx"
    onnx.save(echo(EXTREMES), path)
    onnx.save(echo(ONLY_BINARY), path.with_stem("halves"))
    served = [GRU, *path.parent.iterdir(), *(models[name] for name in ("negate", "total", "decode"))]
    with Server(*served, "--state", "total:after=before", "--max-body", "1MiB", *GRPC) as running:
        yield running


@pytest.fixture
def stub(server):
    with grpc.insecure_channel(server.grpc_address) as channel:
        yield service_pb2_grpc.GRPCInferenceServiceStub(channel)


def open_stream(client):
    """Gives a function that waits for the next result or error."""
    answers = queue.Queue()
    client.start_stream(lambda result, error: answers.put(error or result))
    return lambda: answers.get(timeout=30)


def test_health_and_metadata(server):
    client = server.grpc_client()
    assert server.grpc_address.startswith("127.0.0.1:")
    assert client.is_server_live() and client.is_server_ready() and client.is_model_ready("gru", "1")
    assert not client.is_model_ready("gru", "2") and not client.is_model_ready("lstm")
    assert client.get_server_metadata(as_json=True) == server.client().get_server_metadata()
    metadata = client.get_model_metadata("gru")
    assert (metadata.name, metadata.versions) == ("gru", ["1"])
    assert [(port.name, port.datatype, port.shape) for port in metadata.inputs] == [("x", "FP32", [-1, -1, 100])]


def test_calls_at_once_get_their_own_answers(server):
    client, session, answers = server.grpc_client(), onnx_runtime(onnx.load(GRU)), queue.Queue()
    feeds = {str(number): {"x": normal(1 + number, 1 + number % 3, 100)} for number in range(12)}
    for name, feed in feeds.items():
        inputs = triton_inputs(feed, protocol=triton_grpc)
        client.async_infer("gru", inputs, lambda result, error: answers.put(result), request_id=name)
    while feeds:
        result = answers.get(timeout=30)
        assert_same(result.as_numpy("y0"), session.run(None, feeds.pop(result.get_response().id))[0])


@pytest.mark.parametrize(("model", "arrays"), [("echo", EXTREMES), ("halves", ONLY_BINARY)])
def test_every_datatype_comes_back_to_the_bit(server, model, arrays):
    result = server.grpc_client().infer(model, triton_inputs(arrays, protocol=triton_grpc))
    for name, array in arrays.items():
        found = result.as_numpy(f"{name} again")
        assert list(found) == list(array) if name == "text" else found.tobytes() == array.tobytes()


def test_inputs_may_come_as_typed_contents(stub):
    request = service_pb2.ModelInferRequest(model_name="echo")
    for name, array in EXTREMES.items():
        contents = {f"{CONTENTS[name]}_contents": array.tolist()}
        request.inputs.add(name=name, datatype=np_to_triton_dtype(array.dtype), shape=array.shape, contents=contents)
    result = triton_grpc.InferResult(stub.ModelInfer(request))
    for name, array in EXTREMES.items():
        assert result.as_numpy(f"{name} again").tolist() == array.tolist()


@pytest.mark.parametrize(
    ("tensor", "fields", "code", "message"),
    [
        ({}, {"model_name": "absent"}, "NOT_FOUND", "no model named"),
        ({}, {"model_version": "2"}, "NOT_FOUND", "no version"),
        ({"name": "z"}, {}, "INVALID_ARGUMENT", 'no input named "z"'),
        ({"shape": [3]}, {}, "INVALID_ARGUMENT", "takes 12 bytes"),
        ({"shape": [-2]}, {}, "INVALID_ARGUMENT", "found -2"),
        ({"datatype": "é" * 9000}, {}, "INVALID_ARGUMENT", "expected one of BOOL"),
        ({"contents": {"fp32_contents": [1, 2]}}, {}, "INVALID_ARGUMENT", "found both"),
        ({"contents": {"fp64_contents": [1, 2]}}, {"raw_input_contents": []}, "INVALID_ARGUMENT", "have 0 of FP32"),
        (
            {"datatype": "INT8", "contents": {"int_contents": [1, 200]}},
            {"raw_input_contents": []},
            "INVALID_ARGUMENT",
            "expected INT8, found 200",
        ),
        ({}, {"raw_input_contents": [bytes(8)] * 2}, "INVALID_ARGUMENT", "each of the 1 inputs, found 2"),
        ({"parameters": {"shared_memory_region": {"string_param": "a"}}}, {}, "INVALID_ARGUMENT", "not supported"),
        ({}, {"parameters": {"sequence_id": {"int64_param": -1}}}, "INVALID_ARGUMENT", "found -1"),
        ({"shape": [1 << 19]}, {"raw_input_contents": [bytes(2 << 20)]}, "RESOURCE_EXHAUSTED", "1048576"),
        ({}, {"outputs": [{}] * 70_000}, "RESOURCE_EXHAUSTED", "65536 tensors"),
    ],
    ids=range(14),
)
def test_a_bad_request_is_told_why(stub, tensor, fields, code, message):
    inputs = [{"name": "x", "datatype": "FP32", "shape": [2]} | tensor]
    fields = {"model_name": "negate", "inputs": inputs, "raw_input_contents": [bytes(8)]} | fields
    with pytest.raises(grpc.RpcError) as failure:
        stub.ModelInfer(service_pb2.ModelInferRequest(**fields))
    assert failure.value.code().name == code and message in failure.value.details()


def test_other_methods_and_other_bytes_are_refused(server):
    with pytest.raises(InferenceServerException, match=r"UNIMPLEMENTED.*SystemSharedMemoryStatus"):
        server.grpc_client().get_system_shared_memory_status()
    with grpc.insecure_channel(server.grpc_address) as channel, pytest.raises(grpc.RpcError, match="not the message"):
        channel.unary_unary("/inference.GRPCInferenceService/ModelInfer")(b"\xff\xff\xff")


def test_a_stream_takes_the_steps_of_sequences_without_waiting_for_answers(server):
    client, steps = server.grpc_client(), 200
    next_answer = open_stream(client)
    for step in range(steps):
        for key, size in [(1, 1), ("1", 10)]:
            flags = {"sequence_id": key, "sequence_start": step == 0, "sequence_end": step == steps - 1}
            client.async_stream_infer("total", inputs_for(triton_grpc, size), **flags)
    client.stop_stream()
    totals = [next_answer().as_numpy("y")[0] for _ in range(2 * steps)]
    assert totals == [size * (step + 1) for step in range(steps) for size in (1, 10)]
    assert server.metric("pliant_streams") == 0


def test_a_stream_keeps_its_order_and_outlives_a_failure(server):
    client = server.grpc_client()
    next_answer = open_stream(client)
    client.async_stream_infer("decode", inputs_for(triton_grpc, FOREVER, dtype=np.int64), timeout=50_000)
    client.async_stream_infer("absent", inputs_for(triton_grpc, 1))
    client.async_stream_infer("negate", inputs_for(triton_grpc, 1), request_id="c", enable_empty_final_response=True)
    assert "time" in next_answer().message()
    assert "no model named" in next_answer().message()
    last = next_answer()
    assert (last.get_response().id, list(last.as_numpy("y"))) == ("c", [-1])
    assert last.get_response().parameters["triton_final_response"].bool_param
    client.stop_stream()


def test_both_ports_share_sequences_and_metrics(server):
    series = 'pliant_requests_total{model="total",status="200"}'
    before = server.metric(series)
    assert infer(server, "total", 1, sequence_id=5, sequence_start=True) == (200, [1])
    result = server.grpc_client().infer("total", inputs_for(triton_grpc, 2), sequence_id=5, sequence_end=True)
    assert (list(result.as_numpy("y")), server.metric(series)) == ([3], before + 2)


def test_the_queue_is_shared_and_a_call_in_flight_finishes_before_the_end(serve):
    server, answers = serve("decode", "--workers", 1, "--max-queue", 0, *GRPC), queue.Queue()
    client, inputs = server.grpc_client(), inputs_for(triton_grpc, FOREVER, dtype=np.int64)
    open_stream(client)
    call = client.async_infer("decode", inputs, lambda result, error: answers.put(error))
    server.await_metric("pliant_requests_running", 1)
    with pytest.raises(InferenceServerException, match=r"UNAVAILABLE.*--max-queue"):
        client.infer("decode", inputs)
    assert infer(server, "decode", 1, datatype="INT64")[0] == 503
    server.process.terminate()
    wait_until(lambda: not client.is_server_ready())
    assert answers.empty() and server.process.poll() is None
    call.cancel()
    assert server.process.wait(30) == 0
    client.stop_stream(cancel_requests=True)


def test_the_connections_are_limited(serve):
    server = serve("negate", "--max-connections", 1, *GRPC)

    def new_client():
        return server.grpc_client(channel_args=[("grpc.use_local_subchannel_pool", 1)])

    with new_client() as first:
        assert first.is_server_live()
        with pytest.raises(InferenceServerException, match="UNAVAILABLE"):
            new_client().is_server_live()
        assert first.is_server_live()
