"""Only what the user typed counts as the user's words: in every host's transcripts, and in the prompt hook."""

import json
import random
import sys
import time
from datetime import UTC, datetime, timedelta

import pytest

from lored.hosts import HOSTS
from lored.hosts.user_words import typed_by_user
from tests.support.transcripts import WRITERS, Claude, Codex, append, said

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

REQUEST = "Make the parcel list sortable"
RULE = "Never touch the walrus folder."
PREAMBLE = f"<harbour_briefing>\nYou run inside Harbour.\n{RULE}\n</harbour_briefing>"
NOTIFICATION = "<task-notification>\n<summary>The nightly walrus export has ended</summary>\n</task-notification>"
TEAMMATE = f'<teammate-message teammate_id="checker">\n{RULE}\n</teammate-message>'
EDITOR = f"# Context from my IDE setup:\n\n## Active selection of the file:\n{RULE}\n\n## My request for Codex:\n"

WRAPPED = [
    f"{PREAMBLE}\n\n{REQUEST}",
    f"{PREAMBLE}{REQUEST}",
    f"{REQUEST}\r\n\r\n{PREAMBLE}\r\n",
    f'<dock-state id="4"/>\n<Dock-Notes>{RULE}</Dock-Notes>{PREAMBLE}\n{REQUEST}\n{PREAMBLE}',
    f"<open-file>\nThe file has this:\n<div>{RULE}</div>\n</open-file>\n{REQUEST}",
    f"<dock_notes>\n<dock_notes>Inner</dock_notes>\n{RULE}\n</dock_notes>\n{REQUEST}",
    f"<ide_selection>It has <ide_selection> and <private> in it</ide_selection>{REQUEST}",
    f"{REQUEST}<system-reminder>{RULE}</system-reminder>",
    f"{PREAMBLE}\n<USER_REQUEST>\n{REQUEST}\n</USER_REQUEST>",
    f"{NOTIFICATION}\nFull transcript available at: /tmp/a b.output\n\n{REQUEST}",
    f"{EDITOR}{REQUEST}\n",
    f"{PREAMBLE}\n{EDITOR}{RULE}\n## My request for Codex:\n{REQUEST}",
    f"# Files mentioned by the user:\n\n## a.png: /tmp/a.png\n\n## My request:\n{REQUEST}",
]
NOT_THE_USERS = [
    PREAMBLE,
    f"{TEAMMATE}\n\n{TEAMMATE}",
    f"<teammate-message>\n<user_query>{RULE}</user_query>\n</teammate-message>",
    f"{NOTIFICATION}\nRead the output file to retrieve the result: /tmp/b1.output",
    f"[SYSTEM NOTIFICATION - NOT USER INPUT]\nA task has ended.\n\n{NOTIFICATION}",
    f"Another Claude session sent a message:\n<cross-session-message>{RULE}</cross-session-message>\nWeigh it.",
    f"Operation stopped by hook: {RULE}",
    f"<system-reminder>Hello</system-reminder>\nStop hook feedback:\n{RULE}",
    "[Request interrupted by user for tool use]",
    "<command-name>/exit</command-name>\n   <command-message>exit</command-message>\n   <command-args></command-args>",
    "<bash-stdout><div>walrus</div></bash-stdout><bash-stderr></bash-stderr>",
    "<lore-request>Save what you learned.</lore-request>",
    EDITOR,
]
ALL_THE_USERS = [
    "<div>\n<nav-bar>Home</nav-bar>\n</div>\nCentre it",
    "<ParcelList sortable />\nWhy is it empty?",
    "<max_size>10</max_size> is too low",
    "<parcel-card> is blank\n<parcel-card>Hello</parcel-card>",
    "<parcel-card>Hello</parcel-card>\nWhy is parcel-card blank?",
    '<parcel-card :item="parcel">Hello</parcel-card>\nWhy is it blank?',
    "Centre it\n<parcel-card>\n  <span>Hello</span>\n</parcel-card>",
    "Add this to the manifest:\n\n<intent-filter>\n<action/>\n</intent-filter>",
    "I have\n<retry_policy>\nnone\n</retry_policy>\nin the file",
    "```xml\n<retry_policy>none</retry_policy>\n```",
    "Strip `<system-reminder>` up to `</system-reminder>` from the log",
    "My template is\n<user_query>\n{question}\n</user_query>\nShorten it",
    '<pasted_content id="1">\nA long text\n</pasted_content id="1">',
    "<private>The gate code</private>\nOpen it",
    "Stop hook is too slow. Why?",
    "# Background\nThe list is slow.\n## My request:\nFix it",
    "Implement the following plan:\n1. Sort\n2. Test",
]


@pytest.mark.parametrize("message", WRAPPED)
def test_what_a_program_put_around_a_request_is_removed(message):
    assert typed_by_user(message) == REQUEST


@pytest.mark.parametrize("message", NOT_THE_USERS)
def test_a_message_from_a_program_has_no_words_of_the_user(message):
    assert typed_by_user(message) == ""


@pytest.mark.parametrize("message", ALL_THE_USERS)
def test_markup_that_the_user_pastes_or_talks_about_stays(message):
    assert typed_by_user(message) == message


def test_any_launchers_blocks_come_off_any_prompt():
    chance = random.Random(1)

    def blocks():
        for _ in range(chance.randrange(3)):
            name = chance.choice("-_").join("".join(chance.choices("abcXYZ", k=4)) for _ in range(2))
            attributes = chance.choice(["", ' from="dock"', "\n  version=2"])
            body = chance.choice([RULE, "a < b", "See <b>this</b>", TEAMMATE, f"<{name}>Inner</{name}>", EDITOR, ""])
            yield f"<{name}{attributes}>\n{body}\n</{name}>"

    for _ in range(2_000):
        words = f"{REQUEST}\n{chance.choice(ALL_THE_USERS)}\nThanks"
        message = chance.choice(["\n", "\n\n", " \r\n  "]).join([*blocks(), words, *blocks()])
        assert typed_by_user(message) == words, message


def test_no_jumble_of_tags_breaks_the_parser_or_gains_a_word():
    chance = random.Random(2)
    names = ["a-b", "a_b", "system-reminder", "task-notification", "user_query", "private"]
    pieces = [form.format(name) for name in names for form in ("<{}>", "</{}>", "<{}/>", "<{} ")]
    pieces += ["\n", "\n", "\n", " ", "`", ":", ">", "İ", "\ud83d", EDITOR]
    for _ in range(5_000):
        message = "".join(chance.choices(pieces, k=chance.randrange(20)))
        remaining = iter(message)
        assert all(character in remaining for character in typed_by_user(message)), message


@pytest.mark.parametrize(
    ("start", "repeated"),
    [
        *(("", piece) for piece in ("<a-b>", "<a-b>x</a-b>\n", "<a-b ", "<a-", "<", "\n<ide_x>", "<private ")),
        ("<command-name>", "<command-args>"),
        ("<a-b>x</a-b>", " "),
        (NOTIFICATION, "\n"),
        (EDITOR, "## My request:\n"),
        ("", f"<a-b {'[ ' * 490}>x</a-b>\n"),
        ("", f"<a-b {'[' * 490}{'a' * 490}>x</a-b>\n"),
    ],
    ids=lambda text: text[:16],
)
def test_a_hostile_prompt_takes_little_time(start, repeated):
    message = f"{start}{repeated * (1_000_000 // len(repeated))}."
    began = time.process_time()
    typed_by_user(message)
    assert time.process_time() - began < 2


def briefing(user, folder):
    user.rpc("wait")
    return user.hook("UserPromptSubmit", folder, "next", prompt="Continue")


@pytest.mark.parametrize("host", WRITERS)
def test_passages_hand_offs_and_proposed_rules_have_only_the_users_words(lore, shop, host):
    session = WRITERS[host](lore, shop).say(f"{PREAMBLE}\n{EDITOR}{REQUEST}")
    if host == "cursor":
        edit = {"type": "tool_use", "name": "Write", "input": {"path": "list.py"}}
        append(session.path, json.dumps({"role": "assistant", "message": {"content": [edit]}}) + "\n")
    else:
        session.edited("list.py")
    for message in (TEAMMATE, NOTIFICATION, f"Stop hook feedback:\n{RULE}"):
        session.say(message)
    session.say("Sorted.", "assistant")
    assert f"Request: {REQUEST}" in briefing(lore, shop)
    assert REQUEST in said(lore, "parcel")
    assert b"walrus" not in lore.written_bytes()


def test_a_message_that_claude_code_attributes_to_another_sender_is_left_out(lore, shop):
    Claude(lore, shop).say(RULE, origin={"kind": "peer"}).say(REQUEST, origin={"kind": "human"})
    lore.rpc("wait")
    assert (said(lore, "parcel"), said(lore, "walrus")) == ([REQUEST], [])


def test_an_approved_plan_can_be_found_but_gives_no_rule(lore, shop):
    ending = "If you need specific details from before exiting plan mode, see /tmp/old.jsonl"
    Claude(lore, shop).say(f"Implement the following plan:\n\n# Plan: Sort parcels\n\n{RULE}\n\n{ending}").edited("a")
    assert "Request: Implement the following plan: Sort parcels" in briefing(lore, shop)
    assert RULE in said(lore, "walrus")[0]
    assert "walrus" not in lore.ctl("review").stdout
    Claude(lore, shop).say(RULE)
    lore.rpc("wait")
    assert "walrus" in lore.ctl("review").stdout


@pytest.mark.parametrize(
    "message",
    [
        f"{PREAMBLE}\n<private>okapi</private>{REQUEST}",
        f"<my_notes>\n<private>\n</my_notes>\nokapi</private>{REQUEST}",
        f"{REQUEST}\n<private>\n<my_notes>\nokapi\n</my_notes>",
        f"# Notes:\n<private><private>\n## My request:\n</private>okapi</private>{REQUEST}",
    ],
)
def test_a_private_span_holds_wherever_the_prompt_is_cut(lore, shop, message):
    Claude(lore, shop).say(message)
    lore.rpc("wait")
    assert (said(lore, "parcel"), b"okapi" in lore.written_bytes()) == ([REQUEST], False)


@pytest.mark.parametrize("host", HOSTS)
def test_each_hosts_prompt_event_has_only_the_users_words(host):
    name = {"cursor": "beforeSubmitPrompt", "gemini": "BeforeAgent"}.get(host, "UserPromptSubmit")
    prompts = (f"{PREAMBLE}\n{REQUEST}", NOTIFICATION)
    events = [HOSTS[host].parse({"hook_event_name": name, "prompt": prompt}) for prompt in prompts]
    # Qwen Code's hook also fires after every tool, so a prompt without the user's words is no event there.
    wordless = None if host == "qwen" else ("notification", "")
    assert [event and (event.kind, event.text) for event in events] == [("prompt", REQUEST), wordless]


def test_recall_goes_by_the_users_words(lore, shop):
    lore.remember("The nightly walrus export hangs while the tide lock is held; run make unlock-tide")
    topic = "The nightly walrus export hangs on the tide lock"
    block = f"<job-report>\n{topic}\n</job-report>"
    assert lore.hook("UserPromptSubmit", shop, prompt=block) == ""
    assert lore.hook("UserPromptSubmit", shop, prompt=f"{block}\n{REQUEST}") == ""
    assert "unlock-tide" in lore.hook("UserPromptSubmit", shop, prompt=f"{PREAMBLE}\n{topic}")


def test_a_notification_is_not_the_first_prompt_which_brings_the_hand_off(lore, shop):
    Claude(lore, shop).say(REQUEST).edited("list.py").say("Half done.", "assistant")
    lore.rpc("wait")
    assert lore.hook("UserPromptSubmit", shop, prompt=NOTIFICATION) == ""
    assert REQUEST in lore.hook("UserPromptSubmit", shop, prompt="Carry on")


def test_an_answer_that_was_put_off_is_delivered_at_a_notification(lore, shop):
    lore.remember("Parcels are weighed in grams")
    session = {"conversation_id": "one", "workspace_roots": [str(shop)]}
    headers = {"Lore-Deadline": str(time.time() + 60)}
    lore.post("hook/cursor", json.dumps(session | {"hook_event_name": "preCompact"}), headers)
    notification = session | {"hook_event_name": "beforeSubmitPrompt", "prompt": NOTIFICATION}
    answer = json.loads(lore.post("hook/cursor", json.dumps(notification), headers)[1])
    assert answer["continue"] is True
    assert "grams" in answer["additional_context"]


LAST_MONTH = datetime.now(UTC) - timedelta(days=30)


def days_of(user, query):
    user.rpc("wait")
    hits = user.rpc("recall", query=query, kind="passage", scope="*")["hits"]
    return {hit["updated"][:10] for hit in hits if query in hit["snippet"]}


@pytest.mark.parametrize("original", ["in place", "renamed", "compressed", "damaged", "deleted"])
def test_what_a_codex_fork_replays_keeps_its_date(lore, shop, original):
    parent = Codex(lore, shop)
    rows = [json.loads(parent.path.read_text()), json.loads(parent.row("The tapir is on port 5433", "assistant"))]

    def dated(row, moment):
        return json.dumps(row | {"timestamp": moment.isoformat()}) + "\n"

    append(parent.path, dated(rows[1], LAST_MONTH))
    lore.rpc("wait")
    if original == "renamed":
        parent.path.rename(parent.path.with_name("kept.jsonl"))
    elif original != "in place":
        if original != "deleted":
            packed = zstd.compress(parent.path.read_bytes()) if original == "compressed" else b"Not an archive"
            append(lore.folder / ".codex/archived_sessions" / f"{parent.path.name}.zst", packed)
        parent.path.unlink()
    fork, now = Codex(lore, shop, forked_from_id=parent.session), datetime.now(UTC)
    # Without the original, only a pause shows where the replay ends.
    pause = timedelta(seconds=3 if original in ("damaged", "deleted") else 0)
    append(fork.path, "".join(dated(row, now) for row in rows) + dated(json.loads(fork.row(REQUEST)), now + pause))
    assert days_of(lore, "tapir") == {LAST_MONTH.date().isoformat()}
    assert REQUEST in said(lore, "parcel")


def test_what_a_claude_code_fork_replays_keeps_its_date(lore, shop):
    parent = Claude(lore, shop).say("The tapir is on port 5433", "assistant", timestamp=LAST_MONTH.isoformat())
    fork = Claude(lore, shop)
    append(fork.path, parent.path.read_text().replace(parent.session, fork.session))
    fork.say(REQUEST)
    assert days_of(lore, "tapir") == {LAST_MONTH.date().isoformat()}
    assert REQUEST in said(lore, "parcel")
