"""`lorectl import HOST` and `import conversation`."""

import contextlib
import importlib
import json
import sqlite3
import sys

import pytest

from tests.support.terminal import in_terminal
from tests.support.transcripts import HISTORY, THEIR_FOLDER, Claude, Codex, Cursor, Opencode, append, said

SAID = {"user": "Run the check and fix the greeting.", "assistant": "Fixed the greeting in config.txt."}


def database(path, script):
    path.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.executescript(script)


@pytest.mark.parametrize("host", ["claude", "codex", "cursor", "opencode"])
def test_of_a_hosts_own_transcript_only_what_was_said_is_taken(user, shop, host):
    text = next(HISTORY.glob(f"{host}.*")).read_text().replace(THEIR_FOLDER, str(shop))
    if host == "opencode":
        database(user.folder / ".local/share/opencode/opencode.db", text)
    else:
        path = {"claude": Claude, "codex": Codex, "cursor": Cursor}[host](user, shop).path
        path.unlink(missing_ok=True)
        append(path, text)
    reply = user.json("import", host)
    assert [reply[name] for name in ("transcripts", "imported", "skipped", "errors")] == [1, 2, 0, []]
    hits = user.rpc("recall", query="greeting", cwd=shop)["hits"]
    assert {hit["title"].split()[0]: hit["snippet"] for hit in hits} == SAID
    assert host == "cursor" or all(hit["updated"].startswith("2026-12-25T05:") for hit in hits)
    assert b"MK_" not in user.written_bytes()


def test_codexs_older_archived_and_compressed_rollouts_are_imported(user, shop):
    zstd = importlib.import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
    older = Codex(user, shop)
    append(older.path, older.event("event_msg", type="user_message", message="An older heron"))
    archived = Codex(user, shop).say("An archived heron")
    append(user.folder / ".codex/archived_sessions/rollout.jsonl.zst", zstd.compress(archived.path.read_bytes()))
    archived.path.unlink()
    append(user.folder / ".codex/history.jsonl", '{"text": "no transcript"}\n')
    append(user.folder / ".codex/sessions/broken.jsonl.zst", "not compressed")
    reply = user.json("import", "codex", user.folder / ".codex", code=1)
    assert (reply["imported"], reply["skipped"], ["broken.jsonl.zst" in error for error in reply["errors"]]) == (
        2,
        0,
        [True],
    )
    assert sorted(said(user, "heron", cwd=shop)) == ["An archived heron", "An older heron"]


@pytest.mark.parametrize("listed_in", ["the workspace", "a global value", "a global table"])
def test_cursors_editor_chats_are_imported_unless_they_have_a_transcript(user, shop, listed_in):
    def rows(table, values):
        inserts = (f"INSERT INTO {table} VALUES ('{key}', '{json.dumps(value)}');" for key, value in values.items())
        return f"CREATE TABLE {table} (key TEXT UNIQUE, value BLOB); {' '.join(inserts)}"

    editor = user.folder / ".config/Cursor/User"
    homes = {"c1": "w", "c2": "w", "c3": "another"}
    headers = [{"composerId": name, "workspaceIdentifier": {"id": home}} for name, home in homes.items()]
    chats = {"allComposers": headers[:2]} if listed_in == "the workspace" else {"selectedComposerIds": ["c2"]}
    database(editor / "workspaceStorage/w/state.vscdb", rows("ItemTable", {"composer.composerData": chats}))
    lists = {
        "a global value": rows("ItemTable", {"composer.composerHeaders": {"allComposers": headers}}),
        "a global table": "CREATE TABLE composerHeaders (composerId, workspaceId, isSubagent);"
        + "".join(f"INSERT INTO composerHeaders VALUES ('{name}', '{home}', 0);" for name, home in homes.items()),
    }
    append(editor / "workspaceStorage/w/workspace.json", json.dumps({"folder": shop.as_uri()}))
    chat = {"createdAt": 1_700_000_000_000, "fullConversationHeadersOnly": [{"bubbleId": "b"}]}
    stored = {f"composerData:{name}": chat for name in homes}
    stored |= {f"bubbleId:{name}:b": {"type": 1, "text": f"Egret in chat {name}"} for name in homes}
    database(editor / "globalStorage/state.vscdb", rows("cursorDiskKV", stored) + lists.get(listed_in, ""))
    Cursor(user, shop, "c2").say("Egret in a transcript")
    user.ctl("import", "cursor")
    assert sorted(said(user, "egret", cwd=shop)) == ["Egret in a transcript", "Egret in chat c1"]
    assert said(user, "egret", until="2024-01-01") == ["Egret in chat c1"]


@pytest.mark.parametrize("writer", [Claude, Opencode])
def test_a_history_larger_than_a_batch_is_imported_whole(user, shop, writer):
    transcript = writer(user, shop)
    for number in range(60):
        transcript.say(f"Turn{number} " + "word " * 3_000)
    assert user.json("import", writer.__name__.lower())["imported"] == 60
    assert all(said(user, f"Turn{number}") for number in (0, 30, 59))


def test_an_import_goes_on_from_where_its_caller_says(lore, shop):
    lore.configure("sessions.record = false")
    paths = [Claude(lore, shop, name).say(f"Ibis {name}").path for name in "abc"]
    lore.rpc("wait")
    lore.configure("")
    step = lore.rpc("import_history", host="claude", at={"path": bytes(paths[1]).hex(), "bookmark": {}})
    assert (step["imported"], step["next"], step["done_bytes"]) == (2, None, step["total_bytes"])
    assert sorted(said(lore, "ibis")) == ["Ibis b", "Ibis c"]


def test_init_offers_the_import_and_yes_alone_never_does_it(new_user):
    for name in ("hurried", "asked"):
        user = new_user(name)
        Claude(user, user.repository("shop")).say("An old remark on storks")
        if name == "hurried":
            assert "lorectl import claude" in in_terminal(user, "init", "--yes", "--no-service")
        else:
            answers = {"without asking each time?": "y", "Make these changes?": "y", "Import them?": "y"}
            screen = in_terminal(user, "init", "--no-service", answers=answers)
            assert all(text in screen for text in ("your prompts", "Importing from claude", "Imported 1 turn"))
        assert len(said(user, "storks")) == (name == "asked")


def test_a_missing_history_is_explained_and_an_agent_may_not_import(user):
    assert "give their folder" in user.ctl("import", "codex").stdout
    assert "no file or folder" in user.ctl("import", "codex", "nowhere", code=1).stderr
    assert "Only a person" in user.ctl("import", "codex", code=1, env={"CLAUDECODE": "1"}).stderr


TURNS = [
    {
        "session": "s:1",
        "id": "D1:1",
        "speaker": "Speaker A",
        "time": "2023-05-08T13:56:00Z",
        "text": "I adopted a ferret",
    },
    {"session": 2, "id": 7, "speaker": "Zoë", "time": "2023-06-01T00:00:00Z", "text": "Ferrets\u2028sleep a lot"},
]


def lines(turns):
    return "".join(json.dumps(turn, ensure_ascii=False) + "\n" for turn in turns)


@pytest.mark.parametrize(
    "data",
    [
        lines(TURNS).encode(),
        lines(TURNS).replace("\n", "\r\n\r\n").encode("utf-8-sig"),
        lines({name.title(): value for name, value in turn.items()} for turn in TURNS).rstrip().encode("utf-16"),
        json.dumps(
            [TURNS[0] | {"time": 1683554160, "mood": "fine"}, TURNS[1] | {"time": "1 June 2023"}], indent=2
        ).encode(),
    ],
    ids=["plain", "windows", "utf-16 with other case", "a document with other dates"],
)
def test_a_conversation_is_findable_at_once_and_imported_once(user, data):
    file = append(user.folder / "talk.jsonl", data)
    arguments = ("import", "conversation", file, "--scope", "project::talk")
    assert user.json(*arguments) == {"imported": 2, "unchanged": 0, "errors": []}
    hits = user.rpc("recall", query="ferret", scope="project::talk")["hits"]
    assert {(hit["source"], hit["title"], hit["updated"]) for hit in hits} == {
        (f"{file}#{turn['id']}", turn["speaker"], turn["time"]) for turn in TURNS
    }
    assert said(user, "Zoe") == ["Ferrets sleep a lot"]
    assert user.json(*arguments)["unchanged"] == 2


def test_bad_lines_of_a_conversation_are_named_and_alike_numbering_loses_no_turn(user):
    bad = lines([TURNS[0], TURNS[1] | {"time": "01/02/2023"}, {"text": "alone"}]) + "{\n"
    done = user.ctl("import", "conversation", "-", stdin=bad, code=1)
    assert all(text in done.stderr for text in ("line 2: Cannot read '01/02/2023'", "line 3: `session`", "line 4"))
    user.ctl("import", "conversation", "-", stdin=lines([TURNS[0] | {"text": "Another file's ferret"}]))
    assert len(said(user, "ferret")) == 2


def test_a_last_row_without_its_newline_is_imported_and_another_hosts_file_is_refused(user, shop):
    file = append(user.folder / "copy.jsonl", Claude(user, shop).row("The last word").rstrip())
    assert user.json("import", "claude", file)["imported"] == 1
    assert "another host's" in user.ctl("import", "codex", file, code=1).stderr
