import itertools
import json
import re
from pathlib import Path

import pytest
import torch

import pliant
from pliant import _compiler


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
    """Saves each file that the test compiles, and beside it the options and the kind of error, if there is one."""
    folder, compile_model, numbers = request.config.option.keep_models, _compiler.compile_model, itertools.count()

    def compile_and_keep(file, shapes, dtypes, *others):
        path = Path(getattr(file, "path", file))
        kept = folder / f"{re.sub(r'[^A-Za-z0-9]+', '_', request.node.nodeid)[-150:]}{next(numbers)}{path.suffix}"
        kept.write_bytes(file.content.__reduce__()[1][0] if hasattr(file, "content") else path.read_bytes())
        record = {"shapes": shapes, "dtypes": dtypes, "stateful": others[3], "state": others[4], "error": None}
        try:
            return compile_model(file, shapes, dtypes, *others)
        except pliant.Error as error:
            record["error"] = type(error).__name__
            raise
        finally:
            Path(f"{kept}.json").write_text(json.dumps(record))

    if folder:
        monkeypatch.setattr(_compiler, "compile_model", compile_and_keep)
