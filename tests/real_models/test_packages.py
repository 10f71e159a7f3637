"""Unchanged packages that were written for ONNX Runtime, on it and on Pliant. `./dev test packages` runs this.

Pliant comes from its wheel here. silero-vad imports a PyTorch that puts another version of protobuf ahead of all other
libraries, so this also shows that the wheel's libraries keep to themselves.
"""

import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose


@pytest.fixture
def on_both(tmp_path):
    """Gives pairs of results, Pliant's first. Each runtime has a process, in which the other is never loaded."""

    def run(runtime, package):
        script, file = Path(__file__).with_name("use_packages.py"), tmp_path / runtime
        subprocess.run([sys.executable, "-I", script, runtime, package, file], check=True)
        loaded, results = pickle.loads(file.read_bytes())
        assert loaded == [runtime]
        return results.values()

    return lambda package: list(zip(run("pliant", package), run("onnxruntime", package), strict=True))


def test_silero_vad_finds_the_same_speech(on_both):
    for ours, theirs in on_both("silero"):
        assert len(theirs["speech"]) == 2
        assert ours["speech"] == theirs["speech"]
        assert_allclose(ours["probabilities"], theirs["probabilities"], rtol=1e-3, atol=1e-5, strict=True)


def test_rapidocr_reads_the_same_lines_in_the_same_places(on_both):
    for ours, theirs in on_both("rapidocr"):
        assert sorted(" ".join(theirs["read"]).split()) == sorted(" ".join(theirs["written"]).split())
        assert ours["read"] == theirs["read"]
        # A box outlines the pixels above a threshold, and rounding decides those that lie on it.
        assert_allclose(ours["boxes"], theirs["boxes"], rtol=0, atol=1, strict=True)
        same_crop = (ours["boxes"] == theirs["boxes"]).all(axis=(1, 2))
        assert same_crop.any()
        assert_allclose(np.array(ours["scores"])[same_crop], np.array(theirs["scores"])[same_crop], atol=1e-4)
