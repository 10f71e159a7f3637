"""One engine with one language model, in a process of its own. It is fed given tokens, so all do the same work."""

import statistics
import time
from pathlib import Path
from typing import Any

import numpy as np
from engine import Child, serve
from llama_library import LlamaCpp

import pliant

LEAST_PROMPT_SECONDS = 0.5


class PliantStream:
    def __init__(self, path: Path, threads: int, weights: str | None, cache_pairs: dict[str, str]) -> None:
        # The compile cache keeps the result for as long as neither the model nor Pliant changes.
        self.stream = pliant.load(path, threads=threads, weights=weights, state=cache_pairs).stream()
        self.length = 0

    def reset(self) -> None:
        self.stream.reset()
        self.length = 0

    def feed(self, tokens: np.ndarray, all_logits: bool = False) -> np.ndarray:
        """Appends the tokens to the cache. Gives a row of logits for the last of them, or for each."""
        start, self.length = self.length, self.length + len(tokens)
        mask, positions = np.ones((1, self.length), np.int64), np.arange(start, self.length)[None]
        (logits,) = self.stream.run({"input_ids": tokens[None], "attention_mask": mask, "position_ids": positions})
        return logits[0] if all_logits else logits[0, -1:]


MODELS = {"pliant": PliantStream, "llama.cpp": LlamaCpp}


def log_softmax(logits: np.ndarray) -> np.ndarray:
    shifted = logits - logits.max(axis=1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=1, keepdims=True))


class Generator:
    """What the child process holds. Its methods are the requests that it answers."""

    def __init__(self, engine: str, options: dict[str, Any]) -> None:
        self.model = MODELS[engine](**options)
        for count in (32, 1):  # The first runs map the weights and start the threads.
            self.model.feed(np.arange(count))

    def timed(self, tokens: np.ndarray) -> tuple[float, np.ndarray]:
        start = time.perf_counter()
        logits = self.model.feed(tokens)
        return time.perf_counter() - start, logits

    def prompt(self, tokens: np.ndarray) -> tuple[float, np.ndarray]:
        """Tokens a second from an empty cache, and the log-probabilities of the next token."""
        times: list[float] = []
        while sum(times) < LEAST_PROMPT_SECONDS:
            self.model.reset()
            seconds, logits = self.timed(tokens)
            times.append(seconds)
        return len(tokens) / statistics.median(times), log_softmax(logits)

    def decoding(self, tokens: np.ndarray) -> tuple[float, np.ndarray]:
        """The same for the median step, one token at a time, on the cache that the prompt left."""
        times, logits = zip(*(self.timed(token) for token in tokens[:, None]), strict=True)
        return 1 / statistics.median(times), log_softmax(np.concatenate(logits))

    def surprisals(self, window: np.ndarray) -> np.ndarray:
        """Minus the log-probability of each token but the first, given those before it."""
        self.model.reset()
        predictions = log_softmax(self.model.feed(window[:-1], all_logits=True))
        return -predictions[np.arange(len(window) - 1), window[1:]]


def start(threads: int) -> Child:
    # conda-forge's llama.cpp multiplies a prompt's matrices with MKL, which would take every core.
    return Child(__file__, {"MKL_NUM_THREADS": str(threads)})


if __name__ == "__main__":
    serve(Generator)
