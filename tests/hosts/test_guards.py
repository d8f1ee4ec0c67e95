"""In each real host, a guard stops the call, and the model's next request holds the reason."""

import json

import pytest

from tests.support.model import Shell, Use, use

pytestmark = pytest.mark.hosts

HOSTS = ["claude", "codex", "opencode"]
INSTEAD, REGENERATE, CO_AUTHORS = "Use pnpm for tangerines", "Edit the quince schema", "Name no co-author of a commit"
COMMIT = Shell("git -c user.name=dev -c user.email=dev@example.com commit -q --allow-empty -m Second")


@pytest.fixture
def guarded(user, shop, wired):
    """The repository. Its `npm` only leaves a file behind."""
    (user.folder / "stand-ins").mkdir()
    user.env["PATH"] = f"{user.folder / 'stand-ins'}:{user.env['PATH']}"
    (npm := user.folder / "stand-ins/npm").write_text("#!/bin/sh\ntouch installed\n")
    npm.chmod(0o755)
    (shop / "generated").mkdir()
    (shop / "generated/old.ts").write_text("clementine\n")
    add = ("rule", "add", "--guard")
    user.ctl(*add, "Never install with npm", "--command", "npm install", "--instead", INSTEAD, cwd=shop)
    user.ctl(*add, "Never edit generated code", "--path", "generated/", "--instead", REGENERATE, cwd=shop)
    return shop


def write(host, path):
    if host.name == "codex":
        patch = f"*** Begin Patch\n*** Add File: {path}\n+pass\n*** End Patch\n"
        return (
            Use("apply_patch", patch)
            if host.model_name
            else Use("exec", f"await tools.apply_patch({json.dumps(patch)})")
        )
    if host.name == "claude":
        return use("Write", file_path=str(path), content="pass\n")
    return use("write", filePath=str(path), content="pass\n")


def check_guards(user, host, shop):
    script = [Shell("cd . && FOO=1 npm i"), write(host, shop / "generated/new.ts"), Shell("echo x > generated/old.ts")]
    script += [Shell('echo "npm install" > said; cat generated/old.ts'), write(host, shop / "own.ts")]
    requests = host.session(shop, "Hello.", *script, flags=["--allowedTools", "Write"] if host.name == "claude" else [])
    assert [request.count(INSTEAD) for request in requests] == [0, 1, 1, 1, 1, 1]
    assert [request.count(REGENERATE) for request in requests] == [0, 0, 1, 2, 2, 2]
    assert "clementine" in requests[-1]
    assert {path.name for path in shop.glob("[!.]*")} == {"generated", "said", "own.ts"}
    assert [path.read_text() for path in (shop / "generated").iterdir()] == ["clementine\n"]
    counts = [(rule["enforced"], rule["broken"]) for rule in user.json("stats", cwd=shop)["rules"]]
    assert counts == [(2, 0), (1, 0)]


@pytest.mark.parametrize("name", HOSTS)
def test_guards_stop_calls(request, user, guarded, name):
    check_guards(user, request.getfixturevalue(name), guarded)


def test_guards_stop_the_calls_of_a_codex_model_that_uses_tools_directly(user, guarded, codex):
    codex.model_name = "gpt-5.5"
    check_guards(user, codex, guarded)


@pytest.mark.parametrize("name", HOSTS)
def test_guards_stop_calls_when_hooks_are_commands(user, guarded, wired, name):
    user.ctl("init", "--yes", "--no-service", "--hook-command")
    if name == "codex":
        wired.codex.trust_hooks()
    check_guards(user, getattr(wired, name), guarded)


@pytest.mark.parametrize(("name", "version"), [("claude", "2.0.42"), ("codex", "0.145.0")])
def test_guards_stop_calls_in_an_old_version(user, guarded, wired, name, version):
    host = getattr(wired, name)
    host.install(version)
    user.ctl("init", "--yes", "--no-service")
    if name == "codex":
        host.model_name = "gpt-5.5"
        host.trust_hooks()
    else:
        host.permission_mode = "default"
    # An old Claude Code also asks the model things on the side, which must not use up the script.
    prompt = host.model.parents_prompt = "Tidy the shop."
    script = [Shell("npm i"), write(host, guarded / "generated/new.ts"), Shell("mkdir allowed")]
    requests = host.session(guarded, prompt, *script, flags=["--allowedTools", "Write"] if name == "claude" else [])
    assert any(INSTEAD in request and REGENERATE in request for request in requests)
    assert {path.name for path in guarded.rglob("*") if ".git" not in path.parts} == {"generated", "old.ts", "allowed"}


@pytest.mark.parametrize("name", HOSTS)
def test_a_rule_reaches_the_model_before_the_commit(request, user, shop, name):
    host = request.getfixturevalue(name)
    user.ctl("rule", "add", CO_AUTHORS, "--command", "git commit", cwd=shop)
    flags = ["--allowedTools", "Write"] if name == "claude" else []
    requests = host.session(shop, "Add a setting.", Shell("ls"), write(host, shop / "own.ts"), COMMIT, flags=flags)
    assert [request.count(CO_AUTHORS) for request in requests] == [0, 0, 1, 1]


@pytest.mark.parametrize("name", HOSTS)
def test_a_call_is_held_once(request, user, shop, name):
    host = request.getfixturevalue(name)
    user.ctl("rule", "add", CO_AUTHORS, "--command", "git commit", "--before", cwd=shop)
    requests = host.session(shop, "Hello.", COMMIT, COMMIT)
    assert [request.count(CO_AUTHORS) for request in requests] == [0, 1, 1]
    assert user.git("log", "--format=%s", cwd=shop).split().count("Second") == 1


@pytest.mark.parametrize("name", HOSTS)
def test_the_call_goes_on_if_the_daemon_does_not_answer(request, user, guarded, name):
    host = request.getfixturevalue(name)
    (daemon,) = user.daemons()
    script = [Shell(f"kill -STOP {daemon.pid}"), Shell("npm install"), Shell(f"kill -CONT {daemon.pid}")]
    assert INSTEAD not in host.session(guarded, "Hello.", *script)[2]
    assert (guarded / "installed").exists()
