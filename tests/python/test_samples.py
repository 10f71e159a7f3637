import importlib.metadata
import re
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose

import pliant

SAMPLES = Path(__file__).parents[2] / "samples"
SPEECH = [(0.5, 1.78), (2.58, 3.74)]  # Where the two sentences were placed in speech.wav, in seconds.


@pytest.fixture(scope="module")
def silero(tmp_path_factory):
    """Silero VAD as its package ships it, and compiled once."""
    source = importlib.metadata.distribution("silero-vad").locate_file("silero_vad/data/silero_vad.onnx")
    executable = tmp_path_factory.mktemp("silero") / "silero.pliant"
    pliant.load(source).save(executable)
    return source, executable


class Recorder:
    """Keeps every output of a model, for the sample's own loop to drive."""

    def __init__(self, run):
        self._run = run
        self.outputs = []

    def run(self, inputs):
        self.outputs.append(self._run({name: np.asarray(value) for name, value in inputs.items()}))
        return self.outputs[-1]


def test_the_gru_sample_finds_every_length_right(tmp_path):
    output = subprocess.check_output([sys.executable, SAMPLES / "gru.py", tmp_path], text=True)
    assert output.count(" right\n") == 5


@pytest.mark.parametrize("rate", [8000, 16000])
def test_silero_agrees_with_onnx_runtime_chunk_by_chunk(silero, rate):
    sample = runpy.run_path(SAMPLES / "speech_segments.py")
    audio, recorded_rate = sample["read_wav"](str(SAMPLES / "speech.wav"))
    step = recorded_rate // rate
    audio = audio[: len(audio) // step * step].reshape(-1, step).mean(axis=1)

    source, executable = silero
    session = onnxruntime.InferenceSession(source, providers=["CPUExecutionProvider"])
    ours, theirs = Recorder(pliant.load(executable).run), Recorder(lambda inputs: session.run(None, inputs))
    for model in (ours, theirs):
        assert_allclose(list(sample["segments"](sample["speech_probabilities"](model, audio, rate))), SPEECH, atol=0.1)
    for (probability, state), (expected_probability, expected_state) in zip(ours.outputs, theirs.outputs, strict=True):
        assert_allclose(probability, expected_probability, rtol=1e-3, atol=1e-5, strict=True)
        assert_allclose(state, expected_state, rtol=1e-3, atol=1e-4, strict=True)


def test_the_speech_sample_prints_both_sentences(silero):
    command = [sys.executable, SAMPLES / "speech_segments.py", silero[1], SAMPLES / "speech.wav"]
    found = re.findall(r"speech from (\S+) s to (\S+) s", subprocess.check_output(command, text=True))
    assert_allclose(np.array(found, float), SPEECH, atol=0.1)
