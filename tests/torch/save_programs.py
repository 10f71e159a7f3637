"""Saves programs for the benchmark, which runs without PyTorch: save_programs.py FOLDER NAME...

For each it writes the executable, the weights, and the inputs of all its cases with eager PyTorch's results.
"""

import pickle
import sys
from pathlib import Path

import numpy as np
import torch
from programs import PROGRAMS
from programs.registry import leaves

import pliant


def save(name, folder):
    torch.manual_seed(0)
    module, cases = PROGRAMS[name]()
    model = pliant.from_torch(module.eval(), cases[0])
    model.save(folder / f"{name}.pliant")
    np.savez(folder / f"{name}.npz", **module.state_dict())
    feeds = [{port.name: np.asarray(x) for port, x in zip(model.inputs, inputs, strict=True)} for inputs in cases]
    expected = [leaf for inputs in cases for leaf in leaves(module(*inputs))]
    (folder / f"{name}.cases").write_bytes(pickle.dumps((feeds, expected)))


if __name__ == "__main__":
    torch.set_num_threads(1)
    torch.set_grad_enabled(False)
    for name in sys.argv[2:]:
        save(name, Path(sys.argv[1]))
