"""Compiles each real model once, saves it, and holds the saved file's results against ONNX Runtime's."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import catalog
import numpy as np
from catalog import Feed
from decoding import Runner, Steps, gpt_steps, next_tokens, onnx_runtime, whisper_steps
from quantized import cut_at_quantizers

import pliant

COMPILE_SECONDS = 20
TOLERANCE = 1e-4  # As a share of an output's largest magnitude.
UNQUANTIZED = {"minilm_quantized": "minilm"}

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


def report(what: str, found: float, limit: float = TOLERANCE) -> bool:
    print(f"  {what:48} differs by {found:.1e} (limit {limit:.1e})  {'ok' if found <= limit else 'WRONG'}", flush=True)
    return found <= limit


def describe(feed: Feed) -> str:
    name, first = next(iter(feed.items()))
    past = feed.get("past_key_values.0.key", feed.get("past_key_values.0.decoder.key"))
    return f"{name} {list(first.shape)}" + ("" if past is None else f", {past.shape[2]} cached")


def compare_generation(ours: Steps, theirs: Steps) -> bool:
    steps = [(actual, expected) for (_, actual), (_, expected) in zip(ours, theirs, strict=True)]
    if not all(np.array_equal(next_tokens(actual), next_tokens(expected)) for actual, expected in steps):
        raise ValueError("the two runtimes generate different tokens")
    return report(f"the same {len(steps)} tokens generated", float(np.max([difference(*step) for step in steps])))


def compare_quantized(name: str, ours: Runner, theirs: Runner, scratch: Path) -> Iterator[bool]:
    """The whole model may differ by as much as quantizing changed it. Its pieces get the usual tolerance."""
    source, feeds = catalog.load(name)
    unquantized = onnx_runtime(catalog.load(UNQUANTIZED[name])[0])
    pieces = scratch / "pieces.onnx"
    with_given = cut_at_quantizers(source, pieces)
    our_pieces, their_pieces = compile_to_file(pieces, scratch / "pieces.pliant")[0], onnx_runtime(pieces)
    for feed in feeds:
        expected, given = theirs(feed), with_given(feed)
        yield report(describe(feed), difference(ours(feed), expected), difference(unquantized(feed), expected))
        yield report("  from each quantizer to the next", difference(our_pieces(given), their_pieces(given)))


def compare(name: str, scratch: Path) -> bool:
    source, feeds = catalog.load(name)
    ours, seconds = compile_to_file(source, scratch / "model.pliant")
    theirs = onnx_runtime(source)
    print(f"{name}: compiled in {seconds:.1f} s{'' if seconds < COMPILE_SECONDS else '  TOO SLOW'}", flush=True)
    verdicts = [seconds < COMPILE_SECONDS]
    if name in UNQUANTIZED:
        verdicts += compare_quantized(name, ours, theirs, scratch)
    else:
        verdicts += [report(describe(feed), difference(ours(feed), theirs(feed))) for feed in feeds]
    if generate := GENERATORS.get(name):
        verdicts.append(compare_generation(generate(ours, feeds[0]), generate(theirs, feeds[0])))
    return all(verdicts)


def passes(name: str) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        try:
            return compare(name, Path(folder))
        except (pliant.Error, subprocess.CalledProcessError, FileNotFoundError, ValueError) as error:
            print(f"{name}: FAILED: {error}", flush=True)
            return False


if __name__ == "__main__":
    results = [passes(name) for name in catalog.names_from_command_line(__doc__)]
    print(f"{results.count(True)} passed, {results.count(False)} failed")
    sys.exit(not all(results))
