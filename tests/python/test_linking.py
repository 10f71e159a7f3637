"""Imports, exports, libraries and host functions."""

import gc
import platform
import re
import subprocess
import threading
import weakref

import numpy as np
import onnx
import pytest
from example_models import DENSE_WEIGHTS, ramp
from numpy.testing import assert_allclose, assert_array_equal

import pliant

OPSETS = 'opset_import: ["" : 21, "my" : 1, "ai.onnx.ml" : 3]'
CALLER = "(float[n, 8] x) => (y) { [call] t = my.Layer(x)  y = Neg(t) }"
LAYER = "(float[rows, 8] x) => (y) { p = MatMul(x, w)  y = Tanh(p) }"


@pytest.fixture
def write(tmp_path):
    """Writes NAME.onnx from a graph and any functions, or NAME.pir from the text IR."""

    def write_file(name, text, **initializers):
        if "@" in text:
            (tmp_path / f"{name}.pir").write_text(text)
            return tmp_path / f"{name}.pir"
        model = onnx.parser.parse_model(f"<ir_version: 10, {OPSETS}> graph {text}")
        model.graph.initializer.extend(onnx.numpy_helper.from_array(a, key) for key, a in initializers.items())
        onnx.save(model, tmp_path / f"{name}.onnx")
        return tmp_path / f"{name}.onnx"

    return write_file


def calling(inputs, output):
    """A model in the text IR that passes its inputs to the import f."""
    names = [f"%{name}" for name in "abc"[: len(inputs)]]
    ports = ", ".join(f"{name}: {type}" for name, type in zip(names, inputs, strict=True))
    return f"""import @f({ports}) -> (%y: {output})
        func @main({ports}) {{ %y: {output} = call @f({", ".join(names)})
            return %y }}"""


@pytest.mark.parametrize(("target", "code"), [("aarch64", ["neon"]), ("x86-64", ["avx2", "avx512"])])
def test_a_library_gets_code_only_for_the_target(write, cli, target, code):
    write("caller", CALLER), write("Layer", LAYER, w=DENSE_WEIGHTS)
    cli("compile", "caller.onnx", "--link", "Layer.onnx", "-o", "whole.pliant", "--target", target)
    assert re.findall(r"machine code .* for (\w+)", cli("inspect", "whole.pliant")) == code


@pytest.mark.parametrize(
    ("caller", "library", "named"),
    [
        ("caller.onnx", "foreign.pliant", 'the linked model "Layer"'),
        ("native.pliant", "foreign.pliant", 'the linked model "Layer"'),
        ("foreign_caller.pliant", "Layer.onnx", '"foreign_caller.pliant"'),
    ],
)
def test_the_notice_names_the_model_that_lacks_machine_code(write, cli, tmp_path, caller, library, named):
    write("caller", CALLER), write("Layer", LAYER, w=DENSE_WEIGHTS)
    other = "aarch64" if platform.machine() == "x86_64" else "x86-64"
    cli("compile", "caller.onnx", "-o", "native.pliant")
    cli("compile", "caller.onnx", "-o", "foreign_caller.pliant", "--target", other)
    cli("compile", "Layer.onnx", "-o", "foreign.pliant", "--target", other)
    command = ["pliant", "run", caller, "--link", f"Layer={library}", "--dim", "n=5"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    assert run.stderr.startswith(f"pliant: {named} has no machine code")


def test_a_library_is_bound_when_compiling_or_when_loading(write, cli, tmp_path):
    write("caller", CALLER), write("Layer", LAYER, w=DENSE_WEIGHTS)
    assert "my.Layer(input0: f32[n, 8])" in cli("compile", "caller.onnx", "-o", "open.pliant")
    cli("compile", "Layer.onnx", "-o", "dense.pliant")
    assert cli("compile", "caller.onnx", "--link", "Layer.onnx", "-o", "source.pliant") == ""
    assert cli("compile", "open.pliant", "--link", "Layer=dense.pliant", "-o", "late.pliant") == ""
    dense = pliant.load(tmp_path / "dense.pliant")
    models = [
        pliant.load(tmp_path / "source.pliant"),
        pliant.load(tmp_path / "late.pliant"),
        pliant.load(tmp_path / "open.pliant", link={"my.Layer": dense}),
        pliant.load(tmp_path / "caller.onnx", link=[pliant.load(tmp_path / "Layer.onnx")]),
        pliant.load(tmp_path / "caller.onnx", link=[tmp_path / "Layer.onnx"], optimize=False),
    ]
    assert models[0].outputs[0].shape == ("n", 20)
    for model in models:
        for x in (ramp(3, 8) / 30, ramp(0, 8), ramp(40, 8) / 300):
            assert_allclose(model.run([x])[0], -np.tanh(x @ DENSE_WEIGHTS), atol=1e-5, strict=True)

    models[3].save(tmp_path / "saved.pliant")
    assert (tmp_path / "saved.pliant").read_bytes() == (tmp_path / "source.pliant").read_bytes()
    assert "f32[5, 20]" in cli("run", "open.pliant", "--link", "Layer=dense.pliant", "--dim", "n=5")
    assert "to bind at load" in cli("inspect", "open.pliant")
    assert "linked to Layer.main" in cli("inspect", "late.pliant")
    assert "call_import my.Layer" in cli("inspect", "late.pliant", "--bytecode")


def test_every_missing_import_is_named(write, cli):
    write("model", "(float[n] x) => (y) { a = my.First(x)  b = my.Second(a)  y = my.Third(b) }")
    write("Second", "(float[n] x) => (y) { y = other.Fourth(x) }")
    error = cli("run", "model.onnx", "--link", "Second.onnx", status=1)
    assert [line.split("(")[0].strip() for line in error.splitlines()[1:-1]] == ["my.First", "my.Third", "other.Fourth"]


def test_a_name_that_two_libraries_export_is_refused(write):
    one, other = (write(name, "export func @f(%x: f32[n]) { return %x }") for name in ("one", "other"))
    with pytest.raises(pliant.UsageError, match=r'could be "f" of "one" or "f" of "other"'):
        pliant.load(write("model", calling(["f32[n]"], "f32[n]")), link=[one, other])


SAME = "(%x: f32[a]) { return %x }"
SUM = "(%x: f32[a], %y: f32[a]) { %z: f32[a] = map %x[i0] + %y[i0]\nreturn %z }"
TWICE = "(%x: f32[a]) { %y: f32[2 * a] = concat %x, %x axis 0\nreturn %y }"
TRANSPOSE = "(%x: f32[a, b]) { %y: f32[b, a] = view %x[i1, i0]\nreturn %y }"


def first(count):
    return f"(%x: f32[a]) {{ %y: f32[{count}] = view %x[i0]\nreturn %y }}"


@pytest.mark.parametrize(
    ("inputs", "output", "library", "message"),
    [
        (["i64[n]"], "f32[n]", SAME, "element types are i64 and f32"),
        (["f32[n]"], "f32[n, 1]", SAME, "ranks are 2 and 1"),
        (["sequence<f32[?]>"], "f32[?]", SAME, "only one is a sequence"),
        (["f32[n]"], "f32[n]", SUM, "passed 1 input.*takes 2"),
        (["f32[n]"], "f32[n]", "(%x: f32[a]) { return %x, %x }", "must give 1 output"),
        (["f32[3]"], "f32[?]", "(%x: f32[4]) { return %x }", "sizes 3 and 4"),
        (["f32[3]", "f32[4]"], "f32[?]", SUM, 'input "y".*axis 0'),
        (["f32[3]"], "f32[4]", SAME, "axis 0 does not have the size"),
        (["f32[n]"], "f32[n]", TWICE, "axis 0 does not have the size"),
        (["f32[n]"], "f32[n + 1]", SAME, "axis 0 does not have the size"),
        (["f32[a, b]"], "f32[a, b]", TRANSPOSE, "axis 0 does not have the size"),
        (["f32[n]"], "f32[n // 2]", SAME, "axis 0 does not have the size"),
        (["f32[n]"], "f32[n * n]", SAME, "axis 0 does not have the size"),
        (["f32[n]"], "f32[n // 2 + 1]", first("a // 2"), "axis 0 does not have the size"),
        (["f32[n]"], "f32[min(n, 8) + 1]", first("min(a, 8)"), "axis 0 does not have the size"),
    ],
)
def test_a_signature_that_cannot_fit_is_refused_when_binding(write, inputs, output, library, message):
    with pytest.raises(pliant.ModelError, match=f'cannot link "f": .*{message}.*\n  imported as f.*\n  exported as f'):
        pliant.load(write("model", calling(inputs, output)), link=[write("f", f"func @main{library}")])


@pytest.mark.parametrize(
    ("inputs", "output", "library", "good", "result", "bad", "message"),
    [
        (["f32[n]", "f32[m]"], "f32[m]", SUM, [(3,), (3,)], (3,), [(3,), (9,)], 'the size "a" is 3'),
        (["f32[n]"], "f32[n]", "(%x: f32[4]) { return %x }", [(4,)], (4,), [(2,)], "must have size 4, not 2"),
        (["f32[n]"], "f32[6]", TWICE, [(3,)], (6,), [(1,)], "must have size 6, not 2"),
        (["f32[n]"], "f32[n + n]", TWICE, [(3,)], (6,), None, None),
        (["f32[n]"], "f32[n]", first("11 * (a // 11)"), [(22,)], (22,), [(23,)], "23"),
        (["f32[n]"], "f32[n]", first("min(a, 20000)"), [(3,)], (3,), [(20001,)], "20001"),
        (["f32[n]"], "f32[(n + 1) // 2]", first("a // 2"), [(4,)], (2,), [(5,)], "3"),
        (["f32[n]"], "f32[n - n // 2]", first("(a + 1) // 2"), [(5,)], (3,), None, None),
        (["f32[b, a]"], "f32[a, b]", TRANSPOSE, [(2, 3)], (3, 2), None, None),
        (["f32[n]"], "f32[n]", "(%x: f32[a in [1, 4]]) { return %x }", [(4,)], (4,), [(5,)], "from 1 to 4"),
        (
            ["f32[n]", "f32[m]"],
            "f32[n]",
            "(%x: f32[a], %y: f32[2 * a]) { return %x }",
            [(2,), (4,)],
            (2,),
            [(2,), (3,)],
            'input "y": expected size 4 on axis 0, found 3',
        ),
    ],
)
def test_what_binding_cannot_decide_is_checked_by_the_call(write, inputs, output, library, good, result, bad, message):
    model = pliant.load(write("model", calling(inputs, output)), link=[write("f", f"func @main{library}")])
    if bad:
        with pytest.raises(pliant.RunError, match=message):
            model.run([ramp(*shape) for shape in bad])
    assert model.run([ramp(*shape) for shape in good])[0].shape == result


def test_inputs_that_a_call_leaves_out_take_their_defaults(write):
    inputs = "float[n] x, float[1] scale, float[1] shift"
    body = "{ t = Mul(x, scale)  y = Add(t, shift) }"
    library = write("Layer", f"({inputs}) => (y) {body}", scale=np.float32([2]), shift=np.float32([1]))
    caller = write("model", "(float[n] x, float[1] k) => (a, b) { a = my.Layer(x)  b = my.Layer(x, , k) }")
    a, b = pliant.load(caller, link=[library]).run([ramp(3), np.float32([10])])
    assert a.tolist() == [1, 3, 5]
    assert b.tolist() == [10, 12, 14]


def test_each_library_keeps_its_own_strings(write):
    def encoder(keys, values):
        return f'ai.onnx.ml.LabelEncoder<keys_strings = {keys}, values_strings = {values}, default_string = "?">'

    inner, outer = encoder('["a", "b", "c"]', '["x", "y", "z"]'), encoder('["z", "y", "?"]', '["c", "b", "none"]')
    library = write("Layer", f"(string[n] x) => (y) {{ y = {inner}(x) }}")
    caller = write("model", f"(string[n] x) => (t, y) {{ t = my.Layer(x)  y = {outer}(t) }}")
    t, y = pliant.load(caller, link=[library]).run([np.array(["c", "a", "q", "b"])])
    assert t.tolist() == ["z", "x", "?", "y"]
    assert y.tolist() == ["c", "?", "none", "b"]


def parity(name, other, at_zero):
    return f"""import @{other}(%k: i64[]) -> (%y: bool[])
        func @{name}(%k: i64[]) {{
          k = read %k
          %y: bool[] = if eq(k, 0) {{
            %last: bool[] = constant [{at_zero}]
            yield %last
          }} else {{
            %less: i64[] = scalars k - 1
            %rest: bool[] = call @{other}(%less)
            yield %rest
          }}
          return %y
        }}"""


@pytest.mark.unsanitized  # A million calls take too long.
def test_recursion_is_deep_also_between_modules_and_has_a_limit(write):
    model = pliant.load(write("a", parity("even", "odd", "true")), link=[write("b", parity("odd", "even", "false"))])
    assert [bool(model.run([np.int64(k)])[0]) for k in (0, 7, 100_000)] == [True, False, True]
    with pytest.raises(pliant.LimitError, match="nested past the limit of 1000000"):
        model.run([np.int64(-1)])
    assert not model.run([np.int64(3)])[0]


FUNCTIONS = f"""(float[n, 2] x) => (y) {{ y = my.Grow<by = 5.0>(x) }}
    <domain: "my", {OPSETS}> Grow <by: float = 3.0> (a) => (b) {{
        k = Constant<value_float: float = @by>()  b = Mul(a, k) }}
    <domain: "my", {OPSETS}> Flip (int32[k] a) => (b) {{ b = Neg(a) }}
    <domain: "my", {OPSETS}> Untyped (a) => (b) {{ b = Neg(a) }}"""


def test_the_functions_of_a_model_are_exported_on_request(write, cli, tmp_path):
    onnx.save(onnx.parser.parse_model(f"<ir_version: 10, {OPSETS}> whole {FUNCTIONS}"), tmp_path / "m.onnx")
    cli("compile", "m.onnx", "--export", "Grow", "--export", "my.Flip", "-o", "m.pliant")
    path = tmp_path / "m.pliant"
    assert pliant.load(path).exports == ("whole", "my.Grow", "my.Flip")
    assert_array_equal(pliant.load(path).run([ramp(3, 2)])[0], 5 * ramp(3, 2))
    assert_array_equal(pliant.load(path, entry="Grow").run([ramp(4, 2)])[0], 3 * ramp(4, 2))
    assert "i32[7]" in cli("run", path, "--entry", "Flip", "--dim", "k=7")

    caller = write("caller", "(int32[n] x) => (y) { y = my.Flip(x) }")
    assert pliant.load(caller, link=[path]).run([np.int32([1, -2])])[0].tolist() == [-1, 2]
    assert "no call gives the type" in cli("inspect", "m.onnx", "--export", "Untyped", status=1)
    assert "my.Grow, my.Flip, my.Untyped" in cli("inspect", "m.onnx", "--export", "Absent", status=2)
    assert "exports whole, my.Grow, my.Flip" in cli("run", path, "--entry", "Absent", status=2)


def test_an_export_can_call_the_model(write):
    path = write("m", f"func @main{TWICE}\nexport func @f(%x: f32[n]) {{ %y: f32[2 * n] = call @main(%x)\nreturn %y }}")
    assert pliant.load(path, entry="f").run([ramp(2)])[0].tolist() == [0, 1, 0, 1]


def test_a_host_function_gets_attributes_and_arrays_that_it_may_keep(write):
    node = 'my.Op<a = 1.5, b = 2, c = "text", d = [1, 2], e = ["u", "v"]>'
    path = write("m", f"(float[n] x) => (y, k, x) <int64[] k> {{ t = Neg(x)  y, k = {node}(t, , x) }}")
    calls = []

    def op(t, absent, x, **attributes):
        calls.append((t, absent, {name: np.asarray(value).tolist() for name, value in attributes.items()}))
        x.fill(7)
        return (t * 2)[::-1], np.int64(len(calls))

    model = pliant.load(path, functions={"my.Op": op})
    for count, x in enumerate([ramp(3), ramp(3) + 10], 1):
        y, k, same = model.run([x.copy()])
        assert (y.tolist(), k, same.tolist()) == ((-2 * x)[::-1].tolist(), count, x.tolist())
    assert calls[0][0].tolist() == [0, -1, -2]
    assert calls[0][1:] == (None, {"a": 1.5, "b": 2, "c": "text", "d": [1, 2], "e": ["u", "v"]})


def test_calls_in_an_unrolled_recurrence_keep_their_order_and_their_names(write):
    steps = " ".join(
        f"h{i + 1} = my.{'Other' if i == 70 else 'Step'}(t{i})  t{i + 1} = Neg(h{i + 1})" for i in range(99)
    )
    path = write("m", f"(float[2] t0) => (t99) <{', '.join(f'float[2] h{i + 1}' for i in range(99))}> {{ {steps} }}")
    model = pliant.load(path, functions={"Step": lambda x: -x - 1, "Other": lambda x: -2 * x})
    assert model.run([ramp(2)])[0].tolist() == [168, 170]


def test_a_result_may_change_its_size_from_trip_to_trip(write):
    path = write(
        "m",
        """(float[n] x, int64 trips) => (y) {
        y = Loop(trips, , x) <body = step (int64 i, bool go, float[?] before) => (again, after) {
            again = Identity(go)  after = my.Evens(before) }> }""",
    )
    model = pliant.load(path, functions={"Evens": lambda x: x[::2]})
    assert model.run([ramp(20), np.int64(3)])[0].tolist() == [0, 8, 16]


def test_attributes_that_cannot_be_passed_are_refused(write):
    with pytest.raises(pliant.ModelError, match="attribute a, and only a host function"):
        pliant.load(write("m", "(float[n] x) => (y) { y = my.f<a = 1>(x) }"), link=[write("f", f"func @f{SAME}")])
    with pytest.raises(pliant.UnsupportedError, match="attribute g has type GRAPH"):
        pliant.load(write("m", "(float[n] x) => (y) { y = my.f<g = body () => (z) { z = Neg(x) }>(x) }"))


def test_a_host_function_takes_and_gives_strings_and_sequences(write):
    path = write("m", "(string[n] x) => (seq(string[?]) parts, k) { parts = my.Split(x)  k = my.Count(parts) }")
    model = onnx.load(path)
    model.graph.output[1].CopyFrom(onnx.helper.make_tensor_value_info("k", onnx.TensorProto.INT64, [None]))
    onnx.save(model, path)
    functions = {
        "Split": lambda texts: [np.array(text.split()) for text in texts],
        "Count": lambda parts: np.int64([len(part) for part in parts]),
    }
    parts, counts = pliant.load(path, functions=functions).run([np.array(["a b", "c"])])
    assert [part.tolist() for part in parts] == [["a", "b"], ["c"]]
    assert counts.tolist() == [2, 1]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (lambda x: 1 / 0, "my.Layer failed: ZeroDivisionError: division by zero"),
        (lambda x: x[1:], "expected size 3 on axis 0, found 2"),
        (lambda x: x[:, :2], "axis 1 must have size 8, not 2"),
        (lambda x: x[0], "rank must be 2, not 1"),
        (lambda x: x.astype(float), r"must be f32\[n, 8\], but is float64"),
        (lambda x: None, "found none"),
        (lambda x: (x, x), r"expected 1 result\(s\), found 2"),
    ],
)
def test_the_fault_of_a_host_function_is_the_runs_error(write, fault, message):
    path = write("m", CALLER.replace("{", "<float[n, 8] t> {", 1))
    behaviours = [np.copy, fault]
    model = pliant.load(path, functions={"my.Layer": lambda x: behaviours.pop()(x)})
    with pytest.raises(pliant.RunError, match=f'node "call" .*{message}') as raised:
        model.run([ramp(3, 8)])
    assert isinstance(raised.value.__cause__, ZeroDivisionError) == ("Zero" in message)
    assert_array_equal(model.run([ramp(3, 8)])[0], -ramp(3, 8))


def test_an_interrupt_in_a_host_function_stays_an_interrupt(write):
    def interrupt(x):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        pliant.load(write("m", CALLER), functions={"Layer": interrupt}).run([ramp(1, 8)])


def test_a_host_function_may_run_its_own_model_on_many_threads(write):
    def layer(x):
        return x if len(x) == 1 else np.vstack([x[:1], -model.run([x[1:]])[0]])

    model = pliant.load(write("m", CALLER), functions={"Layer": layer})
    results = {}
    threads = [threading.Thread(target=lambda n=n: results.update({n: model.run([ramp(n, 8)])})) for n in (5, 20, 30)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    for n in (5, 20, 30):
        assert_array_equal(results[n][0], -ramp(n, 8))


def test_a_model_holds_its_functions_and_a_saved_one_needs_them_again(write, tmp_path):
    def layer(x):
        return x + 1

    model, watch = pliant.load(write("m", CALLER), functions={"Layer": layer}), weakref.ref(layer)
    del layer
    assert model.run([ramp(1, 8)])[0][0, 0] == -1
    model.save(tmp_path / "m.pliant")
    del model
    gc.collect()
    assert watch() is None
    with pytest.raises(pliant.UnsupportedError, match=r"missing:\n  my\.Layer"):
        pliant.load(tmp_path / "m.pliant")
    assert pliant.load(tmp_path / "m.pliant", functions={"Layer": np.square}).run([ramp(1, 8)])[0][0, 3] == -9


@pytest.mark.parametrize(
    "options", [{"link": "a.onnx"}, {"link": [3]}, {"functions": {"Layer": 3}}, {"functions": [abs]}, {"export": "f"}]
)
def test_options_of_the_wrong_kind_are_refused(write, options):
    with pytest.raises(pliant.UsageError):
        pliant.load(write("m", CALLER), **options)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("import @f(%x: f32[n])\nfunc @main() { return }", "2:1: expected '->'"),
        ("import @f() -> ()\n", "2:1: expected 'func'"),
        ("import @f() -> ()\nfunc @f() { return }", "2:7: @f is already defined"),
        ("import @f() -> (%y: f32[...{1, 2}])\nfunc @g() { return }", "1:1: an output of an import has one rank"),
        ("import @f(%x: f32[2]) -> ()\nfunc @g(%x: f32[3]) {\n call @f(%x)\nreturn }", r"3:2: call: expected f32\[2\]"),
    ],
)
def test_a_faulty_import_is_refused_with_its_place(write, text, message):
    with pytest.raises(pliant.ModelError, match=message):
        pliant.load(write("m", text))


def test_a_run_at_the_memory_limit_calls_a_host_function_once(write):
    graph = """(float[n, 8] x, int64[2] shape) => (y) {
        p = MatMul(x, w)  total = ReduceSum(p)  t = my.Note(total)  y = Expand(t, shape)
    }"""
    calls, path = [], write("model", graph, w=np.ones((8, 256), np.float32))
    model = pliant.load(path, functions={"Note": lambda total: calls.append(total.item()) or total}, memory_limit=2**20)
    model.run([np.ones((800, 8), np.float32), np.array([1, 1])])
    # This output fits only without the memory of the first run, and the next does not fit at all.
    assert (model.run([np.ones((1, 8), np.float32), np.array([800, 256])])[0] == 2048).all()
    with pytest.raises(pliant.LimitError):
        model.run([np.ones((2, 8), np.float32), np.array([8000, 256])])
    assert calls == [800 * 2048, 2048, 2 * 2048]
