import gc
import sys
import tracemalloc

import numpy as np
import pytest
from example_models import ALL_NUMBER_TYPES, NEGATE, PASS_CONTAINERS, ramp
from numpy.testing import assert_array_equal

import pliant


def misaligned(array):
    copy = np.zeros(array.nbytes + 1, np.uint8)[1:].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "x",
    [
        ramp(4, 6)[::2, ::-3],
        np.asfortranarray(ramp(4, 6)),
        np.broadcast_to(ramp(3), (2, 3)),
        misaligned(ramp(4, 6)),
        ramp(4, 6).astype(">f4"),
        read_only(ramp(4, 6)),
        ramp(0, 6),
    ],
    ids=["strided", "fortran", "broadcast", "misaligned", "big-endian", "read-only", "empty"],
)
def test_every_layout_gives_the_same_result(write_model, x):
    model = pliant.load(write_model("(float[m, n] x) => (float[m, n] y) { y = Neg(x) }"))
    assert_array_equal(model.run([x])[0], -x, strict=True)


def test_dense_arrays_pass_without_copies(write_model):
    model = pliant.load(write_model(NEGATE))
    dense, strided = ramp(100_000), ramp(200_000)[::2]

    def allocated_by_numpy(x):
        tracemalloc.start()
        model.run([x])
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak

    assert allocated_by_numpy(dense) < dense.nbytes / 10
    assert allocated_by_numpy(strided) >= strided.nbytes


def test_outputs_are_the_callers_own(write_identity):
    model = pliant.load(write_identity(np.dtype(np.float32), ["n"]))
    x = ramp(3)
    references = sys.getrefcount(x)
    (first,), (second,) = model.run([x]), model.run({"x": x})
    assert sys.getrefcount(x) == references
    del model
    gc.collect()
    first += 1
    assert_array_equal([x, first, second], [[0, 1, 2], [1, 2, 3], [0, 1, 2]])


@pytest.mark.parametrize("dtype", ALL_NUMBER_TYPES, ids=str)
def test_every_number_type_passes_and_no_other_in_its_place(write_identity, dtype):
    model = pliant.load(write_identity(dtype, ["n"]))
    assert model.inputs[0].dtype == dtype
    x = np.array([1, -1, 0.5, 2]).astype(np.int8 if dtype.kind == "u" else np.float32).astype(dtype)
    (y,) = model.run([x])
    assert (y.dtype, y.tobytes()) == (dtype, x.tobytes())
    for other in ALL_NUMBER_TYPES:
        if other.name != dtype.name:
            with pytest.raises(pliant.InputError, match=f'"x".*{other.name}'):
                model.run([np.ones(1, other)])


def test_scalars_are_tensors_of_rank_zero(write_identity):
    model = pliant.load(write_identity(np.dtype(np.int64), []))
    for x in [np.int64(7), np.longlong(7), np.array(7), 7]:
        assert_array_equal(model.run([x])[0], np.array(7), strict=True)


def test_strings_come_in_any_form_and_leave_as_objects(write_identity):
    model = pliant.load(write_identity(np.dtype(object), ["m", "n"]))
    words = [["", "naïve"], ["日本語", "a\0b"]]
    encoded = np.array([[word.encode() for word in row] for row in words])
    for x in [np.array(words), np.array(words, object), np.array(words, np.dtypes.StringDType()), encoded, words]:
        assert_array_equal(model.run([x])[0], np.array(words, object), strict=True)
    (undecodable,) = model.run([np.array([[b"\xff"]], object)])
    assert undecodable.item().encode(errors="surrogateescape") == b"\xff"
    with pytest.raises(pliant.InputError, match=r'"x".*type int'):
        model.run([np.array([["a", 1]], object)])


def test_a_sequence_is_a_list_and_an_empty_optional_is_none(write_model):
    model = pliant.load(write_model(PASS_CONTAINERS))
    assert [(port.is_sequence, port.is_optional) for port in model.inputs] == [(True, False), (False, True)]
    assert model.run([[], None]) == [[], None]
    items, maybe = model.run({"items": [ramp(1), ramp(6)[::2]], "maybe": ramp(2)})
    assert [item.tolist() for item in items] == [[0], [0, 2, 4]]
    assert maybe.tolist() == [0, 1]
    with pytest.raises(pliant.InputError, match="a sequence is a list"):
        model.run([ramp(2)])


@pytest.mark.parametrize("dtype", [np.float32, np.int64, np.bool_, object])
@pytest.mark.parametrize("empty", [[], (), [[], []]])
def test_an_empty_list_suits_any_element_type(write_identity, dtype, empty):
    model = pliant.load(write_identity(np.dtype(dtype), [None] * np.ndim(empty)))
    assert_array_equal(model.run([empty])[0], np.array(empty, dtype), strict=True)
    with pytest.raises(pliant.InputError, match="float64"):
        model.run([np.array(empty)])
