import functools
import itertools
import json
import os
import re
import tempfile
from pathlib import Path

import pytest
import torch

import pliant

CACHE = tempfile.TemporaryDirectory(prefix="pliant-cache-")
os.environ["PLIANT_CACHE_DIR"] = CACHE.name


def pytest_addoption(parser):
    parser.addoption("--keep-models", type=Path, metavar="FOLDER", help="for tests/sanitizers/test_torch_models.py")


def pytest_configure(config):
    for category in ("torch.jit.TracerWarning", "DeprecationWarning", "FutureWarning"):
        config.addinivalue_line("filterwarnings", f"ignore::{category}")
    config.addinivalue_line("filterwarnings", "ignore:The tensor attributes")


@pytest.fixture(autouse=True)
def inference():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


@pytest.fixture(autouse=True)
def keep_models(request, monkeypatch):
    """Saves each file that the test loads, and beside it the options and the types of its first inputs."""
    folder, numbers, construct = request.config.option.keep_models, itertools.count(), pliant.Model.__init__

    def keep(model, source, path, options):
        if source.is_executable or not path.exists():
            return construct(model, source, path, options)
        kept = folder / f"{re.sub(r'[^A-Za-z0-9]+', '_', request.node.nodeid)[-150:]}{next(numbers)}{path.suffix}"
        kept.write_bytes(path.read_bytes())
        shapes = options.shapes | {name: [dtype, options.shapes[name]] for name, dtype in options.dtypes.items()}
        record = {"shapes": shapes, "stateful": options.stateful, "state": options.state}
        records[kept] = record
        construct(model, source, path, options)
        if not model._session.is_fixed:
            model.run = functools.partial(run_noting_types, model, shapes)

    records = {}
    if folder:
        monkeypatch.setattr(pliant.Model, "__init__", keep)
    yield
    monkeypatch.undo()
    for kept, record in records.items():
        # As tests/sanitizers/test_torch_models.py will load it.
        record |= {"optimize": False, "cache": False}
        try:
            pliant.load(kept, **record)
            error = None
        except pliant.Error as failure:
            error = type(failure).__name__
        Path(f"{kept}.json").write_text(json.dumps({"options": record, "error": error}))


def run_noting_types(model, shapes, inputs, **options):
    names = [port.name for port in model.inputs]
    values = inputs if isinstance(inputs, dict) else dict(zip(names, inputs, strict=False))
    for port in model.inputs:
        value = values.get(port.name)
        tensor = value[0] if port.is_sequence and value else value
        if port.shape is None and hasattr(tensor, "ndim"):
            shapes.setdefault(port.name, [str(tensor.dtype).removeprefix("torch."), [None] * tensor.ndim])
    return pliant.Model.run(model, inputs, **options)
