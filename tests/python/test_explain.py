"""`pliant explain`, and the memory and the picture of `pliant inspect`."""

import json
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import onnxruntime
import pytest
from example_models import COUNT, DENSE, DENSE_WEIGHTS, IN_PAIRS, SUBTRACT, ramp

import pliant

PIXEL_STACK = Path(__file__).parents[1] / "bench/models/pixel_stack.onnx"
RESHAPED = """(float[n, m] x, float[k] other) => (y) <int64[1] two = {2}, int64[1] zero = {0}> {
    [sizes] s = Shape(x)
    [rows] r = Gather(s, zero)
    [double] d = Mul(r, two)
    [aside] unrelated = Neg(other)
    [fill] f = ConstantOfShape(d)
    [join] y = Concat<axis = 0>(f, unrelated)
}"""


@pytest.fixture
def explain(cli):
    return lambda *arguments: json.loads(cli("explain", *arguments, "--json"))


def nodes_in(size):
    return [re.search(r'"(.*)"', step["source"])[1] for step in size["chain"]]


def test_formulas_give_the_sizes_that_onnx_runtime_finds(explain):
    (output,) = explain(PIXEL_STACK)["values"]
    session = onnxruntime.InferenceSession(PIXEL_STACK, providers=["CPUExecutionProvider"])
    (result,) = session.run(None, {"x": ramp(3, 128, 6, 10)})
    assert tuple(eval(size["formula"], {"batch": 3, "height": 6, "width": 10}) for size in output["sizes"]) == (
        result.shape
    )


def test_pixel_stack_needs_even_sides(cli, explain):
    found = explain(PIXEL_STACK)
    assert [(r["meaning"], r["source"]) for r in found["requirements"]] == [
        (f"{side} is even", 'node "/Concat" (Concat)') for side in ("height", "width")
    ]
    assert found["advice"] == {"shapes": ["x=<batch>,128,<height>,<width>"], "remains": []}
    text = cli("explain", PIXEL_STACK)
    assert '(height + 1) // 2  from node "/Slice" (Slice)' in text
    assert "height is even" in text
    fixed = cli("explain", PIXEL_STACK, "--shape", "x=1,128,4,6")
    assert "f32[1, 512, 2, 3]" in fixed
    assert fixed.endswith("static shapes\n  every size is static\n")


def test_a_chain_follows_a_size_through_shapes_and_joins(write_model, explain):
    path = write_model(RESHAPED)
    (size,) = explain(path)["values"][0]["sizes"]
    assert size["formula"] == "2 * n + k"
    assert nodes_in(size) == ["x", "other", "sizes", "rows", "double", "aside", "fill", "join"]

    inner = explain(path, "f")
    assert [step["formula"] for step in inner["values"][0]["sizes"][0]["chain"]] == ["n"] * 3 + ["2 * n"] * 2
    assert inner["advice"]["shapes"] == ["x=<n>,m"]


def test_a_chain_goes_into_loops_and_a_body_is_explained_once(write_model, explain):
    path = write_model("""(float[n] x, int64 trips) => (y) {
        [repeat] y = Loop(trips, , x) <body = step (int64 i, bool go, float[?] before) => (again, after) {
            again = Identity(go)
            [negate] more = Neg(x)
            [append] after = Concat<axis = 0>(before, more)
        }>
    }""")
    unknowns = explain(path)["unknowns"]
    unknown, trips = unknowns[0], next(other for other in unknowns if other["cause"].endswith('input "trips"'))
    assert unknown["source"] == 'node "repeat" (Loop)'
    assert "starts as n and changes by n on each trip" in unknown["cause"]
    assert eval(unknown["bound"].replace(trips["name"], "4"), {"n": 3}) == 15
    (after,) = explain(path, "after")["values"]
    assert {"x", "negate", "append"} <= set(nodes_in(after["sizes"][0]))


@pytest.mark.parametrize(
    ("node", "bound"),
    [("NonZero(x)", "n * m"), ("Unique(x)", "n * m"), ("Compress<axis = 1>(x, mask)", "k"), ("TopK(x, count)", "m")],
)
def test_a_size_that_depends_on_the_data_has_its_node_and_bound(write_model, explain, node, bound):
    outputs = "t, where" if "TopK" in node else "t"
    inputs = "float[n, m] x, bool[k] mask, int64[1] count"
    found = explain(write_model(f"({inputs}) => (y) {{ [choose] {outputs} = {node}  [last] y = Neg(t) }}"))
    (unknown,) = found["unknowns"]
    assert (unknown["name"], unknown["bound"]) == ("?1", bound)
    assert unknown["cause"] == "depends on the data" + (' in input "count"' if "TopK" in node else "")
    assert '"choose"' in unknown["source"]
    assert nodes_in(found["values"][0]["sizes"][-1]) == ["choose", "last"]
    assert found["values"][0]["sizes"][-1]["formula"] == "?1"
    assert found["advice"]["remains"] == ["?1"]


def test_a_size_computed_in_floats_becomes_static_as_promised(write_model, explain):
    path = write_model("""(float[n] x) => (y) {
        s = Shape(x)  f = Cast<to = 1>(s)  r = Sqrt(f)  k = Cast<to = 7>(r)  y = ConstantOfShape(k) }""")
    assert explain(path)["advice"] == {"shapes": ["x=<n>"], "remains": []}
    assert explain(path, "--shape", "x=50")["values"][0]["type"] == "f32[7]"


@pytest.mark.parametrize(
    ("graph", "meaning"),
    [
        (IN_PAIRS, "n is even"),
        (IN_PAIRS.replace("2}", "3}").replace("m, 2", "m, 3"), "n is a multiple of 3"),
        ("(float[n] x) => (y) <int64 i = {2}> { y = Gather(x, i) }", "n is at least 3"),
        ("(float[n] x) => (y) <float[3] w = {1, 2, 3}> { y = Add(x, w) }", "n is 1 or 3"),
        ("(float[?] x) => (y) <float[2] w = {1, 2}> { y = MatMul(x, w) }", "x:0 is 2"),
    ],
)
def test_simple_requirements_are_put_in_words(write_model, explain, graph, meaning):
    assert meaning in [requirement["meaning"] for requirement in explain(write_model(graph))["requirements"]]


def test_shared_names_and_indices_are_requirements(write_model, explain):
    assert [r["condition"] for r in explain(write_model(SUBTRACT))["requirements"]] == ["a:0 == b:0"]
    path = write_model("(int64[n] i) => (y) { y = Gather(w, i) }", w=DENSE_WEIGHTS)
    assert [r["condition"] for r in explain(path)["requirements"]] == ["-8 <= each index < 8"]


@pytest.mark.parametrize(
    ("declared", "reason"),
    [
        ("float[n, 3]", None),
        ("float[anything, ?]", None),
        ("float[n, 4]", "axis 1 is 3, not 4"),
        ("float[1, 3]", "axis 0 is 2, not 1, when n = 2"),
        ("float[m, 3]", "axis 0 is 2, not 4, when n = 2 and m = 4"),
        ("float[n]", "the ranks differ"),
        ("int64[n, 3]", "the element types differ"),
    ],
)
def test_a_wrong_declared_type_is_pointed_out(write_model, explain, declared, reason):
    path = write_model(f"(float[n, 3] x, float[m] z) => (y) <{declared} t> {{ t = Neg(x)  y = Neg(t) }}")
    assert [(c["value"], c["reason"]) for c in explain(path)["contradictions"]] == ([("t", reason)] if reason else [])


def test_a_declared_size_that_a_requirement_makes_true_is_right(write_model, explain):
    path = write_model("(float[n, 2] a, float[m, 2] b) => (float[m, 4] y) { y = Concat<axis = 1>(a, b) }")
    found = explain(path)
    assert [r["condition"] for r in found["requirements"]] == ["n == m"]
    assert found["contradictions"] == []


def test_the_text_ir_and_executables_are_explained(write_model, cli, explain):
    tree = Path(__file__).parents[2] / "samples/tree_lstm.pir"
    assert explain(tree, "joined")["values"][0]["type"] == "f32[5, 2 * hidden, hidden]"
    assert "leaves is at least 1" in cli("explain", tree)

    cli("compile", write_model(IN_PAIRS), "-o", "model.pliant")
    found = explain("model.pliant")
    assert found["values"][0]["type"] == "f32[n // 2, 2]"
    assert found["requirements"][0]["source"] == 'node "pair_up" (Reshape)'
    assert "source model" in cli("explain", "model.pliant", "y")


def test_an_unknown_value_is_refused(write_model, cli):
    assert 'did you mean "unrelated"?' in cli("explain", write_model(RESHAPED), "related", status=2)


def test_the_memory_formula_is_what_a_run_needs(write_model, cli, tmp_path):
    cli("compile", write_model(DENSE, w=DENSE_WEIGHTS), "-o", "model.pliant")
    formulas = re.findall(r"^  (?:planned|outputs)  (.*)$", cli("inspect", "model.pliant"), re.MULTILINE)
    assert len(formulas) == 2
    for batch in (1, 33):
        needed = sum(eval(formula, {"batch": batch}) for formula in formulas)
        pliant.load(tmp_path / "model.pliant", memory_limit=needed).run([ramp(batch, 8)])
        with pytest.raises(pliant.LimitError):
            pliant.load(tmp_path / "model.pliant", memory_limit=needed - 1).run([ramp(batch, 8)])


AWKWARD_NAME = 'a"]; b\\ <i>&amp; \\N\n{é}\\'


@pytest.fixture
def awkward_loop(write_model):
    path = write_model(COUNT)
    model = onnx.load(path)
    model.graph.input[1].name = model.graph.node[0].input[2] = AWKWARD_NAME
    onnx.save(model, path)
    return path


def test_a_kernel_is_a_box_inside_its_loop(awkward_loop, cli, explain):
    text = cli("inspect", awkward_loop, "--dot")
    assert re.search(r'subgraph cluster\d+ \{\ngraph \[label="loop[^}]*subgraph cluster\d+ \{\n.*fused kernel', text)
    assert r'"input a\"]; b\\ <i>&amp;amp; \\N\\n{é}\\\nf32[1]"' in text
    assert explain(awkward_loop)["inputs"][1]["name"] == AWKWARD_NAME


def test_graphviz_shows_names_as_they_are(awkward_loop, cli):
    svg = subprocess.check_output(["dot", "-Tsvg"], input=cli("inspect", awkward_loop, "--dot"), text=True)
    texts = [element.text for element in ElementTree.fromstring(svg).findall(".//{*}text")]
    assert "input " + AWKWARD_NAME.replace("\n", "\\n") in texts
    assert np.isin(["fused kernel", "carried", "next"], texts).all()
