"""A saved state belongs to the weights that made it."""

import os
import pickle

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose

import pliant

PAIRS = {"next": "h"}
PORTS = "(float[1, 4] x, float[1, 4] h) => (float[1, 4] y, float[1, 4] next)"
CELL = f"{PORTS} {{ a = MatMul(h, u) b = MatMul(x, v) next = Add(a, b) y = Neg(next) }}"
U, V = np.arange(32, dtype=np.float32).reshape(2, 4, 4) / 32
X = np.float32([[1, -2, 3, 4]])


def saved_by(model):
    stream = model.stream(PAIRS)
    stream.run([X])
    return stream.save()


def assert_goes_on(model, saved):
    stream = model.stream(PAIRS)
    stream.restore(saved)
    assert_allclose(stream.run([X])[0], -(X @ V @ U + X @ V), rtol=1e-5)


def assert_refuses(model, saved):
    stream = model.stream(PAIRS)
    with pytest.raises(pliant.InputError, match="other weights"):
        stream.restore(saved)
    assert stream.state == {"h": None}


def test_every_load_of_the_same_weights_restores_it(write_model, cli, tmp_path):
    path = write_model(CELL, u=U, v=V)
    saved = saved_by(pliant.load(path))
    cli("compile", path, "-o", "portable.pliant", env=os.environ | {"PLIANT_ISA": "portable"})
    onnx.save(onnx.load(path), tmp_path / "apart.onnx", save_as_external_data=True, location="data", size_threshold=0)
    renamed = write_model(CELL.replace(", u)", ", z)"), "renamed.onnx", v=V, unused=U + 1, z=U)
    for other in (tmp_path / "portable.pliant", tmp_path / "apart.onnx", renamed):
        assert_goes_on(pliant.load(other), saved)
    for options in ({"optimize": False}, {"state": PAIRS}):
        assert_goes_on(pickle.loads(pickle.dumps(pliant.load(path, **options))), saved)


@pytest.mark.parametrize(("u", "v"), [(V, U), (U, np.where(V.max() == V, np.nextafter(V, 2), V))])
def test_weights_that_changed_places_or_by_one_bit_refuse_it(write_model, tmp_path, u, v):
    saved = saved_by(pliant.load(write_model(CELL, u=U, v=V)))
    pliant.load(write_model(CELL, u=u, v=v)).save(tmp_path / "other.pliant")
    assert_refuses(pliant.load(tmp_path / "other.pliant"), saved)


@pytest.mark.parametrize(
    "nodes",
    [
        "w = Constant<value = float[1] {WEIGHT}>()",
        "w = Constant<value_floats = [WEIGHT.0]>()",
        "whole = Constant<value_int = WEIGHT>() w = Cast<to = 1>(whole)",
        "w = LeakyRelu<alpha = WEIGHT.0>(x)",
        """yes = Constant<value = bool {1}>()
           w = If(yes) <then_branch = a () => (float[1] p) <float[1] inner = {WEIGHT}> { p = Neg(inner) },
                        else_branch = b () => (float[1] q) { q = Constant<value = float[1] {0}>() }>""",
    ],
)
def test_weights_count_wherever_the_model_keeps_them(write_model, nodes):
    graph = f"{PORTS} {{ {nodes} next = Add(h, w) y = Add(x, next) }}"
    first, same, other = (pliant.load(write_model(graph.replace("WEIGHT", weight))) for weight in "223")
    same.stream(PAIRS).restore(saved_by(first))
    assert_refuses(other, saved_by(first))


def test_the_weights_of_libraries_count_whenever_they_were_linked(write_model, tmp_path):
    graph = CELL.replace("MatMul(h, u)", "com.example.U(h)").replace("MatMul(x, v)", "com.example.V(x)")
    path = write_model(graph)
    product = "(float[1, 4] x) => (float[1, 4] y) { y = MatMul(x, w) }"
    u, v = (pliant.load(write_model(product, "library.onnx", w=w)) for w in (U, V))
    saved = saved_by(pliant.load(path, link={"U": u, "V": v}))
    pliant.load(path, link={"V": v, "U": u}).save(tmp_path / "linked.pliant")
    assert_goes_on(pliant.load(tmp_path / "linked.pliant"), saved)
    for link in ({"U": u, "V": u}, {"U": v, "V": u}):
        assert_refuses(pliant.load(path, link=link), saved)


def test_values_move_to_other_weights_as_a_first_state(write_model):
    stream = pliant.load(write_model(CELL, u=V, v=V)).stream(PAIRS)
    stream.run([X])
    retrained = pliant.load(write_model(CELL, u=U, v=V)).stream(PAIRS, initial=stream.state)
    assert_allclose(retrained.run([X])[0], -(X @ V @ U + X @ V), rtol=1e-5)
