"""What a module keeps from call to call becomes the state of a stream."""

import collections
import copy
import dataclasses
import itertools
import types

import numpy as np
import pytest
import torch
from routes import assert_same
from torch import nn

import pliant


class Steps(nn.Module):
    def __init__(self, step, state):
        super().__init__()
        self.step, self.state = step, state

    def forward(self, x):
        return self.step(self, x)


@dataclasses.dataclass(slots=True)
class Slotted:
    peak: torch.Tensor


def decays(self, x):
    self.state.mul_(0.5).add_(x.sum())
    return x + self.state


def replaces(self, x):
    self.state = x.mean() if self.state is None else 0.9 * self.state + x.mean()
    return x * self.state


def counts(self, x):
    self.state += 1
    return x if self.state % 3 else -x


def rarely(self, x):
    if x.max() > 2.5:
        self.state.data[0] += 1
    return x + self.state[0]


def peaks(self, x):
    self.state[0].peak = torch.maximum(self.state[0].peak, x.max())
    return x / self.state[0].peak


def grows(self, x):
    self.state = torch.cat([self.state, x])
    return self.state.cumsum(0)


def slides(self, x):
    self.state.append(x.sum())
    return x + self.state[0]


def warms_up(self, x):
    self.state += 1
    return x * 2 if x.min() < 0 and self.state > 3 else x


def counts_in_a_dict(self, x):
    self.state["calls"] = self.state.get("calls", 0) + 1
    return x * self.state["calls"] if x.min() < 0 else x


STEPS = [
    (warms_up, 0),
    (counts_in_a_dict, {}),
    (decays, nn.Buffer(torch.ones(()))),
    (replaces, None),
    (counts, 0),
    (rarely, torch.zeros(2)),
    (peaks, [Slotted(torch.ones(()))]),
    (grows, nn.Buffer(torch.zeros(0))),
    (slides, collections.deque([torch.zeros(()), torch.ones(())], 2)),
]


@pytest.mark.parametrize(("step", "state"), STEPS, ids=[step.__name__ for step, _ in STEPS])
def test_a_stream_goes_as_the_module_does(step, state, tmp_path):
    module, before = Steps(step, state), repr(state)
    pliant.from_torch(module, torch.ones(3)).save(tmp_path / "model.pliant")
    assert module.state is state and repr(state) == before
    model, twin = pliant.load(tmp_path / "model.pliant"), copy.deepcopy(module)
    stream, x = model.stream(), torch.tensor([3.0, -1.0])
    for scale in range(1, 6):
        assert_same(stream.run([x.repeat(scale) * scale]), twin(x.repeat(scale) * scale))
    assert_same(model.run([x])[0], module(x))


def test_state_is_named_after_its_attribute():
    model = pliant.from_torch(Steps(decays, nn.Buffer(torch.ones(()))), torch.ones(3))
    assert [port.name for port in (*model.inputs, *model.outputs)] == ["x", "self.state", "output", "self.state.next"]


def test_a_log_that_nothing_reads_is_no_state():
    def record(self, x):
        for value in x:
            self.state.calls += 1
            self.state.log.append(f"saw {value}")
            self.state.last = value
        return x * 2

    module = Steps(record, types.SimpleNamespace(calls=0, log=[]))
    assert_same(pliant.from_torch(module, torch.ones(3), route="python").run([torch.ones(5)]), torch.full([5], 2.0))
    assert vars(module.state) == {"calls": 0, "log": []}


def test_a_list_that_grows_with_each_call_is_refused():
    def remember(self, x):
        self.state.append(x.sum())
        return torch.stack(self.state)

    with pytest.raises(pliant.UnsupportedError, match=r"self\.state is kept for the next call"):
        pliant.from_torch(Steps(remember, []), torch.ones(3))


def test_a_cache_by_size_is_no_state():
    def cached(self, x):
        if len(x) not in self.state:
            self.state[len(x)] = torch.arange(len(x))
        return x + self.state[len(x)]

    model = pliant.from_torch(Steps(cached, {}), torch.ones(3), route="python")
    assert_same(model.run([torch.ones(9)]), torch.arange(1.0, 10))


@pytest.mark.parametrize(
    ("step", "state"),
    [
        (lambda self, x: x * self.state.__iadd__(1)[0] if x.min() < 0 else x, np.ones(1)),
        (lambda self, x: (next(self.state), x)[1], itertools.count()),
        (lambda self, x: setattr(Slotted, "calls", 1) or x, None),
    ],
    ids=["array", "iterator", "class"],
)
def test_state_that_a_stream_cannot_hold_is_refused(step, state):
    with pytest.raises(pliant.UnsupportedError, match=r"keeps state in|from call to call"):
        pliant.from_torch(Steps(step, state), torch.ones(3), route="python")
