"""Prompts, failures and the end of a turn."""

import contextlib
import json
import sqlite3
import time
from pathlib import Path

import pytest

from tests.support.shim import Shim
from tests.support.user import until

CAPTURED = Path(__file__).parents[1] / "fixtures/claude"
REFUSED = "psql: error: connection to server at localhost, port 5432 failed: Connection refused"
DB_LESSON = "Connection refused on port 5432 means Postgres is down: run docker compose up db."
NPM_LESSON = "npm ERESOLVE unable to resolve dependency tree: install with --legacy-peer-deps."


@pytest.fixture
def taught(lore, shop):
    lore.remember(DB_LESSON, key="db", cwd=shop)
    lore.remember(NPM_LESSON, key="npm", cwd=shop)
    return lore


def test_a_prompt_brings_up_what_bears_on_it_once_and_usually_nothing(taught, shop):
    for prompt in ("Thanks!", "Run the tests and fix the errors", "Add a port field to the settings page", ""):
        assert taught.hook("UserPromptSubmit", shop, prompt=prompt) == ""
    prompt = "Why does Postgres refuse connections?"
    answer = taught.hook("UserPromptSubmit", shop, prompt=prompt)
    assert (DB_LESSON in answer, "npm" in answer) == (True, False)
    assert taught.hook("UserPromptSubmit", shop, prompt=prompt) == taught.failure(shop, REFUSED) == ""
    assert DB_LESSON in taught.hook("UserPromptSubmit", shop, "another", prompt=prompt)

    taught.remember("Connection refused by Postgres: it moved to port 5433.", key="db", cwd=shop)
    assert "5433" in taught.hook("UserPromptSubmit", shop, prompt=prompt)


def test_each_distinct_failure_brings_up_its_own_memories(taught, shop):
    noise = "\n".join(f"collecting widget{number} from mirror{number}" for number in range(2_000))
    assert DB_LESSON in taught.failure(shop, f"{noise}\n{REFUSED}")
    assert taught.failure(shop, REFUSED) == taught.failure(shop, "cat: x.txt: No such file or directory") == ""
    assert NPM_LESSON in taught.failure(shop, "npm error code ERESOLVE\nnpm error ERESOLVE could not resolve")
    assert taught.failure(shop, REFUSED, session="interrupted", is_interrupt=True) == ""
    assert DB_LESSON in taught.failure(shop, REFUSED, agent_id="helper")


def test_what_the_briefing_cut_short_is_continued_and_not_repeated(lore, shop):
    lore.remember(f"{REFUSED}. " + "It happens after every reboot of the laptop. " * 4 + "So run dbup.", cwd=shop)
    lore.configure("budgets.session_start = 340")
    briefing = lore.hook("SessionStart", shop)
    assert ("psql: error" in briefing, "dbup" in briefing) == (True, False)
    rest = lore.failure(shop, REFUSED)
    assert ("psql: error" in rest, "So run dbup." in rest) == (False, True)
    assert lore.failure(shop, REFUSED) == ""


def test_the_total_between_compactions_is_kept(lore, shop):
    lore.remember_all({"text": f"frob{n}nicator quux{n}ator " + "detail " * 150, "cwd": shop} for n in range(30))

    def ask(number):
        return lore.hook("UserPromptSubmit", shop, prompt=f"frob{number}nicator quux{number}ator")

    answers = [ask(number) for number in range(30)]
    assert max(map(len, answers)) <= 700
    assert 9_500 < sum(map(len, answers)) <= 10_000
    assert ask(29) == ""
    lore.configure("hooks.session_start = false")
    assert lore.hook("SessionStart", shop, source="compact") == ""
    assert ask(29)


def test_switches_silence_their_event_and_instructions_come_once(taught, shop):
    taught.configure("[hooks]\nsession_start = false\nsubagent = false\nprompt = false\nfailure = false")
    events = [("SessionStart", {}), ("SubagentStart", {"agent_id": "a"}), ("UserPromptSubmit", {"prompt": REFUSED})]
    assert [taught.hook(event, shop, **fields) for event, fields in events] + [taught.failure(shop, REFUSED)] == [
        ""
    ] * 4
    taught.configure('instructions.failure = "Quote the exit code."')
    assert "Quote the exit code." in taught.failure(shop, "Segmentation fault")
    assert taught.failure(shop, "Bus error") == ""


def test_every_injection_is_recorded_with_why_and_without_the_prompt(taught, shop):
    taught.hook("UserPromptSubmit", shop, prompt="Postgres refuses connections, says Zebedee")
    with contextlib.closing(sqlite3.connect(taught.home / "state/sessions.db")) as db:
        query = "SELECT event, memory, why FROM injections JOIN items ON injection = n"
        ((event, memory, why),) = until(lambda: db.execute(query).fetchall())
    assert (event, memory, "“Postgres”" in why) == ("prompt", taught.read("db", cwd=shop)["id"], True)
    assert b"zebede" not in taught.written_bytes().lower()


def test_what_a_hook_gave_up_on_does_not_count_as_shown(taught, shop):
    payload = json.dumps({"hook_event_name": "SessionStart", "session_id": "one", "cwd": str(shop)})
    assert taught.post("hook/claude", payload, {"Lore-Deadline": str(time.time() - 1)}) == (200, b"")
    assert DB_LESSON in taught.failure(shop, REFUSED)


def test_a_damaged_record_of_sessions_starts_afresh(taught, shop):
    taught.stop()
    (taught.home / "state/sessions.db").write_bytes(b"rubbish" * 1_000)
    taught.start()
    assert DB_LESSON in taught.hook("SessionStart", shop)
    assert taught.hook("SessionStart", shop) == ""


def fail_thrice(user, cwd, **fields):
    for number in range(3):
        user.failure(
            cwd, f"12:0{number}:59 worker 4{number}1 died in /tmp/run-{'xyz'[number]} at 0x7f3{number}aa10", **fields
        )


@pytest.mark.real_processes
def test_stop_asks_once_after_three_of_one_error_and_can_never_loop(lore, shop):
    for error in ("Bus error", "Bus error", "Segmentation fault", "Killed", "Aborted"):
        lore.failure(shop, error)
    assert lore.hook("Stop", shop) == ""
    fail_thrice(lore, shop)
    assert lore.hook("Stop", shop, stop_hook_active=True) == ""
    assert lore.hook("Stop", shop, agent_id="helper") == lore.hook("SubagentStop", shop) == ""
    assert "remember" in lore.hook("Stop", shop)
    lore.kill()
    lore.start()
    lore.hook("SessionStart", shop, source="compact")
    fail_thrice(lore, shop)
    assert lore.hook("Stop", shop) == ""


def test_stop_does_not_ask_a_session_that_saved_something_or_whose_subagent_struggled(lore, shop):
    fail_thrice(lore, shop)
    with Shim(lore, cwd=shop, env={"CLAUDE_CODE_SESSION_ID": "one"}) as shim:
        shim.call("remember", text=DB_LESSON)
    assert lore.hook("Stop", shop) == lore.failure(shop, REFUSED) == ""
    fail_thrice(lore, shop, session="two", agent_id="helper")
    for command in ("grep a", "grep b", "grep c"):
        lore.failure(shop, "", command, session="two")
    assert lore.hook("Stop", shop, "two") == ""


def test_stop_always_and_off(lore, shop):
    lore.configure('hooks.stop = "always"\ninstructions.stop = "Tag it retro."')
    assert lore.hook("Stop", shop, session=None) == ""
    assert "Tag it retro." in lore.hook("Stop", shop)
    assert lore.hook("Stop", shop) == ""
    lore.configure('hooks.stop = "off"')
    fail_thrice(lore, shop, session="two")
    assert lore.hook("Stop", shop, "two") == ""


def test_payloads_captured_from_claude_code_get_its_exact_format_or_nothing(lore):
    lore.remember("cat confg.txt fails: the greeting check reads config.txt")
    answered = set()
    for path in CAPTURED.glob("*.json"):
        payload = json.loads(path.read_text())
        fields = {name: value for name, value in payload.items() if name != "cwd"} | {"session_id": path.stem}
        if lore.hook(payload["hook_event_name"], payload["cwd"], **fields):
            answered.add(payload["hook_event_name"])
    assert answered == {"SessionStart", "SubagentStart", "UserPromptSubmit", "PostToolUseFailure"}


def test_a_malformed_or_oversize_payload_is_no_problem(taught, shop):
    for body in ("", "{", "[]", "null", "[" * 10_000, '{"hook_event_name": "Stop", "session_id": 7, "cwd": "x"}'):
        assert taught.post("hook/claude", body) == (200, b"")
    assert taught.hook("UserPromptSubmit", shop, prompt={"a": 1}, tool_input=[], transcript_path="\0\ud83d") == ""
    assert DB_LESSON in taught.failure(shop, "x " * 3_000_000 + f"\n{REFUSED} \ud83d")
    assert taught.rpc("status")["problems"] == []


def test_a_lesson_about_another_module_or_port_or_no_error_at_all_stays_away(taught, shop):
    taught.remember("ModuleNotFoundError: No module named 'shop' means that the venv is not active.", cwd=shop)
    assert taught.failure(shop, "ModuleNotFoundError: No module named 'yaml'") == ""
    assert taught.failure(shop, REFUSED.replace("5432", "9200")) == ""
    assert taught.failure(shop, "", "grep -r 'Postgres connection refused'") == ""
    assert "venv" in taught.failure(shop, "ModuleNotFoundError: No module named 'shop'")


def test_a_lesson_too_long_for_the_budget_says_where_the_rest_is(lore, shop):
    lore.remember(f"{REFUSED}. " + "It has a long story. " * 40, cwd=shop)
    assert "read has the rest" in lore.failure(shop, REFUSED)


def test_errors_on_other_files_or_with_other_statuses_are_not_the_same_error(lore, shop):
    for status in (401, 404, 500):
        lore.failure(shop, f"curl: (22) The requested URL returned error: {status}")
        lore.failure(shop, "File does not exist.", tool_name="Read", tool_input={"file_path": f"/{status}.py"})
    assert lore.hook("Stop", shop) == ""


@pytest.mark.parametrize(
    "switch", ["", "hooks.prompt", "hooks.failure", "hooks.session_start", "hooks.subagent", "hooks.rules"]
)
def test_a_preview_is_what_the_hook_says_whichever_hook_is_off(user, shop, switch):
    user.configure(f"{switch} = false" if switch else "")
    user.start()
    error = "ECONNREFUSED 127.0.0.1:5433 from the staging database"
    user.remember(f"{error} means that the tunnel is down", cwd=shop)
    user.remember("Keep every migration reversible.", kind="rule", evidence="The user said so.", always=True, cwd=shop)
    said = {
        "session_start": (user.hook("SessionStart", shop, "a"), {}),
        "prompt": (user.hook("UserPromptSubmit", shop, "b", prompt=error), {"prompt": error}),
        "failure": (user.failure(shop, error, session="c"), {"error": error}),
        "subagent": (user.hook("SubagentStart", shop, "d", agent_id="x"), {"subagent": True}),
    }
    for event, (text, fields) in said.items():
        assert user.rpc("context", cwd=shop, **fields)["text"] == text
        assert ("tunnel" in text) == (switch != f"hooks.{event}")
        assert ("reversible" in text) == (switch != "hooks.rules" and event != "failure")
    # An agent that asks is not previewing a hook.
    assert "tunnel" in user.rpc("context", cwd=shop, caller="host=claude")["text"]
