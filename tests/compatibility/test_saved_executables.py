"""Files that earlier builds saved still give their results. If this fails, mend the runtime and never the files."""

import os
import re
import subprocess
import sys
from pathlib import Path

import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from saved_calls import read_calls

import pliant

HERE = Path(__file__).parent
EXECUTABLES = sorted(HERE.glob("format-*/*.pliant"))


def named(path):
    return f"{path.parent.name}/{path.stem}"


def assert_same(found, expected):
    if isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)
    elif expected.dtype.kind == "f":
        assert_allclose(found, expected, rtol=1e-5, atol=1e-5, strict=True)
    else:
        assert_array_equal(found, expected.astype(object) if expected.dtype.kind == "U" else expected, strict=True)


def replay(runner, calls):
    assert calls
    for call in calls:
        assert [port.name for port in runner.outputs] == list(call.outputs)
        assert_same(runner.run(call.inputs), list(call.outputs.values()))


@pytest.mark.parametrize("path", EXECUTABLES, ids=named)
def test_an_executable_gives_its_saved_results(path):
    model = pliant.load(path)
    replay(model.stream() if path.with_suffix(".state").exists() else model, read_calls(path.with_suffix(".npz")))


@pytest.mark.parametrize("path", sorted(HERE.glob("format-*/*.state")), ids=named)
def test_a_stream_goes_on_from_the_state_saved_after_its_first_call(path):
    stream = pliant.load(path.with_suffix(".pliant")).stream()
    stream.restore(path.read_bytes())
    replay(stream, read_calls(path.with_suffix(".npz"))[1:])


@pytest.mark.parametrize("optimize", [False, True])
def test_a_source_that_is_compiled_again_goes_on_from_a_state_that_other_weights_refuse(tmp_path, optimize):
    path = HERE / "format-1/marked_state.onnx"
    saved, pairs = path.with_suffix(".state").read_bytes(), {"next": "h"}
    stream = pliant.load(path, optimize=optimize).stream(pairs)
    stream.restore(saved)
    replay(stream, read_calls(path.with_suffix(".npz"))[1:])

    retrained = onnx.load(path)
    retrained.graph.initializer[0].raw_data = bytes(64)
    onnx.save(retrained, tmp_path / "retrained.onnx")
    with pytest.raises(pliant.InputError, match="other weights"):
        pliant.load(tmp_path / "retrained.onnx", optimize=optimize).stream(pairs).restore(saved)


def test_a_source_that_is_made_stateful_again_goes_on_from_a_saved_state():
    path = HERE / "format-1/windows_over_time.onnx"
    stream = pliant.load(path, stateful=True).stream()
    stream.restore(path.with_suffix(".state").read_bytes())
    assert stream.fork().flush()[0].shape == (1, 1, 1)
    replay(stream, read_calls(path.with_suffix(".npz"))[1:])


def test_a_lesser_cpu_gives_the_same_results(lesser_isa):
    """The variable is read once, so this takes another process."""
    command = [sys.executable, "-m", "pytest", "--quiet", __file__, "-k", "saved_results or goes_on"]
    subprocess.run(command, env=os.environ | {"PLIANT_ISA": lesser_isa}, check=True)


@pytest.mark.parametrize(
    ("sources", "definition", "use"),
    [
        ("vm/program/opcodes.h", r"^  X\(\d+, (\w+),", r"^ *\d+  (?:[rt\d, ]* = )?(\w+)"),
        ("ops/**/*.[ch]*", r'(?:\bkernel<.*?>\(|string_view k\w+ = )"(\w+)"', r"^ *\d+  kernel (?!fused\d)(\w+)"),
    ],
    ids=["opcode", "named kernel"],
)
def test_the_saved_files_use_every(cli, sources, definition, use):
    code = "".join(path.read_text() for path in HERE.parents[1].glob(sources))
    listings = "".join(cli("inspect", path, "--bytecode") for path in EXECUTABLES)
    defined, used = re.findall(definition, code, re.MULTILINE), re.findall(use, listings, re.MULTILINE)
    assert used
    assert set(used) == set(defined), "add a case to make.py"
