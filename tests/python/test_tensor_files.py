"""The command's .npy and .npz files, held against numpy's."""

import re

import numpy as np
import onnx
import pytest
from example_models import NARROW_FLOATS, NARROW_INTEGERS, NUMPY_TYPES, ramp
from numpy.testing import assert_array_equal


@pytest.fixture
def through_pliant(write_identity, cli, tmp_path):
    def run(array, dtype, version=None):
        with open(tmp_path / "x.npy", "wb") as file:
            np.lib.format.write_array(file, array, version)
        cli("run", write_identity(dtype, [None] * array.ndim), "-i", "x=x.npy", "-o", "y.npz")
        return np.load(tmp_path / "y.npz")["y"]

    return run


@pytest.mark.parametrize("dtype", NUMPY_TYPES, ids=str)
def test_every_type_in_each_order_of_bytes_and_axes(through_pliant, dtype):
    x = ramp(2, 3, 4).astype(dtype)
    assert_array_equal(through_pliant(x, dtype), x, strict=True)
    assert_array_equal(through_pliant(x.astype(dtype.newbyteorder(">"), order="F"), dtype), x, strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("shape", [(), (5,), (2, 0, 3)])
def test_every_version_and_rank(through_pliant, version, shape):
    assert_array_equal(through_pliant(ramp(*shape), np.dtype(np.float32), version), ramp(*shape), strict=True)


def test_text(through_pliant):
    words = np.array([["", "naïve"], ["😀 日本", "a//b/\0."]])
    for x in [words, words.astype(words.dtype.newbyteorder(">"), order="F"), np.char.encode(words)]:
        assert_array_equal(through_pliant(x, np.dtype(object)), words, strict=True)


@pytest.mark.parametrize("dtype", NARROW_FLOATS + NARROW_INTEGERS, ids=str)
def test_narrow_types_are_raw_bytes(through_pliant, dtype):
    x = np.array([1, 2, 0.5], np.float32).astype(dtype)
    assert through_pliant(x, dtype).tobytes() == x.tobytes()


@pytest.mark.parametrize(
    ("values", "given", "wanted"),
    [
        ([0.1, -np.inf, np.nan, 1e-60], "f8", "f4"),
        ([0.1, 65504], "f2", "f8"),
        ([-(2**31), 2**31 - 1], "i8", "i4"),
        ([-128, 127], "i1", "i8"),
        ([2**63 - 1], "u8", "i8"),
        ([-(2**24), 3], "i8", "f4"),
    ],
)
def test_other_widths_are_converted_and_that_is_said(write_identity, cli, tmp_path, values, given, wanted):
    x, folder = np.array(values, given), tmp_path / "déjà vu"
    model = write_identity(np.dtype(wanted), [None], "déjà vu/modèle 1.onnx")
    np.save(folder / "à x.npy", x)
    np.savez_compressed(folder / "à x.npz", x=x)
    onnx.save_tensor(onnx.numpy_helper.from_array(x), folder / "à x.pb")
    for suffix in ("npy", "npz", "pb"):
        said = cli("run", model, "-i", f"x={folder}/à x.{suffix}", "-o", folder / "à y.npz")
        assert f"converted input x from {given[0]}{8 * int(given[1])} to {wanted[0]}{8 * int(wanted[1])}" in said
        assert_array_equal(np.load(folder / "à y.npz")["y"], x.astype(wanted), strict=True)


@pytest.mark.parametrize(
    ("value", "given", "wanted", "message"),
    [
        (1e39, "f8", "f4", "element 1 is 1e+39 and does not fit"),
        (2**31, "i8", "i4", "element 1 is 2147483648"),
        (-1, "i1", "u8", "element 1 is -1"),
        (2**63, "u8", "i8", "element 1 is 9223372036854775808"),
        (2**53 + 1, "i8", "f8", "element 1 is 9007199254740993"),
        (1, "f4", "i8", "expected i64[?], found f32[2]"),
    ],
)
def test_a_conversion_that_would_lose_a_value_is_refused(write_identity, cli, tmp_path, value, given, wanted, message):
    np.save(tmp_path / "x.npy", np.array([0, value], given))
    assert message in cli("run", write_identity(np.dtype(wanted), [None]), "-i", "x=x.npy", status=1)


@pytest.mark.parametrize("name", ["x.npy", "x.npz", "x.pb"])
@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"<!DOCTYPE html>", "HTML page"),
        (None, "cut short|truncated"),
    ],
)
def test_a_file_that_is_no_tensor_is_named_with_the_cause(write_identity, cli, tmp_path, name, content, cause):
    np.save(tmp_path / "x.npy", ramp(100))
    np.savez(tmp_path / "x.npz", x=ramp(100))
    onnx.save_tensor(onnx.numpy_helper.from_array(ramp(100)), tmp_path / "x.pb")
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:300] if content is None else content)
    message = cli("run", write_identity(np.dtype("f4"), [None]), "-i", f"x={name}", status=1)
    assert re.search(f"{name}: .*({cause})", message)


def test_an_input_takes_its_own_array_of_an_archive_or_the_only_one(write_identity, cli, tmp_path):
    model = write_identity(np.dtype("f4"), [None])
    np.savez(tmp_path / "mixed.npz", notes=np.array([{}]), x=ramp(3))
    np.savez(tmp_path / "a=b.npz", x=ramp(3))
    np.savez(tmp_path / "one.npz", ramp(3))
    for given in ["x=mixed.npz", "a=b.npz", "x=one.npz"]:
        said = cli("run", model, "-i", given, "-o", "y.npz")
        assert ('input x is "arr_0", the only array in one.npz' in said) == (given == "x=one.npz")
        assert_array_equal(np.load(tmp_path / "y.npz")["y"], ramp(3))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ("x=two.npz", 'two.npz: expected an array named "x", or only one array; found ["a", "b"]'),
        ("z=two.npz", 'the model has no input named "z"\n  its inputs:\n    x  f32[?]'),
        ("two.npz", 'two.npz: the model has no input named "a"'),
    ],
)
def test_a_wrong_name_for_an_archive_is_told_the_right_ones(write_identity, cli, tmp_path, given, message):
    np.savez(tmp_path / "two.npz", a=ramp(3), b=ramp(3))
    assert message in cli("run", write_identity(np.dtype("f4"), [None]), "-i", given, status=1)


def test_an_archive_is_not_written_under_the_name_of_another_format(write_identity, cli):
    assert "expected FILE.npz" in cli("run", write_identity(np.dtype("f4"), [None]), "-o", "y.npy", status=2)


@pytest.mark.parametrize("descr", ["?", "|b", "H", ">i", "<q", "e", ">d", "float32", "uint8", "bool"])
def test_a_header_may_spell_a_type_as_numpy_takes_it(write_identity, cli, tmp_path, descr):
    with open(tmp_path / "x.npy", "wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": descr, "fortran_order": False, "shape": (3,)})
        file.write(np.arange(3).astype(descr).tobytes())
    x = np.load(tmp_path / "x.npy")
    assert "converted" not in cli("run", write_identity(x.dtype.newbyteorder("="), [3]), "-i", "x=x.npy", "-o", "y.npz")
    assert_array_equal(np.load(tmp_path / "y.npz")["y"], x)
