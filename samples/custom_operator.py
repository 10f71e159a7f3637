"""Gives a model an operator that ONNX lacks, a running median, as a Python function.

./dev exec python samples/custom_operator.py FOLDER
"""

import argparse
from pathlib import Path

import numpy as np
import onnx
from numpy.typing import NDArray

import pliant

# Pliant does not know the domain com.example, so the node becomes an import.
MODEL = """
    <ir_version: 8, opset_import: ["" : 17, "com.example" : 1]>
    spikes (float[n] signal) => (float[n] smooth, int64[1, ?] positions) <float limit = {3}> {
        [median] smooth = com.example.RunningMedian<window = 5>(signal)
        difference = Sub(signal, smooth)
        distance = Abs(difference)
        is_spike = Greater(distance, limit)
        positions = NonZero(is_spike)
    }"""


def running_median(signal: NDArray[np.float32], *, window: int) -> NDArray[np.float32]:
    """Inputs arrive as arrays, and attributes as keywords."""
    if len(signal) < window:
        raise ValueError(f"expected at least {window} samples, found {len(signal)}")
    padded = np.pad(signal, window // 2, mode="edge")
    medians: NDArray[np.float32] = np.median(np.lib.stride_tricks.sliding_window_view(padded, window), axis=1)
    return medians


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where spikes.onnx is written")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    onnx.save(onnx.parser.parse_model(MODEL), folder / "spikes.onnx")

    model = pliant.load(folder / "spikes.onnx", functions={"com.example.RunningMedian": running_median})
    signal = np.sin(np.arange(100, dtype=np.float32) / 10)
    signal[[17, 60]] += 5
    _, positions = model.run([signal])
    print("spikes at", *positions[0])

    try:
        model.run([signal[:3]])
    except pliant.RunError as error:
        print("a failure becomes the run's error:", error)


if __name__ == "__main__":
    main()
