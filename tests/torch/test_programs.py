"""Whole programs give what they give in eager PyTorch."""

import pytest
from programs import PROGRAMS, assert_agrees

import pliant

SLOW_TO_COMPILE = {"cky_parse", "ctc_prefix_search", "metropolis_hastings"}  # `./dev bench --programs` checks these.


@pytest.mark.parametrize("name", [name for name in PROGRAMS if name not in SLOW_TO_COMPILE])
def test_program(name):
    module, cases = PROGRAMS[name]()
    model = pliant.from_torch(module.eval(), cases[0], route="python")
    for inputs in cases:
        assert_agrees(model, module, inputs)
