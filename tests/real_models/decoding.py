"""Greedy decoding with a key-value cache, on any runtime. Each step gives its inputs and its outputs."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import onnxruntime
from catalog import Feed
from numpy.typing import NDArray

Runner = Callable[[Feed], Feed]
Steps = Iterator[tuple[Feed, Feed]]

WHISPER_PROMPT = [50258, 50259, 50359, 50363]  # Start, English, transcribe, no timestamps.


def onnx_runtime(path: Path) -> Runner:
    """Without its rewrites, some of which approximate, so that it runs the graph as written."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options)
    names = [output.name for output in session.get_outputs()]
    return lambda feed: dict(zip(names, session.run(None, feed), strict=True))


def blank_cache(batch: int, layers: int, heads: int, prefix: str = "", length: int = 0) -> Feed:
    zeros = np.zeros((batch, heads, length, 64), np.float32)
    return {f"past_key_values.{layer}.{prefix}{part}": zeros for layer in range(layers) for part in ("key", "value")}


def next_cache(outputs: Feed) -> Feed:
    return {name.replace("present", "past_key_values"): value for name, value in outputs.items() if name != "logits"}


def next_tokens(outputs: Feed) -> NDArray[np.int64]:
    return np.asarray(outputs["logits"][:, -1:].argmax(axis=-1))


def gpt_steps(
    run: Runner, tokens: NDArray[np.int64], mask: NDArray[np.int64], count: int, layers: int = 6, heads: int = 12
) -> Steps:
    cache = blank_cache(len(tokens), layers, heads)
    for _ in range(count):
        positions = np.maximum(mask.cumsum(axis=1) - 1, 0)[:, -tokens.shape[1] :]
        feed = {"input_ids": tokens, "attention_mask": mask, "position_ids": positions, **cache}
        outputs = run(feed)
        yield feed, outputs
        tokens, cache = next_tokens(outputs), next_cache(outputs)
        mask = np.pad(mask, ((0, 0), (0, 1)), constant_values=1)


def whisper_steps(run: Runner, heard: NDArray[np.float32], count: int) -> Steps:
    tokens = np.tile(WHISPER_PROMPT, (len(heard), 1))
    # The first step does not read the encoder's cache, but the model declares it to be as long as what was heard.
    cache = blank_cache(len(heard), 4, 6, "decoder.") | blank_cache(len(heard), 4, 6, "encoder.", heard.shape[1])
    for step in range(count):
        feed = {"input_ids": tokens, "encoder_hidden_states": heard, "use_cache_branch": np.array([step > 0]), **cache}
        outputs = run(feed)
        yield feed, outputs
        tokens = next_tokens(outputs)
        # Only the first step computes the encoder's keys and values. Later ones give empty tensors in their place.
        cache |= {name: value for name, value in next_cache(outputs).items() if step == 0 or ".decoder." in name}
