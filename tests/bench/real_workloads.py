"""Deployed models as workloads. `./dev models` fetches them."""

import sys
from pathlib import Path

import numpy as np
from workloads import Draw, Workload, workload

sys.path.append(str(Path(__file__).resolve().parents[1] / "real_models"))
import catalog


@workload
def minilm(lengths: tuple[int, ...] = (8, 24, 128), batch: int = 1) -> Workload:
    path, _ = catalog.load("minilm")
    feeds = []
    for length in lengths:
        ids = Draw().rng.integers(1000, 30000, (batch, length))
        feeds.append({"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)})
    return Workload(path, feeds, sum(6 * 2 * batch * n * 384 * (12 * 384 + 2 * n) for n in lengths))


@workload
def distilgpt2() -> Workload:
    """One step on the cache of a short prompt."""
    path, feeds = catalog.load("distilgpt2")
    return Workload(path, feeds[1:2])


@workload
def rapidocr(width: int = 320, batch: int = 1) -> Workload:
    path, _ = catalog.load("rapidocr")
    return Workload(path, [{"x": np.tanh(Draw().data(batch, 3, 48, width))}])


@workload
def piper() -> Workload:
    """One short sentence."""
    path, feeds = catalog.load("piper")
    return Workload(path, feeds[1:2])


@workload
def resnet18(side: int = 224, batch: int = 1) -> Workload:
    path, _ = catalog.load("resnet18")
    return Workload(path, [{"image": Draw().data(batch, 3, side, side)}])
