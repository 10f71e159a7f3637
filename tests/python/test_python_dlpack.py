"""Tensors of other libraries. numpy produces them, behind a wrapper that offers nothing but the protocol."""

import ctypes
import struct
import sys

import numpy as np
import pytest
from example_models import NEGATE, NUMPY_TYPES, PASS_CONTAINERS, ramp
from numpy.testing import assert_array_equal

import pliant

# Where the fields of a DLManagedTensorVersioned lie, by dlpack.h.
FIELDS = {"major": (0, "I"), "flags": (24, "Q"), "device": (40, "i"), "code": (52, "B"), "bits": (53, "B")}


class Foreign:
    def __init__(self, array, **changed_fields):
        self.array, self.changed_fields = array, changed_fields

    def __dlpack__(self, **options):
        capsule = self.array.__dlpack__(**options)
        get_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
        for name, value in self.changed_fields.items():
            offset, code = FIELDS[name]
            address = get_pointer(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, b"dltensor_versioned")
            ctypes.memmove(address + offset, struct.pack(code, value), struct.calcsize(code))
        return capsule


class BeforeVersionOne(Foreign):
    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()


@pytest.mark.parametrize("wrap", [Foreign, BeforeVersionOne, np.ndarray.__dlpack__])
def test_every_producer_and_layout_is_read_and_then_let_go(write_model, wrap):
    model = pliant.load(write_model("(float[a, b, c] x) => (float[a, b, c] y) { y = Neg(x) }"))
    whole = ramp(3, 4, 5)
    for x in [whole, whole[::2, ::-1, 1::3], whole.transpose(1, 2, 0), whole[1:, :1], whole[:, :0]]:
        references = sys.getrefcount(x)
        assert_array_equal(model.run([wrap(x)])[0], -x, strict=True)
        assert sys.getrefcount(x) == references


def test_every_type_of_numpy_passes_strided_and_read_only(write_identity):
    for dtype in NUMPY_TYPES:
        x = np.broadcast_to(np.arange(6).astype(dtype)[::2], (2, 3))
        assert_array_equal(pliant.load(write_identity(dtype, [2, 3])).run([Foreign(x)])[0], x, strict=True)


def test_narrow_types_have_the_values_that_dlpack_gives_them(write_model):
    def widened(name, x):
        model = pliant.load(write_model(f"({name}[n] x) => (float[n] y) {{ y = Cast<to = 1>(x) }}"))
        return model.run([x])[0].tolist()

    assert widened("bfloat16", Foreign(np.uint16([0x3F80, 0xC020]), code=4)) == [1, -2.5]
    packed = np.int8([0x7E, 0x01, 0x0F])
    assert widened("int4", Foreign(packed, bits=4)) == [-2, 7, 1]
    assert widened("int4", Foreign(packed, bits=4, flags=4)) == [-2, 1, -1], "padded, so one to a byte"


def test_they_serve_in_sequences_and_tell_an_unranked_model_its_rank(write_model):
    items, _ = pliant.load(write_model(PASS_CONTAINERS)).run([[Foreign(ramp(2)), ramp(1)]])
    assert [item.tolist() for item in items] == [[0, 1], [0]]
    model = pliant.load(write_model(NEGATE, unranked=["x", "y"]))
    assert_array_equal(model.run([Foreign(ramp(2, 3))])[0], -ramp(2, 3))


def test_a_negation_that_pytorch_has_put_off_is_applied(write_model):
    class Negated(Foreign):
        def resolve_neg(self):
            return Foreign(-self.array)

    assert pliant.load(write_model(NEGATE)).run([Negated(ramp(3))])[0].tolist() == [0, 1, 2]


def used_capsule():
    capsule = ramp(2).__dlpack__()
    np.from_dlpack(type("Once", (), {"__dlpack__": lambda self, **_: capsule})())
    return capsule


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (Foreign(np.ones(2)), r"must be f32\[n\], but is float64\[2\]"),
        (Foreign(np.ones(2, np.complex64)), "code 5, 64 bits"),
        (Foreign(ramp(2), device=2), "must be on the CPU"),
        (Foreign(ramp(2), major=2), "expected DLPack 1, found 2"),
        (Foreign(ramp(*[1] * 17)), "rank 17"),
        (Foreign(ramp(2).astype(">f4")), "__dlpack__ failed: .*byte order"),
        (used_capsule(), "expected an unused DLPack capsule"),
    ],
)
def test_what_cannot_be_read_is_refused_by_name(write_model, x, message):
    with pytest.raises(pliant.InputError, match=f'input "x".*{message}'):
        pliant.load(write_model(NEGATE)).run([x])
