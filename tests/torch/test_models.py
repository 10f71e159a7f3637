"""Whole models, at several shapes, by every route that PyTorch can save them by."""

import subprocess

import pytest
import torch
from models import Forecast, GreedyDecoder, Gru, HandWrittenLstm, PackedLstm, PixelPhases, PixelStack, TreeLstm
from routes import ALL, TORCHSCRIPT, check, randn, save
from torch import nn


@pytest.mark.parametrize("route", ALL)
def test_gru(route):
    check(Gru(), route, randn((37, 5, 100), (500, 3, 100), (1, 1, 100)))


@pytest.mark.parametrize("route", ALL)
@pytest.mark.parametrize("layer", [nn.GRU, nn.LSTM])
def test_forecast(layer, route):
    check(Forecast(layer), route, randn((7, 3, 14), (1, 10, 14), (2, 61, 14)))


@pytest.mark.parametrize("route", ALL)
def test_pixel_phases(route):
    check(PixelPhases(), route, randn((3, 128, 32, 30), (2, 128, 5, 7), (1, 128, 8, 5)))


@pytest.mark.parametrize("route", ALL)
def test_pixel_stack(route):
    check(PixelStack(), route, randn((3, 128, 32, 30), (2, 128, 6, 4), (1, 128, 4, 8)))


@pytest.mark.parametrize("route", ["export", "trace"])
def test_unrolled_cell_comes_back_as_a_loop(route, tmp_path):
    module = HandWrittenLstm()
    sizes = []
    for steps in (24, 168):
        model = check(module, route, randn((steps, 3, 6), (steps, 1, 6), (steps, 8, 6)))
        model.save(tmp_path / "model.pliant")
        sizes.append((tmp_path / "model.pliant").stat().st_size)
    assert sizes[1] < 1.1 * sizes[0]


def test_scripted_cell_takes_any_length():
    check(HandWrittenLstm(), "script", randn((168, 3, 6), (1, 1, 6), (700, 2, 6)))


def test_greedy_decoder_breaks():
    module = GreedyDecoder()
    sources = [torch.randint(12, (length,)) for length in (5, 1, 30)]
    cases = [(source, 20, end) for source in sources for end in range(12)]
    assert len({len(module(*case)) for case in cases}) > 2
    check(module, "script", cases)


@pytest.mark.parametrize("route", TORCHSCRIPT)
@pytest.mark.parametrize("options", [{}, {"proj_size": 3}, {"bias": False}])
def test_packed_sequences(options, route):
    cases = [
        (torch.randn(len(lengths), max(lengths) + 1, 5), torch.tensor(lengths))
        for lengths in ([3, 7, 1, 5], [2], [9, 4, 12])
    ]
    check(PackedLstm(**options), route, cases)


def random_tree(leaves):
    children, roots = [(-1, -1)] * leaves, list(range(leaves))
    while len(roots) > 1:
        children.append((roots.pop(int(torch.randint(len(roots), ()))), roots.pop(0)))
        roots.append(len(children) - 1)
    return torch.randint(20, (len(children),)), torch.tensor(children)


def test_tree_lstm_writes_into_its_table():
    check(TreeLstm(), "script", [random_tree(leaves) for leaves in (6, 1, 40)])


def test_traced_tree_lstm_takes_other_trees_of_its_size():
    check(TreeLstm(), "trace", [random_tree(6) for _ in range(3)])


class FirstOutput(nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, tokens, mask):
        return self.model(input_ids=tokens, attention_mask=mask, use_cache=False)[0]


@pytest.mark.parametrize("route", ["export", "trace"])
@pytest.mark.parametrize("attention", ["sdpa", "eager"])
@pytest.mark.parametrize("name", ["bert", "gpt2"])
def test_transformers(name, attention, route):
    import transformers

    sizes = {"vocab_size": 100, "hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4}
    config = transformers.AutoConfig.for_model(name, **sizes, intermediate_size=64, initializer_range=0.2)
    kind = transformers.AutoModel if name == "bert" else transformers.AutoModelForCausalLM
    cases = []
    for batch, length in [(3, 9), (1, 20), (2, 5)]:
        mask = torch.ones(batch, length, dtype=torch.long)
        mask[0, -2:] = 0
        cases.append((torch.randint(100, (batch, length)), mask))
    check(FirstOutput(kind.from_config(config, attn_implementation=attention)), route, cases)


@pytest.mark.parametrize("route", ALL)
def test_resnet18(route):
    import torchvision

    check(torchvision.models.resnet18(), route, randn((2, 3, 96, 80), (1, 3, 224, 224), (3, 3, 65, 70)))


def test_command_line(tmp_path):
    import numpy as np

    module, tokens = GreedyDecoder().eval(), torch.randint(12, (6,))
    path = save(module, "script", [(tokens,)], tmp_path / "decoder.pt")
    np.save(tmp_path / "tokens.npy", tokens)
    subprocess.run(
        ["pliant", "compile", path, "--shape", "source=i64:seq", "-o", tmp_path / "decoder.pliant"], check=True
    )
    for model in (path, tmp_path / "decoder.pliant"):
        subprocess.run(
            ["pliant", "run", model, "-i", f"source={tmp_path / 'tokens.npy'}", "-o", tmp_path / "out.npz"], check=True
        )
        np.testing.assert_array_equal(np.load(tmp_path / "out.npz")["output"], module(tokens))
