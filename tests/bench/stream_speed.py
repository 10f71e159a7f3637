"""Times a chunk of a `stateful` model beside hand-written caches, and beside its share of a whole signal."""

import statistics
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
from engine import agree
from graph import F32, Graph
from report import rounded, write_table
from workloads import Draw, dilated_stack

import pliant

SAMPLES = 4096
TURNS_IN_A_ROUND = 10
BY_HAND, SHARE = "Hand-written caches", "Its share of the whole"
SIGNAL = ["batch", 1, "samples"]


class CachedGraph(Graph):
    """A model whose layers take their past as the inputs past.N, and return the next one as next.N."""

    def __init__(self) -> None:
        super().__init__()
        self.caches: list[tuple[str, list]] = []

    def after_its_past(self, x: str, channels: int, frames: int) -> str:
        shape = ["batch", channels, frames]
        window = self.Concat(self.input(f"past.{len(self.caches)}", F32, shape), x, axis=2)
        self.caches.append((self.Slice(window, [-frames], [2**62], [2]), shape))
        return window

    def finish(self, y: str) -> onnx.ModelProto:
        self.output("y", y, F32, ["batch", 1, None])
        for number, (cache, shape) in enumerate(self.caches):
            self.output(f"next.{number}", cache, F32, shape)
        return self.model()


def dilated_stack_by_hand(channels: int = 16, layers: int = 10) -> onnx.ModelProto:
    g, draw = CachedGraph(), Draw()
    x = g.Conv(g.input("x", F32, SIGNAL), draw.weight(channels, 1, 1))
    for layer in range(layers):
        weights, step = draw.weight(2 * channels, channels, 3) / 2, 2**layer
        window = g.after_its_past(x, channels, 2 * step)
        value, gate = g.Split(g.Conv(window, weights, dilations=[step]), axis=1, results=2)
        x = g.Add(x, g.Conv(g.Mul(g.Tanh(value), g.Sigmoid(gate)), draw.weight(channels, channels, 1)))
    return g.finish(g.Conv(x, draw.weight(1, channels, 1)))


def codec(by_hand: bool) -> onnx.ModelProto:
    """A causal encoder and decoder with residual units, as in SEANet. By hand, it takes only multiples of 8 samples."""
    g, draw = CachedGraph(), Draw()

    def conv(x: str, inputs: int, outputs: int, taps: int, stride: int = 1) -> str:
        weights, past = draw.weight(outputs, inputs, taps) / 2, taps - stride
        if by_hand:
            return g.Conv(g.after_its_past(x, inputs, past), weights, strides=[stride])
        return g.Conv(x, weights, strides=[stride], pads=[past, 0])

    def upsample(x: str, inputs: int, stride: int) -> str:
        x, weights = g.after_its_past(x, inputs, 1) if by_hand else x, draw.weight(inputs, inputs // 2, 2 * stride) / 2
        return g.ConvTranspose(x, weights, strides=[stride], pads=[stride if by_hand else 0, stride])

    def residual(x: str, channels: int) -> str:
        inner = conv(g.Elu(x), channels, channels // 2, 3)
        return g.Elu(g.Add(x, g.Conv(g.Elu(inner), draw.weight(channels, channels // 2, 1))))

    x = conv(g.input("x", F32, SIGNAL), 1, 32, 7)
    for channels, stride in ((32, 2), (64, 4)):
        x = conv(residual(x, channels), channels, 2 * channels, 2 * stride, stride)
    for channels, stride in ((128, 4), (64, 2)):
        x = residual(upsample(g.Elu(x), channels, stride), channels // 2)
    return g.finish(conv(x, 32, 1, 7))


@dataclass
class Subject:
    whole: onnx.ModelProto
    by_hand: onnx.ModelProto
    limits: dict[int, dict[str, float]]  # By the chunk's length: the most time, as a multiple of a peer's.


def subjects() -> dict[str, Subject]:
    near = {BY_HAND: 1.1}
    return {
        "dilated_stack": Subject(
            dilated_stack().model, dilated_stack_by_hand(), {8: near, 64: near | {SHARE: 2}, 512: near}
        ),
        "codec": Subject(codec(by_hand=False), codec(by_hand=True), {64: near, 512: near}),
    }


def seconds_in_turns(runs: dict[str, Callable[[], object]], turns: int) -> dict[str, list[float]]:
    seconds: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(turns):
        for name, run in runs.items():
            start = time.thread_time()
            run()
            seconds[name].append(time.thread_time() - start)
    return seconds


def loaded(model: onnx.ModelProto, **options: object) -> pliant.Model:
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, path := Path(folder, "model.onnx"))
        return pliant.load(path, threads=1, cache=False, **options)


def time_chunks(whole: pliant.Model, streams: dict[str, pliant.Stream], length: int, turns: int) -> dict[str, float]:
    """Gives the microseconds for a chunk of that length."""
    signal = Draw().data(1, 1, SAMPLES)
    chunks = [[chunk.copy()] for chunk in np.split(signal, SAMPLES // length, axis=2)]
    runs: dict[str, Callable[[], object]] = {SHARE: lambda: whole.run([signal])}
    for name, stream in streams.items():
        stream.reset()
        if not agree([np.concatenate([stream.run(chunk)[0] for chunk in chunks], axis=2)], whole.run([signal])):
            raise SystemExit(f"{name}: chunks of {length} samples do not give the whole signal's result")
        runs[name] = lambda run=stream.run: [run(chunk) for chunk in chunks]
    return {name: statistics.median(all_) / len(chunks) * 1e6 for name, all_ in seconds_in_turns(runs, turns).items()}


def measure(rounds: int, rewrite_docs: bool) -> int:
    rows, missed = [["Model", "Samples", "Peer", "Stream, µs", "Peer, µs", "Stream over the peer", "Target"]], False
    for name, subject in subjects().items():
        pairs = {f"next.{i}": f"past.{i}" for i in range(len(subject.by_hand.graph.output) - 1)}
        whole, stream = loaded(subject.whole), loaded(subject.whole, stateful=True).stream()
        streams = {"stateful": stream, BY_HAND: loaded(subject.by_hand, state=pairs).stream()}
        for length, limits in subject.limits.items():
            costs = time_chunks(whole, streams, length, rounds * TURNS_IN_A_ROUND)
            for peer, limit in limits.items():
                ratio, times = costs["stateful"] / costs[peer], [rounded(costs["stateful"]), rounded(costs[peer])]
                rows.append([f"`{name}`", str(length), peer, *times, f"{ratio:.2f}x the time", f"At most {limit}x"])
                missed |= ratio > limit
                print(
                    f"{'MISSED ' if ratio > limit else ''}{name} in chunks of {length}: {times[0]} us, {ratio:.2f}x"
                    f" the time of {peer.lower()}, where the limit is {limit}x",
                    flush=True,
                )
    if rewrite_docs:
        write_table("streams", rows)
    return int(missed)
