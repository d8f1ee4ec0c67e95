"""The real Gemini CLI and Qwen Code. They are slow to start, so each test goes through several things."""

import contextlib
import json

import pytest

from tests.hosts.story import ASKING, ERROR, FIX, LESSON, LINGER, REMEDY, counts, fill_briefing, pin
from tests.support.gemini import Gemini
from tests.support.model import ScriptedModel, remember, say, shell, use
from tests.support.qwen import Qwen
from tests.support.user import BIN

pytestmark = pytest.mark.hosts

FAILING = shell(f"echo '{ERROR}' >&2; {LINGER}; exit 1")
INSTEAD, REGENERATE = "Leave the tangerines alone", "Edit the quince schema"
RULE = "Paginate clementine endpoints with a cursor"
REFUNDS = "Refund webhooks are retried by the kumquat worker."


@pytest.fixture(params=[Qwen, Gemini], ids=["qwen", "gemini"])
def host(request, user):
    """The host before `init`."""
    with contextlib.closing(ScriptedModel()) as model:
        yield request.param(user, model)


@pytest.fixture
def taught(host, user, shop):
    """The repository, with a pinned lesson, and a remedy and a lesson that no briefing has room for."""
    user.ctl("init", "--yes", "--no-service", "--host", host.name)
    user.remember(REMEDY, cwd=shop)
    user.remember(REFUNDS, cwd=shop)
    fill_briefing(user)
    pin(user, LESSON, shop)
    return shop


def test_the_whole_loop_and_its_resumption(host, user, taught):
    prompt = "Find out why refund webhooks are retried."
    script = (FAILING, FAILING, FAILING, say("I give up on the walrus."), remember("Noted", key="noted"))
    requests = host.session(taught, prompt, *script)
    assert counts(LESSON, requests) == counts(REFUNDS, requests) == [1] * 6
    assert counts(FIX, requests) == [0, 1, 1, 1, 1, 1]
    assert counts(ASKING, requests) == [0, 0, 0, 0, 1, 1]
    assert "lore_remember" in json.dumps(json.loads(requests[0])["tools"]).replace("__", "_")
    provenance = user.read("repo::acme/shop::noted")["provenance"]
    assert (provenance["host"], provenance["session"]) == (host.name, host.session_id)

    by_command = shell(f"LORED_HOME={user.home} lorectl write 'From the shell' --key shell")
    resumed, _ = host.session(taught, "And the narwhal?", by_command, flags=["--resume", host.session_id])
    assert [resumed.count(text) for text in (prompt, LESSON)] == [1, 1]
    provenance = user.read("repo::acme/shop::shell")["provenance"]
    assert (provenance["kind"], provenance["host"]) == ("agent", host.name)

    user.rpc("wait")
    (session,) = (user.home / "stores").glob("*/sessions/*.jsonl")
    lines = [json.loads(line) for line in session.read_text().splitlines()]
    assert [line["text"] for line in lines if line["speaker"] == "user"] == [prompt, "And the narwhal?"]
    assert [text in session.read_text() for text in ("walrus", "tangerine", "kumquat", ASKING)] == [True] + [False] * 3


def test_a_repositorys_wiring_with_guards_rules_and_rule_files(host, user, shop):
    files = {
        "AGENTS.md": "- Name every branch for a damson.\n",
        "CLAUDE.md": "- Sign every commit as a medlar.\n",
        "GEMINI.md": "- Tag every release as a loquat.\n\n@docs/style.md\n",
        "QWEN.md": "- Label every ticket as a feijoa.\n\n@docs/style.md\n",
        ".qwen/rules/tests.md": "- Call every fixture a pawpaw.\n",
        "docs/style.md": "- Indent every file like a salak.\n",
        "src/AGENTS.md": "- Prefix every module with jujube.\n",
        "src/GEMINI.md": "- Suffix every class with lucuma.\n",
        "src/QWEN.md": "- Wrap every error in a mamey.\n",
        "src/orders.py": "pass\n",
    }
    for name, text in files.items():
        (shop / name).parent.mkdir(parents=True, exist_ok=True)
        (shop / name).write_text(text)
    user.ctl("init", "--yes", "--no-service", "--project", "--host", host.name, cwd=shop)
    if host.name == "qwen":
        assert "qwen mcp approve lore" in user.run([BIN / "lorectl", "doctor"], cwd=shop).stdout
        host.trust_project(shop)
        assert "qwen mcp approve lore" not in user.run([BIN / "lorectl", "doctor"], cwd=shop).stdout
    user.ctl("trust", "--yes", cwd=shop)
    add = ("rule", "add", "--guard")
    user.ctl(*add, "Never touch files", "--command", "touch", "--instead", INSTEAD, cwd=shop)
    user.ctl(*add, "Never edit generated code", "--path", "generated/", "--instead", REGENERATE, cwd=shop)
    user.ctl("rule", "add", RULE, "--path", "src/**", cwd=shop)
    user.rpc("wait")

    script = [shell("touch touched"), use("write_file", file_path=str(shop / "generated/new.ts"), content="pass\n")]
    script += [use("read_file", file_path=str(shop / "src/orders.py")), remember("Noted", key="noted")]
    # A repository's wiring approves no tools.
    flags = ["--allowed-tools", host.own_step(script[-1]).tool]
    requests = host.session(shop, "Tidy the orders module.", *script, flags=flags, env={"LORED_HOME": str(user.home)})
    assert user.read("repo::acme/shop::noted")["provenance"]["session"] == host.session_id
    assert counts(INSTEAD, requests) == [0, 1, 1, 1, 1]
    assert counts(REGENERATE, requests) == [0, 0, 1, 1, 1]
    assert counts(RULE, requests) == [0, 0, 0, 1, 1]
    assert [name for name in ("touched", "generated") if (shop / name).exists()] == []
    # Each rule arrives once, whether the host loads its file or Lore sends it.
    words = "damson medlar loquat feijoa pawpaw salak jujube lucuma mamey".split()
    assert {word: requests[-1].count(word) for word in words} == dict.fromkeys(words, 1)


@pytest.mark.parametrize("host", [Qwen], indirect=True)
def test_a_write_through_a_repositorys_server_for_claude_code_is_qwens(host, user, shop):
    user.ctl("init", "--yes", "--no-service", "--host", "qwen")
    user.ctl("init", "--yes", "--no-service", "--project", "--host", "claude", cwd=shop)
    host.trust_project(shop)
    from_claudes_shell = {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": "outer", "LORED_HOME": str(user.home)}
    flags = ["--allowed-tools", "mcp__lore__remember"]
    search = use("tool_search", query="select:mcp__lore__remember")
    host.session(shop, "Hello.", search, remember("Noted", key="noted"), flags=flags, env=from_claudes_shell)
    provenance = user.read("repo::acme/shop::noted")["provenance"]
    assert (provenance["host"], provenance["session"]) == ("qwen", host.session_id)
