"""The models that api_test.cpp opens."""

import numpy as np
import onnx

GRAPHS = {
    "affine": """(float[batch, 2] x, float[2] bias) => (float[batch, 2] y, int64[2] size) <float[2] bias = {10, 20}> {
        y = Add(x, bias)
        size = Shape(x)
    }""",
    "sum": "(float[n] a, float[n] b) => (float[n] y) { y = Add(a, b) }",
    "unranked": "(float[] x) => (float[] y) { y = Neg(x) }",
    "words": "(string[n] a, string[n] b) => (string[n] y) { y = StringConcat(a, b) }",
    "append": "(seq(float[?]) list, float[n] x) => (seq(float[?]) y) { y = SequenceInsert(list, x) }",
    "optional": """(optional(float[n]) x) => (bool has, optional(float[n]) y) {
        has = OptionalHasElement(x)
        y = Identity(x)
    }""",
    "count": """(int64 steps) => (float total) <float zero = {0}, bool yes = {1}> {
        total = Loop(steps, yes, zero) <body = step (int64 i, bool go, float sum) => (bool more, float next) {
            more = Identity(go)
            next = Cos(sum)
        }>
    }""",
    "gather": "(float[n] x, int64 at) => (float y) { y = Gather(x, at) }",
    "invalid": "(float[n] x) => (float[n] y) { y = Add(x, absent) }",
    "zip": """(float[n, 3] x) => (seq(map(string, float)) y) {
        y = ai.onnx.ml.ZipMap<classlabels_strings = ["pear", "apple", "fig"]>(x)
    }""",
    "vectorize": """(map(int64, float) x) => (float[1, 3] y) {
        y = ai.onnx.ml.DictVectorizer<int64_vocabulary = [7, 8, 9]>(x)
    }""",
}


def parse(name, graph):
    return onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21, "ai.onnx.ml" : 3]> {name} {graph}')


def write_models(folder):
    models = {name: parse(name, graph) for name, graph in GRAPHS.items()}
    affine = models["affine"]
    affine.producer_name, affine.domain, affine.model_version = "a producer", "org.example", 7
    affine.doc_string, affine.graph.doc_string = "About the model", "About the graph"
    onnx.helper.set_model_props(affine, {"language": "en", "rate": "16000"})
    for name, model in models.items():
        onnx.save(model, folder / f"{name}.onnx")

    external = parse("external", "(float[2] x) => (float[2] y) { y = Mul(x, w) }")
    external.graph.initializer.append(onnx.numpy_helper.from_array(np.array([2, 3], np.float32), "w"))
    onnx.save(external, folder / "external.onnx", save_as_external_data=True, location="weights", size_threshold=0)
