from contextlib import ExitStack

import onnx
import pytest
from harness import parse
from served_models import GRAPHS, decoder
from server_process import Server, triton, triton_grpc


@pytest.fixture(scope="session")
def models(tmp_path_factory):
    """The path of each of GRAPHS, and of "decode"."""
    folder = tmp_path_factory.mktemp("models")
    for name, graph in GRAPHS.items():
        onnx.save(parse(graph), folder / f"{name}.onnx")
    onnx.save(decoder(), folder / "decode.onnx")
    return {path.stem: path for path in folder.iterdir()}


@pytest.fixture(params=[triton, triton_grpc], ids=["http", "grpc"])
def protocol(request):
    """Each of the modules of Triton's client."""
    return request.param


@pytest.fixture
def serve(models):
    """Starts a server for this test. The names of `models` stand for their paths."""
    with ExitStack() as servers:
        yield lambda *arguments, **options: servers.enter_context(
            Server(*(models.get(argument, argument) for argument in arguments), **options)
        )
