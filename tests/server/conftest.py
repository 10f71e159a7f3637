from contextlib import ExitStack

import onnx
import pytest
from harness import parse
from served_models import GRAPHS
from server_process import Server


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """The path of each of GRAPHS."""
    folder = tmp_path_factory.mktemp("models")
    for name, graph in GRAPHS.items():
        onnx.save(parse(graph), folder / f"{name}.onnx")
    return {name: folder / f"{name}.onnx" for name in GRAPHS}


@pytest.fixture
def serve(models):
    """Starts a server for this test. The names of `models` stand for their paths."""
    with ExitStack() as servers:
        yield lambda *arguments, **options: servers.enter_context(
            Server(*(models.get(argument, argument) for argument in arguments), **options)
        )
