"""Who gets an answer from the page's server."""

import contextlib
import http.client
import json
from urllib.parse import urlsplit

import psutil
import pytest

pytestmark = pytest.mark.real_processes


def ports(user):
    return [
        its.laddr for its in psutil.Process(user.rpc("status")["pid"]).net_connections("inet") if its.status == "LISTEN"
    ]


def fetch(url, path=None, body=None, **headers):
    parts = urlsplit(url)
    with contextlib.closing(http.client.HTTPConnection(parts.netloc, timeout=30)) as connection:
        headers = {"Content-Type": "application/json"} | {name.replace("_", "-"): its for name, its in headers.items()}
        connection.request("POST" if body else "GET", path or f"{parts.path}?{parts.query}", body, headers)
        response = connection.getresponse()
        return response.status, response.read().decode(), response.headers


def test_only_a_browser_that_was_let_in_gets_anything(lore):
    lore.remember("Staging has tangerine", key="k")
    assert ports(lore) == []
    assert "Only a person" in lore.ctl("ui", "--no-open", env={"CLAUDECODE": "1"}, code=1).stderr
    url = lore.json("ui", "http://elsewhere:1/memory?address=global::k", "--no-open")["url"]
    ((address, port),) = ports(lore)
    assert (address, fetch(url, Host=f"evil.example:{port}")[0]) == ("127.0.0.1", 403)

    assert "Set-Cookie" not in fetch(url)[2]
    status, text, headers = fetch(url, body="{}")
    entered, (cookie, *attributes) = json.loads(text), headers["Set-Cookie"].split("; ")
    assert (status, entered["view"], fetch(url, body="{}")[0]) == (200, "/memory?address=global%3A%3Ak", 401)
    assert set(attributes) == {"HttpOnly", "SameSite=Strict", "Path=/"}
    key, query = f"Bearer {entered['key']}", json.dumps({"query": "staging"})
    let_in = {"Cookie": cookie, "Authorization": key}
    assert "tangerine" in fetch(url, "/v1/recall", query, **let_in, Origin=f"http://127.0.0.1:{port}")[1]
    others = "; ".join(f"dev{number}={'x' * 4_000}" for number in range(5))
    crowded = f'{others}; json={{"a": "b c"}}; {cookie}'
    assert fetch(url, "/v1/recall", query, Cookie=crowded, Authorization=key)[0] == 200
    _, page, headers = fetch(url, '/memory?address=global::k&q="><script>')
    policy = headers["Content-Security-Policy"]
    assert ("script-src 'self';" in policy, "unsafe" in policy, page) == (True, False, fetch(url, "/")[1])

    other_cookie = fetch(lore.json("ui", "--no-open")["url"], body="{}")[2]["Set-Cookie"].partition(";")[0]
    for wrong in (
        {},
        {"Cookie": cookie},
        {"Authorization": key},
        let_in | {"Cookie": other_cookie},
        let_in | {"Authorization": key[:-1]},
        let_in | {"Host": f"evil.example:{port}"},
        let_in | {"Origin": "http://127.0.0.1:1"},
        let_in | {"Origin": "null"},
    ):
        for path in ("/v1/recall", "/enter"):
            status, text, _ = fetch(url, path, query, **wrong)
            assert (status in (401, 403), "tangerine" in text) == (True, False)
    assert fetch(url, "/v1/recall", query, **let_in, Content_Type="text/plain")[0] == 403
    for path, body in (("/v1/set_config", "{}"), ("/static/../browser.py", None), ("/static/%2e%2e/browser.py", None)):
        assert fetch(url, path, body, **let_in)[0] == 404
    written = lore.written_bytes()
    assert [secret for secret in (url.partition("=")[2], entered["key"]) if secret.encode() in written] == []

    lore.ctl("ui", "--stop")
    assert ports(lore) == []
    assert fetch(lore.json("ui", "--no-open")["url"], "/v1/recall", query, **let_in)[0] == 401


def test_links_name_what_is_the_same_on_every_machine(lore, shop):
    id_ = lore.remember("Text", key="a&b", cwd=shop)["id"]

    assert "not a link" in lore.ctl("ui", "https://example.com/other", "--no-open", code=1).stderr
    lore.ctl("link", env={"CLAUDECODE": "1"})
    assert ports(lore) == []

    def link(*arguments):
        url = lore.ctl(*arguments, cwd=shop).stdout.strip()
        return url.removeprefix(f"http://127.0.0.1:{ports(lore)[0].port}")

    forms = (["link", id_[:8]], ["url", "repo::acme/shop", "a&b"], ["show", "a&b", "--link"])
    assert {link(*its) for its in forms} == {"/memory#address=repo::acme/shop::a%26b"}
    assert {link("link"), link("list", "--link"), link("tree", "--link")} == {"/explore#scope=repo::acme/shop"}
    assert link("link", "global", "--tag", "ci", "--archived") == "/explore#scope=global&tags=ci&status=retired"
    assert link("search", "flaky test", "--scope", "*", "--link") == "/explore#q=flaky+test"
    for arguments in (["search", "x", "--literal"], ["search", "x", "--as-of", "7d"], ["list", "--stale"]):
        assert "A link cannot carry" in lore.ctl(*arguments, "--link", code=2).stderr
    assert "only one status" in lore.ctl("list", "--archived", "--expired", "--link", code=1).stderr
