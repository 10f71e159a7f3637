"""Which of its targets and limits a comparison misses."""

from collections.abc import Iterator
from typing import NamedTuple

from report import ONE_THREAD, PEERS, UNQUANTIZED, Comparison

MOST_ERROR = MOST_GROWTH = 1.1
MOST_TIME_OVER_ONE_THREAD = 1.05
NEAR_PEAK = 0.85  # Two engines above this share of the peak have little left to win from each other.


class Miss(NamedTuple):
    what: str
    at_peak: bool = False  # Such a miss is shown, but is no failure.


def speed_floors(result: Comparison, threads: int) -> dict[str, float]:
    if threads > 1:
        return dict.fromkeys([*PEERS, UNQUANTIZED], 1)
    return {"onnxruntime": result.target, UNQUANTIZED: result.target, "openvino": 1} if result.target else {}


def time_misses(result: Comparison, limits: dict[str, float]) -> Iterator[Miss]:
    for peer, limit in limits.items():
        if (ratio := result.speedup(peer)) and 1 / ratio > limit:
            yield Miss(f"{1 / ratio:.2f}x the time of {peer}, where the limit is {limit}x")


def speed_misses(result: Comparison, threads: int, peak: float) -> Iterator[Miss]:
    for peer, floor in speed_floors(result, threads).items():
        if (ratio := result.speedup(peer)) and ratio < floor:
            what = f"{ratio:.2f}x the speed of {peer}, where the target is {floor}x"
            ours, theirs = (result.share_of_peak(engine, peak) for engine in ("pliant", peer))
            if min(ours, theirs) > NEAR_PEAK:
                yield Miss(f"{what}, but they run at {ours:.0%} and {theirs:.0%} of the peak", at_peak=True)
            else:
                yield Miss(what)
    yield from time_misses(result, {ONE_THREAD: MOST_TIME_OVER_ONE_THREAD})


def quantized_misses(result: Comparison) -> Iterator[Miss]:
    ours, theirs = result.engines.get("pliant"), result.engines.get("onnxruntime")
    if not ours or not theirs or ours.error is None:
        return
    for ratio, most, what in (
        (ours.error / theirs.error, MOST_ERROR, "the error of onnxruntime"),
        (ours.peak_bytes / theirs.peak_bytes, 1, "the memory of onnxruntime"),
        (result.growth, MOST_GROWTH, "the size of the source"),
    ):
        if not ratio <= most:  # A NaN misses too.
            yield Miss(f"{ratio:.2f}x {what}, where the limit is {most}x")


def misses(result: Comparison, threads: int, peak: float) -> list[Miss]:
    return [*speed_misses(result, threads, peak), *quantized_misses(result)]
