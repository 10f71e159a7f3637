"""Compiles a function's own Python code, and compares the model with it."""

import copy

import numpy as np
import torch
from routes import assert_same, feed

import pliant

VECTORS = [
    torch.tensor(x) for x in ([0.5, -1.25, 2.0, 3.5], [-2.0], [4.0, 1.5, -0.25, -3.0, 1.5, 7.0, 0.75], [9.0, 8.5])
]


class Cases(list):
    """As a decorator, it collects functions."""

    def __call__(self, function):
        self.append(function)
        return function


def as_arrays(result):
    if isinstance(result, list) and all(isinstance(item, int | float) for item in result):
        return np.array(result, None if result else np.int64)
    return [as_arrays(item) for item in result] if isinstance(result, tuple | list) else result


def check(program, cases, **options):
    model = pliant.from_torch(program, cases[0], route="python", **options)
    for inputs in cases:
        arguments = inputs if isinstance(inputs, tuple) else (inputs,)
        expected = as_arrays(program(*copy.deepcopy(arguments)))
        found = [
            x if np.size(x) else np.zeros(0, np.int64) for x in model.run(feed(inputs), timeout=10) if x is not None
        ]
        assert_same(found, expected)
    return model
