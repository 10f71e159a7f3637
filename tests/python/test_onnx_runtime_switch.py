"""Programs that import onnxruntime, switched to Pliant, with ONNX Runtime installed and without it."""

import os
import subprocess
import sys
import zipapp
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from example_models import DENSE, DENSE_WEIGHTS

from pliant.onnxruntime._installed import MODULE_FOLDER

pytestmark = pytest.mark.unsanitized

FAMILY = """
import importlib.metadata, multiprocessing, os, subprocess, sys

def runtime():
    version = importlib.metadata.version("onnxruntime")
    import onnxruntime.capi._pybind_state
    from onnxruntime.capi.onnxruntime_pybind11_state import NoSuchFile
    try:
        onnxruntime.InferenceSession("absent.onnx")
    except NoSuchFile as error:
        assert "onnxruntime_pybind" not in open("/proc/self/maps").read()
        assert version == onnxruntime.__version__
        return type(error).__module__

if __name__ == "__main__":
    print(runtime(), sys.argv[1:], sys.path[0] == os.path.dirname(__file__), flush=True)
    subprocess.run([sys.executable, "-c", "import family; print(family.runtime())"])
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        print(pool.apply(runtime))
    sys.exit(7)
"""

PROBE = """
import atexit, sys
print(sorted(globals()), type(__builtins__), type(__loader__), __package__, __spec__ and __spec__.name)
print(sys.argv, sys.path[0], globals().get("__file__"))
atexit.register(lambda: print(vars(sys.modules["__main__"]) is globals()))
"""

TOOLS = """
import numpy as np, onnx, onnxruntime
from onnxruntime import quantization
from onnxruntime.quantization.shape_inference import quant_pre_process

x = np.linspace(-1, 1, 32, dtype=np.float32).reshape(4, 8)

class Reader(quantization.CalibrationDataReader):
    feeds = iter([{"x": x}])
    def get_next(self):
        return next(self.feeds, None)

quantization.quantize_static("model.onnx", "static.onnx", Reader(), reduce_range=True)  # ONNX Runtime saturates.
np.save("static.npy", onnxruntime.InferenceSession("static.onnx").run(None, {"x": x})[0])
print("onnxruntime_pybind" in open("/proc/self/maps").read())

quant_pre_process(onnx.load("model.onnx"), "prepared.onnx", skip_symbolic_shape=True)
from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer
quantizer = MatMulBnb4Quantizer(onnx.load("prepared.onnx"), MatMulBnb4Quantizer.NF4, block_size=16)
quantizer.process()
quantizer.model.save_model_to_file("blocks.onnx")
"""


@pytest.fixture
def python(tmp_path):
    def run(*arguments, status=0, is_installed=True):
        path = os.environ["PYTHONPATH"].split(os.pathsep)
        if not is_installed:
            path = [entry for entry in path if Path(entry).resolve() != Path(onnxruntime.__file__).resolve().parents[1]]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(path)}
        result = subprocess.run(
            [sys.executable, *arguments], cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert result.returncode == status, result.stderr
        return result.stdout or result.stderr

    return run


@pytest.mark.parametrize(("program", "is_installed"), [(["family.py"], False), (["-m", "family"], True)])
def test_a_program_and_its_children_are_switched(python, tmp_path, program, is_installed):
    (tmp_path / "family.py").write_text(FAMILY)
    output = python("-m", "pliant.onnxruntime", *program, "-h", "a b", status=7, is_installed=is_installed)
    assert output == "pliant ['-h', 'a b'] True\npliant\npliant\n"


@pytest.mark.parametrize(
    "program", [["tool/__main__.py"], ["tool"], ["tool.pyz"], ["-m", "tool"], ["-m", "tool.__main__"], ["-c", PROBE]]
)
@pytest.mark.parametrize("options", [[], ["-P"]])
def test_a_program_starts_as_python_would_start_it(python, tmp_path, monkeypatch, program, options):
    (tmp_path / "tool").mkdir()
    (tmp_path / "tool/__main__.py").write_text(PROBE)
    zipapp.create_archive(tmp_path / "tool")
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}{os.pathsep}{os.environ['PYTHONPATH']}")
    assert python(*options, "-m", "pliant.onnxruntime", *program, "a") == python(*options, *program, "a")


def test_a_child_without_pliant_warns_and_keeps_onnx_runtime(python, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", f"{MODULE_FOLDER}{os.pathsep}{Path(onnxruntime.__file__).parents[1]}")
    output = python("-c", "import onnxruntime.datasets; exit(onnxruntime.__file__)", status=1)
    assert "has no Pliant" in output
    assert output.endswith(f"\n{onnxruntime.__file__}\n")


def test_a_child_finds_the_library_without_an_import(python):
    child = """
import ctypes, glob, importlib.util
(folder,) = importlib.util.find_spec("onnxruntime").submodule_search_locations
print(bool(ctypes.CDLL(glob.glob(f"{folder}/capi/libonnxruntime.so*")[0]).OrtGetApiBase), "/pliant/" in folder)
"""
    parent = ["-c", "import subprocess, sys; subprocess.run([sys.executable, '-c', sys.argv[1]])", child]
    assert python(*parent) == "True False\n"
    assert python("-m", "pliant.onnxruntime", *parent) == "True True\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "expected a script"),
        (["absent.py"], "cannot read absent.py"),
        (["."], "expected a __main__.py in ."),
        (["-m", "absent.tool"], "no module named absent.tool"),
        (["-m", "json.absent"], "no module named json.absent"),
        (["-m", "email"], "no module named email.__main__"),
        (["-m", "sys"], "written in Python"),
    ],
)
def test_a_program_that_is_not_there_is_named(python, arguments, message):
    assert message in python("-m", "pliant.onnxruntime", *arguments, status=2)


def test_the_line_in_sys_modules_gives_submodules_too(python):
    program = """
import sys, pliant
sys.modules["onnxruntime"] = pliant
from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession
from onnxruntime import OrtValue, datasets, get_build_info
print(InferenceSession is pliant.InferenceSession, datasets.get_example("sigmoid.onnx").endswith(".onnx"))
"""
    assert python("-c", program) == "True True\n"


def test_a_late_switch_warns(python):
    program = "import pliant, onnxruntime; pliant.onnxruntime.install(); import onnxruntime.capi as c; exit(c.__name__)"
    output = python("-c", program, status=1)
    assert "imported already" in output
    assert output.endswith("\npliant.onnxruntime.capi\n")


def test_without_onnx_runtime_its_optimizer_is_refused(python, write_model):
    write_model(DENSE, w=DENSE_WEIGHTS)
    program = (
        "import onnxruntime as o; o.InferenceSession('model.onnx', o.SessionOptions(optimized_model_filepath='x'))"
    )
    output = python("-m", "pliant.onnxruntime", "-c", program, status=1, is_installed=False)
    assert "UnsupportedError: only an installed ONNX Runtime" in output


def test_the_tools_of_onnx_runtime_stay_usable_and_load_it_only_if_they_must(python, write_model, tmp_path):
    write_model(DENSE, w=DENSE_WEIGHTS)
    (tmp_path / "tools.py").write_text(TOOLS)
    assert python("-m", "pliant.onnxruntime", "tools.py") == "False\n"
    for name, operator in [("static.onnx", "QuantizeLinear"), ("blocks.onnx", "MatMulBnb4")]:
        assert operator in [node.op_type for node in onnx.load(tmp_path / name).graph.node]
    x = np.linspace(-1, 1, 32, dtype=np.float32).reshape(4, 8)
    (expected,) = onnxruntime.InferenceSession(tmp_path / "static.onnx").run(None, {"x": x})
    np.testing.assert_allclose(np.load(tmp_path / "static.npy"), expected, atol=1e-4)
