"""torch.nn's layers, by each route."""

import pytest
import torch
from routes import ALL, assert_same, check, randn
from torch import nn

import pliant

SEQUENCES = [(5, 3, 8), (9, 2, 8), (1, 1, 8)]
SIGNALS = [(2, 4, 19), (3, 4, 30), (1, 4, 23)]
IMAGES = [(2, 4, 19, 16), (3, 4, 30, 21), (1, 4, 17, 24)]

LAYERS = {
    "lstm": (lambda: nn.LSTM(8, 6, 2, bidirectional=True, batch_first=True, proj_size=4, dropout=0.5), SEQUENCES),
    "gru": (lambda: nn.GRU(8, 6, 2, bidirectional=True, bias=False), SEQUENCES),
    "rnn": (lambda: nn.RNN(8, 6, 2, nonlinearity="relu"), SEQUENCES),
    "unbatched_rnn": (lambda: nn.RNN(8, 6), [(5, 8), (9, 8), (1, 8)]),
    "lstm_cell": (lambda: nn.LSTMCell(8, 6), [(5, 8), (9, 8), (1, 8)]),
    "other_cells": (lambda: nn.Sequential(nn.GRUCell(8, 6), nn.RNNCell(6, 5)), [(5, 8), (9, 8), (1, 8)]),
    "encoder": (lambda: nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 2), SEQUENCES),
    "encoder_norm_first": (lambda: nn.TransformerEncoderLayer(8, 2, 16, activation="gelu", norm_first=True), SEQUENCES),
    "signal": (
        lambda: nn.Sequential(
            nn.Conv1d(4, 6, 4, padding="same", dilation=3),
            nn.GLU(1),
            nn.ConvTranspose1d(3, 4, 3, 2, 1, 1),
            nn.InstanceNorm1d(4, affine=True),
            nn.AvgPool1d(3, 2, 1, count_include_pad=False),
            nn.Upsample(scale_factor=2.0, mode="linear"),
        ),
        SIGNALS,
    ),
    "image": (
        lambda: nn.Sequential(
            nn.Conv2d(4, 8, 3, padding=1, groups=2, padding_mode="reflect"),
            nn.GroupNorm(2, 8),
            nn.PReLU(8),
            nn.MaxPool2d(3, 2, 1),
            nn.PixelShuffle(2),
            nn.Upsample(scale_factor=2.0),
            nn.BatchNorm2d(2, track_running_stats=False),
            nn.AdaptiveAvgPool2d((3, 2)),
            nn.Flatten(),
            nn.LayerNorm(12),
            nn.RMSNorm(12),
        ),
        IMAGES,
    ),
    "activations": (
        lambda: nn.Sequential(
            *(nn.ELU(0.7), nn.SELU(), nn.CELU(2.0), nn.GELU("tanh"), nn.SiLU(), nn.Mish(), nn.Hardswish()),
            *(nn.LeakyReLU(0.2), nn.Softplus(2.0, 1.0), nn.Tanhshrink(), nn.Softsign(), nn.LogSoftmax(-1)),
            *(nn.LogSigmoid(), nn.Hardsigmoid(), nn.Softshrink(0.1), nn.ReLU6(), nn.Threshold(0.05, 3.0)),
        ),
        SEQUENCES,
    ),
}


@pytest.mark.parametrize("route", ALL)
@pytest.mark.parametrize("name", LAYERS)
def test_layer(name, route):
    make, shapes = LAYERS[name]
    check(make(), route, randn(*shapes))


class Attending(nn.Module):
    def __init__(self):
        super().__init__()
        self.words = nn.Embedding(10, 8, padding_idx=0)
        self.transformer = nn.Transformer(8, 2, 1, 1, 16, batch_first=True)
        self.attention = nn.MultiheadAttention(8, 2, batch_first=True)

    def forward(self, source, target):
        future = torch.ones(target.size(1), target.size(1), dtype=torch.bool).triu(1)
        padding = source == 0
        y = self.transformer(
            self.words(source), self.words(target), tgt_mask=future, tgt_is_causal=True, memory_key_padding_mask=padding
        )
        return self.attention(y, y, y, key_padding_mask=target == 0)


@pytest.mark.parametrize("route", ALL)
def test_masked_attention(route):
    cases = [
        (torch.randint(1, 10, (n, s)), torch.randint(1, 10, (n, t))) for n, s, t in [(2, 5, 4), (3, 9, 6), (1, 3, 2)]
    ]
    for source, target in cases:
        source[0, -1] = target[0, -1] = 0
    check(Attending(), route, cases)


@pytest.mark.parametrize("route", ALL)
@pytest.mark.parametrize("need_weights", [False, True])
def test_attention_to_nothing_is_as_on_pytorchs_plain_path(need_weights, route):
    class Attends(nn.Module):
        __constants__ = ("need_weights",)

        def __init__(self):
            super().__init__()
            self.attention, self.need_weights = nn.MultiheadAttention(4, 2), need_weights

        def forward(self, x, padding):
            return self.attention(x, x, x, key_padding_mask=padding, need_weights=self.need_weights)[0]

    check(Attends(), route, [(torch.randn(3, 2, 4), torch.tensor([[True, True, True], [False, False, True]]))])


@pytest.mark.filterwarnings("ignore:The PyTorch API of nested tensors")
@pytest.mark.parametrize("route", ALL)
def test_an_encoder_has_the_padding_of_its_fast_path(route):
    norm = nn.LayerNorm(8)
    nn.init.normal_(norm.bias)

    class Encodes(nn.Module):
        def __init__(self):
            super().__init__()
            self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True), 1, norm)

        def forward(self, x, padding):
            return self.encoder(x, src_key_padding_mask=padding)

    module, x = Encodes().eval(), torch.randn(2, 4, 8)
    at_ends = torch.arange(4) >= torch.tensor([[2], [4]])
    model = pliant.from_torch(module, (x, torch.zeros_like(at_ends)), {}, route=route)
    for padding in at_ends, at_ends.flip(1):
        assert_same(model.run([x, padding]), module(x, padding))
