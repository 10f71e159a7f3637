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


def test_a_stream_keeps_the_state_of_silero(silero):
    audio, rate = runpy.run_path(SAMPLES / "speech_segments.py")["read_wav"](str(SAMPLES / "speech.wav"))
    session = onnxruntime.InferenceSession(silero[0], providers=["CPUExecutionProvider"])
    stream, state = pliant.load(silero[1]).stream({"stateN": "state"}), np.zeros((2, 1, 128), np.float32)
    for start in range(0, 50 * 512, 512):
        inputs = {"input": audio[None, start : start + 576], "sr": np.array(rate)}
        expected, state = session.run(None, inputs | {"state": state})
        assert_allclose(stream.run(inputs), [expected], rtol=1e-3, atol=1e-5)


def test_the_speech_sample_prints_both_sentences(silero):
    command = [sys.executable, SAMPLES / "speech_segments.py", silero[1], SAMPLES / "speech.wav"]
    found = re.findall(r"speech from (\S+) s to (\S+) s", subprocess.check_output(command, text=True))
    assert_allclose(np.array(found, float), SPEECH, atol=0.1)


def test_the_linked_lstm_has_the_loss_and_accuracy_of_lstm_loop(tmp_path, monkeypatch):
    subprocess.run([sys.executable, SAMPLES / "linked_lstm.py", tmp_path], check=True)
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "bench")
    workload = importlib.import_module("workloads").lstm_loop()
    session = onnxruntime.InferenceSession(workload.model.SerializeToString(), providers=["CPUExecutionProvider"])
    linked = pliant.load(tmp_path / "loop.pliant", link=[tmp_path / "cell.pliant"])
    assert_allclose(linked.run(workload.feeds[0]), session.run(None, workload.feeds[0]), rtol=1e-5)


@pytest.mark.parametrize(("leaves", "is_chain"), [(1, False), (40, False), (100_001, True)])
def test_the_tree_lstm_agrees_with_numpy_at_any_depth(leaves, is_chain):
    random, width, hidden = np.random.default_rng(0), 5, 3
    shapes = [(leaves, width), (3, width, hidden), (3, hidden), (5, 2, hidden, hidden), (5, hidden)]
    words, *weights = (random.standard_normal(shape, dtype=np.float32) / 2 for shape in shapes)
    leaf_weights, leaf_bias, inner_weights, inner_bias = weights

    def state(gates, children=()):
        opened = 1 / (1 + np.exp(-gates))
        cell = opened[0] * np.tanh(gates[2]) + sum(opened[3 + i] * child[1] for i, child in enumerate(children))
        return opened[1] * np.tanh(cell), cell

    states = list(zip(*state(words @ leaf_weights + leaf_bias[:, None]), strict=True))
    roots, children = list(range(leaves)), []
    while len(roots) > 1:
        at = len(roots) - 2 if is_chain else random.integers(len(roots) - 1)
        children.append(roots[at : at + 2])
        pair = [states[child] for child in children[-1]]
        roots[at : at + 2] = [len(states)]
        states.append(state(pair[0][0] @ inner_weights[:, 0] + pair[1][0] @ inner_weights[:, 1] + inner_bias, pair))
    results = pliant.load(SAMPLES / "tree_lstm.pir").run([words, np.int64(children).reshape(-1, 2), *weights])
    assert_allclose(results, states[-1], atol=1e-5)


def test_the_custom_operator_finds_both_spikes(tmp_path):
    output = subprocess.check_output([sys.executable, SAMPLES / "custom_operator.py", tmp_path], text=True)
    assert output.startswith("spikes at 17 60\n")
    assert 'node "median" (RunningMedian): com.example.RunningMedian failed: ValueError' in output


def test_a_model_built_in_cpp_recurses_and_calls_its_host():
    lines = subprocess.check_output(["build_model", "20"], text=True).splitlines()
    assert lines == [*(f"exponent {k}" for k in (20, 10, 5, 2, 1)), "Fibonacci number 20 is 6765"]
