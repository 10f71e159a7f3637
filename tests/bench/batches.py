"""Times `run_many` and `step` beside the same requests one at a time, and beside a batch that is made by hand."""

import argparse
import statistics
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from real_workloads import minilm
from report import rounded, write_table
from stream_speed import seconds_in_turns
from workloads import Feed, Workload, cached_decoder, sentence_lstm, voice_activity

import pliant

REQUESTS, STREAMS = 32, 200
Results = list[list[np.ndarray]]


@dataclass
class Subject:
    items: int
    together: Callable[[], Results]
    alone: Callable[[], Results]
    target: float
    by_hand: Callable[[], object] | None = None  # If there is one, it is the peer.


def opened(workload: Workload, **options: object) -> pliant.Model:
    with tempfile.TemporaryDirectory() as folder:
        return pliant.load(workload.saved_in(Path(folder)), threads=1, **options)


def lengths(shortest: int, longest: int) -> tuple[int, ...]:
    return tuple(np.random.default_rng(0).integers(shortest, longest + 1, REQUESTS).tolist())


def requests(model: pliant.Model, feeds: list[Feed], target: float) -> Subject:
    return Subject(len(feeds), lambda: model.run_many(feeds), lambda: [model.run(feed) for feed in feeds], target)


def voice_streams() -> Subject:
    workload = voice_activity(STREAMS)
    model, (feed,) = opened(workload, state={"stateN": "state"}), workload.feeds
    sounds, rate = [row[None].copy() for row in feed["input"]], feed["sr"]
    chunks = [[sound, rate] for sound in sounds]
    stepped, single = ([model.stream() for _ in chunks] for _ in range(2))
    wide = model.stream(initial={"state": np.zeros_like(feed["state"])})
    return Subject(
        STREAMS,
        together=lambda: pliant.step(stepped, chunks),
        alone=lambda: [stream.run(chunk) for stream, chunk in zip(single, chunks, strict=True)],
        by_hand=lambda: wide.run([np.concatenate(sounds), rate]),
        target=0.9,
    )


def sentences() -> Subject:
    workload = sentence_lstm(lengths=lengths(9, 41))
    return requests(opened(workload), workload.feeds, 3)


def decodings() -> Subject:
    feeds = [{"count": np.array(count), "first": np.array([i])} for i, count in enumerate(lengths(16, 256))]
    return requests(opened(cached_decoder()), feeds, 3)


def embeddings() -> Subject:
    workload = minilm(lengths(3, 12))
    return requests(opened(workload), workload.feeds, 2)


SUBJECTS = {
    "voice_activity": voice_streams,
    "sentence_lstm": sentences,
    "cached_decoder": decodings,
    "minilm": embeddings,
}


def as_bytes(results: Results) -> list[list[bytes]]:
    return [[output.tobytes() for output in outputs] for outputs in results]


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev bench --batches", description=__doc__)
    parser.add_argument("models", nargs="*", help=", ".join(SUBJECTS))
    parser.add_argument("--rounds", type=int, default=25)
    parser.add_argument("--docs", action="store_true", help="rewrites the figures of this run in docs/")
    options = parser.parse_args()
    if unknown := set(options.models) - SUBJECTS.keys():
        parser.error(f"no model is named {min(unknown)}; there are {', '.join(SUBJECTS)}")

    table, missed = [["Workload", "Items", "Together, µs each", "Peer", "Peer, µs each", "Speed", "Target"]], False
    for name in options.models or SUBJECTS:
        subject = SUBJECTS[name]()
        if as_bytes(subject.together()) != as_bytes(subject.alone()):
            raise SystemExit(f"{name}: the items' results differ from those that they have alone")
        peer = "A batch made by hand" if subject.by_hand else "One at a time"
        seconds = seconds_in_turns({"": subject.together, peer: subject.by_hand or subject.alone}, options.rounds)
        speed = statistics.median(theirs / ours for ours, theirs in zip(*seconds.values(), strict=True))
        ours, theirs = (rounded(1e6 * statistics.median(turns) / subject.items) for turns in seconds.values())
        table.append([f"`{name}`", str(subject.items), ours, peer, theirs, f"{speed:.2f}x", f"{subject.target}x"])
        missed |= speed < subject.target
        print(
            f"{'MISSED ' if speed < subject.target else ''}{name}: {ours} us each, {speed:.2f}x the speed of"
            f" {peer.lower()} ({theirs} us), where the target is {subject.target}x",
            flush=True,
        )
    if options.docs:
        write_table("batches", table)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
