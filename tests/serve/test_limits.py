"""Past a limit, input is refused with the limit named, by a daemon that has no room to hold it."""

import gzip
import itertools
import json
import shutil
import sys

import pytest

from tests.support.excess import HUGE, cap_memory, raw_post, requests_past_limits, sparse
from tests.support.transcripts import Claude, append, said, slug
from tests.support.user import User

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")


@pytest.fixture(scope="module")
def capped(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("capped")).record_sessions()
    try:
        user.shop = user.repository("shop", "git@github.com:acme/shop.git")
        user.pid = user.start()
        user.remember("The greeting in config.txt is checked by cat")
        user.rpc("wait")
        cap_memory(user.pid)
        yield user
    finally:
        user.close()
        # Whatever copies pytest's folders would fill in the sparse files.
        shutil.rmtree(user.folder, ignore_errors=True)


@pytest.fixture
def lore(capped):
    yield capped
    assert capped.rpc("status")["pid"] == capped.pid
    assert "Traceback" not in (log := (capped.home / "logs/lored.log").read_text()), log[-2_000:]


def test_a_field_past_its_limit_is_refused_in_a_few_words(lore):
    amiss = {}
    for name, (route, body, limit) in requests_past_limits(400_000).items():
        reply = lore.post(route, body)[1].decode()
        if not ('"error"' in reply and limit in reply and len(reply) < 500):
            amiss[name] = reply[:500]
    assert amiss == {}


@pytest.mark.parametrize("route", ["remember", "mcp", "hook/claude"])
def test_a_body_is_refused_before_it_has_all_been_sent(lore, route):
    endless = itertools.repeat(b"100000\r\n%b\r\n" % (b" " * 2**20), HUGE // 2**20)
    for header, chunks in ((f"Content-Length: {HUGE}", ()), ("Transfer-Encoding: chunked", endless)):
        status, reply = raw_post(lore, route, header, chunks)
        assert (status, reply) == (200, b"") if route == "hook/claude" else (status, b"4 MiB" in reply) == (413, True)


def test_no_encoding_hides_how_deep_a_request_is(lore):
    assert lore.post("remember", ('["∀",' * 100 + "1" + "]" * 100).encode("utf-16"))[0] == 413


def test_a_compressed_body_is_never_unpacked(lore):
    status, reply = lore.post("remember", gzip.compress(b'{"text": "Packed"}'), {"Content-Encoding": "gzip"})
    assert (status, b"not valid JSON" in reply) == (400, True)


def test_a_hook_is_answered_past_the_limit_of_a_request_only_if_it_is_mostly_text(lore):
    prompt = "Where is the greeting in config.txt checked?"
    assert "greeting" in lore.hook("UserPromptSubmit", lore.shop, prompt=prompt, pasted="a" * 30_000_000)
    for members in ("[]", '""'):
        payload = json.dumps({"hook_event_name": "UserPromptSubmit", "session_id": members, "prompt": prompt})
        assert lore.post("hook/claude", f'{payload[:-1]}, "a": [{f"{members}," * 15_000_000} 1]}}') == (200, b"")


def test_a_path_deeper_than_any_folder_is_never_resolved(lore):
    deep = f"{lore.shop}{'/a' * 500_000}"
    lore.remember("Keep lines short", kind="rule", paths=["*.txt"], cwd=lore.shop)
    assert "lines short" in json.dumps(lore.rpc("context", files=[deep, "a.txt"], cwd=lore.shop))
    assert lore.post("status", json.dumps({"cwd": deep}))[0] == 400
    assert lore.post("remember", json.dumps({"text": "Deep", "paths": [deep], "cwd": str(lore.shop)}))[0] == 413
    read = {"tool_name": "Read", "tool_input": {"file_path": "a.txt", "workdir": deep}}
    assert lore.hook("PreToolUse", lore.shop, transcript_path=f"{deep}.jsonl", **read) == ""


def test_a_huge_document_is_named_and_no_ignore_file_keeps_its_neighbours_from_being_read(lore):
    sparse(lore.repository("notes") / "huge.md")
    sparse(lore.folder / "notes/.gitignore")
    append(lore.folder / "notes/sub/.gitignore", f"[z-a]\n{'*a' * 30}b\ndraft.md\n")
    append(lore.folder / f"notes/sub/{'a' * 99}.md", "Ibexes climb")
    append(lore.folder / "notes/sub/draft.md", "Ibexes fly")
    lore.ctl("watch", "add", lore.folder / "notes")
    lore.rpc("wait")
    problems = lore.json("status", cwd=lore.folder / "notes")["problems"]
    assert any("huge.md" in its and "20 MB" in its for its in problems)
    assert said(lore, "ibexes") == ["Ibexes climb"]


def test_a_huge_row_or_memory_file_of_a_host_costs_only_itself(lore):
    session = Claude(lore, lore.shop)
    sparse(session.path, session.row("Okapis hide").encode(), f"\n{session.row('Okapis run')}".encode(), 100_000_000)
    sparse(lore.folder / f".claude/projects/{slug(lore.shop)}/memory/huge.md")
    lore.rpc("wait")
    assert sorted(said(lore, "okapis")) == ["Okapis hide", "Okapis run"]
    assert any("huge.md" in its and "limit" in its for its in lore.rpc("status")["problems"])


def test_a_row_of_countless_parts_costs_only_itself(lore):
    session = Claude(lore, lore.shop)
    append(session.path, f'{session.row("Tapirs hide")[:-2]}, "a": [{"[]," * 10_000_000} 1]}}\n')
    session.say("Tapirs run")
    lore.rpc("wait")
    assert "Tapirs run" in said(lore, "tapirs")


def test_huge_files_in_a_repository_stop_nothing(lore):
    root = lore.repository("blog", "git@github.com:acme/blog.git")
    for name in (".lore/global/a.md", "AGENTS.md", "README.md", "package.json", "pyproject.toml", "Makefile"):
        sparse(root / name)
    lore.ctl("trust", "--yes", cwd=root)
    assert "greeting" in lore.hook("SessionStart", root, session="blog")
    lore.rpc("projects", action="map", cwd=root)
    lore.rpc("find_rules", cwd=root)
    lore.rpc("wait")
    sparse(root / ".lore.toml")
    assert any("256 KiB" in its for its in lore.rpc("status", cwd=root)["problems"])
