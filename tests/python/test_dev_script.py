"""./dev, in a copy of the checkout where stand-ins take the place of the installer and the build tools."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.unsanitized  # They run none of Pliant.

ROOT = Path(__file__).parents[2]
SCRIPT = ["dev", "environment.yml", "embed/ort/headers.yml", "CMakePresets.json"]
FOR_TESTS = [
    "tests/requirements.txt",
    "tests/programs.yml",
    "tests/torch/environment.yml",
    "tests/torch/requirements.txt",
]
EXPORTERS = ["tests/real_models/exporters.yml", "tests/real_models/exporters.txt"]
SYSTEM_TOOLS = [
    "bash",
    "cat",
    "chmod",
    "cksum",
    "cp",
    "curl",
    "dirname",
    "env",
    "flock",
    "grep",
    "mkdir",
    "mv",
    "nproc",
    "readlink",
    "rm",
    "uname",
    "wget",
]

# Logs its calls. As an installer, it creates an environment whose tools are copies of itself.
STAND_IN = """#!/usr/bin/env bash
name=${0##*/}
[[ $1 == --version ]] && exit 0
echo "$name $*" >>"$LOG"
echo "chatter from $name"
[[ $name == cmake ]] && mkdir -p "$8"
[[ $* == *pip\\ install* ]] && mkdir -p "$CHECKOUT/build/test-packages"
if [[ $1 == env ]]; then
  [[ -e $5 ]] && exit 1
  mkdir -p "$5/bin"
  for tool in cmake ninja ctest python; do cp "$0" "$5/bin/$tool"; done
fi
[[ $name != "$FAILING" ]]
"""


class Machine:
    def __init__(self, folder):
        self.folder = folder
        self.checkout = folder / "a checkout"
        for name in [*SCRIPT, *FOR_TESTS, "tests/fuzz/npy.cpp", *EXPORTERS]:
            (self.checkout / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, self.checkout / name)
        (folder / "bin").mkdir()
        for tool in filter(None, map(shutil.which, SYSTEM_TOOLS)):
            (folder / "bin" / Path(tool).name).symlink_to(tool)

    def install(self, path):
        (self.folder / path).write_text(STAND_IN)
        (self.folder / path).chmod(0o755)

    def dev(self, *arguments, status=0, stdin="", **variables):
        """Gives the result, with the stand-ins' calls in `calls` and their names in `tools`."""
        log = self.folder / "log"
        log.write_text("")
        environment = {
            "PATH": self.folder / "bin",
            "LOG": log,
            "CHECKOUT": self.checkout,
            "PLIANT_MICROMAMBA_URL": (self.folder / "release").as_uri(),
        }
        command = [self.checkout / "dev", *arguments]
        result = subprocess.run(
            command, cwd=self.folder, env=environment | variables, input=stdin, capture_output=True, text=True
        )
        assert result.returncode == status, result.stderr
        result.calls = log.read_text().splitlines()
        result.tools = [call.split()[0] for call in result.calls]
        return result


@pytest.fixture
def bare(tmp_path):
    return Machine(tmp_path)


@pytest.fixture
def machine(bare):
    bare.install("bin/micromamba")
    return bare


@pytest.mark.parametrize("installer", ["micromamba", "mamba", "conda"])
def test_any_installer_sets_up_once(bare, installer):
    bare.install(f"bin/{installer}")
    assert bare.dev("run").tools == [installer, installer, "cmake", "ninja", "python"]
    assert bare.dev("run").tools == ["ninja", "python"]


@pytest.mark.skipif(not shutil.which("curl"), reason="only curl reads the file: address of the stand-in")
def test_without_an_installer_micromamba_is_fetched(bare):
    bare.install("release")
    assert bare.dev("run").tools == ["micromamba", "micromamba", "cmake", "ninja", "python"]


@pytest.mark.parametrize("release", [None, "<html>"])
def test_a_failed_fetch_says_in_one_line_what_to_install(bare, release):
    if release:
        (bare.folder / "release").write_text(release)
    (line,) = bare.dev("run", status=1).stderr.splitlines()
    assert "install micromamba, mamba or conda" in line


@pytest.mark.parametrize("step", ["micromamba", "cmake"])
def test_an_interrupted_step_is_done_again(machine, step):
    assert machine.dev("run", status=1, FAILING=step).tools[-1] == step
    assert machine.dev("run").tools[0] == step


def test_an_arm_machine_gets_its_own_compiler(machine):
    (machine.folder / "bin/uname").unlink()
    (machine.folder / "bin/uname").write_text('#!/usr/bin/env bash\n[[ $1 == -m ]] || printf "Linux "\necho aarch64\n')
    (machine.folder / "bin/uname").chmod(0o755)
    machine.dev("run", status=1, FAILING="micromamba")
    wanted = (machine.checkout / "build/environment.yml").read_text()
    assert "- gxx_linux-aarch64=" in wanted
    assert "- sysroot_linux-aarch64=" in wanted
    assert "linux-64" not in wanted
    assert "xbyak" not in wanted
    assert machine.dev("exec", "bash", "-c", "echo ${CXX##*/}").stdout == "aarch64-conda-linux-gnu-g++\n"


def test_the_environment_follows_its_file_but_not_the_comments(machine):
    machine.dev("run")
    for line, first_tool in [("# A comment.", "ninja"), ("  - sox", "micromamba")]:
        with open(machine.checkout / "environment.yml", "a") as file:
            print(line, file=file)
        assert machine.dev("run").tools[0] == first_tool


def test_exec_leaves_the_command_its_folder_streams_and_status(machine):
    script = 'pwd; cat; echo "$PYTHONPATH"; echo "${PATH%%:*}"; exit 7'
    result = machine.dev("exec", "bash", "-c", script, status=7, stdin="typed\n", PYTHONPATH="mine")
    build = machine.checkout / "build/dev"
    assert result.stdout.splitlines() == [os.fspath(machine.folder), "typed", f"{build}/python:mine", f"{build}/bin"]
    assert not result.calls[-1].endswith(" all")


def test_test_builds_everything_and_fails_with_any_step(machine):
    first = machine.dev("test", PLIANT_CMAKE_ARGS="-DPLIANT_WERROR=OFF")
    assert first.tools == ["micromamba", "micromamba", "cmake", "ninja", "python", "micromamba", "ctest", "python"]
    assert first.calls[2].endswith("-DPLIANT_WERROR=OFF")
    assert first.calls[3].endswith(" all")
    assert machine.dev("test").tools == ["cmake", "ninja", "ctest", "python"]
    for step in ["ninja", "ctest", "python"]:
        assert machine.dev("test", status=1, FAILING=step).tools[-1] == step


def test_prepare_leaves_the_tests_nothing_to_fetch(machine):
    assert machine.dev("prepare").tools.count("micromamba") == 4
    assert machine.dev("test", "torch").tools == ["ninja", "python"]
    assert machine.dev("test").tools == ["ninja", "ctest", "python"]


@pytest.mark.parametrize("step", ["ninja", "python"])
def test_prepare_fails_if_the_build_or_a_fetch_does(machine, step):
    assert {"ninja", "python"} <= set(machine.dev("prepare", status=1, FAILING=step).tools)


def test_models_sets_up_the_exporters_once_and_passes_the_names_on(machine):
    machine.dev("test")
    assert machine.dev("models").tools == ["ninja", "micromamba", "python", "python", "python"]
    _, fetch, compare = machine.dev("models", "piper", "minilm").calls
    assert fetch.endswith("fetch.py piper minilm")
    assert compare.endswith("compare.py piper minilm")


@pytest.mark.parametrize("name", ["address", "thread"])
def test_a_sanitized_build_follows_the_plain_one_and_has_its_own_folder(machine, name):
    machine.dev("prepare")
    machine.dev("test", "torch")
    (machine.checkout / "tests/sanitizers").mkdir()
    machine.install(machine.checkout / "tests/sanitizers/run")
    plain, configure, build, run = machine.dev("test", name, status=1, FAILING="run").calls
    assert f"{machine.checkout}/build/dev " in plain
    assert f"--preset {name} -B {machine.checkout}/build/{name} " in configure
    assert f"{machine.checkout}/build/{name} " in build
    assert run == f"run {name}"


def test_the_address_job_has_pytorch_save_its_models_if_those_tests_have_changed(machine):
    (machine.checkout / "tests/sanitizers").mkdir()
    machine.install(machine.checkout / "tests/sanitizers/run")
    for new_tests, saves in [("", True), ("", False), ("def test(): ...", True)]:
        (machine.checkout / "tests/torch/test_new.py").write_text(new_tests)
        assert any("--keep-models" in call for call in machine.dev("test", "address").calls) == saves


def test_fuzz_builds_and_seeds_one_target(machine):
    machine.dev("run")
    (machine.checkout / "build/fuzz/bin").mkdir(parents=True)
    machine.install(machine.checkout / "build/fuzz/bin/fuzz_npy")
    result = machine.dev("fuzz", "npy", "5")
    assert result.tools == ["cmake", "ninja", "python", "fuzz_npy"]
    assert "-max_total_time=5 " in result.calls[-1]
    assert "no fuzz target" in machine.dev("fuzz", "npz", status=1).stderr
    assert "found 5m" in machine.dev("fuzz", "npy", "5m", status=1).stderr


@pytest.mark.parametrize("version", ["3.10", "python3", "3.12.1"])
def test_a_wheel_for_no_supported_python_sets_nothing_up(machine, version):
    result = machine.dev("wheel", version, status=1)
    assert f"found {version}" in result.stderr
    assert result.calls == []


@pytest.mark.parametrize("arguments", [[], ["exec"], ["build"], ["run", "more"], ["test", "more"]])
def test_wrong_usage_sets_nothing_up(machine, arguments):
    result = machine.dev(*arguments, status=2)
    assert "usage" in result.stderr
    assert result.calls == []
