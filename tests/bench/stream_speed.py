"""What a chunk of a `stateful` model costs, beside hand-written caches and beside its share of a whole signal."""

import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from graph import F32, Graph
from workloads import Draw, dilated_stack

import pliant

SAMPLES, CHUNK, CHANNELS, LAYERS = 4096, 64, 16, 10
ROUNDS = 300
MOST_OVER_HAND_CACHED, MOST_OVER_SHARE = 1.1, 2.0


def hand_cached_stack() -> onnx.ModelProto:
    """`dilated_stack` with the same weights. Each layer takes its past as an input, and returns the next one."""
    g, draw = Graph(), Draw()
    x, pasts = g.Conv(g.input("x", F32, ["batch", 1, "samples"]), draw.weight(CHANNELS, 1, 1)), []
    for layer in range(LAYERS):
        weights, step = draw.weight(2 * CHANNELS, CHANNELS, 3) / 2, 2**layer
        window = g.Concat(g.input(f"past.{layer}", F32, ["batch", CHANNELS, 2 * step]), x, axis=2)
        pasts.append(g.Slice(window, [-2 * step], [2**62], [2]))
        value, gate = g.Split(g.Conv(window, weights, dilations=[step]), axis=1, results=2)
        x = g.Add(x, g.Conv(g.Mul(g.Tanh(value), g.Sigmoid(gate)), draw.weight(CHANNELS, CHANNELS, 1)))
    g.output("y", g.Conv(x, draw.weight(1, CHANNELS, 1)), F32, ["batch", 1, "samples"])
    for layer, past in enumerate(pasts):
        g.output(f"next.{layer}", past, F32, ["batch", CHANNELS, 2 ** (layer + 1)])
    return g.model()


def best_seconds(runs: dict[str, Callable[[], object]]) -> dict[str, float]:
    """The runs take turns, so that a machine's slow spells fall on all of them."""
    best = dict.fromkeys(runs, float("inf"))
    for _ in range(ROUNDS):
        for name, run in runs.items():
            start = time.perf_counter()
            run()
            best[name] = min(best[name], time.perf_counter() - start)
    return best


def microseconds_for_a_chunk(folder: Path) -> dict[str, float]:
    workload = dilated_stack(SAMPLES, CHANNELS, LAYERS)
    path, signal = workload.saved_in(folder), workload.feeds[0]["x"]
    onnx.save(hand_cached_stack(), folder / "hand_cached.onnx")
    pairs = {f"next.{layer}": f"past.{layer}" for layer in range(LAYERS)}
    whole = pliant.load(path, threads=1, cache=False)
    stateful = pliant.load(path, threads=1, cache=False, stateful=True).stream()
    by_hand = pliant.load(folder / "hand_cached.onnx", threads=1, cache=False, state=pairs).stream()

    chunks = [[chunk.copy()] for chunk in np.split(signal, SAMPLES // CHUNK, axis=2)]
    for stream in (stateful, by_hand):
        streamed = np.concatenate([stream.run(chunk)[0] for chunk in chunks], axis=2)
        np.testing.assert_allclose(streamed, whole.run([signal])[0], rtol=1e-4, atol=1e-4)
    best = best_seconds(
        {
            "stateful": lambda: [stateful.run(chunk) for chunk in chunks],
            "hand-cached": lambda: [by_hand.run(chunk) for chunk in chunks],
            "share of the whole": lambda: whole.run([signal]),
        }
    )
    return {name: seconds / len(chunks) * 1e6 for name, seconds in best.items()}


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        costs = microseconds_for_a_chunk(Path(folder))
    print(f"dilated_stack, {CHUNK} of {SAMPLES} samples: {costs['stateful']:.1f} µs")
    misses = 0
    for name, most in (("hand-cached", MOST_OVER_HAND_CACHED), ("share of the whole", MOST_OVER_SHARE)):
        ratio = costs["stateful"] / costs[name]
        misses += ratio > most
        print(f"  {name}: {costs[name]:.1f} µs, ratio {ratio:.2f}, at most {most}{'  MISS' if ratio > most else ''}")
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
