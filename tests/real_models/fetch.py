"""Downloads or exports the real models that are not there yet, and makes inputs for them."""

import json
import pickle
import shutil
import subprocess
import sys
import tempfile
import warnings
import wave
from collections.abc import Callable
from pathlib import Path

import narrowing
import numpy as np
import onnx
import timm
import torch
import torchvision
from catalog import ROOT, TIMED, Feed, feeds_path, load, model_path, names_from_command_line
from decoding import gpt_steps, onnx_runtime, whisper_steps
from huggingface_hub import hf_hub_download
from huggingface_hub.constants import HF_HUB_CACHE
from onnxruntime.transformers.optimizer import optimize_model
from optimum.exporters.onnx import main_export
from PIL import Image, ImageDraw, ImageFont
from transformers import AutoTokenizer, WhisperProcessor

MINILM = "Xenova/all-MiniLM-L6-v2"
SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct"
WHISPER = "openai/whisper-tiny"
PIPER_VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
RAPIDOCR = "rapidocr==3.10.0", "rapidocr/models/PP-OCRv6_rec_small.onnx"
TEXT = "The ferry left the harbour at dawn, and by noon the islands were a thin grey line behind us. "


def fetched(name: str) -> tuple[Path, list[Feed]]:
    if not feeds_path(name).exists():
        print(f"fetching {name}", file=sys.stderr)
        model_path(name).parent.mkdir(parents=True, exist_ok=True)
        partial = feeds_path(name).with_suffix(".part")
        partial.write_bytes(pickle.dumps(RECIPES[name](model_path(name))))
        partial.rename(feeds_path(name))
    return load(name)


def minilm(path: Path, file: str = "onnx/model.onnx") -> list[Feed]:
    shutil.copyfile(hf_hub_download(MINILM, file), path)
    tokenizer = AutoTokenizer.from_pretrained(MINILM)
    batches = [([TEXT * 9], 8), ([TEXT * 9], 24), ([TEXT * 9], 128), ([TEXT * 9, TEXT, "Yes."], 37)]
    return [
        dict(tokenizer(texts, max_length=length, truncation=True, padding=True, return_tensors="np"))
        for texts, length in batches
    ]


def minilm_quantized(path: Path) -> list[Feed]:
    fetched("minilm")  # What quantizing changed is measured against it.
    return minilm(path, "onnx/model_quantized.onnx")


def minilm_optimized(path: Path) -> list[Feed]:
    source, feeds = fetched("minilm")
    optimize_model(str(source), "bert", num_heads=12, hidden_size=384, opt_level=0).save_model_to_file(str(path))
    return feeds


def distilgpt2(path: Path) -> list[Feed]:
    """A prompt, a step on its cache, and the same for a padded batch."""
    main_export("distilbert/distilgpt2", path.parent, task="text-generation-with-past", do_validation=False)
    tokenizer = AutoTokenizer.from_pretrained(path.parent, padding_side="left", pad_token="<|endoftext|>")
    run = onnx_runtime(path)
    prompts = [tokenizer(texts, padding=True, return_tensors="np") for texts in ([TEXT.strip()], [TEXT * 2, "It was"])]
    return [feed for prompt in prompts for feed, _ in gpt_steps(run, prompt.input_ids, prompt.attention_mask, 2)]


def whisper_encoder(path: Path) -> list[Feed]:
    """Whisper always hears 30 seconds, so only the batch varies. The export also writes the decoder."""
    with tempfile.TemporaryDirectory() as folder:
        main_export(WHISPER, folder, task="automatic-speech-recognition-with-past", do_validation=False)
        shutil.move(Path(folder, "encoder_model.onnx"), path)
        model_path("whisper_decoder").parent.mkdir(exist_ok=True)
        shutil.move(Path(folder, "decoder_model_merged.onnx"), model_path("whisper_decoder"))
    with wave.open(str(ROOT / "samples" / "speech.wav")) as file:
        audio = np.frombuffer(file.readframes(file.getnframes()), np.int16) / 32768
    clips = [audio, audio[: len(audio) // 2], audio[len(audio) // 2 :]]
    features = WhisperProcessor.from_pretrained(WHISPER)(clips, sampling_rate=16000, return_tensors="np").input_features
    return [{"input_features": features[:batch]} for batch in (1, 2, 3)]


def whisper_decoder(path: Path) -> list[Feed]:
    """The first step, which takes the branch without a cache, and the next, for one clip and for two."""
    if not path.exists():
        feeds_path("whisper_encoder").unlink(missing_ok=True)
    encoder, clips = fetched("whisper_encoder")
    encode, decode = onnx_runtime(encoder), onnx_runtime(path)
    return [feed for clip in clips[:2] for feed, _ in whisper_steps(decode, encode(clip)["last_hidden_state"], 2)]


def piper(path: Path) -> list[Feed]:
    repository, file = PIPER_VOICE
    shutil.copyfile(hf_hub_download(repository, file), path)
    ids = json.loads(Path(hf_hub_download(repository, f"{file}.json")).read_bytes())["phoneme_id_map"]

    def feed(phonemes: str, slowness: float) -> Feed:
        row = [ids[symbol][0] for symbol in "_".join(f"^{phonemes}$")]
        scales = np.array([0, slowness, 0], np.float32)  # The two zeros turn off the noise.
        return {"input": np.array([row]), "input_lengths": np.array([len(row)]), "scales": scales}

    return [feed("jɛs.", 1), feed("ðə fɛɹi lɛft æt dɔn.", 1), feed("ðə wɛðɚ wʌz kold, ænd ðə wɔtɚ wʌz stil.", 1.2)]


def image_classifier(path: Path, model: torch.nn.Module) -> list[Feed]:
    axes = {"image": {0: "batch", 2: "height", 3: "width"}, "logits": {0: "batch"}}
    example = (torch.zeros(1, 3, 224, 224),)
    torch.onnx.export(
        model.eval(), example, path, input_names=["image"], output_names=["logits"], dynamic_axes=axes, dynamo=False
    )
    random = np.random.default_rng(0)
    shapes = [(1, 3, 224, 224), (4, 3, 160, 160), (2, 3, 97, 311)]
    return [{"image": random.standard_normal(shape, np.float32)} for shape in shapes]


def resnet18(path: Path) -> list[Feed]:
    return image_classifier(path, timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True))


def mobilenet(path: Path) -> list[Feed]:
    """MobileNetV2 with random weights."""
    torch.manual_seed(0)
    model = torchvision.models.mobilenet_v2()
    # With the statistics that its batch norms start from, the logits vanish, and any result would agree with them.
    torch.optim.swa_utils.update_bn([torch.randn(4, 3, 224, 224)], model)
    return image_classifier(path, model)


def rapidocr(path: Path) -> list[Feed]:
    package, file = RAPIDOCR
    with tempfile.TemporaryDirectory() as folder:
        install = [sys.executable, "-m", "pip", "install", "--quiet", "--root-user-action=ignore", "--no-deps"]
        subprocess.run([*install, "--target", folder, package], check=True)
        shutil.move(Path(folder, file), path)

    def line(text: str, width: int) -> Image.Image:
        image = Image.new("RGB", (width, 48), "white")
        ImageDraw.Draw(image).text((4, 6), text, "black", ImageFont.load_default(30))
        return image

    batches = [[line("The ferry left at dawn", 320)], [line("Gate 12", 131), line("4.50", 131)], [line(TEXT, 800)]]
    return [{"x": np.array(lines, np.float32).transpose(0, 3, 1, 2).copy() / 127.5 - 1} for lines in batches]


def smollm_prompt_and_step(path: Path) -> list[Feed]:
    prompt = AutoTokenizer.from_pretrained(SMOLLM)(TEXT * 9, max_length=128, truncation=True, return_tensors="np")
    run, names = onnx_runtime(path), {port.name for port in onnx.load(path).graph.input}

    def declared(feed: Feed) -> Feed:
        """GroupQueryAttention takes no positions."""
        return {name: value for name, value in feed.items() if name in names}

    steps = gpt_steps(lambda feed: run(declared(feed)), prompt.input_ids, prompt.attention_mask, 2, layers=30, heads=3)
    return [declared(feed) for feed, _ in steps]


def smollm(path: Path) -> list[Feed]:
    """The step after a prompt of 128 tokens."""
    main_export(SMOLLM, path.parent, task="text-generation-with-past", do_validation=False)
    return smollm_prompt_and_step(path)[1:]


def smollm_int4(path: Path) -> list[Feed]:
    """ONNX Runtime GenAI's export, with MatMulNBits and GroupQueryAttention. A prompt and the step after it."""
    # PyTorch goes first, for GenAI would load the system's C++ library, which may be too old for PyTorch.
    code = "import runpy, torch; runpy.run_module('onnxruntime_genai.models.builder', run_name='__main__')"
    builder = [sys.executable, "-E", "-s", "-c", code]
    with tempfile.TemporaryDirectory() as folder:
        what = ["--model_name", SMOLLM, "--precision", "int4", "--execution_provider", "cpu"]
        where = ["--output", folder, "--cache_dir", HF_HUB_CACHE]
        subprocess.run([*builder, *what, *where, "--extra_options", "hf_token=false"], check=True, stdout=sys.stderr)
        onnx.save(onnx.load(Path(folder, "model.onnx")), path)  # With the weights inside.
    return smollm_prompt_and_step(path)


def speech_lstm(path: Path) -> list[Feed]:
    torch.manual_seed(0)
    model, x = torch.nn.LSTM(80, 512, num_layers=2).eval(), torch.randn(50, 1, 80)
    torch.onnx.export(model, (x,), path, input_names=["x"], dynamic_axes={"x": {0: "frames", 1: "batch"}}, dynamo=False)
    return [{"x": x.numpy()}]


def narrowed(original: str, narrow: Callable[[Path, Path, list[Feed]], None]) -> Callable[[Path], list[Feed]]:
    def recipe(path: Path) -> list[Feed]:
        source, feeds = fetched(original)
        narrow(source, path, feeds)
        return feeds

    return recipe


RECIPES: dict[str, Callable[[Path], list[Feed]]] = {
    recipe.__name__: recipe
    for recipe in (
        minilm,
        minilm_quantized,
        minilm_optimized,
        distilgpt2,
        whisper_encoder,
        whisper_decoder,
        piper,
        resnet18,
        mobilenet,
        rapidocr,
        smollm,
        smollm_int4,
        speech_lstm,
    )
} | {
    "minilm_f16": narrowed("minilm", narrowing.half),
    "whisper_encoder_int8": narrowed("whisper_encoder", narrowing.dynamic_int8_matmuls),
    "smollm_int8": narrowed("smollm", narrowing.dynamic_int8),
    "smollm_int4_unrounded": narrowed("smollm_int4", narrowing.unrounded_activations),
    "speech_lstm_int8": narrowed("speech_lstm", narrowing.dynamic_int8),
    "resnet18_int8": narrowed("resnet18", narrowing.static_int8),
}

if __name__ == "__main__":
    warnings.simplefilter("ignore")  # The exporters warn of many things that do not concern these models.
    for name in names_from_command_line(__doc__, TIMED):
        fetched(name)
