"""Small versions of the architectures that speech and audio models have, written for whole signals."""

import torch
import torch.nn.functional as F
from torch import nn


class CumulativeNorm(nn.Module):
    """Normalizes each frame by the mean and the variance of all frames so far."""

    def __init__(self, channels):
        super().__init__()
        self.gain = nn.Parameter(torch.rand(channels, 1) + 0.5)

    def forward(self, x):
        count = torch.arange(1, x.size(2) + 1, dtype=x.dtype) * x.size(1)
        mean = x.sum(1, keepdim=True).cumsum(2) / count
        variance = x.pow(2).sum(1, keepdim=True).cumsum(2) / count - mean.pow(2)
        return (x - mean) / torch.sqrt(variance + 1e-3) * self.gain


class TemporalBlock(nn.Module):
    def __init__(self, channels, dilation):
        super().__init__()
        self.reach = 2 * dilation
        self.widen = nn.Sequential(nn.Conv1d(channels, 16, 1), nn.PReLU(), CumulativeNorm(16))
        self.depthwise = nn.Conv1d(16, 16, 3, padding=self.reach, dilation=dilation, groups=16)
        self.narrow = nn.Sequential(nn.PReLU(), nn.Conv1d(16, channels, 1))

    def forward(self, x):
        return x + self.narrow(self.depthwise(self.widen(x))[:, :, : -self.reach])


class Separator(nn.Module):
    """After the causal Conv-TasNet: [batch, samples] to [batch, 2, samples]."""

    def __init__(self):
        super().__init__()
        self.encoder = nn.Conv1d(1, 8, 8, stride=4, bias=False)
        self.masks = nn.Sequential(TemporalBlock(8, 1), TemporalBlock(8, 4), nn.Conv1d(8, 16, 1), nn.Sigmoid())
        self.decoder = nn.ConvTranspose1d(8, 1, 8, stride=4, bias=False)

    def forward(self, mixture):
        frames = F.relu(self.encoder(mixture[:, None]))
        batch, channels, count = frames.shape
        sources = self.masks(frames).view(batch, 2, channels, count) * frames[:, None]
        return self.decoder(sources.view(batch * 2, channels, count)).view(batch, 2, -1)


class CausalConv(nn.Conv1d):
    """Reflects the start, and enough of the end that the last window is full."""

    def forward(self, x):
        (taps,), (stride,) = self.kernel_size, self.stride
        return super().forward(F.pad(x, (taps - stride, -x.size(2) % stride), mode="reflect"))


class CausalUpsampling(nn.ConvTranspose1d):
    def forward(self, x):
        return super().forward(x)[..., : -self.stride[0]]


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


class Codec(nn.Module):
    """After SEANet and EnCodec, with a recurrent layer and a codebook in the middle."""

    def __init__(self):
        super().__init__()
        unit = Residual(nn.ELU(), CausalConv(8, 4, 3), nn.ELU(), nn.Conv1d(4, 8, 1))
        self.encoder = nn.Sequential(CausalConv(1, 4, 7), CausalConv(4, 8, 4, 2), unit, CausalConv(8, 8, 6, 3))
        self.recurrent, self.codebook = nn.LSTM(8, 8), nn.Parameter(torch.randn(16, 8) / 4)
        self.decoder = nn.Sequential(
            CausalUpsampling(8, 8, 6, 3), nn.ELU(), CausalUpsampling(8, 4, 4, 2), CausalConv(4, 1, 7)
        )

    def forward(self, x):
        latent = self.encoder(x).permute(2, 0, 1)
        latent = latent + self.recurrent(latent)[0]
        codes = (latent[..., None, :] - self.codebook).pow(2).sum(-1).argmin(-1)
        return self.decoder((latent + F.embedding(codes, self.codebook)).permute(1, 2, 0))


class Denoiser(nn.Module):
    """A GRU masks the spectrogram: [batch, samples] to the same."""

    def __init__(self):
        super().__init__()
        self.register_buffer("window", torch.hann_window(16))
        self.recurrent, self.mask = nn.GRU(9, 12, batch_first=True), nn.Linear(12, 9)

    def forward(self, x):
        spectrum = torch.stft(x, 16, 4, window=self.window, return_complex=True)
        mask = self.mask(self.recurrent(spectrum.abs().log1p().transpose(1, 2))[0]).sigmoid()
        return torch.istft(spectrum * mask.transpose(1, 2), 16, 4, window=self.window)


class Conformer(nn.Module):
    """One block after subsampling. A query sees `behind` frames of the past, or all of them, and `ahead` more."""

    def __init__(self, behind, ahead):
        super().__init__()
        self.behind, self.ahead = behind, ahead
        self.subsample, self.project = nn.Conv2d(1, 4, 3, stride=2), nn.Linear(4 * 4, 16)
        self.feed = Residual(nn.LayerNorm(16), nn.Linear(16, 32), nn.SiLU(), nn.Linear(32, 16))
        self.qkv, self.mix = nn.Linear(16, 48), nn.Linear(16, 16)
        self.conv = Residual(
            nn.Conv1d(16, 32, 1),
            nn.GLU(1),
            nn.ConstantPad1d((4, 0), 0),
            nn.Conv1d(16, 16, 5, groups=16),
            nn.BatchNorm1d(16),
            nn.SiLU(),
        )

    def forward(self, features):
        x = self.feed(self.project(self.subsample(features[:, None]).relu().transpose(1, 2).flatten(2)))
        batch, frames, _ = x.shape
        places = torch.arange(frames)
        x = x + torch.sin(places[:, None] * torch.logspace(0, -2, 16))
        lead = places[None] - places[:, None]
        seen = lead <= self.ahead if self.behind is None else (lead <= self.ahead) & (lead >= -self.behind)
        q, k, v = self.qkv(x).view(batch, frames, 3, 2, 8).permute(2, 0, 3, 1, 4)
        x = x + self.mix(F.scaled_dot_product_attention(q, k, v, seen).transpose(1, 2).reshape(batch, frames, 16))
        return self.conv(x.transpose(1, 2)).transpose(1, 2)


class Smoother(nn.Module):
    """A loop that assigns each step's result to its place in a tensor."""

    def forward(self, x):
        y, level = torch.zeros_like(x), torch.zeros(x.size(0), x.size(2))
        for t in range(x.size(1)):
            level = 0.9 * level + 0.1 * x[:, t]
            y[:, t] = level
        return y
