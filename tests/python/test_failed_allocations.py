"""Each allocation of a load and two runs fails in turn. The call reports it, and the next one is right."""

import subprocess

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose

pytestmark = pytest.mark.unsanitized  # The program replaces malloc.

GRAPHS = {
    "recurrent": "{ y = GRU<hidden_size = 16>(x, w, r) }",
    "threaded": "{ wide = MatMul(x, square) y = Softmax(wide) }",
    "sorted": """<int64[1] k = {3}> {
        best, places = TopK(x, k)
        distinct = Unique(places)
        found = NonZero(distinct)
        y = Cast<to = 1>(found)
    }""",
    "strings": """{
        whole = Cast<to = 7>(x)
        text = Cast<to = 8>(whole)
        longer = StringConcat(text, zeros)
        y = Cast<to = 1>(longer)
    }""",
    "growing": """<int64 trips = {9}, bool yes = {1}> {
        empty = SequenceEmpty()
        rows, items = Loop(trips, yes, x, empty) <body = step (int64 i, bool go, float[?, ?, 8] before,
                seq(float[?, ?, 8]) list) => (bool again, float[?, ?, 8] after, seq(float[?, ?, 8]) longer) {
            again = Identity(go)
            after = Concat<axis = 0>(before, x)
            longer = SequenceInsert(list, after)
        }>
        y = ConcatFromSequence<axis = 0>(items)
    }""",
}


@pytest.mark.parametrize("name", GRAPHS)
def test_every_allocation_may_fail(write_model, cli, tmp_path, name):
    random = np.random.default_rng(0)
    shapes = {"x": (200 if name == "threaded" else 3, 2, 8), "w": (1, 48, 8), "r": (1, 48, 16), "square": (8, 500)}
    arrays = {key: random.standard_normal(shape, dtype=np.float32) for key, shape in shapes.items()}
    x = arrays.pop("x")
    graph = f"(float[seq, batch, 8] x) => (float y) {GRAPHS[name]}"
    path = write_model(graph, unranked=["y"], zeros=np.array(["." + "0" * 20], object), **arrays)
    cli("compile", path, "-o", "model.pliant")

    command = ["fail_allocations", tmp_path / "model.pliant", *map(str, x.shape)]
    result = subprocess.run(command, input=x.tobytes(), capture_output=True, timeout=120)
    assert result.returncode == 0, result.stderr
    assert int(result.stderr) > 50
    (expected,) = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"]).run(None, {"x": x})
    assert_allclose(np.frombuffer(result.stdout, np.float32), expected.ravel(), atol=1e-5)


def test_every_allocation_may_fail_with_strings_sequences_and_optionals(write_model, cli, tmp_path):
    graph = """(seq(string[?]) list, string[n] words, optional(float) extra)
            => (seq(string[?]) longer, seq(string[?]) shown) <string[n] echoed> {
        echoed = com.example.Echo<label = "any">(words)
        present = OptionalHasElement(extra)
        digit = Cast<to = 7>(present)
        suffix = Cast<to = 8>(digit)
        marked = StringConcat(echoed, suffix)
        longer = SequenceInsert(list, marked)
        shown = Identity(longer)
    }"""
    cli("compile", write_model(graph), "-o", "model.pliant")
    command = ["fail_allocations", "--values", tmp_path / "model.pliant"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    assert int(result.stderr) > 50
    lines = [f"a\0b{suffix},too long to lie inside a std::string{suffix}," for suffix in ("", "0", "1")]
    assert result.stdout.splitlines() == lines
