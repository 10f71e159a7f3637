"""Searches, parsers and decoders, which keep much of their state in Python's containers."""

import heapq
import math
from collections import Counter

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from programs.registry import Case, blobs, mlp, program


class Cky(nn.Module):
    """The best binary bracketing of a sentence, as its split points in preorder, and its score."""

    def __init__(self) -> None:
        super().__init__()
        self.encoder, self.span = nn.GRU(12, 16, bidirectional=True), mlp(32, 32, 4)

    def forward(self, words: Tensor) -> tuple[list[int], Tensor]:
        n = len(words)
        h = F.pad(self.encoder(words)[0], (0, 0, 1, 0))
        scores = self.span(4 * (h[None] - h[:, None])).amax(-1)
        chart, back = {(i, i + 1): scores[i, i + 1] for i in range(n)}, {}
        for width in range(2, n + 1):
            for i in range(n - width + 1):
                j = i + width
                value, k = torch.stack([chart[i, k] + chart[k, j] for k in range(i + 1, j)]).max(0)
                chart[i, j], back[i, j] = value + scores[i, j], i + 1 + k.item()

        def splits(i, j):
            """The split points under one span."""
            if j - i == 1:
                return []
            k = back[i, j]
            return [k] + splits(i, k) + splits(k, j)  # noqa: RUF005

        return splits(0, n), chart[0, n]


@program
def cky_parse() -> Case:
    return Cky(), [(torch.randn(n, 12),) for n in (5, 9, 16)]


class EditDistance(nn.Module):
    """Levenshtein distance and its edits: 0 keeps, 1 replaces, 2 deletes and 3 inserts."""

    def forward(self, reference: Tensor, hypothesis: Tensor) -> tuple[int, list[int]]:
        a, b = reference.tolist(), hypothesis.tolist()
        table = [list(range(len(b) + 1))]
        for i, x in enumerate(a, 1):
            row = [i]
            for j, y in enumerate(b, 1):
                row.append(min(table[-1][j - 1] + (x != y), table[-1][j] + 1, row[-1] + 1))
            table.append(row)
        i, j, edits = len(a), len(b), []
        while i or j:
            if i and j and table[i][j] == table[i - 1][j - 1] + (a[i - 1] != b[j - 1]):
                i, j = i - 1, j - 1
                edits.append(0 if a[i] == b[j] else 1)
            elif i > 0 and table[i][j] == table[i - 1][j] + 1:
                i -= 1
                edits.append(2)
            else:
                j -= 1
                edits.append(3)
        return table[-1][-1], edits[::-1]


@program
def edit_distance() -> Case:
    return EditDistance(), [(torch.randint(4, (n,)), torch.randint(4, (m,))) for n, m in ((6, 8), (19, 14), (60, 70))]


class AStar(nn.Module):
    """The cheapest path between opposite corners of a grid with learned costs."""

    def __init__(self) -> None:
        super().__init__()
        self.terrain = nn.Conv2d(3, 1, 3, padding=1)

    def forward(self, image: Tensor) -> tuple[list[int], float]:
        cost = 1 + F.softplus(4 * self.terrain(image)[0])
        height, width = cost.shape
        goal = (height - 1, width - 1)
        frontier, distance, parent = [(0.0, (0, 0))], {(0, 0): 0.0}, {}
        while frontier:
            _, cell = heapq.heappop(frontier)
            if cell == goal:
                path = [cell]
                while path[-1] in parent:
                    path.append(parent[path[-1]])
                return [r * width + c for r, c in reversed(path)], distance[goal]
            for dr, dc in ((0, 1), (1, 0), (0, -1), (-1, 0)):
                r, c = cell[0] + dr, cell[1] + dc
                if not (0 <= r < height and 0 <= c < width):
                    continue
                candidate = distance[cell] + cost[r, c].item()
                if candidate < distance.get((r, c), math.inf):
                    distance[r, c], parent[r, c] = candidate, cell
                    heapq.heappush(frontier, (candidate + abs(goal[0] - r) + abs(goal[1] - c), (r, c)))
        raise ValueError("the goal cannot be reached")


@program
def a_star() -> Case:
    return AStar(), [(torch.randn(3, h, w),) for h, w in ((4, 5), (9, 7), (16, 18))]


class DisjointSets:
    """Union-find with path halving and union by size."""

    def __init__(self, n: int) -> None:
        self.parent, self.size, self.count = list(range(n)), [1] * n, n

    def find(self, i: int) -> int:
        """The root of an element's set."""
        while self.parent[i] != i:
            self.parent[i] = self.parent[self.parent[i]]
            i = self.parent[i]
        return i

    def union(self, a: int, b: int) -> bool:
        """Joins two sets, and says whether they were apart."""
        a, b = self.find(a), self.find(b)
        if a == b:
            return False
        if self.size[a] < self.size[b]:
            a, b = b, a
        self.parent[b] = a
        self.size[a] += self.size[b]
        self.count -= 1
        return True


class SingleLinkage(nn.Module):
    """Clusters points by Kruskal's algorithm, and sums the edges that it takes."""

    def forward(self, points: Tensor, clusters: int) -> tuple[list[int], float]:
        n = len(points)
        pairs = torch.triu_indices(n, n, 1)
        lengths, order = (points[pairs[0]] - points[pairs[1]]).norm(dim=1).sort()
        sets, total = DisjointSets(n), 0.0
        for (a, b), length in zip(pairs.T[order].tolist(), lengths):  # noqa: B905
            if sets.union(a, b):
                total += float(length)
            if sets.count <= clusters:
                break
        return [sets.find(i) for i in range(n)], total


@program
def union_find() -> Case:
    return SingleLinkage(), [(blobs(n, k, 0.7), k) for n, k in ((9, 2), (21, 3), (50, 5))]


class SpeculativeDecoder(nn.Module):
    """Greedy decoding in which a bigram model drafts tokens and a recurrent model checks them."""

    def __init__(self, vocabulary: int = 16) -> None:
        super().__init__()
        self.draft, self.embed = nn.Embedding(vocabulary, vocabulary), nn.Embedding(vocabulary, 24)
        self.rnn, self.head = nn.GRU(24, 24), nn.Linear(24, vocabulary)

    def forward(self, prompt: Tensor, budget: int) -> tuple[list[int], int]:
        tokens, accepted, lookahead = prompt.tolist(), 0, 3
        limit = len(tokens) + budget
        while len(tokens) < limit:
            guesses = []
            for _ in range(lookahead):
                guesses.append(self.draft.weight[(guesses or tokens)[-1]].argmax().item())
            ids = torch.tensor(tokens + guesses)
            logits = self.draft(ids) + 3 * self.head(self.rnn(self.embed(ids))[0])
            checked = logits[-lookahead - 1 :].argmax(-1).tolist()
            for guess, truth in zip(guesses, checked):  # noqa: B905
                tokens.append(truth)
                if guess != truth:
                    lookahead = max(1, lookahead - 1)
                    break
                accepted += 1
            else:
                tokens.append(checked[-1])
                lookahead += 1
        return tokens[len(prompt) : limit], accepted


@program
def speculative_decoding() -> Case:
    return SpeculativeDecoder(), [(torch.randint(16, (n,)), budget) for n, budget in ((3, 8), (7, 15), (12, 40))]


def log_add(a: float, b: float) -> float:
    """The logarithm of the sum of two exponentials."""
    return max(a, b) + math.log1p(math.exp(-abs(a - b))) if min(a, b) > -math.inf else max(a, b)


class CtcPrefixSearch(nn.Module):
    """The most probable labelling under CTC, by a beam of prefixes. Label 0 is the blank."""

    def __init__(self) -> None:
        super().__init__()
        self.head = nn.Linear(16, 6)

    def forward(self, features: Tensor, width: int) -> tuple[list[int], float]:
        beam = [((), (0.0, -math.inf))]
        for frame in self.head(features).log_softmax(-1):
            grown = {}

            def add(prefix, blank=-math.inf, label=-math.inf):
                """Adds probability to a prefix."""
                old_blank, old_label = grown.get(prefix, (-math.inf, -math.inf))  # noqa: B023
                grown[prefix] = (log_add(old_blank, blank), log_add(old_label, label))  # noqa: B023

            for token in frame.topk(3).indices.tolist():
                p = frame[token].item()
                for prefix, (blank, label) in beam:
                    if token == 0:
                        add(prefix, blank=log_add(blank, label) + p)
                    elif prefix and prefix[-1] == token:
                        add(prefix, label=label + p)
                        add(prefix + (token,), label=blank + p)  # noqa: RUF005
                    else:
                        add(prefix + (token,), label=log_add(blank, label) + p)  # noqa: RUF005
            beam = sorted(grown.items(), key=lambda item: log_add(*item[1]), reverse=True)[:width]
        return list(beam[0][0]), log_add(*beam[0][1])


@program
def ctc_prefix_search() -> Case:
    return CtcPrefixSearch(), [(3 * torch.randn(t, 16), width) for t, width in ((6, 3), (17, 4), (50, 6))]


class BytePairs(nn.Module):
    """Replaces the commonest pair of tokens with a new token until no pair repeats."""

    def forward(self, text: Tensor, max_merges: int) -> tuple[list[int], int]:
        tokens, merges = text.tolist(), []
        while len(merges) < max_merges and len(tokens) > 1:
            counts = Counter(zip(tokens, tokens[1:]))  # noqa: B905, RUF007
            pair = max(counts, key=counts.get)
            if counts[pair] < 2:
                break
            i = 0
            while i < len(tokens) - 1:
                if (tokens[i], tokens[i + 1]) == pair:
                    tokens[i : i + 2] = [256 + len(merges)]
                i += 1
            merges.append(pair)
        return tokens, len(merges)


@program
def byte_pair_merging() -> Case:
    return BytePairs(), [(torch.randint(97, 101, (n,)), limit) for n, limit in ((18, 10), (60, 5), (300, 40))]


class Quicksort(nn.Module):
    """Ranks items by a learned score with recursive quicksort, and counts the comparisons."""

    def __init__(self) -> None:
        super().__init__()
        self.score = nn.Linear(8, 1)

    def forward(self, items: Tensor, descending: bool) -> tuple[Tensor, int]:
        scores = self.score(items).squeeze(1)
        comparisons = 0

        def rank(index):
            """The given indices in rising order of score."""
            nonlocal comparisons
            if len(index) <= 1:
                return index
            pivot, rest = index[:1], index[1:]
            comparisons += len(rest)
            below = scores[rest] < scores[pivot]
            return torch.cat([rank(rest[below]), pivot, rank(rest[~below])])

        order = rank(torch.arange(len(items)))
        return order.flip(0) if descending else order, comparisons


@program
def quicksort() -> Case:
    return Quicksort(), [(torch.randn(n, 8), flag) for n, flag in ((7, False), (25, True), (100, False))]


class DagEncoder(nn.Module):
    """Encodes each node of an acyclic graph after its children, in depth-first order."""

    def __init__(self) -> None:
        super().__init__()
        self.cell = nn.GRUCell(8, 16)

    def forward(self, features: Tensor, adjacency: Tensor) -> tuple[Tensor, list[int]]:
        visited = torch.zeros(len(features), dtype=torch.bool)
        states, order = features.new_zeros(len(features), 16), []

        def visit(node):
            """Encodes one node and all that it reaches."""
            visited[node] = True
            children = adjacency[node].nonzero(as_tuple=True)[0]
            for child in children:
                if not visited[child]:
                    visit(int(child))
            assert all(child in order for child in children.tolist()), "the graph has a cycle"
            states[node] = self.cell(features[node], states[children].sum(0))
            order.append(node)

        for root in range(len(features)):
            if not visited[root]:
                visit(root)
        return states, order


@program
def depth_first_search() -> Case:
    return DagEncoder(), [(torch.randn(n, 8), (torch.rand(n, n) < 3 / n).triu(1)) for n in (6, 17, 60)]


class AlphaBeta(nn.Module):
    """The best move in a game of claiming cells, by negamax with pruning and a learned evaluation."""

    def __init__(self) -> None:
        super().__init__()
        self.cell, self.value = nn.Linear(4, 12), mlp(12, 16, 1)

    def search(self, cells: Tensor, board: Tensor, depth: int, alpha: float, beta: float) -> tuple[float, int]:
        """The value and best move for the player whose stones are +1."""
        moves = torch.where(board == 0)[0].tolist()
        if depth == 0 or not moves:
            return self.value(board @ cells).item(), -1
        best_value, best_move = -math.inf, -1
        for move in moves:
            child = board.clone()
            child[move] = 1
            value = -self.search(cells, -child, depth - 1, -beta, -max(alpha, best_value))[0]
            if value >= beta:
                return value, move
            if value > best_value:
                best_value, best_move = value, move
        return best_value, best_move

    def forward(self, features: Tensor, depth: int) -> tuple[float, int]:
        return self.search(self.cell(features), torch.zeros(len(features)), depth, -math.inf, math.inf)


@program
def alpha_beta() -> Case:
    return AlphaBeta(), [(torch.randn(n, 4), depth) for n, depth in ((4, 2), (6, 3), (8, 3))]
