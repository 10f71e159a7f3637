"""Small models, and requests for them as plain JSON."""

import json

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
}
FOREVER = 1 << 60  # Trips of "count".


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
