"""Past each limit of docs/limits.md comes a refusal that names it, from a process with little memory and CPU time."""

import io
import json
import resource
import struct
import zipfile

import numpy as np
import onnx
import pytest
from onnx import helper

pytestmark = pytest.mark.unsanitized  # A sanitizer needs more memory than the cap allows.

CAPS = {resource.RLIMIT_DATA: 1 << 30, resource.RLIMIT_CPU: 20, resource.RLIMIT_STACK: 8 << 20}
DEEP = 100_000


@pytest.fixture
def capped(cli, tmp_path):
    """Runs `pliant` under the caps, on files with the given contents."""

    def set_caps():
        for kind, cap in CAPS.items():
            resource.setrlimit(kind, (cap, cap))

    def run(*arguments, files, status=1):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return cli(*arguments, status=status, preexec_fn=set_caps)

    return run


def cases(table):
    return pytest.mark.parametrize(("make", "message"), table.values(), ids=table)


def onnx_model(nodes, functions="", inputs="float[n] x"):
    opsets = 'opset_import: ["" : 21, "own" : 1]'
    text = f"<ir_version: 10, {opsets}> graph ({inputs}) => (float[] y) <bool yes = {{1}}> {{ {nodes} }}"
    return onnx.parser.parse_model(text + "".join(f'<domain: "own", {opsets}> {body}' for body in functions))


def calls(depth, body):
    """Each function has `body`, in which NEXT is the one below it."""
    functions = [f"f{i} (x, c) => (y) {{ {body.replace('NEXT', f'own.f{i + 1}')} }}" for i in range(depth)]
    last = f"f{depth} (x, c) => (y) {{ y = Neg(x) }}"
    return onnx_model("y = own.f0(x, yes)", [*functions, last])


def branches(depth, innermost):
    """Nested If nodes on `c`."""
    for level in range(depth):
        arms = f"then_branch = a () => (y{level}) {{ {innermost.replace('y =', f'y{level} =', 1)} }}"
        innermost = f"y = If(c) <{arms}, else_branch = b () => (z{level}) {{ z{level} = Neg(x) }}>"
    return innermost


def loops(depth, innermost):
    for level in range(depth):
        nodes = innermost.replace("y =", f"y{level} =", 1)
        body = f"b (int64 i{level}, bool c{level}) => (c{level}, y{level}) {{ {nodes} }}"
        innermost = f"y = Loop(n, c) <body = {body}>"
    return "n = Size(x) " + innermost


def nested_graphs(depth):
    """As bytes, since protobuf's Python refuses to hold them."""

    def field(number, content):
        size, length = len(content), bytearray()
        while size > 127:
            length.append(size & 127 | 128)
            size >>= 7
        return bytes([number << 3 | 2, *length, size]) + content

    graph = b""
    for _ in range(depth):
        graph = field(1, field(5, field(6, graph)))
    return field(7, graph)


def chain(count, step):
    """Each step makes the vector NEW from OLD. The sizes of x and z are unrelated."""
    steps = " ".join(step.replace("OLD", f"v{i}").replace("NEW", f"v{i + 1}") for i in range(count))
    return onnx_model(f"v0 = Identity(x) {steps} y = Identity(v{count})", inputs="float[n] x, float[k] z")


def sparse(*shape):
    model = onnx_model("y = Add(x, w)")
    values, indices = (onnx.numpy_helper.from_array(np.zeros(0, dtype), "w") for dtype in (np.float32, np.int64))
    model.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, shape))
    return model


def image_node(node, inputs=""):
    return lambda: onnx_model(node, inputs="float[n, c, h, w] x" + inputs)


ONNX = {
    "rank": (lambda: onnx_model("y = Neg(x)", inputs=f"float{[1] * 17} x"), "rank 17 is past the limit of 16"),
    "rank of a result": (lambda: onnx_model("y = Reshape(x, s)", inputs="float[n] x, int64[17] s"), "limit of 16"),
    "elements": (lambda: sparse(1 << 30, 1 << 30), "past the limit of 2^48 elements"),
    "sparse": (lambda: sparse(1 << 33), "as a dense one, past the limit of 2147483648 bytes"),
    "nested graphs": (lambda: nested_graphs(2000), "nested more than 100 graphs deep"),
    "nested calls": (lambda: calls(1000, "y = NEXT(x, c)"), "calls are nested past the limit of 64"),
    "recursion": (lambda: calls(1, "y = own.f0(x, c)"), "calls itself"),
    "graphs in calls": (
        lambda: calls(60, branches(25, "y = NEXT(x, c)")),
        "and calls are nested past the limit of 200",
    ),
    "loops in calls": (
        lambda: calls(60, loops(25, "y = NEXT(x, c)")),
        "loops and branches are nested past the limit of 100",
    ),
    "doubling calls": (lambda: calls(40, "t = NEXT(x, c) y = NEXT(t, c)"), "past the limit of 2000000 nodes"),
    "factors of a size": (lambda: chain(60, "sNEW = Shape(OLD) NEW = Tile(OLD, sNEW)"), "of 256 factors"),
    "integers read": (
        lambda: onnx_model("y = Reshape(x, s)", inputs="float[n] x, int64[1000000000] s"),
        "at most 4096",
    ),
    "window": (image_node("y = MaxPool<kernel_shape = [1, 1], strides = [1, 2147483648]>(x)"), "to 2147483647"),
    "block": (image_node("y = DepthToSpace<blocksize = 16777217>(x)"), "from 1 to 16777216"),
    "samples": (
        image_node("y = RoiAlign<sampling_ratio = 1025>(x, r, i)", ", float[k, 4] r, int64[k] i"),
        "from 0 to 1024",
    ),
    "taps": (
        lambda: onnx_model("y = GridSample(x, g)", inputs=f"float{[2] * 11} x, float{[2] * 10 + [9]} g"),
        "at most 256 elements",
    ),
    "pattern": (
        lambda: onnx_model(f'y = RegexFullMatch<pattern = "{"(" * DEEP}">(x)', inputs="string[n] x"),
        "longer than 2000 bytes",
    ),
    "states of a pattern": (
        lambda: onnx_model('y = RegexFullMatch<pattern = "((a{999}){999}){999}">(x)', inputs="string[n] x"),
        "more than 200000 states",
    ),
}


@cases(ONNX)
def test_onnx(capped, make, message):
    model = make()
    content = model if isinstance(model, bytes) else model.SerializeToString()
    assert message in capped("run", "model.onnx", files={"model.onnx": content})


def test_the_size_of_an_onnx_file(capped, tmp_path):
    with open(tmp_path / "model.onnx", "wb") as file:
        file.write(b"\x08\x0a")
        file.truncate(1 << 31)
    assert "at most 2 GiB" in capped("run", "model.onnx", files={})


def function(nodes, inputs="%x: f32[n]"):
    return f"func @main({inputs}) {{\n{nodes}\nreturn %y\n}}"


def mapped(expression):
    return function(f"%y: f32[n] = map {expression}")


def sum_of_inputs(count):
    terms = " + ".join(f"%x{i}[i0]" for i in range(count))
    return function(f"%y: f32[n] = map {terms}", ", ".join(f"%x{i}: f32[n]" for i in range(count)))


def nested_sums(depth):
    position = " + ".join(f"i{i}" for i in range(depth))
    return mapped("".join(f"reduce_sum(i{i} < n, " for i in range(1, depth)) + f"%x[{position}]" + ")" * (depth - 1))


def balanced_sum(first, end):
    middle = (first + end) // 2
    return (
        f"%x[i0] * {first}.5" if middle == first else f"({balanced_sum(first, middle)} + {balanced_sum(middle, end)})"
    )


TEXT = {
    "rank": (lambda: function("", f"%y: f32{[1] * 17}"), "rank 17 is past the limit of 16"),
    "regions": (lambda: function("if n {" * DEEP), "regions are nested past the limit of 100"),
    "brackets": (lambda: mapped("(" * DEEP), "nested past the limit of 256"),
    "operations": (lambda: mapped("%x[i0]" + " + 1" * DEEP), "deeper than the limit of 1024"),
    "terms": (
        lambda: function("let a0 = n + 1\n" + "".join(f"let a{i + 1} = a{i} * a{i}\n" for i in range(60))),
        "past the limit of 4096 terms",
    ),
    "views": (
        lambda: function("".join(f"%v{i + 1}: f32[n] = view %v{i}[i0]\n" for i in range(DEEP)), "%v0: f32[n]"),
        "views of views are past the limit of 64",
    ),
    "arguments of a kernel": (lambda: sum_of_inputs(200), "past the limits of 128 and 65536"),
    "steps of a kernel": (lambda: mapped(balanced_sum(0, 30_000)), "past the limits of 128 and 65536"),
    "loops of a kernel": (lambda: nested_sums(100), "nested more than 64 deep"),
    "calls of a run": (lambda: function("%y: f32[n] = call @main(%x)"), "nested past the limit of 1000000"),
    "elements of a run": (lambda: function(f"%y: f32[n, {1 << 30}, {1 << 30}] = map 1"), "past the limit of 2^48"),
    "memory of the system": (lambda: function(f"%y: f32[n, {1 << 38}] = map 1"), "cannot allocate"),
}


@cases(TEXT)
def test_text(capped, make, message):
    assert message in capped("run", "model.pir", files={"model.pir": make()})


def zipped(entries, method=zipfile.ZIP_DEFLATED):
    """An entry that is a number is that many zeros."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", method, compresslevel=1) as archive:
        for name, entry in entries.items():
            archive.writestr(name, bytes(entry) if isinstance(entry, int) else entry)
    return content.getvalue()


def declaring(size, archive):
    """The same archive, whose last entry claims to unpack to `size` bytes."""
    at = archive.rindex(b"PK\x01\x02") + 24
    return archive[:at] + struct.pack("<I", size) + archive[at + 4 :]


def text_in_pickle(text):
    return b"X" + struct.pack("<I", len(text)) + text.encode()


def script(body="return x", parameters="x: Tensor", more="", state=b"N"):
    """A TorchScript archive. Its module has the attribute `a`, which is pickled in `state`."""
    code = f"class M(Module):\n  def forward(self: __torch__.M, {parameters}) -> Tensor:\n"
    code += "".join(f"    {line}\n" for line in body.splitlines()) + more
    module = b"\x80\x02c__torch__\nM\n)\x81}" + text_in_pickle("a") + state + b"sb."
    return zipped({"m/constants.pkl": b"\x80\x02).", "m/data.pkl": module, "m/code/__torch__.py": code})


def doubling(definition, last, depth=60):
    return "".join(definition.replace("THIS", f"d{i}").replace("NEXT", f"__torch__.d{i + 1}") for i in range(depth)) + (
        last.replace("THIS", f"d{depth}")
    )


def tuples_of(leaf):
    more = doubling("class THIS(NamedTuple):\n  a : NEXT\n  b : NEXT\n", f"class THIS(NamedTuple):\n  {leaf}\n")
    return script(parameters="x: Tensor, t: __torch__.d0", more=more)


def exported(model):
    configs = {f"m/data/{kind}/model_{kind}_config.json": "{}" for kind in ("weights", "constants")}
    return zipped({**configs, "m/models/model.json": model})


def nested_arguments(depth):
    graph = {"schema_version": {"major": 8}, "graph_module": {"graph": {"inputs": ["ARGUMENT"]}}}
    return exported(json.dumps(graph).replace('"ARGUMENT"', '{"as_sym_int": ' * depth + "1" + "}" * depth))


PYTORCH = {
    "unpacking": (lambda: declaring(1 << 31, script()), "times its own size"),
    "description": (
        lambda: declaring(1 << 29, zipped({"m/constants.pkl": 1 << 20, "m/code/a.py": ""}, zipfile.ZIP_STORED)),
        "past the limit of 268435456",
    ),
    "exported arguments": (lambda: nested_arguments(DEEP), "nested past the limit of 100"),
    "pickle opcodes": (lambda: script(state=b"(" * (1 << 24)), "past the limit of 8388608 opcodes"),
    "pickled names": (
        lambda: script(state=b"c__torch__." + b"a" * 4000 + b"\nb\nq\0)q\1" + b"h\0h\1R" * (1 << 20)),
        "past the limit of 8388608 opcodes",
    ),
    "pickled strings": (
        lambda: script(state=b"](" + text_in_pickle("a" * 60_000) + b"q\0" + b"h\0" * DEEP + b"e"),
        "past the limit of 8388608 opcodes",
    ),
    "pickled objects": (lambda: script(state=b"]" * DEEP + b"a" * (DEEP - 1)), "nested past the limit of 200"),
    "pickled cycle": (lambda: script(state=b"]q\0h\0a"), "form a cycle"),
    "brackets": (lambda: script("return " + "(" * DEEP + "x" + ")" * DEEP), "nested past the limit of 200"),
    "attributes": (lambda: script("return x" + ".a" * DEEP), "nested past the limit of 200"),
    "recursion": (lambda: script("return (self).forward(x)"), "nested past the limit of 600"),
    "doubling calls": (
        lambda: script(
            "return __torch__.d0(x)",
            more=doubling("def THIS(x: Tensor):\n  return NEXT(NEXT(x))\n", "def THIS(x: Tensor):\n  return x\n"),
        ),
        "past the limit of 4000000 steps",
    ),
    "deep tuple": (lambda: script("t = x\n" + "t = (t,)\n" * 40 + "return x"), "1048576 items or 32 levels"),
    "wide tuple": (lambda: script("t = x\n" + "t = (t, t, t, t)\n" * 20 + "return x"), "1048576 items or 32 levels"),
    "list in itself": (
        lambda: script("t = [x]\ntorch.append(t, t)\nreturn t"),
        "lists are nested past the limit of 64",
    ),
    "long list": (lambda: script("t = [x]\n" + "torch.append(t, x)\n" * 20_000 + "return x"), "of 4000000 steps"),
    "string": (lambda: script('s = "a"\n' + "s = torch.add(s, s)\n" * 60 + "return x"), "limit of 65536 bytes"),
    "inputs": (lambda: tuples_of("a : Tensor"), "inputs are past the limit of 65536"),
    "empty inputs": (lambda: tuples_of("__annotations__ = []"), "inputs are past the limit of 65536"),
    "window": (lambda: script("return torch.max_pool1d(x, [1], [2147483649])"), "from 1 to 2^31"),
}


@cases(PYTORCH)
def test_pytorch(capped, make, message):
    assert message in capped("run", "model.pt", "--shape", "x=1,n", files={"model.pt": make()})


def npy(shape):
    header = f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}".encode()
    return b"\x93NUMPY\x02\x00" + struct.pack("<I", len(header)) + header


TENSOR_FILES = {
    "rank.npy": (lambda: npy((1,) * DEEP), "past the limit of 16"),
    "elements.npy": (lambda: npy((1 << 30, 1 << 30)), "past the limit of 2^48 elements"),
    "absent.npy": (lambda: npy((1 << 40,)), "cut short"),
    "elements.pb": (lambda: onnx.TensorProto(data_type=1, dims=[1 << 49]).SerializeToString(), "2^48 elements"),
    "unpacking.npz": (lambda: declaring(1 << 31, zipped({"x.npy": npy((1,))})), "times its own size"),
}


@pytest.mark.parametrize("name", TENSOR_FILES)
def test_tensor_files(capped, name):
    make, message = TENSOR_FILES[name]
    assert message in capped("run", "model.pir", "-i", f"x={name}", files={"model.pir": mapped("%x[i0]"), name: make()})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "--threads", 1025], "from 1 to 1024"),
        (["run", "--dim", f"n={(1 << 48) + 1}"], "from 0 to 2^48"),
        (["serve", "--port", 0, "--workers", 1025], "1024"),
        (["serve", "--port", 0, "--token-file", "token"], "1 to 4096"),
    ],
)
def test_options(capped, arguments, message):
    assert message in capped(*arguments, "model.pir", files={"model.pir": mapped("1"), "token": "a" * DEEP}, status=2)
