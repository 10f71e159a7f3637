"""The real models by name, and where fetch.py keeps them. Other scripts get a model through `load`."""

import argparse
import os
import pickle
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

Feed = dict[str, NDArray[Any]]

ROOT = Path(__file__).resolve().parents[2]
FOLDER = Path(os.environ.get("PLIANT_MODELS") or ROOT / "build" / "models")
NAMES = (
    "minilm",
    "minilm_quantized",
    "minilm_optimized",
    "distilgpt2",
    "whisper_encoder",
    "whisper_decoder",
    "piper",
    "resnet18",
    "rapidocr",
)
# Those that only the benchmark uses.
TIMED = (
    "mobilenet",
    "smollm",
    "smollm_int4",
    "smollm_int4_unrounded",
    "speech_lstm",
    "minilm_f16",
    "whisper_encoder_int8",
    "smollm_int8",
    "speech_lstm_int8",
    "resnet18_int8",
)


def model_path(name: str) -> Path:
    return FOLDER / name / "model.onnx"


def feeds_path(name: str) -> Path:
    """Written last, so a model that has this file is complete."""
    return FOLDER / name / "feeds.pickle"


def load(name: str) -> tuple[Path, list[Feed]]:
    """The ONNX file, and typical inputs of three or more shapes."""
    if not feeds_path(name).exists():
        raise FileNotFoundError(f"{name} is not in {FOLDER}; `./dev models {name}` fetches it")
    return model_path(name), pickle.loads(feeds_path(name).read_bytes())


def names_from_command_line(description: str | None, others: tuple[str, ...] = ()) -> list[str]:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(NAMES)}; the default is all")
    names: list[str] = parser.parse_args().names
    if unknown := [name for name in names if name not in NAMES + others]:
        parser.error(f"no model is named {unknown[0]}; there are {', '.join(NAMES)}")
    return names or list(NAMES)
