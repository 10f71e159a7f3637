"""Uses a package that was written for ONNX Runtime as its users do, and pickles the results. It never names Pliant.

package_examples.py NAME FILE

Each example imports its package and gets its files, then yields, and then yields its results. The second part is timed.
"""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
import wave
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
MODELS = Path(os.environ.get("PLIANT_MODELS") or ROOT / "build/models") / "packages"
LINES = ["The ferry left the harbour at dawn", "Gate 12, platform 4", "Tickets cost 4.50 each"]


def made_once(make):
    """The function then gives the folder that it has filled. ONNX Runtime's turn comes first."""

    def folder():
        finished = MODELS / make.__name__
        if not finished.exists():
            MODELS.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=MODELS) as scratch:
                (partial := Path(scratch, "partial")).mkdir()
                make(partial)
                partial.rename(finished)
        return finished

    return folder


def download(folder, repository, *files):
    from huggingface_hub import hf_hub_download

    for file in files:
        shutil.copyfile(hf_hub_download(repository, file), folder / Path(file).name)


@made_once
def minilm(folder):
    words = "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"
    download(folder, "Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", "config.json", *words)


@made_once
def voice(folder):
    file = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    download(folder, "rhasspy/piper-voices", file, f"{file}.json")


def export(model, task, folder):
    command = ["-m", "optimum.exporters.onnx", "--model", model, "--task", task, folder]
    subprocess.run([sys.executable, "-I", *command], check=True)


@made_once
def distilgpt2(folder):
    export("distilbert/distilgpt2", "text-generation-with-past", folder)


@made_once
def whisper(folder):
    export("openai/whisper-tiny", "automatic-speech-recognition-with-past", folder)


def speech():
    with wave.open(str(ROOT / "samples/speech.wav")) as file:
        return np.frombuffer(file.readframes(file.getnframes()), np.int16) / np.float32(32768)


def silero():
    import silero_vad
    import torch

    audio = torch.from_numpy(speech())
    yield
    results = {}
    for opset, rate in [(16, 16000), (16, 8000), (15, 16000)]:
        model = silero_vad.load_silero_vad(onnx=True, opset_version=opset)
        clip = audio[:: 16000 // rate]
        batch = torch.stack([clip, clip.flip(0), clip / 4])
        results[opset, rate] = {
            "speech": silero_vad.get_speech_timestamps(clip, model, sampling_rate=rate),
            "probabilities": model.audio_forward(batch, rate).numpy(),
        }
    model = silero_vad.load_silero_vad(sequence=True, max_frames=50)
    results["sequence"] = {
        "speech": silero_vad.get_speech_timestamps_sequence(audio.numpy(), model),
        "probabilities": model.audio_forward(audio.numpy()),
    }
    yield results


def rapidocr():
    from PIL import Image, ImageDraw, ImageFont
    from rapidocr import RapidOCR

    yield
    engine, results = RapidOCR(), {}
    for size, lines, angle in [((640, 240), LINES, 0), ((420, 90), LINES[1:2], 0), ((600, 330), LINES, 180)]:
        page = Image.new("RGB", size, "white")
        ImageDraw.Draw(page).multiline_text((20, 20), "\n".join(lines), "black", ImageFont.load_default(32), spacing=36)
        read = engine(np.array(page.rotate(angle)))
        results[size] = {"written": lines, "read": read.txts, "boxes": read.boxes, "scores": read.scores}
    yield results


def magika():
    from magika import Magika

    yield
    engine = Magika()
    texts = [b'int main(void) {\n  return puts("dawn") < 0;\n}\n' * 3, (ROOT / "LICENSE").read_bytes()]
    verdicts = [engine.identify_bytes(text) for text in [*texts, (ROOT / "samples/speech.wav").read_bytes()]]
    yield {"kinds": [str(each.dl.label) for each in verdicts], "scores": np.array([each.score for each in verdicts])}


def fastembed():
    from fastembed import TextEmbedding

    folder = str(minilm())
    yield
    model = TextEmbedding("sentence-transformers/all-MiniLM-L6-v2", specific_model_path=folder)
    yield {"vectors": np.stack([*model.embed(LINES), *model.embed(LINES * 2, batch_size=2, parallel=2)])}


def sentence_transformers():
    import optimum.onnxruntime  # noqa: F401
    from sentence_transformers import SentenceTransformer

    folder = str(minilm())
    yield
    yield {"vectors": SentenceTransformer(folder, backend="onnx").encode(LINES, batch_size=2)}


def optimum_encoder():
    import transformers
    from optimum.onnxruntime import ORTModelForFeatureExtraction

    tokens = transformers.AutoTokenizer.from_pretrained(minilm())(LINES, padding=True, return_tensors="pt")
    yield
    model = ORTModelForFeatureExtraction.from_pretrained(minilm())
    plain = model(**tokens).last_hidden_state.numpy()
    model.use_io_binding = True
    yield {"plain": plain, "bound": model(**tokens).last_hidden_state.numpy()}


def optimum_generation():
    import transformers
    from optimum.onnxruntime import ORTModelForCausalLM

    tokenizer = transformers.AutoTokenizer.from_pretrained(distilgpt2(), padding_side="left", pad_token="<|endoftext|>")
    prompts, results = tokenizer(LINES[:2], padding=True, return_tensors="pt"), {}
    yield
    model = ORTModelForCausalLM.from_pretrained(distilgpt2())
    for model.use_io_binding in (False, True):
        results[model.use_io_binding] = tokenizer.batch_decode(model.generate(**prompts, max_new_tokens=16))
    yield results


def optimum_optimizer():
    """ONNX Runtime's own optimizer and its tools for transformers rewrite the model."""
    import transformers
    from optimum.onnxruntime import OptimizationConfig, ORTModelForFeatureExtraction, ORTOptimizer

    tokens = transformers.AutoTokenizer.from_pretrained(minilm())(LINES, padding=True, return_tensors="pt")
    yield
    with tempfile.TemporaryDirectory() as folder:
        ORTOptimizer.from_pretrained(minilm(), ["model.onnx"]).optimize(
            OptimizationConfig(optimization_level=2), folder
        )
        model = ORTModelForFeatureExtraction.from_pretrained(folder, file_name="model_optimized.onnx")
        yield {"hidden": model(**tokens).last_hidden_state.numpy()}


def piper():
    from piper import PiperVoice, SynthesisConfig

    (path,) = voice().glob("*.onnx")
    yield
    (chunk,) = PiperVoice.load(path).synthesize(LINES[0], SynthesisConfig(noise_scale=0, noise_w_scale=0))
    yield {"audio": chunk.audio_float_array}


def onnx_asr():
    import onnx_asr

    folder = whisper()
    yield
    yield {"text": onnx_asr.load_model("whisper", folder).recognize(speech(), language="en")}


def faster_whisper():
    from faster_whisper import vad

    yield
    yield {"speech": vad.get_speech_timestamps(speech(), vad.VadOptions(min_silence_duration_ms=200))}


def scikit_learn():
    import onnxruntime
    from skl2onnx import to_onnx
    from sklearn import datasets, ensemble, linear_model, pipeline, preprocessing

    x, y = datasets.load_wine(return_X_y=True)
    x = x.astype(np.float32)
    linear = pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression())
    estimators = {"linear": linear, "forest": ensemble.RandomForestClassifier(random_state=0)}
    models = {name: to_onnx(each.fit(x, y), x[:1]).SerializeToString() for name, each in estimators.items()}
    yield
    results = {}
    for name, model in models.items():
        labels, maps = onnxruntime.InferenceSession(model).run(None, {"X": x})
        results[f"{name} labels"] = labels.tolist()
        results[f"{name} chances"] = np.array([[row[label] for label in range(3)] for row in maps])
    yield results


def openwakeword():
    from openwakeword.model import Model

    samples = (speech() * 32767).astype(np.int16)
    np.random.seed(0)  # It fills its buffers with noise at first.
    yield
    model = Model()
    scores = [list(model.predict(samples[start : start + 1280]).values()) for start in range(0, 40 * 1280, 1280)]
    yield {"chances of no word": 1 - np.array(scores, np.float32), "features": model.preprocessor.get_features(32)}


EXAMPLES = {
    example.__name__: example
    for example in (
        faster_whisper,
        fastembed,
        magika,
        onnx_asr,
        openwakeword,
        optimum_encoder,
        optimum_generation,
        optimum_optimizer,
        piper,
        rapidocr,
        scikit_learn,
        sentence_transformers,
        silero,
    )
}


def outcome(name, on_pliant):
    """Runs an example in a process of its own. Gives its results, its seconds and the runtimes that it loaded."""
    switch = ["-m", "pliant.onnxruntime"] if on_pliant else []
    quiet = {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    with tempfile.NamedTemporaryFile() as file:
        command = [sys.executable, "-s", *switch, __file__, name, file.name]
        process = subprocess.run(command, env=os.environ | quiet, capture_output=True, text=True)
        assert process.returncode == 0, process.stderr
        return pickle.load(file)


if __name__ == "__main__":
    name, destination = sys.argv[1:]
    del sys.path[0]  # Its neighbours have names such as compare.py.
    steps = EXAMPLES[name]()
    next(steps)
    began = time.perf_counter()
    results = next(steps)
    seconds = time.perf_counter() - began
    mapped = Path("/proc/self/maps").read_text()
    loaded = [
        name for name, file in [("pliant", "/pliant/_runtime"), ("onnxruntime", "_pybind11_state")] if file in mapped
    ]
    Path(destination).write_bytes(pickle.dumps((results, seconds, loaded)))
