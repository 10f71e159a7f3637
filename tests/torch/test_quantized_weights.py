import numpy as np
import pytest
import torch
from torch import nn

import pliant


def error(model, module, x):
    expected = module(x).detach().numpy()
    return np.linalg.norm(model.run([x])[0] - expected) / np.linalg.norm(expected)


@pytest.mark.parametrize("route", ["export", "script", "trace"])
def test_a_module_is_checked_and_then_quantized(route):
    module, x = nn.Sequential(nn.Linear(96, 128), nn.Tanh(), nn.Linear(128, 64)), torch.randn(50, 96)
    model = pliant.from_torch(module, x[:3], route=route, weights="int8")
    assert 1e-3 < error(model, module, x) < 0.02

    report = pliant.report_weights(module, [[x]], weights="int8", route=route)
    (output,) = report.outputs.values()
    assert output.error == pytest.approx(error(model, module, x), rel=0.01)
    worst, other = report.layers
    model = pliant.from_torch(module, x[:3], route=route, weights="int8", leave_out=[worst])
    assert error(model, module, x) == pytest.approx(report.layers[other].error, rel=0.01)
