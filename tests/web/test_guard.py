import http.client
import json
import socket
from urllib.parse import urlsplit

import pytest
from starlette.responses import JSONResponse
from starlette.routing import Route
from support.reviews import served

from hmltc.core.errors import UsageError
from hmltc.web.guard import AccessRules
from hmltc.web.server import application, listening_socket

pytestmark = pytest.mark.engine


async def echo(request):
    return JSONResponse(len(await request.body()))


def guarded(host="127.0.0.1", **rules):
    """It listens on loopback, whatever address the rules are for."""
    return served(
        application("try.html", [Route("/echo", echo, methods=["POST"])], AccessRules(host, 100, **rules))
    )


@pytest.fixture(scope="module")
def url():
    with guarded(other_hosts=("subjects.example",), other_origins=("https://catalogue.example",)) as found:
        yield found


@pytest.mark.parametrize(
    "host", ["localhost:1", "LOCALHOST", "127.0.0.1", "[::1]:80", "subjects.example:443"]
)
def test_the_servers_own_names_are_answered(http, url, host):
    response = http.get(url, headers={"Host": host})
    assert response.status_code == 200
    assert "default-src 'self'" in response.headers["content-security-policy"]


@pytest.mark.parametrize(
    "host", ["other.example", "localhost.other.example", "192.0.2.1", "a@localhost", "[", ""]
)
def test_any_other_host_is_refused(http, url, host):
    response = http.get(url, headers={"Host": host})
    assert (response.status_code, response.headers["content-type"]) == (400, "application/problem+json")


def test_on_an_open_address_any_address_is_answered_but_no_strange_name(http):
    with guarded("0.0.0.0") as url:
        hosts = ("192.0.2.1:5000", socket.gethostname(), "other.example")
        assert [http.get(url, headers={"Host": host}).status_code for host in hosts] == [200, 200, 400]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Origin": "http://localhost:7", "Host": "localhost:7"}, 200),
        ({"Origin": "https://catalogue.example"}, 200),
        ({"Origin": "https://subjects.example", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Origin": "https://subjects.example:8", "Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "http://localhost:8", "Host": "localhost:7"}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
    ],
)
def test_only_the_servers_own_pages_and_allowed_sites_may_post(http, url, headers, status):
    response = http.post(f"{url}echo", headers=headers)
    assert response.status_code == status
    is_allowed_site = headers.get("Origin") == "https://catalogue.example"
    assert ("access-control-allow-origin" in response.headers) == is_allowed_site


def test_a_large_request_is_refused_before_its_body_is_sent(url):
    connection = http.client.HTTPConnection(urlsplit(url).netloc, timeout=30)
    connection.request("POST", "/echo", headers={"Content-Length": str(10**12)})
    assert json.load(connection.getresponse())["detail"] == "A request may hold up to 100 bytes."
    connection.close()


def test_a_body_of_no_stated_length_is_counted(http, url):
    assert http.post(f"{url}echo", data=iter([b"x" * 50] * 2)).json() == 100
    assert http.post(f"{url}echo", data=iter([b"x" * 50] * 3)).json()["status"] == 413


def test_a_token_is_needed_for_everything_and_moves_from_the_address_to_a_cookie(http):
    with guarded(token="open-sesame") as url:
        for path in ("", "static/pages.css", "?token=wrong", "?token=é"):
            assert http.get(url + path).status_code == 401
        assert http.post(f"{url}echo").status_code == 401
        assert http.post(f"{url}echo", headers={"Authorization": "Bearer open-sesame"}).status_code == 200
        assert http.get(f"{url}?token=open-sesame&queue=random").url == f"{url}?queue=random"
        assert http.post(f"{url}echo").status_code == 200
        http.cookies.clear()


def test_a_port_that_is_taken_is_named(url):
    with pytest.raises(UsageError, match="Choose another --port"):
        listening_socket("127.0.0.1", urlsplit(url).port)
