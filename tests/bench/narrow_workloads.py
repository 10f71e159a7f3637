"""Quantized and half-precision models as workloads, each with the speed that it should reach."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import real_workloads
import workloads
from real_workloads import fetched
from workloads import Draw, Workload, workload

WITHOUT_VNNI = 0.9  # Exact sums then cost more than ONNX Runtime's, which saturate.


def int8_target(with_vnni: float) -> float:
    return with_vnni if {"avx512_vnni", "asimddp"} & set(Path("/proc/cpuinfo").read_text().split()) else WITHOUT_VNNI


def narrowed(name: str, original: Workload, target: float) -> Workload:
    return Workload(fetched(name)[0], original.feeds, original=original.model, target=target)


@workload
def minilm_int8(lengths: tuple[int, ...] = (8, 24, 128), batch: int = 1) -> Workload:
    return narrowed("minilm_quantized", real_workloads.minilm(lengths, batch), int8_target(1.5))


@workload
def whisper_encoder_int8() -> Workload:
    path, feeds = fetched("whisper_encoder")
    return narrowed("whisper_encoder_int8", Workload(path, feeds[:1]), int8_target(1.3))


@workload
def smollm_int8_step() -> Workload:
    """One step on the cache of 128 tokens."""
    return narrowed("smollm_int8", Workload(*fetched("smollm")), int8_target(1.4))


@workload
def smollm_int4_prompt() -> Workload:
    """128 tokens at once. The reference has the same 4-bit weights, whose far larger error would hide an engine's."""
    path, (prompt, _) = fetched("smollm_int4_unrounded")
    return narrowed("smollm_int4", Workload(path, [prompt]), 1.3)


@workload
def smollm_int4_step() -> Workload:
    """One step on the cache of that prompt. An engine's error varies fivefold with the token, so it takes many."""
    path, (prompt, step) = fetched("smollm_int4_unrounded")
    sample = [step | {"input_ids": token.reshape(1, 1)} for token in np.unique(prompt["input_ids"])]
    return replace(narrowed("smollm_int4", Workload(path, [step]), 1.4), sample=sample)


@workload
def speech_lstm_int8(frames: tuple[int, ...] = (16, 100), batch: int = 1) -> Workload:
    feeds = [{"x": Draw().data(count, batch, 80)} for count in frames]
    return narrowed("speech_lstm_int8", Workload(fetched("speech_lstm")[0], feeds), int8_target(1.5))


@workload
def resnet18_int8(side: int = 224, batch: int = 1) -> Workload:
    return narrowed("resnet18_int8", real_workloads.resnet18(side, batch), int8_target(1.2))


@workload
def minilm_f16(lengths: tuple[int, ...] = (8, 24, 128), batch: int = 1) -> Workload:
    return narrowed("minilm_f16", real_workloads.minilm(lengths, batch), 1.4)


@workload
def sentence_lstm_weights(weights: str = "int8") -> Workload:
    return replace(workloads.sentence_lstm(), weights=weights, target=2.5 if weights == "int8" else 0)


@workload
def cached_decoder_weights(weights: str = "int8") -> Workload:
    return replace(workloads.cached_decoder(), weights=weights, target=2.5 if weights == "int8" else 0)
