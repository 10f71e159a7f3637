"""Deployed models as workloads."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from flops import convolution_flops, encoder_flops
from workloads import Draw, Feed, Workload, workload

sys.path.append(str(Path(__file__).resolve().parents[1] / "real_models"))
import catalog


def fetched(name: str) -> tuple[Path, list[Feed]]:
    if not catalog.feeds_path(name).exists():
        subprocess.run([catalog.ROOT / "dev", "fetch", name], check=True)
    return catalog.load(name)


@workload
def minilm(lengths: tuple[int, ...] = (8, 24, 128), batch: int = 1) -> Workload:
    path, _ = fetched("minilm")
    feeds = []
    for length in lengths:
        ids = Draw().rng.integers(1000, 30000, (batch, length))
        feeds.append({"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)})
    return Workload(path, feeds, batch * sum(encoder_flops(6, 384, length) for length in lengths), target=1.4)


@workload
def minilm_long(length: int = 512, batch: int = 4) -> Workload:
    return replace(minilm((length,), batch), target=1.5)


@workload
def whisper_encoder() -> Workload:
    """Whisper tiny's encoder, on 30 seconds of noise. On speech, it amplifies rounding errors past the tolerance."""
    path, features = fetched("whisper_encoder")[0], Draw().data(1, 80, 3000) / 4
    flops = convolution_flops(path, features.shape) + encoder_flops(4, 384, 1500)
    return Workload(path, [{"input_features": features}], flops, target=1.4)


@workload
def distilgpt2() -> Workload:
    """One step on the cache of a short prompt."""
    path, feeds = fetched("distilgpt2")
    return Workload(path, feeds[1:2])


@workload
def rapidocr(width: int = 320, batch: int = 1) -> Workload:
    path, _ = fetched("rapidocr")
    return Workload(path, [{"x": np.tanh(Draw().data(batch, 3, 48, width))}])


@workload
def piper() -> Workload:
    """One short sentence."""
    path, feeds = fetched("piper")
    return Workload(path, feeds[1:2])


def image_classifier(name: str, side: int, batch: int, target: float) -> Workload:
    path, image = fetched(name)[0], Draw().data(batch, 3, side, side)
    return Workload(path, [{"image": image}], convolution_flops(path, image.shape), target=target)


@workload
def resnet18(side: int = 224, batch: int = 1) -> Workload:
    return image_classifier("resnet18", side, batch, target=1.4)


@workload
def mobilenet(side: int = 224, batch: int = 1) -> Workload:
    return image_classifier("mobilenet", side, batch, target=1.3)
