"""These tests use the product as `./dev exec` offers it: `pliant` on PATH, and the package on PYTHONPATH."""

import os
import platform
import subprocess
import tempfile

import onnx
import pytest

# Read by ONNX Runtime when it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["CI"] = "true"
# The tests start with an empty compile cache, and leave the user's alone.
CACHE = tempfile.TemporaryDirectory(prefix="pliant-cache-")
os.environ["PLIANT_CACHE_DIR"] = CACHE.name


# The names of this machine's instruction sets that executables have code for, lowest first.
ISAS = ["avx2", "avx512"] if platform.machine() == "x86_64" else ["neon"]


@pytest.fixture
def isas():
    return ISAS


@pytest.fixture(params=[ISAS[0], "portable"])
def lesser_isa(request):
    return request.param


def pytest_addoption(parser):
    parser.addoption("--seeds", default="0:100", metavar="FIRST:END", help="the graphs of tests/differential")
    parser.addoption("--one-in", type=int, default=1, metavar="N", help="runs only every Nth test")


def pytest_collection_modifyitems(config, items):
    items[:] = items[:: config.option.one_in]


@pytest.fixture
def write_model(tmp_path):
    """Writes a graph in ONNX's text form as a model, and gives its path. Arrays become initializers."""

    def write(graph, name="model.onnx", unranked=(), **initializers):
        model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]> graph {graph}')
        model.graph.initializer.extend(onnx.numpy_helper.from_array(a, key) for key, a in initializers.items())
        for value in [*model.graph.input, *model.graph.output]:
            if value.name in unranked:
                value.type.tensor_type.ClearField("shape")
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        onnx.save(model, path)
        return path

    return write


@pytest.fixture
def write_identity(tmp_path):
    """Writes a model whose output y is its input x, a tensor of a numpy type."""

    def write(dtype, shape, name="model.onnx"):
        element = onnx.helper.np_dtype_to_tensor_dtype(dtype)
        x, y = (onnx.helper.make_tensor_value_info(port, element, shape) for port in "xy")
        graph = onnx.helper.make_graph([onnx.helper.make_node("Identity", ["x"], ["y"])], "identity", [x], [y])
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        onnx.save(onnx.helper.make_model(graph), path)
        return path

    return write


@pytest.fixture
def cli(tmp_path):
    """Runs `pliant` in the test's folder and checks its exit status. Gives its output, or its errors if it has any."""

    def run(*arguments, status=0, **options):
        result = subprocess.run(
            ["pliant", *map(str, arguments)], cwd=tmp_path, capture_output=True, text=True, **options
        )
        assert result.returncode == status, result.stdout + result.stderr
        assert status != 0 or not result.stderr
        return result.stderr or result.stdout

    return run


@pytest.fixture
def long_model(tmp_path):
    """Takes long to compile, since nested calls make a million nodes of a small file. Its last node is invalid."""
    functions = [f"f{i} (x) => (y) {{ t = own.f{i + 1}(x)  y = own.f{i + 1}(t) }}" for i in range(19)]
    opsets = 'opset_import: ["" : 21, "own" : 1]'
    text = f"<ir_version: 10, {opsets}> graph (float[n] x) => (y) {{ t = own.f0(x)  y = Not(t) }}"
    text += "".join(f'<domain: "own", {opsets}> {body}' for body in [*functions, "f19 (x) => (y) { y = Sin(x) }"])
    onnx.save(onnx.parser.parse_model(text), tmp_path / "long.onnx")
    return tmp_path / "long.onnx"


@pytest.fixture
def compiler_calls(monkeypatch):
    """A list that grows each time that Python asks the compiler for anything."""
    from pliant import _compiling

    calls, compiler = [], _compiling.compiler
    monkeypatch.setattr(_compiling, "compiler", lambda: calls.append(None) or compiler())
    return calls
