"""Unchanged packages that were written for ONNX Runtime, on it and on Pliant. `./dev test packages` runs this.

Pliant comes from its wheel here. silero-vad imports a PyTorch that puts another version of protobuf ahead of all other
libraries, so this also shows that the wheel's libraries keep to themselves.
"""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from package_examples import EXAMPLES, outcome

# As a share of an array's largest element. Two models magnify rounding: see docs/onnxruntime.md.
TOLERANCES = {"piper": 2e-3}


def on_both(name):
    """Gives pairs of results, Pliant's first. Only the optimizer may load ONNX Runtime beside Pliant."""
    theirs, _, loaded = outcome(name, on_pliant=False)
    assert loaded == ["onnxruntime"]
    ours, _, loaded = outcome(name, on_pliant=True)
    assert loaded == (["pliant", "onnxruntime"] if name == "optimum_optimizer" else ["pliant"])
    assert ours.keys() == theirs.keys()
    return [(ours[key], theirs[key]) for key in theirs]


@pytest.mark.parametrize("name", sorted(EXAMPLES.keys() - {"silero", "rapidocr"}))
def test_a_package_gives_the_same_results(name):
    for ours, theirs in on_both(name):
        assert len(theirs) > 0
        if isinstance(theirs, np.ndarray):
            assert_allclose(ours, theirs, rtol=0, atol=TOLERANCES.get(name, 1e-4) * abs(theirs).max(), strict=True)
        else:
            assert ours == theirs


def test_silero_vad_finds_the_same_speech():
    for ours, theirs in on_both("silero"):
        assert len(theirs["speech"]) == 2
        assert ours["speech"] == theirs["speech"]
        assert_allclose(ours["probabilities"], theirs["probabilities"], rtol=1e-3, atol=1e-5, strict=True)


def test_rapidocr_reads_the_same_lines_in_the_same_places():
    for ours, theirs in on_both("rapidocr"):
        assert sorted(" ".join(theirs["read"]).split()) == sorted(" ".join(theirs["written"]).split())
        assert ours["read"] == theirs["read"]
        # A box outlines the pixels above a threshold, and rounding decides those that lie on it.
        assert_allclose(ours["boxes"], theirs["boxes"], rtol=0, atol=1, strict=True)
        same_crop = (ours["boxes"] == theirs["boxes"]).all(axis=(1, 2))
        assert same_crop.any()
        assert_allclose(np.array(ours["scores"])[same_crop], np.array(theirs["scores"])[same_crop], atol=1e-4)
