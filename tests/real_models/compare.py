"""Compiles each real model once, saves it, and holds the saved file's results against ONNX Runtime's."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import catalog
import numpy as np
from catalog import Feed
from decoding import Runner, Steps, gpt_steps, next_tokens, onnx_runtime, whisper_steps

import pliant

COMPILE_SECONDS = 20
TOLERANCE = 1e-4  # As a share of an output's largest magnitude.

# Each runtime generates on its own cache, from the prompt in the model's first feed.
GENERATORS: dict[str, Callable[[Runner, Feed], Steps]] = {
    "distilgpt2": lambda run, feed: gpt_steps(run, feed["input_ids"], feed["attention_mask"], 32),
    "whisper_decoder": lambda run, feed: whisper_steps(run, feed["encoder_hidden_states"], 12),
}


def compile_to_file(source: Path, executable: Path) -> tuple[Runner, float]:
    start = time.perf_counter()
    subprocess.run(["pliant", "compile", source, "-o", executable], check=True, stdout=subprocess.DEVNULL)
    seconds = time.perf_counter() - start
    model = pliant.load(executable)
    names = [output.name for output in model.outputs]
    return lambda feed: dict(zip(names, model.run(feed), strict=True)), seconds


def difference(actual: Feed, expected: Feed) -> float:
    """The largest in any output, as a share of that output's largest magnitude. A NaN stays a NaN."""
    shares = [0.0]
    for name, wanted in expected.items():
        found = actual[name]
        if (found.dtype, found.shape) != (wanted.dtype, wanted.shape):
            raise ValueError(f"{name}: expected {wanted.dtype}{wanted.shape}, found {found.dtype}{found.shape}")
        if wanted.size:
            shares.append(np.abs(found - wanted).max() / np.abs(wanted).max())
    return float(np.max(shares))


def compare(name: str, executable: Path) -> bool:
    source, feeds = catalog.load(name)
    ours, seconds = compile_to_file(source, executable)
    theirs = onnx_runtime(source)
    print(f"{name}: compiled in {seconds:.1f} s{'' if seconds < COMPILE_SECONDS else '  TOO SLOW'}")
    verdicts = [seconds < COMPILE_SECONDS]

    def report(what: str, found: float) -> None:
        verdicts.append(found <= TOLERANCE)
        print(f"  {what:44} differs by {found:.1e}  {'ok' if verdicts[-1] else 'WRONG'}", flush=True)

    for feed in feeds:
        first = next(iter(feed))
        past = feed.get("past_key_values.0.key", feed.get("past_key_values.0.decoder.key"))
        cached = "" if past is None else f", {past.shape[2]} cached"
        report(f"{first} {list(feed[first].shape)}{cached}", difference(ours(feed), theirs(feed)))
    if generate := GENERATORS.get(name):
        steps = [(a, e) for (_, a), (_, e) in zip(generate(ours, feeds[0]), generate(theirs, feeds[0]), strict=True)]
        if not all(np.array_equal(next_tokens(a), next_tokens(e)) for a, e in steps):
            raise ValueError("the two runtimes generate different tokens")
        report(f"the same {len(steps)} tokens generated", float(np.max([difference(a, e) for a, e in steps])))
    return all(verdicts)


def passes(name: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        try:
            return compare(name, Path(folder, "model.pliant"))
        except (pliant.Error, subprocess.CalledProcessError, FileNotFoundError, ValueError) as error:
            print(f"{name}: FAILED: {error}", flush=True)
            return False


if __name__ == "__main__":
    results = [passes(name) for name in catalog.names_from_command_line(__doc__)]
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    sys.exit(not all(results))
