"""The command's .npy and .npz files, held against numpy's."""

import numpy as np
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
