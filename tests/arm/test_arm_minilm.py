"""MiniLM in fp32 and in int8, beside ONNX Runtime on this machine."""

import catalog
import pytest
from compare import TOLERANCE, difference
from decoding import onnx_runtime
from quantized import cut_at_quantizers

import pliant


def runner_on(arm, path):
    model = pliant.load(path, cache=False)
    return lambda feed: dict(zip([port.name for port in model.outputs], arm.run(model, feed), strict=True))


@pytest.mark.parametrize("number", [0, 1])
def test_fp32(arm, number):
    path, feeds = catalog.load("minilm")
    assert difference(runner_on(arm, path)(feeds[number]), onnx_runtime(path)(feeds[number])) <= TOLERANCE


def test_int8(arm, tmp_path):
    """As in tests/real_models/compare.py, whose second input has rows enough for i8mm."""
    path, (_, feed, *_) = catalog.load("minilm_quantized")
    expected, unquantized = (onnx_runtime(source)(feed) for source in (path, catalog.load("minilm")[0]))
    assert difference(runner_on(arm, path)(feed), expected) <= difference(unquantized, expected)
    given = cut_at_quantizers(path, pieces := tmp_path / "pieces.onnx")(feed)
    assert difference(runner_on(arm, pieces)(given), onnx_runtime(pieces)(given)) <= TOLERANCE
