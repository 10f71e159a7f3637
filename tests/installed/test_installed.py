"""Pliant as pip installs it into a new virtual environment, used where the checkout and its environment are hidden.

./dev names the Python in PLIANT_PYTHON, and what to install in PLIANT_REQUIREMENT.
"""

import json
import os
import platform
import re
import subprocess
import sys
from importlib.metadata import Distribution
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

ROOT = Path(__file__).resolve().parents[2]
HIDDEN = [Path(sys.prefix), ROOT]
DENSE = "(float[batch, 8] x) => (float[batch, 20] y) { p = MatMul(x, w) y = Tanh(p) }"
WEIGHTS = np.random.default_rng(0).standard_normal((8, 20), dtype=np.float32)
X = np.random.default_rng(1).standard_normal((3, 8), dtype=np.float32)
# What manylinux_2_28 promises to have.
SYSTEM_LIBRARIES = (
    r"(libc|libm|libdl|libpthread|librt|libanl|libresolv|libgcc_s|ld-linux-x86-64|ld-linux-aarch64)\.so\.\d"
)
NEWEST_VERSIONS = {"GLIBC": (2, 28), "GCC": (7, 0, 0)}


@pytest.fixture(scope="module")
def venv(tmp_path_factory):
    folder = tmp_path_factory.mktemp("a user") / "a venv"
    path = [part for part in os.get_exec_path() if not any(map(Path(part).is_relative_to, HIDDEN))]
    set_by_dev = {"CC", "CXX", "CMAKE_PREFIX_PATH", "LDFLAGS", "PYTHONPATH"}
    users = {name: value for name, value in os.environ.items() if name not in set_by_dev} | {"PATH": ":".join(path)}
    subprocess.run([os.environ["PLIANT_PYTHON"], "-m", "venv", "--without-pip", folder], env=users, check=True)
    python = (folder / "bin/python").resolve()
    assert not any(map(python.is_relative_to, HIDDEN)), f"{python} will be hidden; name another Python in PLIANT_PYTHON"
    pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python"]
    subprocess.run([*pip, "install", "--no-compile", os.environ["PLIANT_REQUIREMENT"]], env=users, check=True)
    return folder


@pytest.fixture(scope="module")
def installed(venv):
    (info,) = venv.glob("lib/*/site-packages/pliant-*.dist-info")
    return Distribution.at(info)


@pytest.fixture(scope="module")
def binaries(installed):
    return [file.locate() for file in installed.files if file.read_binary().startswith(b"\x7fELF")]


@pytest.fixture
def run(venv, tmp_path, write_model):
    """Runs a command of the virtual environment beside model.onnx and x.npy, and gives its output."""
    write_model(DENSE, w=WEIGHTS)
    np.save(tmp_path / "x.npy", X)

    def run(*command, status=0):
        hide = 'for i in 1 2; do mount -t tmpfs none "$1" || exit 99; shift; done; exec "$@"'
        result = subprocess.run(
            ["unshare", "--map-root-user", "--mount", "sh", "-c", hide, "sh", *HIDDEN, *command],
            cwd=tmp_path,
            env={"PATH": f"{venv}/bin:{os.defpath}"},
            capture_output=True,
            text=True,
        )
        assert result.returncode == status, result.stderr
        return result.stdout + result.stderr

    return run


def test_the_checkout_is_out_of_sight_and_onnx_is_not_installed(run):
    assert run("ls", "-A", ROOT) == ""
    assert "No module named 'onnx'" in run("python", "-c", "import onnx", status=1)


def test_the_command_compiles_and_runs(run, tmp_path):
    run("pliant", "compile", "model.onnx", "-o", "model.pliant")
    run("pliant", "run", "model.pliant", "-i", "x=x.npy", "-o", "y.npz")
    assert_allclose(np.load(tmp_path / "y.npz")["y"], np.tanh(X @ WEIGHTS), atol=1e-5)
    assert "absent.onnx" in run("pliant", "run", "absent.onnx", status=1)


def test_the_command_serves_until_it_is_told_to_stop(run):
    program = """
import json, numpy, subprocess, urllib.request
x = dict(name="x", datatype="FP32", shape=[3, 8], data=numpy.load("x.npy").tolist())
command = ["pliant", "serve", "model.onnx", "--port", "0", "--grpc-port", "0"]
with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
    try:
        url = server.stdout.readline().split()[-1] + "/v2/models/model/infer"
        assert server.stdout.readline().startswith("listening on grpc://")
        request = urllib.request.Request(url, json.dumps(dict(inputs=[x])).encode())
        json.dump(json.load(urllib.request.urlopen(request, timeout=60))["outputs"][0]["data"], open("y.json", "w"))
    finally:
        server.terminate()
exit(server.returncode)
"""
    run("python", "-c", program)
    assert_allclose(json.loads(run("cat", "y.json")), np.tanh(X @ WEIGHTS).ravel(), atol=1e-5)


# Many packages load the system's libstdc++, and PyTorch puts it ahead of all other libraries.
@pytest.mark.parametrize("first", ["", "import ctypes; ctypes.CDLL('libstdc++.so.6', ctypes.RTLD_GLOBAL)"])
def test_python_compiles_runs_and_raises(run, first):
    program = f"""{first}
import json, numpy, pliant
x = numpy.load("x.npy")
pliant.load("model.onnx").save("model.pliant")
session = pliant.InferenceSession(open("model.onnx", "rb").read())
try:
    pliant.load("x.npy")
except pliant.FileError as error:
    message = str(error)
results = [*pliant.load("model.pliant").run([x]), *session.run(None, dict(x=x))]
print(json.dumps([[y.tolist() for y in results], session.get_modelmeta().graph_name, message]))
"""
    results, graph_name, message = json.loads(run("python", "-c", program))
    assert_allclose(results, [np.tanh(X @ WEIGHTS)] * 2, atol=1e-5)
    assert graph_name == "graph"
    assert "not an ONNX model" in message


def test_it_stands_in_for_an_onnx_runtime_that_is_not_installed(run):
    child = (
        "import importlib.metadata as m, onnxruntime as o; print(o.__name__, m.version('onnxruntime') == o.__version__)"
    )
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
    assert run("python", "-m", "pliant.onnxruntime", "-c", parent) == "pliant.onnxruntime True\n"
    assert "has no ONNX Runtime to compare with" in run("pliant", "compare", "model.onnx", status=1)


def test_libonnxruntime_runs_a_program_of_the_machines_own_compiler(run, installed, tmp_path):
    folder = installed.locate_file("pliant/onnxruntime/capi")
    headers = ROOT / "build/onnxruntime/include/onnxruntime/core/session"
    build = ["g++", "-std=c++17", "-I", headers, ROOT / "tests/ort/client.cpp", "-L", folder, "-lonnxruntime"]
    subprocess.run([*build, "-o", tmp_path / "client"], env={"PATH": os.defpath}, check=True)
    (tmp_path / "x").write_bytes(b"3 8\n" + X.tobytes())
    (y,) = json.loads(run("env", f"LD_LIBRARY_PATH={folder}", "./client", "model.onnx", "x").splitlines()[1])
    assert_allclose(np.reshape(y["elements"], y["shape"]), np.tanh(X @ WEIGHTS), atol=1e-5)


def test_the_package_is_typed_and_has_its_version(run, installed):
    assert {"py.typed", "_runtime.pyi", "_compiler.pyi"} <= {file.name for file in installed.files}
    assert run("python", "-c", "import pliant; print(pliant.__version__)") == f"{installed.version}\n"


def test_the_binaries_need_only_each_other_and_an_old_system(binaries):
    own = {binary.name for binary in binaries}
    assert "pliant" in own
    headers = subprocess.check_output(["objdump", "--private-headers", *binaries], text=True)
    for library in re.findall(r"NEEDED +(\S+)", headers):
        assert library in own or re.fullmatch(SYSTEM_LIBRARIES, library)
    for family, version in re.findall(r" (GLIBC|GCC)_([\d.]+)$", headers, re.MULTILINE):
        assert tuple(map(int, version.split("."))) <= NEWEST_VERSIONS[family]
    assert all(path.startswith("$ORIGIN/") and ":" not in path for path in re.findall(r"R\w*PATH +(\S+)", headers))


def test_bundled_libraries_share_no_symbol_with_other_copies_of_them(binaries):
    libraries = [binary for binary in binaries if binary.parent.name == "pliant.libs"]
    rows = subprocess.check_output(["nm", "--dynamic", "--defined-only", *libraries], text=True)
    assert {name.partition(".")[0] for name in re.findall(r"^\w+ [^A] (\S+)", rows, re.MULTILINE)} == {"pliant"}


def test_no_file_holds_a_path_of_the_build(installed):
    paths = [f"{ROOT}/", f"{sys.prefix}/", "/.toolchain", "/pip-req-build-"]
    for file in installed.files:
        # pip's own record of where it installed from, and the manual's text.
        if file.name not in ("direct_url.json", "METADATA"):
            content = file.read_binary()
            assert not [path for path in paths if os.fsencode(path) in content], file


def test_the_licences_of_what_is_linked_are_included(installed):
    texts = {name: installed.read_text(f"licenses/{name}") for name in installed.metadata.get_all("License-File")}
    for package, words in [
        ("llvmdev", "LLVM Exceptions"),
        ("libonnx", "Apache License"),
        ("libprotobuf", "Google"),
        ("libgrpc", "Apache License"),
        ("libboost-headers", "Boost Software License"),
        ("libstdcxx", "GCC RUNTIME LIBRARY EXCEPTION"),
        ("libstdcxx", "GNU GENERAL PUBLIC LICENSE"),
        *([("xbyak", "MITSUNARI")] if platform.machine() == "x86_64" else []),
        ("nanobind", "Wenzel Jakob"),
    ]:
        assert any(words in text for name, text in texts.items() if name.startswith(f"third-party/{package}/"))
    assert texts["LICENSE"] == (ROOT / "LICENSE").read_text()
