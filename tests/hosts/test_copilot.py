"""The real Copilot CLI, by its own wiring and by a repository's wiring for Claude Code."""

import contextlib
import json
import shlex

import pytest

from tests.hosts.story import ASKING, FAILING, FIX, HARMLESS, LESSON, REMEDY, counts, fill_briefing, pin
from tests.support.copilot import Copilot
from tests.support.hosts import Claude
from tests.support.model import ScriptedModel, remember, say, shell, use
from tests.support.transcripts import said
from tests.support.user import until

pytestmark = pytest.mark.hosts

INIT = ("init", "--yes", "--no-service")
QUESTION = "How is the marmalade service deployed?"
ON_DEPLOYS = "Deploying the marmalade service needs the citrus VPN"
ON_FILE = "Prices in this file are in farthings"
INSTEAD = "Edit the quince schema"


@pytest.fixture
def copilot(user):
    """Copilot before `init`."""
    with contextlib.closing(ScriptedModel()) as model:
        yield Copilot(user, model)


@pytest.fixture
def known(user, shop, copilot):
    user.start()
    user.remember(REMEDY, cwd=shop)
    user.remember(ON_DEPLOYS, cwd=shop)
    fill_briefing(user)
    pin(user, LESSON, shop)


def author(user, key):
    provenance = user.read(f"repo::acme/shop::{key}")["provenance"]
    return provenance["host"], provenance["session"]


def test_the_whole_loop_and_a_resumed_session(copilot, known, user, shop):
    user.ctl(*INIT, "--host", "copilot")
    (shop / "prices.py").write_text("PRICE = 4\n")
    user.ctl("rule", "add", ON_FILE, "--path", "prices.py", cwd=shop)
    user.ctl("rule", "add", "--guard", "Never edit generated code", "--path", "*.gen", "--instead", INSTEAD, cwd=shop)
    script = [
        HARMLESS,
        FAILING,
        use("view", path=str(shop / "prices.py")),
        use("create", path=str(shop / "api.gen"), file_text="pass\n"),
        FAILING,
        FAILING,
        say("I give up."),
        remember("Noted", key="noted"),
        shell(f"LORED_HOME={user.home} lorectl write Shelled --key shelled"),
    ]
    requests = copilot.session(shop, QUESTION, *script)
    assert counts(LESSON, requests) == counts(ON_DEPLOYS, requests) == [1] * 10
    assert counts(FIX, requests) == [0] * 2 + [1] * 8
    assert counts(ON_FILE, requests) == [0] * 3 + [1] * 7
    assert counts(ASKING, requests) == [0] * 7 + [1] * 3
    assert (INSTEAD in requests[4], (shop / "api.gen").exists()) == (True, False)
    assert author(user, "noted") == author(user, "shelled") == ("copilot", copilot.session_id)
    until(lambda: QUESTION in said(user, "marmalade deployed"))

    # Copilot does not save a briefing with its session.
    delegate = use("task", agent_type="general-purpose", name="g", description="Look", prompt="Count.", mode="sync")
    resumed, in_subagent, _ = copilot.session(shop, "Start it.", delegate, say("Three."), flags=["--continue"])
    assert (resumed.count(LESSON), "Start it." in in_subagent, in_subagent.count(LESSON)) == (1, False, 1)
    assert said(user, "same error came up", literal=True) == []


def test_by_a_repositorys_wiring_for_claude_code_it_is_briefed_and_recorded_as_itself(copilot, known, user, shop):
    user.ctl(*INIT, "--project", "--host", "claude", cwd=shop)
    # The hooks as the first release wrote them.
    settings = shop / ".claude/settings.json"
    settings.write_text(settings.read_text().replace("; exit 0", ""))
    from_claudes_shell = {"CLAUDECODE": "1", "CLAUDE_CODE_SESSION_ID": "outer", "LORED_HOME": str(user.home)}
    requests = copilot.session(shop, QUESTION, FAILING, remember("Noted", key="noted"), env=from_claudes_shell)
    assert [counts(text, requests) for text in (LESSON, ON_DEPLOYS, FIX)] == [[1] * 3, [1] * 3, [0, 1, 1]]
    assert author(user, "noted") == ("copilot", copilot.session_id)
    why = user.ctl("why", "--json", cwd=shop).stdout
    assert ("copilot" in why, "claude" in why) == (True, False)
    until(lambda: QUESTION in said(user, "marmalade deployed"))


def test_three_wirings_tell_nothing_twice_and_claude_code_in_its_shell_stays_itself(copilot, known, user, shop):
    with contextlib.closing(ScriptedModel()) as model:
        claude = Claude(user, model)
        user.ctl(*INIT, "--host", "copilot", "--host", "claude")
        user.ctl(*INIT, "--project", "--host", "copilot", "--host", "claude", cwd=shop)
        model.script[:] = [claude.own_step(remember("Inner", key="inner"))]
        variables = [f"{name}={value}" for name, value in claude.env.items() if value]
        inner = use(
            "bash",
            command=shlex.join(["env", *variables, "claude", "-p", "Hello."]) + " </dev/null",
            description="Run Claude Code",
            initial_wait=100,
        )
        script = [FAILING, inner, remember("Noted", key="noted")]
        requests = copilot.session(shop, "Start it.", *script, env={"LORED_HOME": str(user.home)})
    assert [counts(text, requests) for text in (LESSON, FIX)] == [[1, 1, 1, 1], [0, 1, 1, 1]]
    assert author(user, "noted") == ("copilot", copilot.session_id)
    assert (json.dumps(model.requests[0]).count(LESSON), author(user, "inner")[0]) == (1, "claude")


def test_its_wiring_in_a_repository_works_alone_and_no_rule_file_is_sent_twice_or_lost(copilot, known, user, shop):
    names = ["AGENTS.md", "CLAUDE.md", ".claude/CLAUDE.md", ".claude/rules/a.md", ".github/copilot-instructions.md"]
    names += [".github/instructions/a.instructions.md", ".cursorrules"]
    for number, name in enumerate(names):
        (shop / name).parent.mkdir(parents=True, exist_ok=True)
        header = "---\nalwaysApply: true\n---\n" if name.endswith(".instructions.md") else ""
        (shop / name).write_text(f"{header}- Always feed walrus{number}x.\n\n@more{number}.md\n")
        (shop / name).with_name(f"more{number}.md").write_text(f"- Always feed narwhal{number}x.\n")
    user.ctl(*INIT, "--project", "--host", "copilot", cwd=shop)
    user.ctl("trust", "--yes", cwd=shop)
    user.rpc("wait")
    first, _ = copilot.session(shop, "Hello.", remember("Noted", key="noted"), env={"LORED_HOME": str(user.home)})
    rules = [f"{animal}{number}x" for animal in ("walrus", "narwhal") for number in range(len(names))]
    assert {text: first.count(text) for text in (LESSON, *rules)} == dict.fromkeys((LESSON, *rules), 1)
    assert author(user, "noted") == ("copilot", copilot.session_id)
