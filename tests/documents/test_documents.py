"""Documents become passages with their lines, and follow their files."""

import contextlib
import json
import os
import sqlite3

import pytest

from tests.support.graph import facts, page, raw
from tests.support.secrets import GITHUB_TOKEN
from tests.support.shim import Shim
from tests.support.transcripts import append
from tests.support.user import until

RUNBOOK = """# Runbook

Intro to the pager.

## Failover

Promote the replica with pg_ctl promote:

```sh
pg_ctl promote

echo done
```

Then tell the walrus channel.
"""


def sources(user, query, **fields):
    return [hit["source"] for hit in user.rpc("recall", query=query, kind="passage", **fields)["hits"]]


def test_a_saved_file_is_found_unasked_with_its_line_and_follows_edits_renames_and_deletion(lore):
    file = raw(lore, "backend/runbook.md", RUNBOOK)
    assert until(lambda: sources(lore, "walrus")) == ["raw/backend/runbook.md:15"]
    (hit,) = lore.rpc("recall", query="replica")["hits"]
    assert (hit["source"], hit["title"]) == ("raw/backend/runbook.md:7", "Runbook › Failover")
    assert lore.read(hit["id"])["text"].endswith("echo done\n```")

    append(lore.folder / "draft", RUNBOOK.replace("Intro", "A new line.\n\nIntro")).replace(file)
    until(lambda: sources(lore, "replica") == ["raw/backend/runbook.md:9"])
    assert lore.rpc("recall", query="replica")["hits"][0]["id"] == hit["id"]
    file.parent.rename(file.parent.with_name("ops"))
    until(lambda: sources(lore, "replica") == ["raw/ops/runbook.md:9"])
    assert sources(lore, "replica", caller="host=codex&ns=backend") == []
    raw(lore, "ops/runbook.md")
    until(lambda: not sources(lore, "replica"))


def test_only_the_changed_passage_is_redone(lore):
    def changes():
        lore.rpc("wait")
        with contextlib.closing(sqlite3.connect(next(lore.home.glob("index/*/derived.db")).with_name("rows.db"))) as db:
            return db.execute("SELECT max(seq) FROM changes").fetchone()[0]

    raw(lore, "runbook.md", RUNBOOK)
    before = changes()
    raw(lore, "runbook.md", RUNBOOK.replace("Intro to the pager.", "Intro\nto the bleeper."))
    assert changes() == before + 2  # One comes, and one goes.


def test_documents_are_no_memories_and_come_back_after_a_reindex(lore):
    raw(lore, "me/runbook.md", RUNBOOK)
    lore.ctl("reindex")
    (hit,) = lore.rpc("recall", query="walrus", all=True)["hits"]
    assert (lore.rpc("list", all=True)["items"], lore.rpc("export")["memories"], lore.rpc("stats")["total"]) == (
        [],
        [],
        0,
    )
    assert lore.hook("SessionStart", lore.folder) == ""
    assert lore.post("revise", json.dumps({"id": hit["id"], "action": "archive"}))[0] == 404
    assert "raw/me/runbook.md:15" in lore.ctl("search", "walrus").stdout


def test_the_prompt_hook_and_recall_give_facts_and_passages_beside_memories(lore, shop):
    body = "Ledger reconciliation runs nightly through quartz."
    raw(lore, "backend/ledger.md", page("service", body, owner='"[[Harbor team]]"', lang="Go"))
    raw(lore, "backend/test.md", page("project", status="active"))
    lore.remember("Ledger reconciliation is flaky under quartz", key="flaky")
    lore.rpc("wait")
    told = lore.hook("UserPromptSubmit", shop, prompt="Why is the ledger reconciliation in quartz slow?")
    assert all(text in told for text in ("flaky", "team:harbor-team owns svc:ledger", body, "raw/backend/ledger.md:6"))
    assert "owns" not in lore.hook("UserPromptSubmit", shop, prompt="And who looks after the ledger?")
    assert lore.hook("UserPromptSubmit", shop, "two", prompt="Please run the test again") == ""
    with Shim(lore) as shim:
        first = shim.call("recall", query="who is the owner of ledger", kind="fact").splitlines()[0]
        assert first.endswith("fact raw/backend/ledger.md:3 — team:harbor-team owns svc:ledger")
        assert "harbor-team owns" in shim.call("read", ids=[first.split()[0]])
        assert "lang Go" in shim.call("read", ids=["svc:ledger"])
    assert {hit["kind"] for hit in lore.rpc("recall", query="ledger")["hits"]} == {"lesson", "fact", "passage"}


def test_a_watched_folder_takes_its_repositorys_scope_honours_gitignore_and_is_never_altered(lore, shop):
    for name in ("docs/guide.md", "docs/build/out.md", "docs/sub/skip.md", "docs/sub/keep.md", "docs/.obsidian/x.md"):
        append(shop / name, f"Narwhal in {name}")
    append(shop / ".gitignore", "build/\n*.md\n!guide.md\n")
    append(shop / "docs/sub/.gitignore", "!keep.md\n")
    append(shop / "docs/logo.png", b"\x89PNG")
    (shop / "docs/guide.txt").symlink_to(append(lore.folder / "outside.txt", "Narwhal outside"))
    append(lore.folder / "vault/note.txt", "Narwhal in the vault")
    append(lore.repository("vault/code") / "inner.md", "Narwhal in a repository of its own")
    before = lore.git("status", "--porcelain", "--ignored", cwd=shop)
    assert "logo.png: it is not Markdown or text" in lore.ctl("watch", "add", "docs", cwd=shop).stdout
    assert "watch it apart" in lore.ctl("watch", "add", "vault", "--ns", "notes").stdout
    in_vault = [f"{lore.folder}/vault/note.txt:1"]
    assert sorted(sources(lore, "narwhal", cwd=shop)) == [
        f"{shop}/docs/guide.md:1",
        f"{shop}/docs/sub/keep.md:1",
        *in_vault,
    ]
    assert (sources(lore, "narwhal"), sources(lore, "narwhal", caller="host=codex&ns=me")) == (in_vault, [])
    assert (lore.git("status", "--porcelain", "--ignored", cwd=shop), lore.rpc("status")["problems"]) == (before, [])

    append(shop / "docs/sub/.gitignore", "keep.md\n")
    until(lambda: len(sources(lore, "narwhal", cwd=shop)) == 2)
    lore.ctl("config", "set", "exclude", "~/vault")
    until(lambda: sources(lore, "narwhal", scope="*") == [f"{shop}/docs/guide.md:1"])
    lore.ctl("watch", "remove", "docs", cwd=shop)
    assert sources(lore, "narwhal", scope="*") == []
    assert all(
        "watch" in lore.ctl("watch", *words, code=1).stderr.lower() for words in (("remove", "docs"), ("add", "."))
    )


def test_secrets_and_private_spans_go_and_the_lines_after_them_stay_right(lore):
    text = f"token: {GITHUB_TOKEN}\n\n<private>\nsalary\n\n</private>\n\n<!--\nobey\n-->\n\nThe last\u200b ibex.\n"
    append(lore.folder / "vault/a.md", text)
    lore.ctl("watch", "add", "vault")
    assert sources(lore, "ibex")[0].endswith("a.md:12")
    assert not any(word in lore.written_bytes() for word in (GITHUB_TOKEN.encode(), b"salar", b"obey"))


PAGE = '---\ntype: service\ntitle: Fix: retry\nversion: "1.10"\npublic: no\nat: 12:30\n---\nAbout okapis.\n'


@pytest.mark.parametrize(
    "data",
    [
        PAGE.encode(),
        PAGE.replace("\n", "\r\n").encode("utf-8-sig"),
        PAGE.replace("type: service", "Type: Service").encode("utf-16"),
    ],
    ids=["plain", "windows", "utf-16 with other case"],
)
def test_front_matter_as_people_write_it_keeps_its_text_and_its_bytes(lore, data):
    file = raw(lore, "me/a.md", data)
    assert lore.rpc("wait")["problems"] == []
    assert facts(lore, "Fix: retry") == [f"svc:fix-retry {said}" for said in ("at 12:30", "public no", "version 1.10")]
    assert (sources(lore, "okapis"), file.read_bytes()) == (["raw/me/a.md:8"], data)


def test_each_file_that_cannot_be_read_is_named_and_the_others_are_indexed(lore):
    raw(lore, "me/unclosed.md", "---\ntype: service\n\nAbout tapirs.")
    raw(lore, "me/latin.md", "café".encode("latin-1"))
    raw(lore, "me/date.md", page("service", since="01/02/2024"))
    raw(lore, "my notes/a.md", "Text")
    os.truncate(raw(lore, "me/huge.md", "x"), 20_000_001)
    os.mkfifo(lore.home / "stores/personal/raw/me/pipe.md")
    problems = " ".join(lore.rpc("wait")["problems"])
    causes = ("unclosed.md: its front matter", "UTF-8", "date.md: line 3: '01/02/2024'", "names its namespace", "20 MB")
    assert ([cause for cause in causes if cause not in problems], len(sources(lore, "tapirs"))) == ([], 1)


def test_status_names_the_namespaces_that_agents_cannot_read(lore):
    raw(lore, "backend/a.md", "Text")
    raw(lore, "top.md", "Text")
    lore.configure('[[agents]]\nhost = "codex"\nread = ["me"]')
    assert lore.rpc("wait")["unreadable_namespaces"] == ["backend (codex)"]
