"""Solvers, simulations and signal processing."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from programs.registry import Case, mlp, program


class ConjugateGradient(nn.Module):
    """Solves a kernel ridge system by preconditioned conjugate gradients."""

    def __init__(self) -> None:
        super().__init__()
        self.features = mlp(6, 32, 16)

    def forward(self, points: Tensor, b: Tensor, tol: float, max_iter: int) -> Tensor:
        assert len(points) == len(b), "each point needs one target"
        phi = self.features(points)
        diagonal = phi.square().sum(1) + 1
        x, r = torch.zeros_like(b), b.clone()
        p = rho_old = None
        for _ in range(max_iter):
            z = r / diagonal
            rho = r.dot(z)
            p = z if p is None else z + rho / rho_old * p
            q = phi @ (phi.T @ p) + p
            alpha = rho / p.dot(q)
            x += alpha * p
            r -= alpha * q
            if torch.linalg.norm(r) < tol * b.norm():
                break
            rho_old = rho
        else:
            raise RuntimeError(f"no convergence in {max_iter} iterations")
        return x


@program
def conjugate_gradient() -> Case:
    sizes = ((10, 1e-5, 50), (33, 2e-5, 80), (200, 5e-6, 200))
    return ConjugateGradient(), [(torch.randn(n, 6), torch.randn(n), tol, limit) for n, tol, limit in sizes]


class NewtonLogistic(nn.Module):
    """Fits logistic regression by Newton's method with a backtracking line search."""

    def forward(self, x: Tensor, y: Tensor, intercept: bool) -> tuple[Tensor, float]:
        if intercept:
            x = F.pad(x, (0, 1), value=1.0)

        def loss(w):
            """The penalized negative log-likelihood."""
            return (F.binary_cross_entropy_with_logits(x @ w, y) + 0.05 * w @ w).item()

        w = x.new_full((x.shape[1],), 3.0)
        for _ in range(50):
            p = torch.sigmoid(x @ w)
            gradient = x.T @ (p - y) / len(x) + 0.1 * w
            hessian = (x.T * (p * (1 - p))) @ x / len(x) + 0.1 * torch.eye(len(w))
            step = -torch.linalg.solve(hessian, gradient)
            slope = float(gradient @ step)
            if -slope < 1e-4:
                return w + step, loss(w + step)
            t, current = 1.0, loss(w)
            while t > 1e-6 and loss(w + t * step) > current + 0.3 * t * slope:
                t /= 2
            w = w + t * step
        raise RuntimeError("Newton's method did not converge")


@program
def newton_line_search() -> Case:
    sizes = ((20, True), (55, False), (400, True))
    return NewtonLogistic(), [(torch.randn(n, 5), torch.randint(2, (n,)).float(), flag) for n, flag in sizes]


class SphereTracer(nn.Module):
    """The depth at which each ray meets a bumpy sphere, or 0 where it misses."""

    def __init__(self) -> None:
        super().__init__()
        self.bumps = mlp(3, 16, 1)
        self.register_buffer("camera", torch.tensor([0.0, 0.0, -3.0]))

    def forward(self, pixels: Tensor) -> Tensor:
        rays = F.normalize(torch.cat([pixels, torch.ones_like(pixels[:, :1])], 1), dim=1)
        depth = rays.new_zeros(len(rays))
        active = torch.ones(len(rays), dtype=torch.bool)
        steps = 0
        while active.any() and steps < 64:
            p = self.camera + depth[active, None] * rays[active]
            distance = p.norm(dim=-1) - 1 + 0.1 * self.bumps(p).squeeze(-1)
            depth[active] += distance
            active[active.clone()] = (distance.abs() > 1e-4) & (depth[active] < 6)
            steps += 1
        return torch.where(depth < 6, depth, 0.0)


@program
def ray_marching() -> Case:
    return SphereTracer(), [(torch.rand(n, 2) - 0.5,) for n in (8, 50, 300)]


def anderson(f, z: Tensor, memory: int = 4, tol: float = 1e-5) -> Tensor:
    """A fixed point of f, by Anderson acceleration over a sliding window."""
    values, residuals = [], []
    for _ in range(60):
        value = f(z)
        if torch.allclose(value, z, atol=tol):
            break
        values.append(value)
        residuals.append((value - z).flatten())
        if len(values) > memory:
            del values[0], residuals[0]
        g = torch.stack(residuals)
        gram = g @ g.T
        mix = torch.linalg.inv(gram / gram.trace() + 1e-4 * torch.eye(len(g))).sum(1)
        z = torch.tensordot(mix / mix.sum(), torch.stack(values), dims=1)
    return value


class DeepEquilibrium(nn.Module):
    """The output of a layer applied until its state stops changing."""

    def __init__(self) -> None:
        super().__init__()
        self.inject, self.layer, self.head = nn.Linear(10, 24), nn.Linear(24, 24), nn.Linear(24, 3)

    def forward(self, x: Tensor) -> Tensor:
        u = self.inject(x)
        return self.head(anderson(lambda z: torch.tanh(self.layer(z) + u), torch.zeros_like(u)))


@program
def deep_equilibrium() -> Case:
    return DeepEquilibrium(), [(torch.randn(b, 10),) for b in (2, 7, 32)]


class AdaptiveComputation(nn.Module):
    """A recurrent network that ponders each input until its halting unit fires."""

    def __init__(self) -> None:
        super().__init__()
        self.cell, self.halt = nn.LSTMCell(9, 24), nn.Linear(24, 1)

    def forward(self, sequence: Tensor) -> tuple[Tensor, list[int]]:
        state, outputs, counts = None, [], []
        for x in sequence:
            remainder, mixed = 1.0, []
            for n in range(8):
                state = self.cell(torch.cat([x, x.new_tensor([float(n == 0)])]), state)
                p = torch.sigmoid(10 * self.halt(state[0]) - 1).item()
                last = p >= remainder - 0.01 or n == 7
                mixed.append((remainder if last else p, state))
                if last:
                    break
                remainder -= p
            state = (sum(w * h for w, (h, _) in mixed), sum(w * c for w, (_, c) in mixed))
            outputs.append(state[0])
            counts.append(n + 1)
        return torch.stack(outputs), counts


@program
def adaptive_computation() -> Case:
    return AdaptiveComputation(), [(2 * torch.randn(t, 8),) for t in (4, 13, 40)]


class GriffinLim(nn.Module):
    """Finds a waveform for a filtered magnitude spectrogram, starting from the input's phase."""

    def __init__(self) -> None:
        super().__init__()
        self.gain = nn.Parameter(0.5 + torch.rand(33, 1))
        self.register_buffer("window", torch.hann_window(64))

    def forward(self, audio: Tensor) -> tuple[Tensor, int]:
        options = dict(n_fft=64, hop_length=16, window=self.window)  # noqa: C408
        spectrum = torch.stft(audio, **options, return_complex=True)
        target, previous = spectrum.abs() * self.gain, float("inf")
        for iteration in range(1, 21):  # noqa: B007
            wave = torch.istft(torch.polar(target, spectrum.angle()), **options, length=len(audio))
            spectrum = torch.stft(wave, **options, return_complex=True)
            error = (torch.linalg.norm(spectrum.abs() - target) / torch.linalg.norm(target)).item()
            if previous - error < 0.03 * error:
                break
            previous = error
        return wave, iteration


@program
def griffin_lim() -> Case:
    return GriffinLim(), [(torch.randn(n),) for n in (256, 700, 2000)]


class PhaseVocoder(nn.Module):
    """Stretches a sound in time and keeps its pitch."""

    def forward(self, audio: Tensor, rate: float) -> Tensor:
        size, hop = 64, 16
        window = torch.hann_window(size)
        spectra = torch.fft.rfft(audio.unfold(0, size, hop) * window)
        phasor = torch.exp(1j * spectra[0].angle())
        position, frames = 0.0, []
        while position < len(spectra) - 1:
            i = math.floor(position)
            left, right = spectra[i], spectra[i + 1]
            magnitude = (i + 1 - position) * left.abs() + (position - i) * right.abs()
            frames.append(torch.fft.irfft(magnitude * phasor, n=size) * window)
            turn = right * left.conj()
            phasor = phasor * turn / (turn.abs() + 1e-12)
            position += rate
        out = torch.zeros(hop * (len(frames) - 1) + size)
        for k, frame in enumerate(frames):
            out[k * hop : k * hop + size] += frame
        return out / 1.5


@program
def phase_vocoder() -> Case:
    return PhaseVocoder(), [(torch.randn(n), rate) for n, rate in ((200, 0.75), (555, 1.25), (1600, 0.5))]


class MatchingPursuit(nn.Module):
    """Sparse codes over a dictionary, by orthogonal matching pursuit."""

    def __init__(self) -> None:
        super().__init__()
        self.atoms = nn.Parameter(F.normalize(torch.randn(48, 24), dim=1))

    def forward(self, signals: Tensor, tolerance: float) -> Tensor:
        codes = signals.new_zeros(len(signals), len(self.atoms))
        for row, signal in enumerate(signals):
            support, residual = [], signal
            while residual.norm() > tolerance * signal.norm() and len(support) < 10:
                match = (self.atoms @ residual).abs()
                match[support] = 0
                support.append(match.argmax().item())
                chosen = self.atoms[support]
                coefficients = torch.linalg.solve(chosen @ chosen.T, chosen @ signal)
                residual = signal - coefficients @ chosen
                codes[row, support] = coefficients
        return codes


@program
def matching_pursuit() -> Case:
    return MatchingPursuit(), [(torch.randn(n, 24), tolerance) for n, tolerance in ((2, 0.6), (5, 0.4), (16, 0.5))]


class HardRouter(nn.Module):
    """Sends each token to its favourite expert that has room, or leaves it unchanged."""

    def __init__(self) -> None:
        super().__init__()
        self.gate = nn.Linear(16, 4)
        self.experts = nn.ModuleList([mlp(16, 32, 16), mlp(16, 8, 16), nn.Linear(16, 16), nn.LayerNorm(16)])

    def forward(self, tokens: Tensor, capacity_factor: float) -> tuple[Tensor, list[int]]:
        capacity = math.ceil(capacity_factor * len(tokens) / len(self.experts))
        load, outputs = [0] * len(self.experts), []
        for token, gates in zip(tokens, self.gate(tokens).softmax(-1)):  # noqa: B905
            for i in gates.topk(2).indices:
                if load[i] < capacity:
                    load[i] += 1
                    outputs.append(token + gates[i] * self.experts[int(i)](token))
                    break
            else:
                outputs.append(token)
        return torch.stack(outputs), load


@program
def hard_routing() -> Case:
    return HardRouter(), [(torch.randn(n, 16), factor) for n, factor in ((6, 1.0), (19, 0.75), (64, 1.25))]


class Cart:
    """A damped cart on a slope, which ends its episode when it leaves the track."""

    def __init__(self, start: Tensor) -> None:
        self.position, self.speed = start.tolist()
        self.time = 0

    @property
    def observation(self) -> Tensor:
        """What the policy sees."""
        return torch.tensor([self.position, self.speed, math.cos(self.time / 5)])

    def step(self, action: int) -> tuple[float, bool]:
        """Pushes the cart, and gives the reward and whether the episode is over."""
        self.speed = 0.95 * self.speed + 0.1 * (math.sin(self.position) + 0.4 * (action - 1))
        self.position += 0.2 * self.speed
        self.time += 1
        return 1 - self.position**2, abs(self.position) > 1.5 or self.time >= 40


class Rollout(nn.Module):
    """The discounted return and length of a greedy policy's episode from each start."""

    def __init__(self) -> None:
        super().__init__()
        self.policy = mlp(3, 16, 3)

    def forward(self, starts: Tensor, gamma: float) -> tuple[Tensor, list[int]]:
        episodes = []
        for start in starts:
            cart, rewards, done = Cart(start), [], False
            while not done:
                reward, done = cart.step(int(self.policy(3 * cart.observation).argmax()))
                rewards.append(reward)
            episodes.append(rewards)
        returns = [sum(gamma**t * r for t, r in enumerate(rewards)) for rewards in episodes]
        return torch.tensor(returns), list(map(len, episodes))


@program
def policy_rollout() -> Case:
    return Rollout(), [(0.4 * torch.randn(n, 2), gamma) for n, gamma in ((2, 0.9), (5, 0.99), (12, 0.95))]
