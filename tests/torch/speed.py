"""Times modules that come from PyTorch's own files beside their ONNX versions, in turns: ./dev bench --torch"""

import statistics
import timeit
import warnings
from functools import partial
from pathlib import Path

import torch
from models import Forecast, Gru
from routes import ALL, compiled, randn

import pliant

ONNX_MODELS = Path(__file__).parents[1] / "bench/models"
ROUNDS = 31
# The module, the shape that is timed, another that makes the same axes dynamic, and the calls in a turn.
WORKLOADS = {
    "gru": (Gru(), (500, 3, 100), (7, 2, 100), 3),
    "forecast_gru": (Forecast(torch.nn.GRU), (1, 10, 14), (2, 7, 14), 3000),
    "forecast_lstm": (Forecast(torch.nn.LSTM), (1, 10, 14), (2, 7, 14), 3000),
}


def main():
    warnings.simplefilter("ignore")
    print("| Time over the ONNX version's |", " | ".join(ALL), "|")
    for name, (module, shape, other_shape, calls) in WORKLOADS.items():
        example, x = randn(other_shape, shape)
        original = pliant.load(ONNX_MODELS / f"{name}.onnx")
        onnx, shapes = partial(original.run, [x.numpy()]), {"x": original.inputs[0].shape}
        cells = []
        for route in ALL:
            run = partial(compiled(module, route, [example, x], shapes=shapes).run, [x.numpy()])
            ratios = [timeit.timeit(run, number=calls) / timeit.timeit(onnx, number=calls) for _ in range(ROUNDS)]
            cells.append(f"{statistics.median(ratios):.2f}x")
        print(f"| `{name}` |", " | ".join(cells), "|")


if __name__ == "__main__":
    main()
