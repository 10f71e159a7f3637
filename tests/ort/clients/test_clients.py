"""Unchanged programs for ONNX Runtime's C API, on it and on Pliant. `./dev test onnxruntime` runs this."""

import importlib.metadata
import json
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from api_models import write_models
from genai_decoder import write_decoder
from huggingface_hub import hf_hub_download
from numpy.testing import assert_allclose
from skl2onnx import to_onnx
from sklearn.datasets import load_iris
from sklearn.ensemble import RandomForestClassifier

ROOT = Path(__file__).parents[3]
OURS = Path(shutil.which("pliant")).parents[1] / "lib/onnxruntime/libonnxruntime.so"
THEIRS = ROOT / "build/onnxruntime/lib/libonnxruntime.so"
NEWEST = next(file.locate() for file in importlib.metadata.files("onnxruntime") if "libonnxruntime.so" in file.name)
SILERO = importlib.metadata.distribution("silero-vad").locate_file("silero_vad/data/silero_vad.onnx")
MINILM = "Xenova/all-MiniLM-L6-v2"
PIPER = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"


@pytest.fixture
def run(tmp_path):
    """Runs a command and gives its output. Pliant leaves a compile cache, which shows which of the two has run."""

    def run(*command, on_pliant, **variables):
        cache = tmp_path / "cache"
        shutil.rmtree(cache, ignore_errors=True)
        variables = {name: str(value) for name, value in (variables | {"PLIANT_CACHE_DIR": cache}).items()}
        output = subprocess.check_output(command, cwd=tmp_path, env=os.environ | variables, text=True)
        assert any(cache.glob("*.entry")) == on_pliant
        return output

    return run


@pytest.mark.parametrize("library", [THEIRS, NEWEST], ids=["of_the_header", "newest"])
def test_onnx_runtime_does_what_the_tests_of_the_api_expect(library, run, tmp_path):
    write_models(tmp_path)
    # The loader needs only some library of that name. The preloaded one comes first.
    run("ort_tests", "--gtest_filter=OrtApi.*", on_pliant=False, LD_PRELOAD=library)


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    program = tmp_path_factory.mktemp("client") / "client"
    headers = THEIRS.parents[1] / "include/onnxruntime/core/session"
    subprocess.run([os.environ["CXX"], "-I", headers, ROOT / "tests/ort/client.cpp", THEIRS, "-o", program], check=True)
    return program


@pytest.fixture
def client_on_both(client, run, tmp_path):
    """Gives the outputs of one binary, Pliant's first. Only the library path differs."""

    def on_both(model, *inputs):
        files = [tmp_path / f"input{i}" for i in range(len(inputs))]
        for file, array in zip(files, inputs, strict=True):
            file.write_bytes(f"{' '.join(map(str, array.shape))}\n".encode() + array.tobytes())
        for library in (OURS, THEIRS):
            text = run(client, model, *files, on_pliant=library == OURS, LD_LIBRARY_PATH=library.parent)
            yield json.loads(text.splitlines()[-1], object_hook=lambda t: np.reshape(t["elements"], t["shape"]))

    return on_both


def test_cpp_runs_a_transformer(client_on_both):
    tokens = np.random.default_rng(0).integers(1000, 20000, (2, 9))
    model = hf_hub_download(MINILM, "onnx/model.onnx")
    (ours,), (theirs,) = client_on_both(model, tokens, np.ones_like(tokens), np.zeros_like(tokens))
    assert theirs.shape == (2, 9, 384)
    assert_allclose(ours, theirs, rtol=1e-3, atol=1e-4, strict=True)


@pytest.mark.parametrize("classes", [[30, 10, 20], ["setosa", "versicolor", "virginica"]], ids=["numbers", "names"])
def test_cpp_reads_the_maps_of_a_classifier(classes, client_on_both, tmp_path):
    x, y = load_iris(return_X_y=True)
    x = x.astype(np.float32)
    forest = RandomForestClassifier(20, max_depth=3, random_state=0).fit(x, np.array(classes)[y])
    onnx.save(to_onnx(forest, x[:1]), tmp_path / "forest.onnx")
    for labels, maps in client_on_both("forest.onnx", x):
        assert labels.tolist() == forest.predict(x).tolist()
        assert [keys.tolist() for keys, _ in maps] == [sorted(classes)] * len(x)
        assert_allclose([values for _, values in maps], forest.predict_proba(x), atol=1e-6)


@pytest.fixture
def use(run, tmp_path):
    def use(task, *arguments, launcher=(), **settings):
        run(
            sys.executable,
            *launcher,
            Path(__file__).with_name("use_clients.py"),
            task,
            "result",
            *arguments,
            **settings,
        )
        return pickle.loads((tmp_path / "result").read_bytes())

    return use


def test_sherpa_onnx_finds_the_same_speech(use):
    task = "find_speech", SILERO, ROOT / "samples/speech.wav"
    theirs = use(*task, on_pliant=False)
    assert len(theirs) >= 2
    assert use(*task, on_pliant=True, LD_PRELOAD=OURS) == theirs


def test_sherpa_onnx_speaks_the_same_sound(use, tmp_path):
    """sherpa-onnx reads a Piper voice's settings from the model's metadata, and its phonemes from a list."""
    repository, file = PIPER
    settings = json.loads(Path(hf_hub_download(repository, f"{file}.json")).read_bytes())
    voice = onnx.load(hf_hub_download(repository, file))
    about = {"model_type": "vits", "comment": "piper", "language": "English", "has_espeak": "1", "n_speakers": "1"}
    about |= {"voice": settings["espeak"]["voice"], "sample_rate": str(settings["audio"]["sample_rate"])}
    onnx.helper.set_model_props(voice, about)
    onnx.save(voice, tmp_path / "voice.onnx")
    (tmp_path / "tokens").write_text("".join(f"{sign} {ids[0]}\n" for sign, ids in settings["phoneme_id_map"].items()))

    task = "speak", "voice.onnx", "tokens"
    for ours, theirs in zip(use(*task, on_pliant=True, LD_PRELOAD=OURS), use(*task, on_pliant=False), strict=True):
        assert np.abs(theirs).max() > 0.1
        assert_allclose(ours, theirs, rtol=0, atol=1e-3, strict=True)


def test_rust_embeds_the_same_sentences(use):
    for file in ("onnx/model.onnx", "config.json", "tokenizer.json", "tokenizer_config.json"):
        hf_hub_download(MINILM, file)
    results = use("embed", MINILM, OURS, on_pliant=True), use("embed", MINILM, NEWEST, on_pliant=False)
    for ours, theirs in zip(*results, strict=True):
        assert theirs.shape[1] == 384
        assert_allclose(ours, theirs, rtol=1e-3, atol=1e-5, strict=True)


def test_onnxruntime_genai_generates_the_same_tokens(use, tmp_path):
    write_decoder(tmp_path)
    theirs = use("generate", ".", on_pliant=False)
    assert len(set(theirs[0])) > 8
    switch = ["-m", "pliant.onnxruntime"]
    in_a_child = ["-c", "import subprocess, sys; subprocess.run([sys.executable, *sys.argv[1:]], check=True)"]
    for launcher in (switch, [*switch, *in_a_child]):
        assert use("generate", ".", on_pliant=True, launcher=launcher) == theirs
