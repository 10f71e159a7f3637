"""What a model keeps of the file that PyTorch saved."""

import pytest
import torch
from routes import ALL, save

import pliant


def dense(seed):
    torch.manual_seed(seed)
    return torch.nn.Linear(4, 4).eval()


@pytest.mark.parametrize("route", ALL)
def test_a_saved_state_goes_by_the_weights_and_not_by_the_example(route, tmp_path):
    streams = []
    for number, seed in enumerate([0, 0, 1]):
        path = save(dense(seed), route, [(torch.full((2, 4), number + 0.5),)], tmp_path / f"{number}.pt2")
        model = pliant.load(path, shapes={"input": (2, 4)})
        streams.append(model.stream({model.outputs[0].name: "input"}))
    first, same, other = streams
    same.restore(first.save())
    with pytest.raises(pliant.InputError, match="other weights"):
        other.restore(first.save())


def test_torchscript_that_is_compiled_by_its_first_call_needs_no_file(tmp_path):
    x, path = torch.randn(2, 4), tmp_path / "model.pt"
    model = pliant.load(save(dense(0), "script", [(x,)], path))
    path.write_bytes(save(dense(1), "script", [(x,)], tmp_path / "other.pt").read_bytes())
    assert (model.metadata, model.exports) == ({}, ("main",))
    torch.testing.assert_close(torch.from_numpy(model.run([x])[0]), dense(0)(x).detach())
    assert model.exports == pliant.load(path, shapes={"input": (2, 4)}).exports
