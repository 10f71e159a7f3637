"""The programs that the targets for speed apply to: recurrences, decoders, searches and solvers."""

import math
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from programs.registry import Case, program


class BeamSearch(nn.Module):
    """Hypotheses in Python lists, with dot-product attention and a length penalty."""

    def __init__(self, vocabulary: int = 24, hidden: int = 64) -> None:
        super().__init__()
        self.embed = nn.Embedding(vocabulary, hidden)
        self.cell = nn.GRUCell(2 * hidden, hidden)
        self.out = nn.Linear(hidden, vocabulary)
        self.out.weight.data.mul_(6)
        self.beam, self.bos, self.eos = 4, 0, 1

    def forward(self, memory: Tensor) -> tuple[Tensor, Tensor]:
        hypotheses = [[self.bos]]
        scores = torch.zeros(1)
        h = memory.mean(0, keepdim=True)
        finished: list[tuple[float, list[int]]] = []
        for _ in range(2 * memory.size(0)):
            last = torch.tensor([hypothesis[-1] for hypothesis in hypotheses])
            context = torch.softmax(h @ memory.t(), -1) @ memory
            h = self.cell(torch.cat([self.embed(last), context], -1), h)
            total = scores[:, None] + F.log_softmax(self.out(h), -1)
            top, index = total.view(-1).topk(self.beam)
            alive: list[list[int]] = []
            parents: list[int] = []
            kept: list[float] = []
            for k in range(self.beam):
                parent, token = int(index[k]) // total.size(1), int(index[k]) % total.size(1)
                extended = hypotheses[parent] + [token]
                if token == self.eos:
                    finished.append((float(top[k]) / len(extended), extended))
                else:
                    alive.append(extended)
                    parents.append(parent)
                    kept.append(float(top[k]))
            if len(finished) >= self.beam or len(alive) == 0:
                break
            hypotheses, h, scores = alive, h[torch.tensor(parents)], torch.tensor(kept)
        best_score, best = float(scores[0]) / len(hypotheses[0]), hypotheses[0]
        for score, tokens in finished:
            if score > best_score:
                best_score, best = score, tokens
        return torch.tensor(best), torch.tensor(best_score)


@program
def beam_search() -> Case:
    return BeamSearch(), [(torch.randn(n, 64),) for n in (6, 11, 20)]


class BatchedBeamSearch(BeamSearch):
    """The other usual form: the beam is a matrix of tokens that grows by a column."""

    def forward(self, memory: Tensor) -> tuple[Tensor, Tensor]:
        tokens = torch.full((1, 1), self.bos, dtype=torch.long)
        scores = torch.zeros(1)
        h = memory.mean(0, keepdim=True)
        for _ in range(2 * memory.size(0)):
            context = torch.softmax(h @ memory.t(), -1) @ memory
            h = self.cell(torch.cat([self.embed(tokens[:, -1]), context], -1), h)
            logp = F.log_softmax(self.out(h), -1)
            done = tokens[:, -1] == self.eos
            logp[done] = -math.inf
            logp[done, self.eos] = 0.0
            scores, index = (scores[:, None] + logp).view(-1).topk(self.beam)
            parent = index // logp.size(1)
            tokens = torch.cat([tokens[parent], (index % logp.size(1))[:, None]], 1)
            h = h[parent]
            if (tokens[:, -1] == self.eos).all():
                break
        return tokens, scores


@program
def beam_search_batched() -> Case:
    return BatchedBeamSearch(), [(torch.randn(n, 64),) for n in (6, 11, 20)]


class TransducerGreedy(nn.Module):
    def __init__(self, vocabulary: int = 29, hidden: int = 64) -> None:
        super().__init__()
        self.encoder = nn.LSTM(40, hidden)
        self.embed = nn.Embedding(vocabulary, hidden)
        self.predictor = nn.LSTM(hidden, hidden)
        self.joint = nn.Linear(hidden, vocabulary)
        self.joint.bias.data[0] = 0.25
        self.blank, self.max_symbols = 0, 3

    def forward(self, features: Tensor) -> list[int]:
        encoded, _ = self.encoder(features.unsqueeze(1))
        predicted, state = self.predictor(self.embed(torch.tensor([[self.blank]])))
        hypothesis: list[int] = []
        for t in range(encoded.size(0)):
            emitted = 0
            while emitted < self.max_symbols:
                token = int(self.joint(torch.tanh(encoded[t] + predicted[0])).argmax().item())
                if token == self.blank:
                    break
                hypothesis.append(token)
                predicted, state = self.predictor(self.embed(torch.tensor([[token]])), state)
                emitted += 1
        return hypothesis


@program
def rnnt_greedy() -> Case:
    return TransducerGreedy(), [(3 * torch.randn(n, 40),) for n in (12, 37, 100)]


class CtcGreedy(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.head = nn.Linear(32, 6)

    def forward(self, features: Tensor, lengths: Tensor) -> list[list[int]]:
        best = self.head(features).argmax(-1)
        results: list[list[int]] = []
        for b in range(best.size(0)):
            path: list[int] = best[b, : int(lengths[b])].tolist()
            previous = -1
            labels: list[int] = []
            for token in path:
                if token != previous and token != 0:
                    labels.append(token)
                previous = token
            results.append(labels)
        return results


@program
def ctc_greedy() -> Case:
    sizes = ((2, 15), (3, 60), (8, 200))
    return CtcGreedy(), [(torch.randn(b, t, 32), torch.randint(t // 2, t + 1, (b,))) for b, t in sizes]


class Viterbi(nn.Module):
    def __init__(self, tags: int = 9) -> None:
        super().__init__()
        self.transitions = nn.Parameter(torch.randn(tags, tags))
        self.start = nn.Parameter(torch.randn(tags))
        self.end = nn.Parameter(torch.randn(tags))

    def forward(self, emissions: Tensor) -> tuple[Tensor, Tensor]:
        score = self.start + emissions[0]
        history: list[Tensor] = []
        for t in range(1, emissions.size(0)):
            score, pointers = (score.unsqueeze(1) + self.transitions).max(dim=0)
            score = score + emissions[t]
            history.append(pointers)
        best, tag = (score + self.end).max(dim=0)
        path = [int(tag)]
        for pointers in history[::-1]:
            path.append(int(pointers[path[-1]]))
        path.reverse()
        return torch.tensor(path), best


@program
def viterbi() -> Case:
    return Viterbi(), [(torch.randn(t, 9),) for t in (12, 50, 500)]


class Mamba(nn.Module):
    def __init__(self, width: int = 32, state: int = 16, rank: int = 4) -> None:
        super().__init__()
        inner = 2 * width
        self.in_proj = nn.Linear(width, 2 * inner)
        self.conv = nn.Conv1d(inner, inner, 4, groups=inner, padding=3)
        self.x_proj = nn.Linear(inner, rank + 2 * state, bias=False)
        self.dt_proj = nn.Linear(rank, inner)
        self.a_log = nn.Parameter(torch.log(torch.arange(1.0, state + 1)).repeat(inner, 1))
        self.skip = nn.Parameter(torch.ones(inner))
        self.out_proj = nn.Linear(inner, width)
        self.state, self.rank = state, rank

    def forward(self, x: Tensor) -> Tensor:
        batch, length, _ = x.shape
        u, gate = self.in_proj(x).chunk(2, dim=-1)
        u = F.silu(self.conv(u.transpose(1, 2))[:, :, :length].transpose(1, 2))
        delta, b, c = self.x_proj(u).split([self.rank, self.state, self.state], dim=-1)
        delta = F.softplus(self.dt_proj(delta))
        decay = torch.exp(torch.einsum("bld,dn->bldn", delta, -torch.exp(self.a_log)))
        drive = torch.einsum("bld,bln,bld->bldn", delta, b, u)
        h = torch.zeros(batch, u.size(2), self.state)
        ys = []
        for t in range(length):
            h = decay[:, t] * h + drive[:, t]
            ys.append(torch.einsum("bdn,bn->bd", h, c[:, t]))
        return self.out_proj((torch.stack(ys, dim=1) + u * self.skip) * F.silu(gate))


@program
def selective_scan() -> Case:
    return Mamba(), [(torch.randn(b, t, 32),) for b, t in ((2, 10), (3, 33), (1, 500))]


def mlp(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(nn.Linear(inputs, hidden), nn.SiLU(), nn.Linear(hidden, outputs))


class MixtureOfExperts(nn.Module):
    def __init__(self, width: int = 64, experts: int = 8) -> None:
        super().__init__()
        self.router = nn.Linear(width, experts)
        self.experts = nn.ModuleList(mlp(width, 2 * width, width) for _ in range(experts))

    def forward(self, x: Tensor) -> Tensor:
        weights, chosen = torch.topk(F.softmax(self.router(x), dim=-1), 2, dim=-1)
        weights /= weights.sum(dim=-1, keepdim=True)
        out = torch.zeros_like(x)
        for e, expert in enumerate(self.experts):
            rows, slot = torch.where(chosen == e)
            if rows.numel() > 0:
                out[rows] += weights[rows, slot, None] * expert(x[rows])
        return out


@program
def moe_top2() -> Case:
    return MixtureOfExperts(), [(torch.randn(n, 64),) for n in (3, 17, 128)]


class GraphAttention(nn.Module):
    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.message, self.attend = mlp(2 * width, width, width), nn.Linear(width, 1)
        self.update = nn.GRUCell(width, width)

    def forward(self, x: Tensor, edges: Tensor, graph: Tensor) -> Tensor:
        source, target = edges[0], edges[1]
        for _ in range(3):
            messages = self.message(torch.cat([x[source], x[target]], -1))
            logits = self.attend(messages).squeeze(-1)
            peak = x.new_zeros(x.size(0)).scatter_reduce(0, target, logits, "amax", include_self=False)
            weights = (logits - peak[target]).exp()
            weights = weights / x.new_zeros(x.size(0)).scatter_add_(0, target, weights)[target]
            x = self.update(torch.zeros_like(x).index_add_(0, target, messages * weights[:, None]), x)
        pooled = x.new_zeros(int(graph.max()) + 1, x.size(1)).index_add_(0, graph, x)
        return pooled / torch.bincount(graph).clamp(min=1)[:, None]


@program
def gnn() -> Case:
    sizes = ((10, 30, 2), (40, 170, 3), (500, 3000, 16))
    return GraphAttention(), [
        (torch.randn(n, 32), torch.randint(n, (2, e)), torch.randint(g, (n,)).sort().values) for n, e, g in sizes
    ]


class AdaptiveOde(nn.Module):
    """Bogacki-Shampine, with the step as a Python float."""

    def __init__(self) -> None:
        super().__init__()
        self.f = mlp(8, 32, 8)
        self.tolerance = 1e-4

    def forward(self, y: Tensor, end: Tensor) -> Tensor:
        t, h, t1 = 0.0, 0.1, float(end)
        k1 = self.f(y)
        while t < t1:
            h = min(h, t1 - t)
            k2 = self.f(y + 0.5 * h * k1)
            k3 = self.f(y + 0.75 * h * k2)
            proposal = y + h * (2 / 9 * k1 + 1 / 3 * k2 + 4 / 9 * k3)
            k4 = self.f(proposal)
            error = h * (-5 / 72 * k1 + 1 / 12 * k2 + 1 / 9 * k3 - 1 / 8 * k4)
            ratio = float((error / (self.tolerance * (1 + y.abs()))).pow(2).mean().sqrt())
            if ratio <= 1.0:
                t, y, k1 = t + h, proposal, k4
            h *= min(5.0, max(0.2, 0.9 * math.pow(ratio + 1e-10, -1 / 3)))
        return y


@program
def ode_adaptive() -> Case:
    return AdaptiveOde(), [(torch.randn(b, 8), torch.tensor(end)) for b, end in ((2, 1.0), (5, 4.0), (4, 20.0))]


class Kalman(nn.Module):
    """Constant velocity in a plane. A row of NaN is a missed observation."""

    def __init__(self) -> None:
        super().__init__()
        self.f = nn.Parameter(torch.eye(4) + 0.1 * torch.diag(torch.ones(2), 2))
        self.h = nn.Parameter(torch.eye(2, 4))
        self.q, self.r = nn.Parameter(0.01 * torch.eye(4)), nn.Parameter(0.5 * torch.eye(2))

    def gain(self, p: Tensor, s: Tensor) -> Tensor:
        return torch.linalg.solve(s, self.h @ p).T

    def forward(self, observations: Tensor) -> tuple[Tensor, Tensor]:
        x, p = torch.zeros(4), torch.eye(4)
        means = []
        for z in observations:
            x = self.f @ x
            p = self.f @ p @ self.f.T + self.q
            if not torch.isnan(z).any():
                k = self.gain(p, self.h @ p @ self.h.T + self.r)
                x = x + k @ (z - self.h @ x)
                p = (torch.eye(4) - k @ self.h) @ p
            means.append(x)
        return torch.stack(means), p


class KalmanByHand(Kalman):
    """Not natural: the inverse is written out, so that the loop can be timed without torch.linalg."""

    def gain(self, p: Tensor, s: Tensor) -> Tensor:
        adjugate = torch.stack([s[1, 1], -s[0, 1], -s[1, 0], s[0, 0]]).view(2, 2)
        return p @ self.h.T @ adjugate / (s[0, 0] * s[1, 1] - s[0, 1] * s[1, 0])


def tracks() -> list[tuple[Any, ...]]:
    walks = [torch.randn(t, 2).cumsum(0) for t in (10, 40, 500)]
    return [(walk.masked_fill(torch.rand(len(walk), 1) < 0.1, math.nan),) for walk in walks]


@program
def kalman_solve() -> Case:
    return Kalman(), tracks()


@program
def kalman_by_hand() -> Case:
    return KalmanByHand(), tracks()


class TimeWarp(nn.Module):
    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        cost = torch.cdist(a, b)
        n, m = cost.shape
        table = torch.full((n + 1, m + 1), math.inf)
        table[0, 0] = 0.0
        for i in range(1, n + 1):
            for j in range(1, m + 1):
                best = torch.min(torch.min(table[i - 1, j], table[i, j - 1]), table[i - 1, j - 1])
                table[i, j] = cost[i - 1, j - 1] + best
        return table[n, m]


@program
def dtw() -> Case:
    return TimeWarp(), [(torch.randn(n, 13), torch.randn(m, 13)) for n, m in ((5, 7), (20, 14), (80, 100))]


class Sinkhorn(nn.Module):
    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        cost = (x[:, None] - y[None]).pow(2).sum(-1) / 0.5
        f, g = torch.zeros(x.size(0)), torch.zeros(y.size(0))
        for _ in range(500):
            previous = f
            f = -math.log(x.size(0)) - torch.logsumexp(g[None, :] - cost, dim=1)
            g = -math.log(y.size(0)) - torch.logsumexp(f[:, None] - cost, dim=0)
            if (f - previous).abs().max() < 1e-4:
                break
        return torch.exp(f[:, None] + g[None, :] - cost)


@program
def sinkhorn() -> Case:
    return Sinkhorn(), [(torch.randn(n, 2), torch.randn(m, 2)) for n, m in ((5, 7), (20, 14), (64, 80))]


class TreeLstm(nn.Module):
    """Nodes come children first, and a leaf's children are -1."""

    def __init__(self, hidden: int = 64) -> None:
        super().__init__()
        self.embed = nn.Embedding(50, hidden)
        self.leaf, self.branch = nn.Linear(hidden, 2 * hidden), nn.Linear(2 * hidden, 5 * hidden)
        self.hidden = hidden

    def start(self, word: Tensor) -> tuple[Tensor, Tensor]:
        o, c = self.leaf(self.embed(word)).chunk(2)
        return torch.sigmoid(o) * torch.tanh(c), c

    def join(self, left: tuple[Tensor, Tensor], right: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        i, f, g, o, u = self.branch(torch.cat([left[0], right[0]])).chunk(5)
        c = i.sigmoid() * u.tanh() + f.sigmoid() * left[1] + g.sigmoid() * right[1]
        return o.sigmoid() * c.tanh(), c

    def forward(self, words: Tensor, children: Tensor) -> Tensor:
        h, c = torch.zeros(len(words), self.hidden), torch.zeros(len(words), self.hidden)
        for node in range(len(words)):
            left, right = int(children[node, 0]), int(children[node, 1])
            if left < 0:
                h[node], c[node] = self.start(words[node])
            else:
                h[node], c[node] = self.join((h[left], c[left]), (h[right], c[right]))
        return h[-1]


class RecursiveTreeLstm(TreeLstm):
    def encode(self, words: Tensor, children: Tensor, node: int) -> tuple[Tensor, Tensor]:
        left, right = int(children[node, 0]), int(children[node, 1])
        if left < 0:
            return self.start(words[node])
        return self.join(self.encode(words, children, left), self.encode(words, children, right))

    def forward(self, words: Tensor, children: Tensor) -> Tensor:
        return self.encode(words, children, words.size(0) - 1)[0]


def random_tree(leaves: int) -> tuple[Tensor, Tensor]:
    children, roots = [[-1, -1]] * leaves, list(range(leaves))
    while len(roots) > 1:
        at = int(torch.randint(len(roots) - 1, ()))
        children.append(roots[at : at + 2])
        roots[at : at + 2] = [len(children) - 1]
    return torch.randint(50, (len(children),)), torch.tensor(children)


@program
def tree_lstm_array() -> Case:
    return TreeLstm(), [random_tree(n) for n in (4, 11, 60)]


@program
def tree_lstm_recursive() -> Case:
    return RecursiveTreeLstm(), [random_tree(n) for n in (4, 11, 60)]


class EarlyExit(nn.Module):
    def __init__(self, width: int = 64, depth: int = 6) -> None:
        super().__init__()
        self.embed = nn.Embedding(100, width)
        self.layers = nn.ModuleList(nn.TransformerEncoderLayer(width, 4, 128, batch_first=True) for _ in range(depth))
        self.heads = nn.ModuleList(nn.Linear(width, 3) for _ in range(depth))

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        x = self.embed(tokens)
        probabilities = torch.zeros(1, 3)
        depth = 0
        for layer, head in zip(self.layers, self.heads):  # noqa: B905  (TorchScript has no `strict`)
            x = layer(x)
            probabilities = head(x[:, 0]).softmax(-1)
            depth += 1
            if probabilities.max() > 0.6:
                break
        return probabilities, torch.tensor(depth)


@program
def early_exit() -> Case:
    return EarlyExit(), [(torch.randint(100, (1, n)),) for n in (8, 20, 48)]


class Suppression(nn.Module):
    def forward(self, boxes: Tensor, scores: Tensor) -> Tensor:
        areas = (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])
        order = scores.argsort(descending=True)
        keep: list[int] = []
        while order.numel() > 0:
            i, rest = int(order[0]), order[1:]
            keep.append(i)
            low, high = torch.max(boxes[i, :2], boxes[rest, :2]), torch.min(boxes[i, 2:], boxes[rest, 2:])
            overlap = (high - low).clamp(min=0).prod(dim=1)
            order = rest[overlap / (areas[i] + areas[rest] - overlap) <= 0.3]
        return torch.tensor(keep, dtype=torch.long)


@program
def nms() -> Case:
    corners = [100 * torch.rand(n, 2) for n in (10, 50, 400)]
    return Suppression(), [(torch.cat([c, c + 10 + 30 * torch.rand_like(c)], 1), torch.rand(len(c))) for c in corners]


class Enhancer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("window", torch.hann_window(256))
        self.gru, self.mask = nn.GRU(129, 64, batch_first=True), nn.Linear(64, 129)

    def forward(self, wave: Tensor) -> Tensor:
        spectrum = torch.stft(wave, 256, 128, window=self.window, return_complex=True)
        hidden, _ = self.gru(torch.log1p(spectrum.abs()).transpose(1, 2))
        mask = torch.sigmoid(self.mask(hidden)).transpose(1, 2)
        return torch.istft(spectrum * mask, 256, 128, window=self.window, length=wave.size(1))


@program
def stft_enhancer() -> Case:
    return Enhancer(), [(torch.randn(b, n),) for b, n in ((2, 2000), (3, 5000), (1, 16000))]


class DeepAr(nn.Module):
    stochastic = True

    def __init__(self) -> None:
        super().__init__()
        self.lstm, self.head = nn.LSTM(1, 40, 2, batch_first=True), nn.Linear(40, 3)
        self.samples = 200

    def draw(self, parameters: Tensor) -> Tensor:
        return torch.normal(parameters[..., :1], F.softplus(parameters[..., 1:2]))

    def forward(self, history: Tensor, horizon: int) -> Tensor:
        scale = history.abs().mean() + 1
        out, (h, c) = self.lstm((history / scale).view(1, -1, 1))
        state = (h.repeat_interleave(self.samples, 1), c.repeat_interleave(self.samples, 1))
        out = out[:, -1:].expand(self.samples, -1, -1)
        paths = []
        for _ in range(horizon):
            value = self.draw(self.head(out))
            paths.append(value[:, 0, 0] * scale)
            out, state = self.lstm(value, state)
        return torch.stack(paths, 1)


class DeepArCovariates(nn.Module):
    """As long as the future's covariates, and drawn with torch.distributions."""

    stochastic = True

    def __init__(self) -> None:
        super().__init__()
        self.cell, self.head = nn.LSTMCell(1 + 3, 40), nn.Linear(40, 2)
        self.samples = 200

    def forward(self, covariates: Tensor) -> Tensor:
        value, state = torch.zeros(self.samples, 1), None
        paths = []
        for t in range(covariates.size(0)):
            state = self.cell(torch.cat([value, covariates[t].expand(self.samples, -1)], -1), state)
            mean, scale = self.head(state[0]).chunk(2, -1)
            value = torch.distributions.Normal(mean, F.softplus(scale)).sample()
            paths.append(value)
        return torch.cat(paths, 1)


def series() -> list[tuple[Any, ...]]:
    return [(10 * torch.rand(n), horizon) for n, horizon in ((20, 4), (50, 12), (100, 24))]


@program
def deepar() -> Case:
    return DeepAr(), series()


@program
def deepar_covariates() -> Case:
    return DeepArCovariates(), [(torch.randn(n, 3),) for n in (4, 12, 24)]


class KMeans(nn.Module):
    def forward(self, points: Tensor, k: int) -> tuple[Tensor, Tensor]:
        centres = points[:k].clone()
        labels = torch.zeros(len(points), dtype=torch.long)
        for _ in range(100):
            labels = torch.cdist(points, centres).argmin(dim=1)
            previous = centres.clone()
            for j in range(k):
                members = points[labels == j]
                if len(members) > 0:
                    centres[j] = members.mean(dim=0)
            if torch.allclose(centres, previous):
                break
        return centres, labels


@program
def kmeans() -> Case:
    return KMeans(), [(torch.randn(n, 8), k) for n, k in ((20, 3), (100, 5), (1000, 8))]


class Generator(nn.Module):
    def __init__(self) -> None:
        from transformers import GPT2Config, GPT2LMHeadModel

        super().__init__()
        sizes = {"vocab_size": 32, "n_positions": 128, "n_embd": 64, "n_layer": 2, "n_head": 4}
        self.model = GPT2LMHeadModel(GPT2Config(**sizes, initializer_range=0.2, bos_token_id=0, eos_token_id=1))

    def forward(self, tokens: Tensor) -> Tensor:
        past, latest = None, tokens
        for _ in range(16):
            output = self.model(latest, past_key_values=past, use_cache=True)
            past, latest = output.past_key_values, output.logits[:, -1].argmax(-1, keepdim=True)
            tokens = torch.cat([tokens, latest], 1)
            if (latest == 1).all():
                break
        return tokens


def prompts() -> list[tuple[Any, ...]]:
    return [(torch.randint(2, 32, (1, n)),) for n in (5, 9, 30)]


@program
def gpt2_greedy() -> Case:
    return Generator(), prompts()
