"""Hosts' own memory files become memories, and stay in step."""

import json
import re

import pytest

from tests.support.secrets import GITHUB_TOKEN
from tests.support.transcripts import HISTORY, Claude, append, slug
from tests.support.user import until

ADDRESS = "repo::acme/shop::claude/config"
NOTE = (HISTORY / "claude-memory.md").read_text()


@pytest.fixture
def folder(user, shop):
    return user.folder / ".claude/projects" / slug(shop) / "memory"


def live(user):
    user.rpc("wait")
    return {f"{item['scope']}::{item['key']}": item for item in user.rpc("list", scope="*")["items"]}


def test_a_file_is_mirrored_through_edits_saves_by_rename_deletion_and_return(user, shop, folder):
    file = append(folder / "config.md", NOTE)
    append(folder / "MEMORY.md", "# Index\n- [Config file](config.md) - where the greeting is set\n")
    user.start()
    ((address, memory),) = live(user).items()
    assert (address, memory["store"], memory["provenance"]["file"]) == (ADDRESS, "device", str(file))
    assert (memory["title"], memory["text"]) == ("The config lives in config.txt", "The greeting is set in config.txt.")

    append(folder / "config.md.tmp", NOTE.replace("is set in", "has moved out of")).replace(file)
    until(lambda: user.found("moved", cwd=shop))
    file.unlink()
    until(lambda: user.read(memory["id"])["status"] == "archived")
    append(file, NOTE)
    assert [live(user)[ADDRESS][name] for name in ("id", "text", "recurrences")] == [memory["id"], memory["text"], 1]
    revisions = live(user)[ADDRESS]["revisions"]
    file.touch()
    assert (live(user)[ADDRESS]["revisions"], file.read_text()) == (revisions, NOTE)


def test_it_is_injected_into_every_host_but_the_one_that_loads_it(lore, shop, folder):
    append(folder / "config.md", NOTE)
    live(lore)
    prompt = {"prompt": "Where is the greeting set in config.txt?"}
    assert lore.hook("SessionStart", shop) == lore.hook("UserPromptSubmit", shop, **prompt) == ""
    for event in ("SessionStart", "UserPromptSubmit"):
        payload = {"hook_event_name": event, "cwd": str(shop), "session_id": event} | prompt
        assert b"The greeting is set" in lore.post("hook/codex", json.dumps(payload))[1]
    assert lore.found("greeting", cwd=shop, caller="host=claude") == ["claude/config"]


@pytest.mark.parametrize(
    ("data", "title"),
    [
        (b"---\r\nDescription: Fix: retry\r\n---\r\nUse a queue\r\n", "Fix: retry"),
        ("---\ndescription: no\n---\nUse a queue".encode("utf-16"), "no"),
        ("---\n---\nUse a queue <private>of mine</private>".encode("utf-8-sig"), "Use a queue"),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_memory(lore, folder, data, title):
    append(folder / "config.md", data)
    assert [live(lore)[ADDRESS][name] for name in ("title", "text")] == [title, "Use a queue"]


def test_a_file_that_is_no_text_is_named_and_the_others_are_masked_and_mirrored(lore, folder):
    append(folder / "latin.md", "café".encode("latin-1"))
    append(folder / "config.md", f"---\ndescription: never closed\nThe token is {GITHUB_TOKEN}")
    assert live(lore)[ADDRESS]["text"].endswith("[masked:github-token]")
    (problem,) = lore.rpc("status")["problems"]
    assert ("latin.md" in problem, "UTF-8" in problem) == (True, True)


def test_what_a_person_has_archived_or_rewritten_is_left_so(lore, folder):
    files = [append(folder / f"{name}.md", f"About {name}") for name in ("one", "two")]
    live(lore)
    lore.rpc("revise", id="repo::acme/shop::claude/one", action="archive")
    lore.rpc("revise", id="repo::acme/shop::claude/two", text="In my own words")
    files[0].touch()
    files[1].unlink()
    assert [memory["text"] for memory in live(lore).values()] == ["In my own words"]


def test_two_folders_with_one_slug_are_told_apart_by_a_transcript_and_an_excluded_one_is_left_out(lore):
    nested, _ = lore.repository("a/b", "git@github.com:acme/nested.git"), lore.repository("a-b")
    append(lore.folder / ".claude/projects" / slug(nested) / "memory/note.md", "Whose is this?")
    assert live(lore) == {}
    lore.configure('exclude = ["~/a"]')
    Claude(lore, nested).say("Hello")
    assert live(lore) == {}
    lore.configure("")
    assert list(live(lore)) == ["repo::acme/nested::claude/note"]


def test_a_moved_memory_folder_is_followed(user):
    append(user.folder / ".claude/settings.json", '{"autoMemoryDirectory": "~/vault"}')
    append(user.folder / "vault/habit.md", "Prefers tabs")
    user.start()
    assert list(live(user)) == ["global::claude/habit"]


def test_codexs_sections_are_memories_in_the_scopes_that_they_name(lore, shop):
    group = f"# Task Group: Shop release\napplies_to: cwd={shop}; reuse_rule=always\n\n## Task 1\nTag first.\n"
    file = append(lore.folder / ".codex/memories/MEMORY.md", f"{group}# Task Group: Habits\nLikes tabs.\n")
    append(file.with_name("memory_summary.md"), "v1\n## User Profile\nWrites Go.\n## What's in Memory\nShop release\n")
    append(file.with_name("raw_memories.md"), "Notes for later")
    kept = {"repo::acme/shop::codex/MEMORY/shop-release", "global::codex/memory_summary/user-profile"}
    assert live(lore).keys() == kept | {"global::codex/MEMORY/habits"}
    file.write_text(group)
    assert {address: memory["revisions"] for address, memory in live(lore).items()} == dict.fromkeys(kept, 1)


def test_two_clones_keep_their_own_files_of_one_name(lore, folder):
    append(folder / "notes.md", "From the first clone")
    live(lore)
    clone = lore.repository("clone", "git@github.com:acme/shop.git")
    second = append(lore.folder / ".claude/projects" / slug(clone) / "memory/notes.md", "From the second clone")
    assert len(live(lore)) == 2
    second.unlink()
    assert [memory["text"] for memory in live(lore).values()] == ["From the first clone"]


def test_a_note_that_also_covers_an_excluded_folder_leaves_no_trace(lore, shop):
    lore.configure('exclude = ["~/clients"]')
    client = lore.repository("clients/acme")
    append(lore.folder / ".codex/memories/MEMORY.md", f"# Both\napplies_to: cwd={shop} and cwd={client}\nText")
    append(lore.folder / ".claude/projects" / slug(client) / "memory/merger.md", "Text")
    assert (live(lore), b"merger" in lore.written_bytes()) == ({}, False)


def test_a_file_from_a_session_with_the_mode_off_is_left_out(lore, shop, folder):
    lore.hook("SessionStart", shop, re.search(r"originSessionId: (.*)", NOTE)[1], caller="LORE_MODE=off")
    append(folder / "config.md", NOTE)
    assert live(lore) == {}
