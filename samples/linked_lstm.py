"""Compiles an LSTM cell alone, and a loop that calls it alone. Links them at load, and checks the result with numpy.

./dev exec python samples/linked_lstm.py FOLDER
"""

import argparse
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

import pliant

Array = NDArray[np.floating[Any]]

WIDTH, HIDDEN, CLASSES = 28, 128, 10
HEADER = '<ir_version: 8, opset_import: ["" : 17, "rnn" : 1]>'
STATE = f"float[batch, {HIDDEN}]"
# A matrix and a bias for each gate: the candidate, input, forget and output.
GATES = ", ".join(f"float[{WIDTH + HIDDEN}, {HIDDEN}] w{i}, float[{HIDDEN}] w{i + 1}" for i in (0, 2, 4, 6))

CELL = f"""{HEADER}
    Cell (float[batch, {WIDTH}] row, {STATE} s, {STATE} h, {GATES}) => ({STATE} next_s, {STATE} next_h) {{
        both = Concat<axis = 1>(row, h)
        g0 = Gemm(both, w0, w1)   new = Tanh(g0)
        g1 = Gemm(both, w2, w3)   keep = Sigmoid(g1)
        g2 = Gemm(both, w4, w5)   forget = Sigmoid(g2)
        g3 = Gemm(both, w6, w7)   out = Sigmoid(g3)
        old = Mul(s, forget)   added = Mul(new, keep)
        next_s = Add(old, added)
        squashed = Tanh(next_s)
        next_h = Mul(squashed, out)
    }}"""

# It knows the cell only by its name, and by the types that it declares for the results.
LOOP = f"""{HEADER}
    classifier (float[batch, pixels] x, float[batch, {CLASSES}] y, {STATE} s, {STATE} h, {GATES},
                float[{HIDDEN}, {CLASSES}] w8, float[{CLASSES}] w9) => (float loss, float accuracy)
               <int64[3] in_rows = {{0, -1, {WIDTH}}}, int64[1] classes = {{1}}> {{
        rows = Reshape(x, in_rows)
        last_s, last_h = Scan<num_scan_inputs = 1, scan_input_axes = [1], body =
            step ({STATE} s0, {STATE} h0, float[batch, {WIDTH}] row) => ({STATE} s1, {STATE} h1) {{
                s1, h1 = rnn.Cell(row, s0, h0, w0, w1, w2, w3, w4, w5, w6, w7)
            }}>(s, h, rows)
        logits = Gemm(last_h, w8, w9)
        logs = LogSoftmax(logits)
        terms = Mul(y, logs)
        sums = ReduceSum(terms, classes)
        mean = ReduceMean<keepdims = 0>(sums)
        loss = Neg(mean)
        guess = ArgMax<axis = 1>(logits)
        label = ArgMax<axis = 1>(y)
        is_right = Equal(guess, label)
        points = Cast<to = 1>(is_right)
        accuracy = ReduceMean<keepdims = 0>(points)
    }}"""


def compile_apart(folder: Path) -> pliant.Model:
    for name, text in {"cell": CELL, "loop": LOOP}.items():
        onnx.save(onnx.parser.parse_model(text), folder / f"{name}.onnx")
        subprocess.run(["pliant", "compile", f"{name}.onnx", "-o", f"{name}.pliant"], cwd=folder, check=True)
    return pliant.load(folder / "loop.pliant", link=[folder / "cell.pliant"])


def in_numpy(x: Array, y: Array, s: Array, h: Array, *w: Array) -> tuple[float, float]:
    def sigmoid(z: Array) -> Array:
        return 1 / (1 + np.exp(-z))

    for row in np.split(x.astype(np.float64), x.shape[1] // WIDTH, axis=1):
        new, keep, forget, out = (np.hstack([row, h]) @ w[i] + w[i + 1] for i in (0, 2, 4, 6))
        s = s * sigmoid(forget) + np.tanh(new) * sigmoid(keep)
        h = np.tanh(s) * sigmoid(out)
    logits = h @ w[8] + w[9]
    logs = logits - np.log(np.exp(logits).sum(axis=1, keepdims=True))
    return float(-(y * logs).sum(axis=1).mean()), float(np.mean(logits.argmax(axis=1) == y.argmax(axis=1)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where the two models and their executables are written")
    folder = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    model = compile_apart(folder)

    random, batch, steps = np.random.default_rng(0), 64, 168
    labels = np.eye(CLASSES, dtype=np.float32)[random.integers(CLASSES, size=batch)]
    shapes = [(batch, steps * WIDTH), (batch, HIDDEN), (batch, HIDDEN)]
    shapes_of_weights = [(WIDTH + HIDDEN, HIDDEN), (HIDDEN,)] * 4 + [(HIDDEN, CLASSES), (CLASSES,)]
    x, s, h = (random.standard_normal(shape, dtype=np.float32) for shape in shapes)
    weights = [random.uniform(-0.2, 0.2, shape).astype(np.float32) for shape in shapes_of_weights]

    ours, expected = model.run([x, labels, s, h, *weights]), in_numpy(x, labels, s, h, *weights)
    for name, (loss, accuracy) in {"linked": ours, "numpy": expected}.items():
        print(f"{name:6}  loss {loss:.5f}  accuracy {accuracy:.4f}")
    return 0 if np.allclose(ours, expected, rtol=1e-4) else 1


if __name__ == "__main__":
    sys.exit(main())
