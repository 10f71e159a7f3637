"""What a model has besides its operators: ports, initializers, functions and files."""

import numpy as np
import onnx
import pytest
from harness import assert_same, check, floats, ints, load, normal, opsets, parse
from onnx import helper, numpy_helper

import pliant


def with_functions(graph, *functions):
    model = parse(graph)
    model.opset_import.append(helper.make_opsetid("local", 1))
    header = '<domain: "local", opset_import: ["" : 21, "local" : 1]>'
    model.functions.extend(onnx.parser.parse_function(f"{header} {text}") for text in functions)
    return model


def test_every_operator_of_the_standard_is_known():
    """Unsupported operators are listed before anything else is looked at, so these nodes need no operands."""
    schemas = [s for s in onnx.defs.get_all_schemas_with_history() if s.domain == ""]
    missing = set()
    for opset in range(1, onnx.defs.onnx_opset_version() + 1):
        nodes = [helper.make_node(s.name, [], [s.name]) for s in schemas if s.since_version == opset]
        nodes.append(helper.make_node("Invented", [], ["y"]))
        with pytest.raises(pliant.Error, match="operators are not supported") as refusal:
            load(helper.make_model(helper.make_graph(nodes, "all", [], []), opset_imports=opsets(opset)))
        missing |= {line.split(",")[0].strip() for line in str(refusal.value).splitlines()[1:]}
    assert missing == {"Invented", "ImageDecoder"}


def test_outputs_may_be_inputs_constants_and_repeats():
    compiled = load(parse("(float[n] x) => (x, k, y, y, z) { y = Neg(x)  z = Identity(k) }", k=normal(2)))
    for x in (normal(3), normal(0), normal(3)):
        outputs = compiled.run([x.copy()])
        assert_same(outputs, [x, normal(2), -x, -x, normal(2)])
        for output in outputs:
            if output.flags.writeable:
                output.fill(9)


def test_declared_shapes_of_results_are_not_trusted():
    compiled = load(parse("(float[n, m] x) => (float[7] y) <float[n, n] t> { t = Transpose(x)  y = Neg(t) }"))
    assert_same(compiled.run([normal(2, 3)]), [-normal(2, 3).T])


@pytest.mark.parametrize("name", ["?", "-1", "None"])
def test_a_name_for_any_unknown_size_ties_no_axes(name):
    model = parse("(float[n, n] x) => (y) { y = Neg(x) }")
    for size in model.graph.input[0].type.tensor_type.shape.dim:
        size.dim_param = name
    check(model, {"x": normal(2, 3)})


def test_a_default_is_no_constant():
    model = parse("(float[n, m] x, int64[k] shape) => (y) { y = Reshape(x, shape) }", shape=ints(-1))
    check(model, {"x": normal(2, 3)}, {"x": normal(2, 3), "shape": ints(3, 1, 2)})


@pytest.mark.parametrize("indices", [ints(1, 5), ints([0, 1], [1, 2])])
@pytest.mark.parametrize("inputs", ["", "float[2, 3] w"])
def test_sparse_initializers(indices, inputs):
    model = parse(f"({inputs}) => (y) {{ y = Neg(w) }}")
    parts = numpy_helper.from_array(floats(4, 5), "w"), numpy_helper.from_array(indices)
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(*parts, [2, 3]))
    assert_same(load(model).run({}), [floats([0, -4, 0], [0, 0, -5])])


def test_functions_pass_on_attributes_defaults_and_omitted_inputs():
    model = with_functions(
        '(float[n] x, float high) => (y, z) { y = local.leak<a=0.5>(x)  z = local.cut(x, "", high) }',
        "leak <a: float = 2.0> (x) => (y) { y = LeakyRelu<alpha: float = @a>(x) }",
        "cut (x, low, high) => (y) { t = Clip(x, low, high)  y = local.leak(t) }",
    )
    assert_same(load(model).run([floats(-1, 3), np.float32(2)]), [floats(-0.5, 3), floats(-2, 2)])


@pytest.mark.parametrize(
    ("nodes", "message"),
    [
        ("y = local.again(x)", "calls itself"),
        ("y = local.again<depth=1>(x)", "no attribute depth"),
        ("y = Neg(z)  z = Neg(y)", "has a cycle"),
        ("y = Neg(x)  y = Abs(x)", "made twice"),
        ("y = Neg(x)  x = Constant<value_float=1.0>()", '"x" is an input or an initializer, and is made again'),
        ("y = LeakyRelu<alpha: float = @a>(x)", "refers to a, but is in no function"),
        ('y = Concat<axis=0>(x, "")', "input 1 is required"),
        ("y = And(x, x)", r"input 0 \(A\) to be of type bool, found f32"),
        ("y = SequenceLength(x)", "to be a sequence"),
        ("y = Neg(w)", '"w" is used, but'),
        ("y = Neg(x, x)", "at most 1 inputs, found 2"),
    ],
)
def test_broken_graphs(nodes, message):
    with pytest.raises(pliant.Error, match=message):
        load(with_functions(f"(float[n] x) => (y) {{ {nodes} }}", "again (x) => (y) { y = local.again(x) }"))


def test_a_name_with_two_meanings_is_refused():
    model = with_functions("() => (y) { y = local.f(w) }", *["f (x) => (y) { y = Neg(x) }"] * 2)
    model.graph.initializer.extend([numpy_helper.from_array(floats(1), "w")] * 2)
    assert_same(load(model).run([]), [floats(-1)])
    model.graph.initializer[1].raw_data = floats(2).tobytes()
    with pytest.raises(pliant.ModelError, match='initializers are named "w"'):
        load(model)
    model.functions[1].node[0].op_type = "Abs"
    with pytest.raises(pliant.ModelError, match='two functions of the domain "local" are named "f"'):
        load(model)


def test_a_subgraph_cannot_yield_an_input_that_the_call_left_out():
    arms = "then_branch = g () => (x) {}, else_branch = g () => (x) {}"
    model = with_functions("(bool c) => (y) { y = local.f(c) }", f"f (c, x) => (y) {{ y = If(c) <{arms}> }}")
    with pytest.raises(pliant.ModelError, match='"x" is an input that the call leaves out'):
        load(model)


def test_the_highest_opset_of_a_domain_counts():
    model = parse("(float[1, 2, 2] x) => (y) { y = Softmax(x) }", opset=13)
    model.opset_import.append(helper.make_opsetid("ai.onnx", 11))
    assert_same(load(model).run([np.zeros((1, 2, 2), np.float32)]), [np.full((1, 2, 2), 0.5, np.float32)])


def test_a_type_that_a_later_version_adds_will_do():
    assert_same(load(parse("(int64[n] x) => (y) { y = Relu(x) }", opset=9)).run([ints(-1, 2)]), [ints(0, 2)])


@pytest.fixture
def load_external(tmp_path):
    """Loads a model in a folder of its own, whose three weights are at a location. Both folders have weights.bin."""
    folder = tmp_path / "model"
    folder.mkdir()
    for place in (tmp_path, folder):
        floats(0, 1, 2, 3).tofile(place / "weights.bin")

    def load_with(location, offset):
        model = parse("() => (y) { y = Neg(w) }", w=normal(3))
        onnx.external_data_helper.set_external_data(model.graph.initializer[0], location.format(tmp_path), offset)
        model.graph.initializer[0].ClearField("raw_data")
        (folder / "model.onnx").write_bytes(model.SerializeToString())
        return pliant.load(folder / "model.onnx")

    return load_with


def test_external_data(load_external):
    assert_same(load_external("weights.bin", 4).run([]), [floats(-1, -2, -3)])


@pytest.mark.parametrize(
    ("location", "offset", "message"),
    [
        ("../weights.bin", 0, "within the model's folder"),
        ("inner/../../weights.bin", 0, "within the model's folder"),
        ("{}/weights.bin", 0, "within the model's folder"),
        ("other.bin", 0, "external data is missing"),
        ("weights.bin", 8, "cut short"),
    ],
)
def test_bad_external_data(load_external, location, offset, message):
    with pytest.raises(pliant.Error, match=message):
        load_external(location, offset)


@pytest.mark.parametrize(
    ("text", "cause"),
    [("<!DOCTYPE html><title>Sign in</title>", "HTML page"), ("version https://git-lfs.github.com/spec/v1", "Git LFS")],
)
def test_a_placeholder_is_not_taken_for_the_few_weights_that_it_could_hold(load_external, tmp_path, text, cause):
    (tmp_path / "model" / "weights.bin").write_text(text)
    with pytest.raises(pliant.FileError, match=cause):
        load_external("weights.bin", 0)


def test_external_data_may_be_linked_only_as_a_cache_links_it(load_external, tmp_path):
    folder = tmp_path / "model"
    (folder / "link.bin").symlink_to(tmp_path / "weights.bin")
    with pytest.raises(pliant.Error, match="is a link to"):
        load_external("link.bin", 4)
    (folder / "model.onnx").rename(tmp_path / "blob")
    (folder / "model.onnx").symlink_to(tmp_path / "blob")
    assert_same(pliant.load(folder / "model.onnx").run([]), [floats(-1, -2, -3)])
