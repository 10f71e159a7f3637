"""pliant compile, run, inspect and bench."""

import contextlib
import json
import platform
import re
import resource
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pytest
from example_models import COUNT, DENSE, DENSE_WEIGHTS, FOREVER, IN_PAIRS, NEGATE, PASS_CONTAINERS, SUBTRACT, ramp
from numpy.testing import assert_allclose, assert_array_equal

import pliant

# The product is an output too, so the activation is a kernel of its own.
TWO_KERNELS = DENSE.replace("float[batch, 20] y", "float[batch, 20] y, float[batch, 20] p")


@pytest.fixture(params=["source", "executable"])
def dense(request, write_model, cli):
    path = write_model(DENSE, w=DENSE_WEIGHTS)
    if request.param == "executable":
        cli("compile", path, "-o", "told by its magic.bin")
        return "told by its magic.bin"
    return path


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "SUBCOMMANDS"),
        ("launch", "launch"),
        ("compile model.onnx", "--output"),
        ("compile model.onnx -o model.onnx", "would overwrite"),
        ("compile model.onnx -o a --shape a", "x=batch,?,14"),
        ("compile model.onnx -o a --shape a=1,,3", "is not a size"),
        ("compile model.onnx -o a --shape a=-2,3", '"-2" is not a size'),
        ("compile model.onnx -o a --shape a=1,3 --shape a=2,3", "twice"),
        ("inspect model.onnx --ir --bytecode", "excludes"),
        ("run model.onnx --dim batch=many", '"many" is not a size'),
        ("run model.onnx --memory-limit 1.5GiB", "such as 1536MiB, found 1.5GiB"),
        ("run model.onnx --dim rows=2", "no such size; it has batch"),
        ("run model.onnx -i a=a.npy --dim batch=5", 'disagrees with input "a"'),
        ("run model.onnx -i a=a.npy -i a=a.npy", "twice"),
        ("run model.onnx -i a.npy", "NAME=FILE"),
        ("bench model.onnx --threads 0", "thread"),
        ("test", "DIR"),
    ],
)
def test_wrong_usage_has_status_two(write_model, cli, tmp_path, arguments, message):
    write_model(SUBTRACT)
    np.save(tmp_path / "a.npy", ramp(2, 3))
    assert message in cli(*arguments.split(), status=2)


@pytest.mark.parametrize("name", ["model.onnx", "model.pliant"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "No such file"),
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"<!doctype html>", "HTML page"),
        (b"<!-- Sign in -->\n<html>", "HTML page"),
        (b'<?xml version="1.0"?><Error>AccessDenied</Error>', "XML"),
        (b"\x89PLIANT\n\x01", "cut short"),
    ],
)
def test_a_file_that_is_no_model_is_named_with_the_cause(cli, tmp_path, name, content, cause):
    if content is not None:
        (tmp_path / name).write_bytes(content)
    assert re.match(f"error: .*{name}: .*{cause}", cli("run", name, status=1))
    with pytest.raises(pliant.FileError, match=f"{name}: .*{cause}"):
        pliant.load(tmp_path / name)


def test_a_compile_that_cannot_write_leaves_the_earlier_file(write_model, cli, tmp_path):
    path = write_model(DENSE, w=DENSE_WEIGHTS)
    (tmp_path / "out.pliant").write_text("earlier")

    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    assert "cannot write out.pliant" in cli("compile", path, "-o", "out.pliant", status=1, preexec_fn=limit_file_size)
    assert (tmp_path / "out.pliant").read_text() == "earlier"
    assert sorted(file.name for file in tmp_path.iterdir()) == ["model.onnx", "out.pliant"]


def test_a_compile_that_is_killed_while_it_writes_leaves_the_earlier_file(write_model, tmp_path):
    path = write_model("(float[1] x) => (float[?] y) { y = Add(x, w) }", w=np.ones(1 << 23, np.float32))
    folder = tmp_path / "out"
    folder.mkdir()

    def is_writing(process):
        with contextlib.suppress(OSError):  # A descriptor may close meanwhile.
            return any(link.readlink().parent == folder for link in Path(f"/proc/{process.pid}/fd").iterdir())

    for _ in range(10):  # The kill may come too late.
        (folder / "a.pliant").write_text("earlier")
        with subprocess.Popen(["pliant", "compile", path, "-o", folder / "a.pliant"]) as compiler:
            while compiler.poll() is None and not is_writing(compiler):
                pass
            compiler.kill()
        if (folder / "a.pliant").read_bytes() == b"earlier":
            break
        assert pliant.load(folder / "a.pliant").inputs[0].name == "x"
    assert [(file.name, file.read_bytes()) for file in folder.iterdir()] == [("a.pliant", b"earlier")]


def test_a_model_that_is_cut_short_or_cyclic_is_named_with_the_cause(write_model, cli):
    path = write_model(DENSE, w=DENSE_WEIGHTS)
    path.write_bytes(path.read_bytes()[:400])
    assert re.match("error: .*model.onnx: .*cut short", cli("run", path, status=1))
    assert "cycle" in cli("run", write_model("(float[n] x) => (float[n] y) { a = Add(x, y)  y = Neg(a) }"), status=1)


def test_a_changed_weight_is_refused_unless_the_check_is_waived(write_model, cli, tmp_path):
    cli("compile", write_model(DENSE, w=DENSE_WEIGHTS), "-o", "a.pliant")
    (tmp_path / "a.pliant").write_bytes((tmp_path / "a.pliant").read_bytes()[:-1] + b"\1")
    assert "weights" in cli("run", "a.pliant", status=1)
    assert "output y" in cli("run", "a.pliant", "--unchecked-weights")
    with pytest.raises(pliant.FileError, match="weights"):
        pliant.load(tmp_path / "a.pliant")
    assert pliant.load(tmp_path / "a.pliant", unchecked_weights=True).run([ramp(3, 8)])[0].shape == (3, 20)


@pytest.mark.parametrize("command", ["run", "bench"])
def test_a_run_is_held_to_its_limits(write_model, cli, tmp_path, command):
    np.save(tmp_path / "trips.npy", FOREVER)
    assert "limit of 0.01 s" in cli(command, write_model(COUNT), "-i", "trips=trips.npy", "--timeout", 0.01, status=1)
    said = cli(command, write_model(NEGATE), "--dim", "n=1000", "--memory-limit", "1KiB", status=1)
    assert "memory limit of 1024" in said


def test_names_in_options_may_hold_any_character(write_model, cli, tmp_path):
    path = write_model('(float[1] "a=b:0/c", float[1] a) => (float[1] y) { y = Sub("a=b:0/c", a) }')
    cli("compile", path, "-o", "out.pliant", "--shape", "a=b:0/c=batch,?,3", "--shape", "a=")
    assert [port.shape for port in pliant.load(tmp_path / "out.pliant").inputs] == [("batch", None, 3), ()]
    np.save(tmp_path / "é= 1.npy", ramp(1, 2, 3))
    np.save(tmp_path / "a.npy", np.float32(1))
    cli("run", "-i", "a=b:0/c=é= 1.npy", "out.pliant", "-i", "a=a.npy", "-o", "y.npz")
    assert_array_equal(np.load(tmp_path / "y.npz")["y"], ramp(1, 2, 3) - 1)
    assert "already compiled" in cli("run", "out.pliant", "--shape", "a=1", status=2)


def test_extensions_may_be_in_capitals(cli, tmp_path):
    (tmp_path / "ADD.PIR").write_text(
        'func @main(%a: f32[n], %b: f32[n]) -> ("y") {\n %y: f32[n] = map %a[i0] + %b[i0]\n return %y\n}'
    )
    with open(tmp_path / "A.NPZ", "wb") as archive:
        np.savez(archive, a=ramp(3))
    onnx.save_tensor(onnx.numpy_helper.from_array(ramp(3)), tmp_path / "B.PB")
    cli("run", "ADD.PIR", "-i", "A.NPZ", "-i", "b=B.PB", "-o", "Y.NPZ")
    assert_array_equal(np.load(tmp_path / "Y.NPZ")["y"], 2 * ramp(3))


def test_run_reads_each_kind_of_file(dense, cli, tmp_path):
    x = ramp(3, 8) / 50
    np.save(tmp_path / "x.npy", x)
    np.savez_compressed(tmp_path / "x.npz", x=x)
    onnx.save_tensor(onnx.numpy_helper.from_array(x), tmp_path / "x.pb")
    expected = np.tanh(x @ DENSE_WEIGHTS)
    for given in ["x=x.npy", "x=x.pb", "x=x.npz", "x.npz"]:
        summary = cli("run", dense, "-i", given, "-o", "y.npz", "--threads", 2)
        assert_allclose(np.load(tmp_path / "y.npz")["y"], expected, atol=1e-6)
        statistics = re.match(r"output y  f32\[3, 20\]  min (\S+)  mean (\S+)  max (\S+)", summary).groups()
        assert_allclose(np.array(statistics, float), [expected.min(), expected.mean(), expected.max()], atol=1e-5)


def test_run_makes_up_the_inputs_that_are_not_given(write_model, cli, tmp_path):
    path = write_model(SUBTRACT)
    assert "chose batch=1" in cli("run", path)
    sized = cli("run", path, "--dim", "batch=7")
    assert "output y  f32[7, 3]" in sized
    assert "chose" not in sized
    assert cli("run", path, "--dim", "batch=7") == sized

    np.save(tmp_path / "b.npy", np.zeros((500, 3), np.float32))
    assert "random input a  f32[500, 3]" in cli("run", path, "-i", "b=b.npy", "-o", "y.npz")
    a = np.load(tmp_path / "y.npz")["y"]
    assert -1 <= a.min() < -0.9 and 0.9 < a.max() <= 1


def test_run_takes_a_missing_rank_from_the_input(write_model, cli, tmp_path):
    path = write_model(NEGATE, unranked=["x", "y"])
    np.save(tmp_path / "x.npy", ramp(2, 1))
    assert "output y  f32[2, 1]" in cli("run", path, "-i", "x=x.npy")
    assert "output y  f32[1, 4]" in cli("run", path, "--shape", "x=?,?", "--dim", "x:1=4")
    assert "--shape NAME=SIZE" in cli("compile", path, "-o", "model.pliant", status=1)
    for command in [["run"], ["inspect"], ["compile", "-o", "out.pliant"]]:
        assert "--shape" in cli(*command, path, status=1)


def test_run_writes_the_items_of_a_sequence(write_model, cli, tmp_path):
    assert "output also  none" in cli("run", write_model(PASS_CONTAINERS), "-o", "out.npz")
    assert list(np.load(tmp_path / "out.npz")) == ["same/0", "same/1"]


def test_run_explains_what_is_wrong_with_an_input(write_model, cli, tmp_path):
    path = write_model(IN_PAIRS)
    np.save(tmp_path / "odd.npy", ramp(5))
    np.save(tmp_path / "matrix.npy", ramp(2, 2))
    np.save(tmp_path / "flags.npy", np.ones(2, bool))
    assert re.search(r'(?s)no input named "1".*x  f32\[n\]', cli("run", path, "-i", "1=odd.npy", status=1))
    assert 'input "x": expected f32[n], found f32[2, 2]' in cli("run", path, "-i", "x=matrix.npy", status=1)
    assert 'input "x": expected f32[n], found bool[2]' in cli("run", path, "-i", "x=flags.npy", status=1)
    assert "pair_up" in cli("run", path, "-i", "x=odd.npy", status=1)


def test_inspect_shows_the_signature_and_sizes(dense, cli, isas):
    summary = cli("inspect", dense)
    assert summary.startswith("inputs\n  x  f32[batch, 8]\noutputs\n  y  f32[batch, 20]\n")
    assert re.search("(?s)" + "".join(f"machine code .* {isa}.*" for isa in isas) + "weights +1.0 KiB", summary)
    assert "matmul_then_f32" in cli("inspect", dense, "--bytecode")


def test_inspect_shows_the_ir_of_a_source_and_the_kernels_of_an_executable(write_model, cli):
    path = write_model(DENSE, w=DENSE_WEIGHTS)
    assert re.search("(?s)matmul.*tanh", cli("inspect", path, "--ir"))
    cli("compile", path, "-o", "out.pliant")
    assert re.match("(?s)An executable keeps no graph IR.*tanh", cli("inspect", "out.pliant", "--ir"))


def test_bench_profiles_kernels_by_source_node(write_model, cli):
    options = "--dim", "batch=64", "--threads", 1, "--profile"
    report = cli("bench", write_model(TWO_KERNELS, w=DENSE_WEIGHTS), *options)
    assert re.search(r"median [\d.]+ \w?s .* 90% .* runs on 1 thread,", report)
    assert re.search(r"\d  matmul_f32 .*product", report)
    assert re.search(r"fused\d .*squash", report)
    report = cli("bench", write_model(DENSE, w=DENSE_WEIGHTS), *options)
    assert re.search(r"\d  matmul_then_f32 .*product.*squash", report)


def test_bench_writes_a_timeline_in_which_names_stay_text(write_model, cli, tmp_path):
    path = write_model(TWO_KERNELS, w=DENSE_WEIGHTS)
    model = onnx.load(path)
    model.graph.node[0].name = 'a "quoted" \\ name'
    onnx.save(model, path)
    cli("bench", path, "--dim", "batch=64", "--threads", 1, "--trace", "trace.json")
    product, squash = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert (product["name"], product["ph"]) == ("matmul_f32", "X")
    assert json.dumps(model.graph.node[0].name) in product["args"]["source"]
    assert product["ts"] < squash["ts"]


def test_compile_makes_code_for_the_targets_and_another_machine_says_what_is_missing(write_model, cli, tmp_path):
    model, is_x86 = write_model(NEGATE), platform.machine() == "x86_64"
    here, other = ["x86-64", "aarch64"][:: 1 if is_x86 else -1]
    cli("compile", model, "-o", "other.pliant", "--target", other)
    run = subprocess.run(["pliant", "run", tmp_path / "other.pliant", "--dim", "n=3"], capture_output=True, text=True)
    assert run.stdout == cli("run", model, "--dim", "n=3")
    assert re.fullmatch(f"pliant: .* has no machine code for {here}, .* --target {here}` adds the code.\n", run.stderr)

    cli("compile", "other.pliant", "-o", "both.pliant", "--target", here)
    assert re.findall(r"machine code .* for (\w+)", cli("inspect", "both.pliant")) == ["avx2", "avx512", "neon"]
    pliant.load(model).save(tmp_path / "saved.pliant", targets=[other, here])
    assert (tmp_path / "saved.pliant").read_bytes() == (tmp_path / "both.pliant").read_bytes()
    pliant.load(model).save(tmp_path / "saved.pliant", targets=[other])
    assert (tmp_path / "saved.pliant").read_bytes() == (tmp_path / "other.pliant").read_bytes()
    pliant.load(tmp_path / "other.pliant").save(tmp_path / "saved.pliant")
    assert (tmp_path / "saved.pliant").read_bytes() == (tmp_path / "both.pliant").read_bytes()


def test_an_unknown_target_is_refused_before_any_work(write_model, tmp_path):
    model, output = write_model(DENSE, w=DENSE_WEIGHTS), tmp_path / "no.pliant"
    arguments = ["compile", model, "-o", output, "--target", "riscv64", "--weights", "int8", "--dim", "batch=1"]
    run = subprocess.run(["pliant", *arguments], capture_output=True, text=True)
    assert (run.returncode, run.stdout) == (2, "")
    assert 'found "riscv64"' in run.stderr
    for name in ("riscv64", "\ud800", 64):
        with pytest.raises(pliant.UsageError, match="expected the target x86-64 or aarch64"):
            pliant.load(model).save(output, targets=[name])
    assert not output.exists()


def test_no_optimize_leaves_out_passes_and_machine_code(write_model, cli, tmp_path):
    model = write_model("(float[n] x) => (float[n] y) { a = Neg(x)  y = Exp(a) }")
    assert cli("inspect", model, "--ir").count("map") == 1
    assert cli("inspect", model, "--ir", "--no-optimize").count("map") == 2
    cli("compile", model, "-o", "plain.pliant", "--no-optimize")
    assert "machine code" not in cli("inspect", "plain.pliant")
    cli("compile", model, "-o", "fast.pliant")
    assert "machine code" in cli("inspect", "fast.pliant")

    pliant.load(model, optimize=False).save(tmp_path / "saved.pliant")
    assert (tmp_path / "saved.pliant").read_bytes() == (tmp_path / "plain.pliant").read_bytes()
    assert "already compiled" in cli("run", "fast.pliant", "--no-optimize", status=2)
    with pytest.raises(pliant.UsageError, match="already compiled"):
        pliant.load(tmp_path / "fast.pliant", optimize=False)


def test_a_shape_in_an_error_reads_as_in_a_signature(write_model, cli):
    assert "cannot reshape f32[n] to [n // 2, 2]" in cli("run", write_model(IN_PAIRS), "--dim", "n=3", status=1)
