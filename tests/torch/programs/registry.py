"""Each function under `@program` gives a module and three tuples of inputs, which differ in size and in data.

The first is the example. A module that draws random numbers has `stochastic = True`, and its samples lie along its
output's axis 0.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

Case = tuple[nn.Module, list[tuple[Any, ...]]]
PROGRAMS: dict[str, Callable[[], Case]] = {}
TOLERANCE = 2e-3  # Of an output's largest magnitude, as many of these iterate until they converge.


def program(build: Callable[[], Case]) -> Callable[[], Case]:
    PROGRAMS[build.__name__] = build
    return build


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.Tanh(), nn.Linear(hidden, outputs))


def blobs(n: int, k: int, spread: float) -> Tensor:
    """Points in a plane, around k centres on a circle."""
    angle = 2 * math.pi * (torch.arange(n) % k) / k
    return 4 * torch.stack([angle.cos(), angle.sin()], 1) + spread * torch.randn(n, 2)


def leaves(value):
    is_array = isinstance(value, list) and all(type(item) is int for item in value)
    if isinstance(value, list | tuple) and not is_array:
        return [leaf for part in value for leaf in leaves(part)]
    return [np.asarray(value)]


def assert_agrees(model, module, inputs):
    found = model.run([np.asarray(value) for value in inputs], timeout=20)
    for ours, theirs in zip(leaves(found), leaves(module(*inputs)), strict=True):
        assert ours.shape == theirs.shape
        if getattr(module, "stochastic", False):
            np.testing.assert_array_less(abs(ours.mean(0) - theirs.mean(0)), theirs.std(0) / 2)
            np.testing.assert_allclose(ours.std(0), theirs.std(0), rtol=0.5)
        elif theirs.dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, 0, TOLERANCE * abs(theirs[np.isfinite(theirs)]).max(initial=0))
        else:
            np.testing.assert_array_equal(ours, theirs)
