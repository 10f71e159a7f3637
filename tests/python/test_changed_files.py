"""A loaded model does not depend on its files."""

import pickle
import subprocess
import sys
import threading

import numpy as np
import onnx
import pytest
from numpy.testing import assert_array_equal

import pliant

LARGE = 300_000  # Elements, for a file that processes share.
SHIFT = "(float[1] x) => (float[n] y) { y = Add(x, w) }"


@pytest.fixture
def write_shift(write_model):
    def write(weight, size, name="model.onnx", **options):
        return write_model(SHIFT, name, w=np.arange(size, dtype=np.float32) + weight, **options)

    return write


def assert_shifts(outputs, weight, size):
    assert_array_equal(outputs[0].ravel(), np.arange(size) + weight + 1)


def with_external_data(path):
    model = onnx.load(path)
    path.with_name("data").unlink(missing_ok=True)
    onnx.save(model, path, save_as_external_data=True, location="data", size_threshold=0)
    return path


@pytest.mark.parametrize("size", [100, LARGE])
def test_an_executable_may_be_written_over_or_cut_short(write_shift, write_model, tmp_path, size):
    path, other, x = tmp_path / "shift.pliant", tmp_path / "other.pliant", np.float32([1])
    pliant.load(write_shift(5, size)).save(path)
    pliant.load(write_shift(7, size)).save(other)
    caller = write_model("(float[1] x) => (float[n] y) { y = com.example.shift(x) }")
    model, linked, session = pliant.load(path), pliant.load(caller, link=[path]), pliant.InferenceSession(path)
    for later in (other.read_bytes(), b""):
        path.write_bytes(later)
        for each in (model, linked, pickle.loads(pickle.dumps(model))):
            assert_shifts(each.run([x]), 5, size)
        assert_shifts(session.run(None, {"x": x}), 5, size)


@pytest.mark.parametrize("size", [100, LARGE])
@pytest.mark.parametrize("is_external", [False, True])
def test_what_is_compiled_later_is_what_was_loaded(write_shift, tmp_path, size, is_external):
    def write(weight, name):
        path = write_shift(weight, size, name, unranked=["x", "y"])
        return with_external_data(path) if is_external else path

    path, other = write(5, "a/model.onnx"), write(7, "b/model.onnx")
    model, session = pliant.load(path), pliant.InferenceSession(path)
    for rank, change in enumerate([lambda file: (other.parent / file.name).read_bytes(), lambda file: b""]):
        for file in path.parent.iterdir():
            file.write_bytes(change(file))
        feed = {"x": np.ones((1,) * rank, np.float32)}
        for outputs in (model.run(feed), pickle.loads(pickle.dumps(model)).run(feed), session.run(None, feed)):
            assert_shifts(outputs, 5, size)


@pytest.mark.parametrize("suffix", [".onnx", ".pliant"])
def test_a_load_that_meets_a_writer_gives_one_version_or_an_error(write_shift, tmp_path, suffix):
    versions, path, is_done = [], tmp_path / f"live{suffix}", threading.Event()
    for weight in (5, 7):
        source = write_shift(weight, LARGE)
        pliant.load(source).save(source.with_suffix(".pliant"))
        versions.append(source.with_suffix(suffix).read_bytes())

    def keep_writing():
        while not is_done.wait(0.001):
            versions.reverse()
            path.write_bytes(versions[0])

    writer = threading.Thread(target=keep_writing)
    writer.start()
    try:
        for _ in range(100):
            try:
                outputs = pliant.load(path, optimize=suffix == ".pliant").run([np.float32([1])])
            except pliant.FileError:
                continue
            assert_shifts(outputs, 5 if outputs[0][0] == 6 else 7, LARGE)
    finally:
        is_done.set()
        writer.join()


def test_processes_share_one_copy_which_goes_with_the_last_model(write_shift, tmp_path):
    def copies_in(maps):
        return {line.split()[4] for line in maps.splitlines() if "/memfd:pliant-" in line}

    def own_copies():
        with open("/proc/self/maps") as maps:
            return copies_in(maps.read())

    pliant.load(write_shift(11, LARGE)).save(tmp_path / "model.pliant")
    before = own_copies()
    model = pliant.load(tmp_path / "model.pliant")
    (copy,) = own_copies() - before
    script = 'import pliant; model = pliant.load("model.pliant"); print(open("/proc/self/maps").read())'
    assert copies_in(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)) == {copy}
    del model
    assert copy not in own_copies()


@pytest.mark.parametrize("entries", [{"length": "0"}, {}, {"length": "400"}])
def test_external_data_without_a_length_has_the_size_of_its_tensor(write_shift, entries):
    path = with_external_data(write_shift(5, 100))
    data = path.with_name("data")
    data.write_bytes(bytes(8) + data.read_bytes() + bytes(8))
    model = onnx.load(path, load_external_data=False)
    del model.graph.initializer[0].external_data[:]
    for key, value in {"location": "data", "offset": "8", **entries}.items():
        model.graph.initializer[0].external_data.add(key=key, value=value)
    path.write_bytes(model.SerializeToString())
    assert_shifts(pliant.load(path).run([np.float32([1])]), 5, 100)
