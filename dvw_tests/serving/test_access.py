"""Who may ask. The app is called in this process, so nothing listens beyond loopback."""

import pytest
from starlette.testclient import TestClient

from dvw_assets.errors import UserError
from dvw_assets.serving.app import Endpoint, build_app
from dvw_assets.serving.supervisor import Supervisor

PAGE = "http://localhost:3000"


def endpoint(host="127.0.0.1", port=0, key=""):
    return Endpoint(host, port, 8, [PAGE], False, key)


@pytest.mark.parametrize(
    ("key", "headers", "status"),
    [
        ("", {}, 200),
        ("", {"Host": "[::1]:8000"}, 200),
        ("", {"Origin": PAGE}, 200),
        ("", {"Origin": "http://page.test"}, 403),
        ("", {"Host": "page.test:8000"}, 403),
        ("sesame", {}, 401),
        ("sesame", {"Authorization": "Bearer sesam"}, 401),
        ("sesame", {"Authorization": "Bearer sesame", "Host": "box.test"}, 200),
    ],
    ids=str,
)
def test_who_is_answered(key, headers, status):
    client = TestClient(build_app(endpoint(key=key), "tiny", Supervisor(None, 1)), "http://localhost:8000")
    assert client.get("/v1/models", headers=headers).status_code == status


def test_any_host_but_loopback_needs_a_key():
    with pytest.raises(UserError, match="Set DVW_SERVE_KEY"):
        endpoint("0.0.0.0").bind()


def test_a_taken_port_is_named():
    with endpoint().bind() as taken, pytest.raises(UserError, match="Change --port"):
        taken.listen()
        endpoint(port=taken.getsockname()[1]).bind()
