"""Tokens and TLS, on both ports."""

import queue
import socket
import subprocess

import gevent.ssl
import pytest
from harness import normal
from served_models import GRPC, inputs_for
from server_process import triton, triton_grpc, triton_inputs
from tritonclient.utils import InferenceServerException


def bearer(token):
    return {"headers": {"authorization": f"Bearer {token}"}}


def write_certificate(folder, name):
    """Gives its path and that of its key."""
    paths = folder / f"{name}.crt", folder / f"{name}.key"
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=test"
    files = ["-addext", "subjectAltName=IP:127.0.0.1", "-out", paths[0], "-keyout", paths[1]]
    subprocess.run(["openssl", *request.split(), *files], check=True, capture_output=True)
    return paths


@pytest.fixture
def guarded(serve, tmp_path):
    (tmp_path / "two").write_bytes(b"ann\r\n\nbob\n")
    (tmp_path / "one").write_text("cy")
    files = ["--token-file", tmp_path / "two", "--token-file", tmp_path / "one"]
    return serve("total", "--state", "after=before", *files, *GRPC)


def test_any_of_the_tokens_is_needed_for_all_but_health(guarded, protocol):
    client, inputs = guarded.client_of(protocol), inputs_for(protocol, 1)
    assert client.is_server_live() and client.is_server_ready()
    for token in ("ann", "bob", "cy"):
        assert list(client.infer("total", inputs, **bearer(token)).as_numpy("y")) == [1]
    for method, *arguments in [
        (client.infer, "total", inputs),
        (client.get_server_metadata,),
        (client.get_model_config, "total"),
        (client.get_inference_statistics,),
        (client.get_model_repository_index,),
        (client.load_model, "total"),
    ]:
        for given in ({}, bearer("an"), bearer("annbob")):
            with pytest.raises(InferenceServerException, match=r"\[401\]|UNAUTHENTICATED"):
                method(*arguments, **given)


@pytest.mark.parametrize("token", ["ann", "eve"])
def test_a_stream_needs_a_token(guarded, token):
    client, answers = guarded.grpc_client(), queue.Queue()
    client.start_stream(lambda result, error: answers.put(error or result), **bearer(token))
    if token == "ann":
        client.async_stream_infer("total", inputs_for(triton_grpc, 1))
        assert list(answers.get(timeout=30).as_numpy("y")) == [1]
    else:
        assert "UNAUTHENTICATED" in answers.get(timeout=30).status()
    client.stop_stream()


def test_a_sequence_belongs_to_the_token_that_began_it(guarded, protocol):
    client = guarded.client_of(protocol)

    def add(token, value, **flags):
        return client.infer("total", inputs_for(protocol, value), sequence_id=7, **flags, **bearer(token)).as_numpy("y")

    assert add("ann", 1, sequence_start=True) == 1
    with pytest.raises(InferenceServerException, match="is not open"):
        add("bob", 10)
    assert add("bob", 10, sequence_start=True) == 10
    assert add("bob", 10, sequence_end=True) == 20
    assert add("ann", 1) == 2


def test_both_ports_speak_tls_and_nothing_else(serve, tmp_path):
    certificate, key = write_certificate(tmp_path, "server")
    server, x = serve("negate", "--tls-cert", certificate, "--tls-key", key, *GRPC), normal(200_000)
    with socket.create_connection(server.address.split(":"), timeout=30) as plain:
        plain.sendall(b"GET /v2 HTTP/1.1\r\n\r\n")
        assert not plain.recv(100).startswith(b"HTTP")
    with pytest.raises(InferenceServerException, match="UNAVAILABLE"):
        server.grpc_client().is_server_live()

    trusting = {"ssl_context_factory": gevent.ssl.create_default_context, "ssl_options": {"ca_certs": certificate}}
    for protocol, client in [
        (triton, triton.InferenceServerClient(server.address, ssl=True, **trusting)),
        (triton_grpc, server.grpc_client(ssl=True, root_certificates=certificate)),
    ]:
        for feed in (x, x[:2]):
            assert (client.infer("negate", triton_inputs({"x": feed}, protocol=protocol)).as_numpy("y") == -feed).all()
        with pytest.raises(InferenceServerException, match="no model named"):
            client.get_model_metadata("absent")


def test_the_key_must_be_that_of_the_certificate(cli, models, tmp_path):
    (certificate, _), (_, key) = write_certificate(tmp_path, "a"), write_certificate(tmp_path, "b")
    arguments = ["serve", models["negate"], "--port", 0, "--tls-cert", certificate, "--tls-key", key]
    assert "expected the certificate's private key" in cli(*arguments, status=1, timeout=30)
