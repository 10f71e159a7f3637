"""Saves a module in each of PyTorch's ways, and compares what Pliant makes of the file with eager PyTorch."""

import inspect
import tempfile
import zipfile
from pathlib import Path

import numpy as np
import torch
from torch.utils import _pytree

import pliant

ALL = ("export", "script", "trace")
TORCHSCRIPT = ("script", "trace")


def as_arguments(case):
    return case if isinstance(case, tuple) else (case,)


def varying_axes(cases, position):
    shapes = [case[position].shape for case in cases]
    return [axis for axis in range(len(shapes[0])) if len({shape[axis] for shape in shapes}) > 1]


def save(module, route, cases, path):
    """The first case is the example, and the axes on which the cases differ are dynamic."""
    example = _pytree.tree_map_only(torch.Tensor, torch.clone, cases[0])
    if route == "script":
        torch.jit.script(module).save(str(path))
    elif route == "trace":
        torch.jit.trace(module, example, check_trace=False, strict=False).save(path)
    else:
        sizes = torch.export.ShapesCollection()
        leaves = [_pytree.tree_leaves(case) for case in cases]
        for position, value in enumerate(_pytree.tree_leaves(example)):
            if isinstance(value, torch.Tensor):
                sizes[value] = dict.fromkeys(varying_axes(leaves, position), torch.export.Dim.DYNAMIC)
        with pliant.dynamic_rnn_lengths():
            torch.export.save(torch.export.export(module, example, dynamic_shapes=sizes), path)
    return path


def edited(path, name, change):
    """Rewrites the entry of a saved file whose name ends with `name`."""
    with zipfile.ZipFile(path) as archive:
        entries = {entry: archive.read(entry) for entry in archive.namelist()}
    with zipfile.ZipFile(path, "w") as archive:
        for entry, content in entries.items():
            archive.writestr(entry, change(content) if entry.endswith(name) else content)
    return path


def compiled(module, route, cases, **options):
    """A model that TorchScript's first call has yet to compile needs its file, so the folder lives as long as it."""
    if route == "python":
        cases = [as_arguments(case) for case in cases]
        axes = [varying_axes(cases, position) for position in range(len(cases[0]))]
        return pliant.from_torch(module, cases[0], axes, route=route, **options)
    folder = tempfile.TemporaryDirectory()
    path = Path(folder.name, "model.pt2" if route == "export" else "model.pt")
    module = module.eval() if isinstance(module, torch.nn.Module) else module
    model = pliant.load(save(module, route, [as_arguments(case) for case in cases], path), **options)
    model.folder = folder
    return model


def feed(case):
    flat = []
    for value in as_arguments(case):
        flat.extend(feed(value) if isinstance(value, tuple) else [value])
    return [np.asarray(value) if isinstance(value, int | float) else value for value in flat]


def assert_same(found, expected, tolerance=1e-5):
    found, expected = ([leaf for leaf in _pytree.tree_leaves(tree) if leaf is not None] for tree in (found, expected))
    assert len(found) == len(expected)
    for position, (got, wanted) in enumerate(zip(found, expected, strict=True)):
        wanted = wanted.numpy() if isinstance(wanted, torch.Tensor) else np.asarray(wanted)
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape), f"output {position}"
        np.testing.assert_allclose(got, wanted, rtol=10 * tolerance, atol=tolerance, err_msg=f"output {position}")


def check(module, route, cases, tolerance=1e-5, **options):
    model = compiled(module, route, cases, **options)
    for case in cases:
        found = model.run(feed(case))
        assert_same(found, module(*_pytree.tree_map_only(torch.Tensor, torch.clone, as_arguments(case))), tolerance)
    return model


class Function(torch.nn.Module):
    """A module of a function, for torch.export and tracing."""

    def __init__(self, function):
        super().__init__()
        self.function = function
        self.count = len(inspect.signature(function).parameters)

    def forward(self, *inputs):
        return self.function(*inputs[: self.count])


def randn(*shapes):
    return [torch.randn(shape) for shape in shapes]
