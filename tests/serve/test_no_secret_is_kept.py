"""Made-up secrets go in by every way there is, and turn up in nothing that Lore writes or sends."""

import itertools
import json
import os
import socket

import pytest

from lore_client import native
from lore_client.shims import shim_command
from lored import toolsets
from lored.hosts import HOSTS
from lored.operations.table import OPERATIONS
from tests.support.extraction import NOTHING
from tests.support.provider import ScriptedProvider
from tests.support.remotes import Remote, free_port, objects_in
from tests.support.secrets import Secrets
from tests.support.shapes import FIXTURES, payloads_of, places_in, required_of, sample_of, text_fields, with_part
from tests.support.transcripts import WRITERS, append, said, slug
from tests.support.user import until

# What a request needs, beside its required fields, for the others to be looked at.
SETTINGS = {
    "remember": [
        {},
        {"kind": "rule"},
        {"kind": "decision", "rationale": "Why not"},
        {"kind": "task"},
        {"kind": "procedure", "steps": ["Begin"]},
        {"kind": "digest", "subject": "ops", "period": "7d", "sources": ["kept"]},
    ],
    "revise": [{"action": its} for its in ("edit", "wrong", "archive")],
    "relate": [
        {"subject": "service:api", "relation": "depends_on", "object": "service:db"},
        {"subject": "service:api", "relation": "lang", "value": "go", "freely": True},
        {"subject": "service:api", "action": "flag", "note": "Odd"},
        {"subject": "service:api", "action": "update"},
    ],
    "decide": [{"verdict": "approve"}, {"verdict": "reject"}],
    # A real one would take away what has leaked so far.
    "purge": [{"dry_run": True}],
    "purge_retired": [{"dry_run": True}],
    "set_config": [{"key": its} for its in ("provider.model", "provider.base_url", "sessions.exclude")],
}
# These take no text but `cwd`. They are slow, end the daemon, or must note the folder under its real name.
PASSED_OVER = {"stop", "reindex", "wait", "eval_learning", "eval_extraction", "diagnose", "trust"}


@pytest.fixture
def secret():
    return Secrets()


@pytest.fixture
def remote(tmp_path):
    return Remote(tmp_path)


@pytest.fixture
def lore(user, remote, secret):
    """With everything switched on that writes or sends. Afterwards, all of that is searched."""
    with ScriptedProvider(lambda text: NOTHING) as provider:
        provider.configure(user, traces_url=provider.url)
        user.record_sessions().provider = provider
        user.configure((user.home / "config.toml").read_text() + "[debug]\npayloads = true\n")
        user.ctl("backup", "--init", remote)
        yield user


def leaks(user, remote, secret, *others):
    user.rpc("wait")
    user.rpc("backup")
    user.stop()
    files = (path for folder in (user.home, *others) for path in folder.rglob("*") if path.is_file())
    kept = {str(path.relative_to(user.folder)): bytes(path) + path.read_bytes() for path in files}
    kept |= {"git": objects_in(user, user.home / "stores/personal"), "remote": objects_in(user, remote.path)}
    kept |= {"provider": repr(user.provider.requests).encode(), "collector": b"".join(user.provider.traces)}
    return {place: sorted(ways) for place, data in kept.items() if (ways := secret.found_in(data))}


def call_tool(user, name, arguments, caller):
    frame = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
    return json.loads(user.post("mcp", json.dumps(frame), {"Lore-Caller": caller})[1])


def test_by_any_field_of_any_operation(lore, shop, remote, secret):
    numbers, taken = itertools.count(), set()
    lore.remember("Kept", key="kept", cwd=shop)
    for name, operation in OPERATIONS.items():
        for setting, field in itertools.product(SETTINGS.get(name, [{}]), text_fields(operation.request)):
            if name in PASSED_OVER:
                continue
            request = required_of(operation.request, f"word{next(numbers)}") | {"cwd": str(shop)} | setting
            if name in ("revise", "decide"):
                waiting = {"caller": "host=claude", "propose": True} if name == "decide" else {}
                request["id"] = lore.remember(request["id"], cwd=shop, **waiting)["id"]
            for form in ("{}", "project::{}", f"{lore.folder}/{{}}"):
                value = sample_of(operation.request, form.format(secret(name, setting, field, form)))[field]
                status, reply = lore.post(name, json.dumps(request | {field: value}))
                assert status != 500, (name, field, reply)
                if status == 200:
                    taken.add(name)
                    break
    assert taken >= {"remember", "revise", "relate", "decide", "recall", "context"}
    assert leaks(lore, remote, secret) == {}


def test_by_any_argument_of_any_tool(lore, shop, remote, secret):
    sets = {name: toolsets.tool_set(name).tools for name in toolsets.NAMES}
    sets["lore"] = {name: its for name, its in OPERATIONS.items() if its.tool}
    for name, tools in sets.items():
        for tool, declared in tools.items():
            for number, field in enumerate(text_fields(declared.request)):
                arguments = required_of(declared.request, f"word{number}")
                arguments |= {"scope": "global"} if "scope" in arguments else {}
                arguments[field] = sample_of(declared.request, secret(name, tool, field))[field]
                assert "result" in call_tool(lore, tool, arguments, f"tools={name}&host=claude&cwd={shop}"), (
                    tool,
                    field,
                )
    assert b"[masked:github-token]" in lore.written_bytes()
    assert leaks(lore, remote, secret) == {}


def test_by_what_describes_a_caller_or_is_no_request_at_all(lore, shop, remote, secret):
    facts = "host process ns cwd tools wiring LORE_NS LORE_MODE LORE_DENY LORE_LABELS LORE_ROLE CLAUDE_CODE_SESSION_ID"
    for fact in facts.split():
        caller = f"CLAUDECODE=1&{fact}={secret(fact)}"
        headers = {"Lore-Caller": caller, "Idempotency-Key": secret("idempotency key")}
        lore.post("remember", json.dumps({"text": f"About {fact}"}), headers)
        lore.post("mcp", json.dumps({"id": 1, "method": "initialize"}), headers)
        lore.post("hook/claude", json.dumps({"hook_event_name": "SessionStart", "session_id": fact}), headers)
    for route in ("remember", "mcp", "hook/claude", secret("route"), f"hook/{secret('host')}"):
        for body in ('{"text": "%s', '{"%s": 1}', '{"id": 1, "method": "%s"}', '{"hook_event_name": "%s"}'):
            lore.post(route, body % secret(route, body))
    lore.ctl("config", "set", "listener.port", port := free_port())
    for family, address in ((socket.AF_UNIX, str(lore.socket)), (socket.AF_INET, ("127.0.0.1", port))):
        for request in (
            "%s\r\n\r\n",
            "POST /mcp HTTP/1.1\r\nAuthorization %s\r\n\r\n",
            "POST /mcp HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer %s\r\n\r\n",
            "POST /v1/remember HTTP/1.1\r\nHost: a\r\nContent-Length: %s\r\n\r\n",
            "POST /v1/remember HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n%s\r\n",
            "POST /v1/remember HTTP/1.1\r\nA: " + "a " * 40 + "%s" + " a" * 9_000 + "\r\n\r\n",
            "POST /v1/remember HTTP/1.1\r\nA: \x01%s\r\n\r\n",
        ):
            with socket.socket(family) as connection:
                connection.settimeout(60)
                connection.connect(address)
                connection.sendall((request % secret(request[:70])).encode())
                assert connection.recv(10).startswith(b"HTTP/1.")
    assert leaks(lore, remote, secret) == {}


def spoilt_payloads(host, shop, secret):
    for number, payload in enumerate(payloads_of(host)):
        payload |= {"cwd": str(shop), "session_id": f"{host}{number}"}
        for path, part in places_in(payload):
            if isinstance(part, str):
                yield with_part(payload, path, f"{part} {secret(host, payload['hook_event_name'], *path)}")


def test_by_any_field_of_any_hook(lore, shop, remote, secret):
    lore.remember("The greeting in config.txt is checked by cat", cwd=shop)
    lore.remember("Keep it short", kind="rule", paths=["*"], cwd=shop)
    for host in HOSTS:
        for payload in spoilt_payloads(host, shop, secret):
            assert lore.post(f"hook/{host}", json.dumps(payload))[0] == 200
    lore.hook("PreToolUse", shop, tool_name="Read", tool_input={"file_path": f"{shop}/{secret('a file')}"})
    assert "greeting" in lore.hook("UserPromptSubmit", shop, prompt=f"greeting config.txt checked {secret('a prompt')}")
    assert leaks(lore, remote, secret) == {}


def test_by_a_hook_while_the_daemon_is_down(lore, shop, remote, secret):
    lore.stop()
    # While the home is held, no hook starts a daemon, which would take the pointers away.
    locks = native.open_locks(str(lore.home), create=False)
    try:
        until(lambda: all(map(native.try_lock, locks)))
        for host, mode in itertools.product(HOSTS, ("off", None)):
            told = {name: secret(host, name) for name in ("prompt", "error", "tool_input")}
            payload = json.dumps(told | {"hook_event_name": "UserPromptSubmit", "session_id": host, "cwd": str(shop)})
            lore.run([*shim_command("hook", str(lore.home)), host], stdin=payload, env={"LORE_MODE": mode})
        assert secret.found_in(lore.written_bytes()) == set()
    finally:
        for descriptor in locks:
            os.close(descriptor)
    lore.start()
    assert leaks(lore, remote, secret) == {}


def test_by_a_transcript_or_a_hosts_memory(lore, shop, remote, secret):
    for host, writer in WRITERS.items():
        session = writer(lore, shop).say(f"From now on always sign {host} builds with {secret(host, 'prompt')}.")
        if host != "cursor":
            check = f"pytest --key {secret(host, 'command')}"
            session.ran(check, f"ModuleNotFoundError: No module named {secret(host, 'error')}\nTry {secret(host)}", 1)
            session.ran(f"pip install {secret(host, 'fix')}").edited("setup.cfg", secret(host, "edit"))
            session.edited(secret(host, "file")).ran(check, "1 passed")
        session.say(f"Next, use {secret(host, 'reply')}", "assistant")
        writer(lore, shop, session=secret(host, "session")).say("Hello")
    WRITERS["claude"](lore, shop).say("Hi", gitBranch=secret("branch"), uuid=secret("id"), cwd=f"/{secret('cwd')}")
    WRITERS["claude"](lore, shop).say("Hi", gitBranch=secret("branch")).ran("make", agentId=secret("agent"))
    memory = f"---\ndescription: {secret('description')}\n---\n{secret('memory')}"
    append(lore.folder / f".claude/projects/{slug(shop)}/memory/notes.md", memory)
    append(lore.folder / ".codex/memories/memory_summary.md", f"# {secret('heading')}\n{secret('summary')}")
    turn = {"session": "s", "id": "1", "speaker": "Ann", "time": "2026-03-01", "text": "Hello"}
    lines = [json.dumps(turn | {name: secret("conversation", name)}) for name in turn]
    lore.rpc("import_conversation", lines=lines, scope="global")
    lore.rpc("wait")
    for host in WRITERS:
        assert f"From now on always sign {host} builds with [masked:github-token]." in said(lore, host)
    lore.ctl("compile", "--sessions")
    assert leaks(lore, remote, secret) == {}


def test_by_a_document(lore, remote, secret):
    fields = "".join(f"{name}: {secret('field', name)}\n" for name in ("title", "id", "aliases", "owner", "since"))
    escaped = secret("an escape").replace("q", r"\x71", 1)
    page = (
        f'---\ntype: service\n{fields}{secret("a name")}: 1\nnote: "{escaped}"\n"{escaped}": 1\n---\n'
        f"# {secret('heading')}\n\nIt calls [[{secret('link')}]] with {secret('text')}.\n\n"
        f"lang:: {secret('inline')}\n\n```\n{secret('code')}\n```\n"
    )
    append(lore.folder / "notes/api.md", page)
    append(lore.folder / "notes/plain.txt", f"The way in is {secret('plain')}")
    lore.ctl("watch", "add", lore.folder / "notes")
    lore.rpc("wait")
    lore.ctl("compile")
    assert ("[masked:github-token]" in "".join(lore.provider.texts), bool(lore.provider.traces)) == (True, True)
    assert leaks(lore, remote, secret) == {}


def test_by_a_repository(lore, remote, secret):
    addresses = ("https://dev:{}@git.example/acme/shop.git", "https://{}@git.example/blog", "https://git.example/a/{}")
    for number, address in enumerate(addresses):
        root = lore.repository(f"clone{number}", address.format(secret(address)))
        lore.git("checkout", "-qb", f"fix/{secret('branch')}", cwd=root)
        lore.git("commit", "-q", "--allow-empty", "-m", f"Never use {secret('commit')}", cwd=root)
        header = "".join(f'{name}: "{secret("file", name)}"\n' for name in ("key", "title", "trigger", "source_agent"))
        append(root / ".lore/repo/acme/shop/a.md", f'---\nscope: "repo::acme/shop"\n{header}---\n{secret("file")}\n')
        append(root / ".lore/repo/acme/shop/b.md", f'---\nscope: "{secret("scope")}"\n---\nText\n')
        append(root / "AGENTS.md", f"- Always deploy with {secret('instructions')} set.\n")
        append(root / "README.md", f"# Shop\n\nIt sells {secret('readme')}.\n")
        append(root / "package.json", json.dumps({"name": secret("package"), "scripts": {"test": secret("script")}}))
        lore.ctl("trust", "--yes", cwd=root)
        lore.hook("SessionStart", root)
        for operation, fields in (
            ("remember", {"text": "Deploy on Mondays", "key": "deploy"}),
            ("remember", {"text": "Half done", "scope": "branch"}),
            ("projects", {"action": "map"}),
            ("find_rules", {}),
            ("wait", {}),
        ):
            assert lore.post(operation, json.dumps(fields | {"cwd": str(root)}))[0] != 500
    lore.post("add_store", json.dumps({"name": "acme", "url": f"http://dev:{secret('url')}@127.0.0.1:{free_port()}/a"}))
    assert leaks(lore, remote, secret) == {}


def copies_with_secrets(value, secret, *way):
    texts = (path for path, part in places_in(value) if isinstance(part, str))
    return [with_part(value, path, secret(*way, *path)) for path in texts]


def test_by_an_import(lore, remote, secret):
    def lines(*values):
        return "".join(f"{json.dumps(its)}\n" for value in values for its in copies_with_secrets(value, secret, "line"))

    def take(source, files, path=""):
        for name, text in files.items():
            append(lore.folder / source / name, text)
        assert lore.rpc("import_store", source=source, path=str(lore.folder / source / path))["imported"], source

    sample = FIXTURES / "peers/lorekeep/v0.41.2"
    files = {name: (sample / name).read_text() for name in ("schema.json", "config.yaml")}
    for name in ("graph/facts.jsonl", "pending/backend/journal.jsonl"):
        files[name] = lines(*map(json.loads, (sample / name).read_text().splitlines()))
    take("lorekeep", files | {"raw/me/about.md": f"I use {secret('lorekeep document')}"})

    lesson = {"scope": "global", "key": "k", "tags": ["a"], "source_agent": "a", "trigger": "a", "origin_branch": "a"}
    lesson |= {"title": "a", "origin_repo": "a/b", "origin_commit": "a", "other": "a"}
    for source in ("lorekit", "markdown"):
        pages = {}
        for number, fields in enumerate(copies_with_secrets(lesson, secret, source)):
            fields["key"] += str(number)
            header = "".join(f"{name}: {json.dumps(its)}\n" for name, its in fields.items())
            pages[f"global/{number}.md"] = f"---\n{header}---\n{secret(source)}\n"
        take(source, pages | {f"global/{secret(source, 'name')}.md": "Named oddly"})

    rule = {"text": "Be brief", "scope": {"type": "glob", "value": "*"}, "refs": ["a"], "triggers": ["a"]}
    rule |= dict.fromkeys(("id", "source", "evidence", "title", "tagged"), "a")
    rules = [its | {"id": f"{its['id']}{n}"} for n, its in enumerate(copies_with_secrets(rule, secret, "rules"))]
    take(
        "rules",
        {"a/rules.json": json.dumps(rules), "b/rules.json": json.dumps([rule])}
        | {"b/project.json": json.dumps({"name": secret("project")})},
    )
    entity = {"type": "entity", "name": "Ann", "entityType": "person", "observations": ["Likes tea"]}
    relation = {"type": "relation", "from": "Ann", "to": "Bob", "relationType": "knows"}
    take("mcp-memory", {"memory.jsonl": lines(entity, relation)}, "memory.jsonl")

    lore.remember("Exported", title="A", tags=["a"], extra={"a": "b"}, caller="host=claude")
    exported = [json.loads(line) for line in lore.ctl("export").stdout.splitlines()]
    sorts = {tuple(sorted(its)): its for its in exported}
    lore.rpc("import_memories", lines=lines(*sorts.values()).splitlines())
    assert leaks(lore, remote, secret) == {}
