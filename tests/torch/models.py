"""Modules as people write them, with loops, branches and state."""

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence


class Gru(nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn = nn.GRU(100, 200)

    def forward(self, x):
        return self.rnn(x)[0]


class Forecast(nn.Module):
    def __init__(self, layer):
        super().__init__()
        self.first, self.second = layer(14, 10, batch_first=True), layer(10, 10, batch_first=True)
        self.hidden, self.head = nn.Linear(10, 10), nn.Linear(10, 4 * 14)

    def forward(self, x):
        last = self.second(self.first(x)[0])[0][:, -1, :]
        return self.head(self.hidden(last).exp()).exp().view(x.shape[0], 4, 14)


class PixelPhases(nn.Module):
    def forward(self, x):
        return x[..., ::2, ::2], x[..., 1::2, ::2], x[..., ::2, 1::2], x[..., 1::2, 1::2]


class PixelStack(nn.Module):
    def forward(self, x):
        return torch.cat([x[..., ::2, ::2], x[..., 1::2, ::2], x[..., ::2, 1::2], x[..., 1::2, 1::2]], dim=1)


class HandWrittenLstm(nn.Module):
    def __init__(self, features=6, width=16):
        super().__init__()
        self.width = width
        self.from_input, self.from_state = nn.Linear(features, 4 * width), nn.Linear(width, 4 * width)

    def forward(self, x):
        h = x.new_zeros(x.size(1), self.width)
        c = torch.zeros_like(h)
        outputs = []
        for t in range(x.size(0)):
            i, f, g, o = (self.from_input(x[t]) + self.from_state(h)).chunk(4, 1)
            c = f.sigmoid() * c + i.sigmoid() * g.tanh()
            h = o.sigmoid() * c.tanh()
            outputs.append(h)
        return torch.stack(outputs), c


class GreedyDecoder(nn.Module):
    def __init__(self, words=12, width=16):
        super().__init__()
        self.embedding, self.encoder = nn.Embedding(words, width), nn.GRU(width, width)
        self.cell, self.head = nn.GRUCell(width, width), nn.Linear(width, words)

    def forward(self, source, limit: int = 20, end: int = 3):
        h = self.encoder(self.embedding(source).unsqueeze(1))[1][0]
        token = torch.zeros(1, dtype=torch.long)
        tokens: list[Tensor] = []
        for _ in range(limit):
            h = self.cell(self.embedding(token), h)
            token = self.head(h).argmax(-1)
            tokens.append(token)
            if token.item() == end:
                break
        return torch.cat(tokens)


class PackedLstm(nn.Module):
    def __init__(self, **options):
        super().__init__()
        self.rnn = nn.LSTM(5, 7, num_layers=2, bidirectional=True, batch_first=True, **options)

    def forward(self, x, lengths):
        packed, (h, c) = self.rnn(pack_padded_sequence(x, lengths, batch_first=True, enforce_sorted=False))
        padded, found = pad_packed_sequence(packed, batch_first=True)
        return padded, found, h, c


class TreeLstm(nn.Module):
    """Nodes come after their children, and a child of -1 is none: it reads the table's last row, which stays zero."""

    def __init__(self, width=8):
        super().__init__()
        self.width = width
        self.embedding, self.gates = nn.Embedding(20, width), nn.Linear(3 * width, 5 * width)

    def forward(self, words, children):
        count = words.size(0)
        h = torch.zeros(count + 1, self.width)
        c = torch.zeros(count + 1, self.width)
        for node in range(count):
            left, right = children[node, 0], children[node, 1]
            joined = torch.cat([self.embedding(words[node]), h[left], h[right]])
            i, first, second, o, u = self.gates(joined).chunk(5)
            c[node] = i.sigmoid() * u.tanh() + first.sigmoid() * c[left] + second.sigmoid() * c[right]
            h[node] = o.sigmoid()
            h[node].mul_(c[node].tanh())
        return h[:count]


class Masked(nn.Module):
    def forward(self, x, mask: Tensor | None = None, scale: float = 2.0, pair: tuple[Tensor, Tensor] | None = None):
        if mask is not None:
            x = x.masked_fill(mask, 0.0)
        if pair is not None:
            x = x + pair[0] - pair[1]
        return x * scale
