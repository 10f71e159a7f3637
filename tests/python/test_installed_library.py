"""libpliant as `cmake --install` gives it, moved elsewhere and used with the system's own tools."""

import concurrent.futures
import platform
import re
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from example_models import DENSE, DENSE_WEIGHTS, NEGATE
from numpy.testing import assert_allclose

pytestmark = pytest.mark.unsanitized  # They inspect the library as it is shipped.

ROOT = Path(__file__).parents[2]
SYSTEM = {"PATH": "/usr/bin:/bin"}
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]


def outside(*command, **variables):
    """Runs a command with nothing of the build environment."""
    if not shutil.which(command[0], path=SYSTEM["PATH"]):
        pytest.skip(f"the system has no {command[0]}")
    return subprocess.check_output(command, env=SYSTEM | variables, text=True)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("package")
    build = Path(shutil.which("pliant")).parents[1]
    subprocess.run(["cmake", "--install", build, "--prefix", folder / "first"], check=True)
    return (folder / "first").rename(folder / "moved")


@pytest.fixture(scope="module")
def library(prefix):
    (found,) = prefix.rglob("libpliant.so")
    return found


@pytest.fixture
def executable(write_model, cli, tmp_path):
    cli("compile", write_model(DENSE, w=DENSE_WEIGHTS), "-o", "model.pliant")
    return tmp_path / "model.pliant"


def test_the_library_is_small_and_needs_only_the_systems_runtimes(library, tmp_path):
    subprocess.run(["strip", library, "-o", tmp_path / "stripped"], check=True)
    assert (tmp_path / "stripped").stat().st_size < 2 << 20
    dynamic = subprocess.check_output(["readelf", "--dynamic", library], text=True)
    needed = set(re.findall(r"NEEDED.*\[(.*)\.so", dynamic))
    assert (
        {"libc"} <= needed <= {"libc", "libm", "libdl", "libpthread", "libgcc_s", "ld-linux-x86-64", "ld-linux-aarch64"}
    )
    assert not re.search("RPATH|RUNPATH", dynamic)


def test_the_package_names_no_folder_of_this_machine(prefix):
    descriptions = [path for path in prefix.rglob("*") if path.suffix in (".cmake", ".pc")]
    assert len(descriptions) >= 3
    assert not [path for path in descriptions if re.search(r'[="; ]/\w', path.read_text())]


@pytest.mark.parametrize(
    ("package", "words"),
    [
        ("dlpack", "Apache License"),
        ("flatbuffers", "Apache License"),
        ("fmt", "Victor Zverovich"),
        ("libstdcxx", "GCC RUNTIME LIBRARY EXCEPTION"),
        *([("xbyak", "MITSUNARI")] if platform.machine() == "x86_64" else []),
        ("xxhash", "Yann Collet"),
    ],
)
def test_the_package_has_the_licences_of_the_code_in_it(prefix, package, words):
    assert any(words in path.read_text() for path in prefix.glob(f"share/doc/pliant/third-party/{package}*/*"))


def test_the_c_sample_builds_with_pkg_config(library, executable, tmp_path):
    flags = outside("pkg-config", "--cflags", "--libs", "pliant", PKG_CONFIG_PATH=str(library.parent / "pkgconfig"))
    outside("gcc", "-std=c99", *STRICT, ROOT / "samples/run_model.c", *flags.split(), "-o", tmp_path / "run_model")
    signature, values = outside(tmp_path / "run_model", executable, "5", LD_LIBRARY_PATH=library.parent).split("]")
    assert signature == "y  f32[5, 20"
    assert_allclose(np.array(values.split(), float), np.tanh(np.arange(8) / 8 @ DENSE_WEIGHTS)[:8], atol=1e-5)


def ask(port, request):
    with socket.create_connection(("127.0.0.1", port), timeout=60) as connection:
        connection.sendall(request.encode())
        connection.shutdown(socket.SHUT_WR)
        return connection.makefile().read()


def test_the_threaded_server_builds_with_find_package(prefix, executable, tmp_path):
    shutil.copy(ROOT / "samples/threaded_server.cpp", tmp_path / "server.cpp")
    (tmp_path / "CMakeLists.txt").write_text(
        re.search(r"(?s)```cmake\n(.*?)```", (ROOT / "docs/c-api.md").read_text())[1]
    )
    outside("g++", "--version")
    outside(
        "cmake", "-S", tmp_path, "-B", tmp_path / "build", f"-DCMAKE_PREFIX_PATH={prefix}", CXXFLAGS=" ".join(STRICT)
    )
    outside("cmake", "--build", tmp_path / "build")

    command = [tmp_path / "build/server", executable, "0"]
    with subprocess.Popen(command, env=SYSTEM, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = int(server.stdout.readline().split()[-1])
            assert ask(port, "1 2 3") == "error: expected rows of 8 numbers\n"
            for request in ["1 2 x", "1 2 3 4 5 6 7 8 1e", "1 2 3 4 5 6 7 8 1e99"]:
                assert ask(port, request) == "error: expected only numbers\n"
            inputs = [np.random.default_rng(rows).standard_normal((rows * 9, 8)) for rows in range(40)]
            with concurrent.futures.ThreadPoolExecutor(8) as clients:
                answers = list(clients.map(lambda x: ask(port, " ".join(map(str, x.flat))), inputs))
            for x, answer in zip(inputs, answers, strict=True):
                assert_allclose(np.array(answer.split(), float), np.tanh(x @ DENSE_WEIGHTS).ravel(), atol=1e-5)
        finally:
            server.terminate()
        assert server.wait(60) == 0


def test_the_compiler_is_added_on_request_and_needs_nothing_of_the_build(write_model, tmp_path):
    build = Path(shutil.which("pliant")).parents[1]
    for component in ([], ["--component", "compiler"]):
        subprocess.run(["cmake", "--install", build, "--prefix", tmp_path / "first", *component], check=True)
    prefix = (tmp_path / "first").rename(tmp_path / "moved")
    assert list(prefix.glob("share/doc/pliant/third-party-of-compiler/*llvm*/*"))
    (library,) = prefix.rglob("libpliant_compiler.so")
    stand_in = library.parent / "pliant-onnxruntime/libonnxruntime.so"
    for binary in (library, stand_in):
        assert sys.prefix not in outside("ldd", binary)
        assert not re.search("not found|undefined symbol", outside("ldd", "-r", binary))

    (tmp_path / "main.cpp").write_text("""
        #include <iostream>
        #include <pliant_compiler.hpp>
        int main(int, char** argv) {
          const float x[] = {1, -2};
          std::cout << pliant::Context(pliant::Compiler().compile(argv[1])).run({{x, {2}}})[0].data<float>()[1];
          try { pliant::Compiler().compile("absent.onnx"); } catch (const pliant::Error& e) { std::cout << e.what(); }
        }""")
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.16)
        project(main CXX)
        find_package(pliant REQUIRED COMPONENTS compiler)
        add_executable(main main.cpp)
        target_compile_features(main PRIVATE cxx_std_17)
        target_link_libraries(main pliant::compiler)""")
    outside("g++", "--version")
    outside("cmake", "-S", tmp_path, "-B", tmp_path / "b", f"-DCMAKE_PREFIX_PATH={prefix}", CXXFLAGS=" ".join(STRICT))
    outside("cmake", "--build", tmp_path / "b")
    assert outside(tmp_path / "b/main", write_model(NEGATE)).startswith("2cannot read absent.onnx")
    flags = outside("pkg-config", "--libs", "pliant-compiler", PKG_CONFIG_PATH=str(library.parent / "pkgconfig"))
    assert {"-lpliant_compiler", "-lpliant"} <= set(flags.split())
