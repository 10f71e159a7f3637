"""Compiles a GRU once, to a file, then runs that file at several sequence lengths and checks it against numpy.

./dev exec python samples/gru.py FOLDER
"""

import argparse
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

import pliant

Array = NDArray[np.floating[Any]]

FEATURES, HIDDEN = 32, 64
TOLERANCE = 1e-5


def gru_model(w: Array, r: Array, bias: Array) -> onnx.ModelProto:
    """Stands in for what your framework exports."""
    model = onnx.parser.parse_model(f"""
        <ir_version: 8, opset_import: ["" : 17]>
        gru (float[seq, batch, {FEATURES}] x) => (float[seq, 1, batch, {HIDDEN}] states) {{
            states = GRU<hidden_size = {HIDDEN}, linear_before_reset = 1>(x, w, r, bias)
        }}""")
    for name, weights in {"w": w, "r": r, "bias": bias}.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(weights[np.newaxis], name))
    return model


def sigmoid(x: Array) -> Array:
    return 1 / (1 + np.exp(-x))


def gru_in_numpy(x: Array, w: Array, r: Array, bias: Array) -> Array:
    input_bias, state_bias = np.split(bias, 2)
    state: Array = np.zeros((x.shape[1], HIDDEN))
    states = []
    for step in x.astype(np.float64):
        x_update, x_reset, x_new = np.split(step @ w.T + input_bias, 3, axis=1)
        h_update, h_reset, h_new = np.split(state @ r.T + state_bias, 3, axis=1)
        update = sigmoid(x_update + h_update)
        new = np.tanh(x_new + sigmoid(x_reset + h_reset) * h_new)
        state = (1 - update) * new + update * state
        states.append(state)
    return np.stack(states)[:, np.newaxis]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where gru.onnx and gru.pliant are written")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)

    random = np.random.default_rng(0)
    w, r, bias = (
        random.uniform(-0.2, 0.2, shape).astype(np.float32)
        for shape in [(3 * HIDDEN, FEATURES), (3 * HIDDEN, HIDDEN), (6 * HIDDEN,)]
    )
    onnx.save(gru_model(w, r, bias), folder / "gru.onnx")

    start = time.perf_counter()
    pliant.load(folder / "gru.onnx").save(folder / "gru.pliant")
    print(f"compiled {folder / 'gru.pliant'} in {time.perf_counter() - start:.2f} s")

    model = pliant.load(folder / "gru.pliant")
    print(f"it takes x of shape {model.inputs[0].shape}, and gives states of shape {model.outputs[0].shape}\n")
    print(" seq  batch  largest difference from numpy")
    all_right = True
    for seq, batch in [(1, 1), (7, 3), (100, 8), (500, 1), (2000, 2)]:
        x = random.standard_normal((seq, batch, FEATURES), dtype=np.float32)
        (states,) = model.run({"x": x})
        expected = gru_in_numpy(x, w, r, bias)
        difference = np.abs(states - expected).max() if states.shape == expected.shape else np.inf
        right = bool(difference < TOLERANCE)
        all_right &= right
        print(f"{seq:4}  {batch:5}  {difference:.1e}  {'right' if right else 'WRONG'}")
    return 0 if all_right else 1


if __name__ == "__main__":
    sys.exit(main())
