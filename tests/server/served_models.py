"""Small models, and requests for them as plain JSON."""

import json

import ml_dtypes
import numpy as np
from harness import normal, parse
from onnx import ValueInfoProto, helper
from server_process import triton, triton_inputs

GRAPHS = {
    "pair": "(float[batch, 2] a, float[batch, 2] b) => (sum, difference) { sum = Add(a, b)  difference = Sub(a, b) }",
    "negate": "(float[n] x) => (y) { y = Neg(x) }",
    "total": "(float[1] x, float[1] before) => (y, after) { after = Add(before, x)  y = Identity(after) }",
    "history": "(float[n] x, float[past] before) => (y, after) { after = Concat<axis=0>(before, x)  y = Neg(after) }",
    "zeros": "(int64[1] x) => (y) { y = ConstantOfShape(x) }",
    "maps": """(map(string, float) x) => (y) {
        row = ai.onnx.ml.DictVectorizer<string_vocabulary = ["a", "b"]>(x)
        y = ai.onnx.ml.ZipMap<classlabels_int64s = [8, 3]>(row)
    }""",
    "count": """(int64[1] x, float[1] start = {1}) => (y, end) <bool yes = {1}, float[1] one = {1}> {
        trips = Squeeze(x)
        y = Loop(trips, yes, start) <body = step (i, go, before) => (again, after) {
            again = Identity(go)
            after = Add(before, one)
        }>
        end = Identity(y)
    }""",
    # Its loops are machine code, which keeps its worker until the inner one ends.
    "stuck": """(int64[1] x, float[1] start = {1}) => (y) {
        trips = Squeeze(x)
        y = Loop(trips, "", start) <body = outer (i, go, a) => (go, b) {
            b = Loop(trips, "", a) <body = inner (j, on, c) => (on, d) { d = Cos(c) }>
        }>
    }""",
}
FOREVER = 1 << 60  # Trips of "count" or "decode".
GRPC = ("--grpc-port", 0)
EXTREMES = {
    **{name: np.array([np.iinfo(name).min, 1, np.iinfo(name).max], name) for name in "bhilBHIL"},
    **{name: np.array([-0.0, 0.1, np.finfo(name).max, np.finfo(name).smallest_subnormal], name) for name in "fd"},
    "bool": np.array([True, False]),
    "text": np.array([b"", 'naïve "\\\n\0'.encode()], object),
}
ONLY_BINARY = {"half": np.array([0.5, np.inf], np.float16), "brain": np.array([1.5, -2], ml_dtypes.bfloat16)}


def echo(arrays):
    """Gives each of these inputs back, as "NAME again"."""
    types = {name: helper.np_dtype_to_tensor_dtype(array.dtype) for name, array in arrays.items()}
    inputs = [helper.make_tensor_value_info(name, types[name], [None]) for name in arrays]
    nodes = [helper.make_node("Identity", [name], [f"{name} again"]) for name in arrays]
    outputs = [ValueInfoProto(name=node.output[0]) for node in nodes]
    return helper.make_model(helper.make_graph(nodes, "echo", inputs, outputs))


def decoder():
    """Takes x steps from `start`, each with a matmul that is large enough for requests to share."""
    graph = """(int64[1] x, float[1, 512] start) => (y) <bool yes = {1}> {
        trips = Squeeze(x)
        y = Loop(trips, yes, start) <body = step (int64 i, bool go, float[1, 512] before) => (bool again, after) {
            again = Identity(go)
            mixed = MatMul(before, w)
            after = Tanh(mixed)
        }>
    }"""
    return parse(graph, w=normal(512, 512) / 23, start=normal(1, 512))


def inputs_for(protocol, *data, dtype=np.float32):
    """As `request`, for one of Triton's clients."""
    return triton_inputs({"x": np.array(data, dtype)}, protocol=protocol)


def as_dict(protocol, method, *arguments, **options):
    """What a method of either client gives, as JSON. That of gRPC has its integers of 64 bits as strings."""
    return method(*arguments, **options, **({} if protocol is triton else {"as_json": True}))


def request(*data, datatype="FP32", **parameters):
    """For a model whose input is the vector x."""
    return {
        "inputs": [{"name": "x", "datatype": datatype, "shape": [len(data)], "data": data}],
        "parameters": parameters,
    }


def infer(server, model, *data, **fields):
    """The status, and the elements of the first output or the error."""
    status, answer = server.ask(f"/v2/models/{model}/infer", request(*data, **fields))
    return status, answer["outputs"][0]["data"] if status == 200 else answer["error"]


def begin(server, model, *data, held_back=0, **fields):
    """Sends a request but for its last bytes. Gives the connection and those."""
    body, connection = json.dumps(request(*data, **fields)).encode(), server.connect()
    cut = len(body) - held_back
    connection.request("POST", f"/v2/models/{model}/infer", body[:cut], {"Content-Length": str(len(body))})
    return connection, body[cut:]
