"""The forms of a request that RFC 9110 and 9112 allow, and those that they forbid."""

import email.utils
import http.client
import json
import os
import socket

import pytest
from server_process import Server

BODY = json.dumps({"inputs": [{"name": "x", "datatype": "FP32", "shape": [1], "data": [2]}]})
SIZE = len(BODY)
GET = "GET /v2 HTTP/1.1\r\nHost: a\r\n"
POST = "POST /v2/models/negate/infer HTTP/1.1\r\nHost: a\r\n"
CONTENT = f"Content-Length: {SIZE}\r\n\r\n{BODY}"
CHUNKS = f"\r\n3;name=value\r\n{BODY[:3]}\r\n{SIZE - 3:X}\r\n{BODY[3:]}\r\n0\r\nX-Trailer: 1\r\n\r\n"
LAST = "GET /v2/health/live HTTP/1.1\r\nHost: a\r\nConnection: close\r\n\r\n"


@pytest.fixture(scope="module")
def server(models):
    with Server(models["negate"]) as running:
        yield running


def exchange(server, text, has_bodies=True, stops_sending=False):
    """The status, headers and body of each response, until the server closes the connection."""
    host, port = server.address.split(":")
    with socket.create_connection((host, port), timeout=30) as connection, connection.makefile("rb") as answers:
        connection.sendall(text.encode())
        if stops_sending:
            connection.shutdown(socket.SHUT_WR)
        responses = []
        while line := answers.readline():
            headers = http.client.parse_headers(answers)
            body = answers.read(int(headers.get("Content-Length", 0))) if has_bodies else b""
            responses.append((int(line.split()[1]), headers, json.loads(body or "null")))
        return responses


def statuses(responses):
    return [status for status, _, _ in responses]


@pytest.mark.parametrize(
    "text",
    [
        f"{POST}Content-Encoding: identity\r\n{CONTENT}",
        f"{POST}content-encoding: Identity, ,identity\r\nContent-Encoding:\r\n{CONTENT}",
        f"{POST}Content-Length: {SIZE}, {SIZE}\r\n{CONTENT}",
        f"{POST}Transfer-Encoding: Chunked\r\n{CHUNKS}",
        f"{POST}Range: bytes=0-1\r\n{CONTENT}",
        f"{POST}Range: items=0-5\r\n{CONTENT}",
        f"{POST}Accept: text/html, *; q=.2, */*; q=.2,\r\n{CONTENT}",
        f"{POST}Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\n{CONTENT}",
        f"{POST}Content-Type: application/x-www-form-urlencoded\r\nX-Note: 100%0A\r\n{CONTENT}",
        f"\r\n{POST}{CONTENT}\r\n",
        (POST + CONTENT).replace("\r\n", "\n"),
        (POST + CONTENT).replace("/v2", "http://a:80/v2"),
        (POST + CONTENT).replace("/v2", "HTTPS://[::1]/v2").replace("infer", "%69nfer?a=b://c"),
        (POST + CONTENT).replace("1.1", "1.2"),
        f"{POST}Connection: keep-alive\r\nExpect: 100-continue\r\n{CONTENT}".replace("1.1", "1.0"),
    ],
    ids=range(15),
)
def test_a_request_is_served_and_so_is_the_one_sent_with_it(server, text):
    responses = exchange(server, text + LAST)
    assert statuses(responses) == [200, 200]
    assert responses[0][2]["outputs"][0]["data"] == [-2]


@pytest.mark.parametrize(
    ("text", "status"),
    [
        (f"{GET}Connection: TE, Close\r\n\r\n", 200),
        ("GET /v2 HTTP/1.0\r\n\r\n", 200),
        (f"{POST}\r\n", 400),
        (f"{POST}Content-Length: 1\r\n{CONTENT}", 400),
        (f"{GET}Content-Length: -1\r\n\r\n", 400),
        (f"{GET}Content-Length : 0\r\n\r\n", 400),
        (f"{GET}X-Folded: a\r\n b\r\n\r\n", 400),
        (GET + "X: y\r\n" * 100 + "\r\n", 400),
        (f"{POST}Transfer-Encoding: chunked\r\n{CONTENT}", 400),
        (f"{POST}Transfer-Encoding: gzip\r\n\r\n", 400),
        ("nonsense\r\n\r\n", 400),
        (f"{POST}Content-Length: {'9' * 30}\r\n\r\n", 413),
        (f"{POST}Content-Encoding: identity, br\r\n{CONTENT}", 415),
        (f"{POST}Content-Encoding: gzip, gzip\r\n{CONTENT}", 415),
        (f"{POST}Transfer-Encoding: chunked\r\n\r\nxyz\r\n", 400),
        (GET + f"X: {'y' * 8000}\r\n" * 9 + "\r\n", 400),
        (f"{POST}Transfer-Encoding: gzip, chunked\r\n{CHUNKS}", 501),
        ("BREW /v2 HTTP/1.1\r\n\r\n", 501),
        ("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", 505),
    ],
    ids=range(19),
)
def test_nothing_is_served_after_a_failure_or_a_last_request(server, text, status):
    ((found, headers, body),) = exchange(server, text + LAST)
    assert (found, headers["Connection"], "error" in body) == (status, "close", status != 200)


def test_a_client_that_waits_to_send_its_body_is_told_to_go_on(server):
    assert statuses(exchange(server, f"{POST}Expect: 100-Continue\r\n{CONTENT}{LAST}")) == [100, 200, 200]


def test_a_request_may_come_byte_by_byte(server):
    connection = server.connect()
    connection.connect()
    for letter in f"{POST}Transfer-Encoding: chunked\r\n{CHUNKS}":
        connection.send(letter.encode())
        server.ask("/v2/health/live")  # By now the server has seen that byte alone.
    response = http.client.HTTPResponse(connection.sock)
    response.begin()
    assert json.load(response)["outputs"][0]["data"] == [-2]
    connection.close()


def test_a_client_that_has_stopped_sending_gets_its_answer(server):
    assert statuses(exchange(server, POST + CONTENT, stops_sending=True)) == [200]


def test_a_body_that_means_nothing_is_skipped(server):
    assert statuses(exchange(server, f"{GET}{CONTENT}OPTIONS * HTTP/1.1\r\nHost: a\r\n\r\n{LAST}")) == [200] * 3


def test_a_response_has_a_date_and_offers_no_ranges(server):
    ((status, headers, _),) = exchange(server, LAST.replace("GET", "HEAD"), has_bodies=False)
    assert status == 200 and "Accept-Ranges" not in headers
    assert email.utils.format_datetime(email.utils.parsedate_to_datetime(headers["Date"]), True) == headers["Date"]


def test_a_token_is_compared_as_it_is_written(serve):
    server = serve("negate", env=os.environ | {"PLIANT_TOKEN": "a%41"})
    answers = [server.ask("/v2", headers={"Authorization": f"Bearer {token}"})[0] for token in ("a%41", "a%2541", "aA")]
    assert answers == [200, 401, 401]
