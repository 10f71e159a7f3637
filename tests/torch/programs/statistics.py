"""Probabilistic models, clustering and sampling."""

import math

import torch
from torch import Tensor, nn
from torch.distributions import Categorical, MultivariateNormal, Normal
from torch.nn import functional as F

from programs.registry import Case, blobs, mlp, program


class GaussianProcess(nn.Module):
    """Picks the length scale with the best marginal likelihood, and predicts a mean and a variance."""

    scales = (0.2, 0.5, 1.2, 3.0)

    @staticmethod
    def kernel(a: Tensor, b: Tensor, scale: float) -> Tensor:
        """The squared-exponential covariance."""
        return torch.exp(-0.5 * ((a[:, None] - b[None]) / scale).pow(2).sum(-1))

    def forward(self, x: Tensor, y: Tensor, query: Tensor) -> tuple[Tensor, Tensor, float]:
        best = None
        for scale in self.scales:
            chol = torch.linalg.cholesky(self.kernel(x, x, scale) + 0.1 * torch.eye(len(x)))
            alpha = torch.cholesky_solve(y[:, None], chol).squeeze(1)
            evidence = -0.5 * y @ alpha - chol.diagonal().log().sum() - 0.5 * len(x) * math.log(2 * math.pi)
            if best is None or evidence > best["evidence"]:
                best = {"evidence": evidence, "scale": scale, "chol": chol, "alpha": alpha}
        cross = self.kernel(x, query, best["scale"])
        v = torch.linalg.solve_triangular(best["chol"], cross, upper=False)
        return cross.T @ best["alpha"], 1 - v.square().sum(0), best["scale"]


@program
def gaussian_process() -> Case:
    data = [(torch.randn(n, 2), rate, m) for n, rate, m in ((12, 0.4, 5), (40, 4.0, 9), (90, 1.3, 30))]
    return GaussianProcess(), [(x, torch.sin(rate * x[:, 0]), torch.randn(m, 2)) for x, rate, m in data]


class ParticleFilter(nn.Module):
    """Tracks a hidden state, and resamples when few particles carry the weight."""

    stochastic = True

    def __init__(self) -> None:
        super().__init__()
        self.drift = mlp(2, 16, 2)

    def forward(self, observations: Tensor, count: int) -> Tensor:
        particles, log_weights = torch.randn(count, 2), torch.zeros(count)
        for t, z in enumerate(observations):
            particles = Normal(0.9 * particles + 0.2 * self.drift(particles), 0.5).sample()
            log_weights += Normal(particles, 1.0).log_prob(z).sum(-1)
            weights = log_weights.softmax(0)
            if 1 / weights.square().sum() < count / 2 or t == len(observations) - 1:
                particles = particles[torch.multinomial(weights, count, replacement=True)]
                log_weights.zero_()
        return particles


@program
def particle_filter() -> Case:
    return ParticleFilter(), [(1 + 0.6 * torch.randn(t, 2), n) for t, n in ((5, 600), (14, 800), (50, 1000))]


class ForwardBackward(nn.Module):
    """State posteriors and log-likelihood of a hidden Markov model. A negative symbol is missing."""

    def __init__(self, states: int = 6, symbols: int = 9) -> None:
        super().__init__()
        self.move = nn.Parameter(torch.randn(states, states))
        self.emit = nn.Parameter(torch.randn(states, symbols))

    def forward(self, symbols: Tensor) -> tuple[Tensor, float]:
        move, emit = self.move.softmax(1), self.emit.softmax(1)
        likelihoods = [emit[:, s] if s >= 0 else torch.ones(len(move)) for s in symbols.tolist()]
        alphas, scales = [], []
        for likelihood in likelihoods:
            alpha = likelihood * (alphas[-1] @ move if alphas else 1 / len(move))
            scales.append(alpha.sum().item())
            alphas.append(alpha / scales[-1])
        betas = [torch.ones(len(move))]
        for likelihood, scale in zip(reversed(likelihoods[1:]), reversed(scales[1:])):  # noqa: B905
            betas.insert(0, move @ (likelihood * betas[0]) / scale)
        return torch.stack([a * b for a, b in zip(alphas, betas)]), sum(math.log(s) for s in scales)  # noqa: B905


@program
def hmm_forward_backward() -> Case:
    return ForwardBackward(), [(torch.randint(-1, 9, (t,)),) for t in (8, 31, 200)]


class Dbscan(nn.Module):
    """Labels points by density. Noise is -1."""

    def forward(self, points: Tensor, eps: float, min_points: int) -> tuple[Tensor, int]:
        near = torch.cdist(points, points) <= eps
        core = near.sum(1) >= min_points
        labels = torch.full((len(points),), -1)
        cluster = 0
        for i in range(len(points)):
            if labels[i] != -1 or not core[i]:
                continue
            labels[i] = cluster
            queue = [i]
            while queue:
                j = queue.pop(0)
                fresh = (near[j] & (labels == -1)).nonzero().flatten()
                labels[fresh] = cluster
                queue.extend(k for k in fresh.tolist() if core[k])
            cluster += 1
        return labels, cluster


@program
def dbscan() -> Case:
    sizes = ((16, 2, 1.0, 3), (45, 3, 0.8, 4), (120, 5, 0.6, 5))
    return Dbscan(), [(blobs(n, k, 0.6), eps, least) for n, k, eps, least in sizes]


class Diffusion(nn.Module):
    """Ancestral sampling from a denoising diffusion model, with optional guidance."""

    stochastic = True

    def __init__(self) -> None:
        super().__init__()
        self.noise = mlp(3 + 4 + 1, 32, 3)

    def forward(self, condition: Tensor, steps: int, guidance: float) -> Tensor:
        betas = torch.linspace(1e-3, 0.1, steps)
        kept = torch.cumprod(1 - betas, 0)
        x = torch.randn(len(condition), 3)
        for t in reversed(range(steps)):
            time = torch.full((len(x), 1), t / steps)
            eps = self.noise(torch.cat([x, condition, time], 1))
            if guidance != 1.0:
                plain = self.noise(torch.cat([x, torch.zeros_like(condition), time], 1))
                eps = torch.lerp(plain, eps, guidance)
            beta = betas[t].item()
            x = (x - beta / (1 - kept[t]).sqrt() * eps) / math.sqrt(1 - beta)
            if t > 0:
                x += math.sqrt(beta) * torch.randn_like(x)
        return x


@program
def diffusion_sampling() -> Case:
    sizes = ((300, 6, 2.0), (400, 15, 1.0), (500, 30, 3.0))
    return Diffusion(), [(torch.randn(4).repeat(n, 1), steps, guidance) for n, steps, guidance in sizes]


class NucleusSampler(nn.Module):
    """Draws continuations by top-p sampling, and gives each one's length and log-probability."""

    stochastic = True

    def __init__(self, vocabulary: int = 12) -> None:
        super().__init__()
        self.embed, self.cell, self.head = nn.Embedding(vocabulary, 16), nn.GRUCell(16, 16), nn.Linear(16, vocabulary)

    def forward(self, h: Tensor, top_p: float) -> Tensor:
        if not 0 < top_p <= 1:
            raise ValueError("top_p must lie in (0, 1]")
        done = torch.zeros(len(h), dtype=torch.bool)
        length, score = torch.zeros(len(h)), torch.zeros(len(h))
        for _ in range(16):
            logits = 3 * self.head(h)
            ranked, order = logits.softmax(-1).sort(descending=True)
            drop = ranked.cumsum(-1) - ranked > top_p
            choice = Categorical(logits=logits.masked_fill(drop.scatter(1, order, drop), -float("inf")))
            token = choice.sample()
            score += choice.log_prob(token) * ~done
            length += ~done
            done |= token < 3
            if done.all():
                break
            h = self.cell(self.embed(token), h)
        return torch.stack([length, score], 1)


@program
def nucleus_sampling() -> Case:
    return NucleusSampler(), [(torch.randn(n, 16), p) for n, p in ((400, 0.9), (500, 0.7), (600, 0.95))]


class Ransac(nn.Module):
    """Fits a plane among outliers from given triples of points, with an adaptive number of trials."""

    def forward(self, points: Tensor, triples: Tensor) -> tuple[Tensor, int, int]:
        design, z = F.pad(points[:, :2], (0, 1), value=1.0), points[:, 2]
        best, most, needed, trials = None, 0, len(triples), 0
        for triple in triples:
            if trials >= needed:
                break
            if abs(torch.linalg.det(design[triple])) < 0.1:
                continue
            trials += 1
            inliers = (design @ torch.linalg.solve(design[triple], z[triple]) - z).abs() < 0.1
            if (count := int(inliers.sum())) > most:
                best, most = inliers, count
                needed = math.ceil(math.log(0.01) / math.log(max(1 - (count / len(z)) ** 3, 1e-9)))
        assert best is not None, "every triple is degenerate"
        a = design[best]
        return torch.linalg.inv(a.T @ a) @ a.T @ z[best], most, trials


@program
def ransac() -> Case:
    cases = []
    for n in (20, 60, 250):
        xy = torch.randn(n, 2)
        z = xy @ torch.randn(2) + 1 + 0.01 * torch.randn(n) + 3 * torch.randn(n) * (torch.rand(n) < 0.3)
        cases.append((torch.cat([xy, z[:, None]], 1), torch.randint(n, (2 * n, 3))))
    return Ransac(), cases


class GaussianMixture(nn.Module):
    """Fits a mixture with full covariances by expectation-maximization."""

    def forward(self, x: Tensor, k: int) -> tuple[Tensor, Tensor, Tensor]:
        n, d = x.shape
        weights, means, covariances = torch.full((k,), 1 / k), x[:k], 4 * torch.eye(d).expand(k, d, d)
        history = []
        while len(history) < 2 or (abs(history[-1] - history[-2]) > 1e-4 and len(history) < 50):
            joint = MultivariateNormal(means, covariances).log_prob(x[:, None]) + weights.log()
            history.append(joint.logsumexp(1).mean().item())
            share = joint.softmax(1)
            mass = share.sum(0)
            weights, means = mass / n, share.T @ x / mass[:, None]
            centred = x[:, None] - means
            scatter = torch.einsum("nk,nki,nkj->kij", share, centred, centred) / mass.view(-1, 1, 1)
            covariances = (scatter + scatter.mT) / 2 + 0.05 * torch.eye(d)
        return weights, means, covariances


@program
def em_mixture() -> Case:
    return GaussianMixture(), [(blobs(n, k, 0.8), k) for n, k in ((24, 2), (75, 3), (300, 4))]


class Metropolis(nn.Module):
    """One random-walk chain over a regression's posterior, which tunes its step during burn-in."""

    stochastic = True

    def forward(self, x: Tensor, y: Tensor, draws: int) -> Tensor:
        def log_density(w):
            """The log-posterior up to a constant."""
            return -0.5 * ((x @ w - y).square().sum() + w.square().sum()).item()

        w, step, samples, t = torch.zeros(x.size(1)), 0.5, [], 0
        current = log_density(w)
        while len(samples) < draws:
            proposal = w + step * torch.randn_like(w)
            proposed = log_density(proposal)
            accept = torch.rand(()).item() < math.exp(min(0.0, proposed - current))
            if accept:
                w, current = proposal, proposed
            t += 1
            if t <= 150:
                step *= 1.1 if accept else 0.95
            elif t % 6 == 0:
                samples.append(w)
        return torch.stack(samples)


@program
def metropolis_hastings() -> Case:
    return Metropolis(), [(torch.randn(n, 2), torch.randn(n), draws) for n, draws in ((10, 300), (25, 350), (60, 400))]
