"""Who gets an answer from the page's server."""

import contextlib
import http.client
import json
from urllib.parse import urlsplit

import psutil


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

    status, _, headers = fetch(url)
    cookie, *attributes = headers["Set-Cookie"].split("; ")
    assert (status, headers["Location"], fetch(url)[0]) == (303, "/memory?address=global%3A%3Ak", 401)
    assert {"HttpOnly", "SameSite=Strict"} <= {*attributes}
    query = json.dumps({"query": "staging"})
    assert "tangerine" in fetch(url, "/v1/recall", query, Cookie=cookie, Origin=f"http://127.0.0.1:{port}")[1]
    others = "; ".join(f"dev{number}={'x' * 4_000}" for number in range(5))
    assert fetch(url, "/", Cookie=f'{others}; json={{"a": "b c"}}; {cookie}')[0] == 200
    policy = fetch(url, "/", Cookie=cookie)[2]["Content-Security-Policy"]
    assert ("script-src 'self';" in policy, "unsafe" in policy) == (True, False)

    for wrong in (
        {},
        {"Cookie": cookie[:-1]},
        {"Cookie": cookie, "Host": f"evil.example:{port}"},
        {"Cookie": cookie, "Origin": "http://127.0.0.1:1"},
        {"Cookie": cookie, "Origin": "null"},
    ):
        for path, body in (("/", None), ("/static/main.js", None), ("/v1/recall", query), ('/?q="><script>', None)):
            status, text, _ = fetch(url, path, body, **wrong)
            assert (status in (401, 403), "tangerine" in text, "<script" in text) == (True, False, False)
    assert fetch(url, "/v1/recall", query, Cookie=cookie, Content_Type="text/plain")[0] == 403
    for path, body in (("/v1/set_config", "{}"), ("/static/../browser.py", None), ("/static/%2e%2e/browser.py", None)):
        assert fetch(url, path, body, Cookie=cookie)[0] == 404
    assert url.partition("=")[2].encode() not in lore.written_bytes()

    lore.ctl("ui", "--stop")
    assert ports(lore) == []
    assert fetch(lore.json("ui", "--no-open")["url"], "/", Cookie=cookie)[0] == 401


def test_links_name_what_is_the_same_on_every_machine(lore, shop):
    id_ = lore.remember("Text", key="a&b", cwd=shop)["id"]

    def link(*arguments):
        return lore.ctl(*arguments, cwd=shop).stdout.strip().removeprefix("http://127.0.0.1:7457")

    forms = (["link", id_[:8]], ["url", "repo::acme/shop", "a&b"], ["show", "a&b", "--link"])
    assert {link(*its) for its in forms} == {"/memory?address=repo::acme/shop::a%26b"}
    assert {link("link"), link("list", "--link"), link("tree", "--link")} == {"/?scope=repo::acme/shop"}
    assert link("link", "global", "--tag", "ci", "--archived") == "/?scope=global&tags=ci&status=retired"
    assert link("search", "flaky test", "--scope", "*", "--link") == "/?q=flaky+test"
    for arguments in (["search", "x", "--literal"], ["search", "x", "--as-of", "7d"], ["list", "--stale"]):
        assert "A link cannot carry" in lore.ctl(*arguments, "--link", code=2).stderr
    assert "only one status" in lore.ctl("list", "--archived", "--expired", "--link", code=1).stderr
    assert "not a link" in lore.ctl("ui", "https://example.com/other", "--no-open", code=1).stderr
    assert ports(lore) == []
