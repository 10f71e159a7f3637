"""Exports the models of this folder, with PyTorch. silero_vad.onnx is the Silero Team's, under its own licence."""

from pathlib import Path

import torch
from torch import nn


class Gru(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.rnn = nn.GRU(100, 200)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.rnn(x)[0]


class Forecast(nn.Module):
    def __init__(self, layer: type[nn.GRU] | type[nn.LSTM]) -> None:
        super().__init__()
        self.first, self.second = layer(14, 10, batch_first=True), layer(10, 10, batch_first=True)
        self.hidden, self.head = nn.Linear(10, 10), nn.Linear(10, 4 * 14)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        last = self.second(self.first(x)[0])[0][:, -1, :]
        return self.head(self.hidden(last).exp()).exp().view(x.shape[0], 4, 14)


class PixelStack(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.cat([x[..., row::2, column::2] for column in (0, 1) for row in (0, 1)], dim=1)


def write(name: str, module: nn.Module, axes: dict[int, str], *shape: int) -> None:
    path = Path(__file__).with_name(f"{name}.onnx")
    options = {"input_names": ["x"], "output_names": ["y0"], "dynamic_axes": {"x": axes}}
    torch.onnx.export(module.eval(), (torch.randn(shape),), path, opset_version=17, dynamo=False, **options)


if __name__ == "__main__":
    torch.manual_seed(0)
    write("gru", Gru(), {0: "seq", 1: "batch"}, 500, 3, 100)
    write("forecast_gru", Forecast(nn.GRU), {0: "batch", 1: "seq"}, 1, 10, 14)
    write("forecast_lstm", Forecast(nn.LSTM), {0: "batch", 1: "seq"}, 1, 10, 14)
    write("pixel_stack", PixelStack(), {0: "batch", 2: "height", 3: "width"}, 1, 128, 32, 32)
