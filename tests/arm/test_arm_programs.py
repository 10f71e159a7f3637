"""The C++ suites and the command, built for Arm."""

import subprocess

import numpy as np
import pytest
from emulator import CPUS, emulated
from example_models import DENSE, DENSE_WEIGHTS

# The matrix kernels are all that differs between the CPUs. Their portable forms are the same code as on x86, and slow.
MATRIX_KERNELS = "ByteMatmul.*:NarrowWeights.*:Window.*-*/portable:*Winograd*"
THREADS_AFTER_A_FORK = "ThreadPool.WorksInTheChildOfAFork*"  # qemu itself aborts on those.


def finished(cpu, program, *arguments, status=0, **options):
    process = emulated(cpu, program, *arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options)
    output, errors = process.communicate()
    assert process.returncode == status, output + errors
    return output, errors


@pytest.mark.parametrize("suite", ["ops", "vm", "embed", "session"])
def test_suite(suite):
    finished(CPUS[-1], f"{suite}_tests", "--gtest_brief=1", f"--gtest_filter=-*/portable:{THREADS_AFTER_A_FORK}")


@pytest.mark.parametrize("cpu", CPUS[:-1])
def test_matrix_kernels(cpu):
    finished(cpu, "ops_tests", "--gtest_brief=1", f"--gtest_filter={MATRIX_KERNELS}")


@pytest.fixture
def command(tmp_path, write_model):
    write_model(DENSE, w=DENSE_WEIGHTS)
    np.save(tmp_path / "x.npy", np.ones((3, 8), np.float32))
    return lambda *arguments, **options: finished(CPUS[0], "pliant", *arguments, cwd=tmp_path, **options)


def test_one_executable_runs_on_both(cli, command):
    cli("compile", "model.onnx", "-o", "both.pliant", "--target", "x86-64", "--target", "aarch64")
    assert command("run", "both.pliant", "-i", "x=x.npy") == (cli("run", "both.pliant", "-i", "x=x.npy"), "")
    assert command("inspect", "both.pliant")[0] == cli("inspect", "both.pliant")
    assert "neon" in command("bench", "both.pliant", "-i", "x=x.npy")[0]


def test_an_executable_for_x86_runs_with_a_notice(cli, command):
    cli("compile", "model.onnx", "-o", "model.pliant")
    output, notice = command("run", "model.pliant", "-i", "x=x.npy")
    assert "f32[3, 20]" in output
    assert notice.count("\n") == 1
    assert "no machine code for aarch64" in notice
    assert "--target aarch64" in notice
    cli("compile", "model.pliant", "-o", "model.pliant", "--target", "aarch64")
    assert command("run", "model.pliant", "-i", "x=x.npy")[1] == ""


def test_a_build_without_the_compiler_says_where_to_compile(command):
    assert "pliant compile --target aarch64" in command("run", "model.onnx", status=1)[1]
