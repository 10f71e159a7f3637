"""Pliant's peak memory for attention over more tokens than a whole matrix of scores has room for."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from engine import Engine, EngineError, agree, compiled
from report import Cost
from workloads import Feed, long_attention

TOKENS = 16_000
MOST_MIB = 300


def attended_row(feed: Feed, row: int, causal: bool) -> np.ndarray:
    """One query's result. No peer has the memory for the whole."""
    keys, values = (feed[name][:, :, : row + 1 if causal else None] for name in ("keys", "values"))
    scores = feed["queries"][:, :, [row]] @ keys.swapaxes(2, 3) * keys.shape[3] ** -0.5
    weights = np.exp(scores - scores.max(axis=3, keepdims=True))
    return weights / weights.sum(axis=3, keepdims=True) @ values


def peak_mib(folder: Path, causal: bool) -> float:
    workload, rows = long_attention(TOKENS, causal), (0, TOKENS // 3, TOKENS - 1)
    executable = compiled(workload.saved_in(folder), folder / "model.pliant")
    with Engine("pliant", executable, workload.feeds, 1, folder / "cache") as engine:
        engine.load()
        peak = engine.ask("peak_bytes")  # Before sending the output makes a copy of it.
        (output,) = engine.ask("outputs")
    if not agree([output[:, :, [row]] for row in rows], [attended_row(workload.feeds[0], row, causal) for row in rows]):
        raise EngineError("its results are not numpy's")
    return peak / 2**20


def attention_memory(folder: Path) -> Iterator[Cost]:
    for name, causal in (("long_attention", False), ("long_causal_attention", True)):
        what = f"`{name}` at {TOKENS:,} tokens, peak memory"
        try:
            peak = peak_mib(folder, causal)
        except EngineError as error:
            yield Cost(what, "fails", miss=str(error))
        else:
            figure = f"{peak:.0f} MiB"
            yield Cost(what, figure, miss=f"{figure}, where the limit is {MOST_MIB} MiB" if peak > MOST_MIB else "")
