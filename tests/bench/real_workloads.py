"""Deployed models as workloads."""

import subprocess
import sys
from pathlib import Path

import numpy as np
from workloads import Draw, Feed, Workload, workload

sys.path.append(str(Path(__file__).resolve().parents[1] / "real_models"))
import catalog


def fetched(name: str) -> tuple[Path, list[Feed]]:
    if not catalog.feeds_path(name).exists():
        subprocess.run([catalog.ROOT / "dev", "fetch", name], check=True)
    return catalog.load(name)


@workload
def minilm(lengths: tuple[int, ...] = (8, 24, 128), batch: int = 1) -> Workload:
    path, _ = fetched("minilm")
    feeds = []
    for length in lengths:
        ids = Draw().rng.integers(1000, 30000, (batch, length))
        feeds.append({"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)})
    return Workload(path, feeds, sum(6 * 2 * batch * n * 384 * (12 * 384 + 2 * n) for n in lengths))


@workload
def distilgpt2() -> Workload:
    """One step on the cache of a short prompt."""
    path, feeds = fetched("distilgpt2")
    return Workload(path, feeds[1:2])


@workload
def rapidocr(width: int = 320, batch: int = 1) -> Workload:
    path, _ = fetched("rapidocr")
    return Workload(path, [{"x": np.tanh(Draw().data(batch, 3, 48, width))}])


@workload
def piper() -> Workload:
    """One short sentence."""
    path, feeds = fetched("piper")
    return Workload(path, feeds[1:2])


@workload
def resnet18(side: int = 224, batch: int = 1) -> Workload:
    path, _ = fetched("resnet18")
    return Workload(path, [{"image": Draw().data(batch, 3, side, side)}])
