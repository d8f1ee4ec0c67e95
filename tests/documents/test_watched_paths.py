"""What `watch add` takes, when it returns, which folders it watches, and whose problem a document's fault is."""

import json
import re
import shutil
import sys
from pathlib import Path

import pytest

from tests.support.graph import page
from tests.support.transcripts import append
from tests.support.user import until

IN_DELETE = 0x200
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="looks at inotify's watches")


def texts(user, query):
    return sorted(hit["snippet"] for hit in user.rpc("recall", query=query, scope="*")["hits"])


def listed(user, path):
    return next(folder for folder in user.json("watch", "list")["folders"] if folder["folder"] == str(path))


def watched_among(user, top):
    """The folders at or below `top` whose files the daemon watches, and not only the way to another path."""
    inodes = set()
    for descriptor in Path(f"/proc/{user.rpc('status')['pid']}/fdinfo").iterdir():
        try:
            watches = re.findall(r"inotify wd:\w+ ino:(\w+) sdev:\w+ mask:(\w+)", descriptor.read_text())
        except OSError:
            continue  # It has been closed meanwhile.
        inodes |= {int(inode, 16) for inode, mask in watches if int(mask, 16) & IN_DELETE}
    folders = (path for path in (top, *top.rglob("*")) if path.is_dir())
    return {path.relative_to(top).as_posix() for path in folders if path.stat().st_ino in inodes}


def test_a_single_file_is_followed_through_a_rename_and_its_siblings_are_not_read(lore, shop):
    append(file := shop / "NOTES.md", "The kiln fires on Mondays")
    append(shop / "other.md", "The kiln is a sibling")
    assert "(repo::acme/shop, namespace me): 1 document, 1 passage" in lore.ctl("watch", "add", file).stdout
    assert texts(lore, "kiln") == ["The kiln fires on Mondays"]

    for day in ("Tuesdays", "Fridays"):
        append(shop / "NOTES.md.tmp", f"The kiln fires on {day}")
        (shop / "NOTES.md.tmp").replace(file)
        until(lambda day=day: texts(lore, "kiln") == [f"The kiln fires on {day}"])
    file.unlink()
    until(lambda: texts(lore, "kiln") == [])
    assert not listed(lore, file)["exists"]
    append(file, page("service", since="01/02/2024") + "The kiln is back")
    until(lambda: "The kiln is back" in texts(lore, "kiln"))
    assert "  NOTES.md: line 3" in lore.ctl("watch", "list").stdout
    assert "documents in watched folders (1)" in lore.ctl("export").stderr

    lore.ctl("watch", "remove", file)
    assert texts(lore, "kiln") == []


def test_a_path_that_would_give_nothing_is_refused_with_the_reason(lore, shop):
    append(shop / "logo.png", "x")
    append(shop / "private/diary.md", "x")
    lore.ctl("config", "set", "exclude", str(shop / "private"))
    causes = {"logo.png": "not Markdown", "missing.md": "neither a folder nor a file", "private/diary.md": "is off"}
    for name, cause in causes.items():
        assert cause in lore.ctl("watch", "add", shop / name, code=1).stderr


def test_a_large_folder_is_read_in_the_background_and_holds_up_no_small_one(lore):
    large, small = lore.folder / "large", lore.folder / "small"
    for number in range(400):
        append(large / f"{number}.md", f"Page {number}")
    append(small / "a.md", "The kiln fires on Mondays")
    reply = lore.rpc("watch", add=str(large), wait_seconds=0)
    assert next(folder for folder in reply["folders"] if folder["folder"] == str(large))["backlog"] > 0
    lore.rpc("watch", add=str(small), wait_seconds=0)
    assert texts(lore, "kiln") == ["The kiln fires on Mondays"]
    assert lore.rpc("wait")["reading"] == {}
    assert [listed(lore, large)[name] for name in ("documents", "backlog")] == [400, 0]


def test_a_folder_that_is_removed_while_it_is_read_leaves_nothing(lore):
    for number in range(200):
        append(lore.folder / f"large/{number}.md", f"Kiln {number}")
    lore.rpc("watch", add=str(lore.folder / "large"), wait_seconds=0)
    lore.ctl("watch", "remove", "large")
    assert texts(lore, "kiln") == []
    lore.ctl("wait")
    assert texts(lore, "kiln") == []


@on_linux
@pytest.mark.real_processes
def test_only_the_folders_that_are_read_take_watches(lore, shop):
    docs = shop / "docs"
    for folder in ("guide", "node_modules/a/b", "build/html", ".cache/x", "private/y"):
        append(docs / folder / "page.md", f"Kiln in {folder}")
    append(shop / ".gitignore", "build/\n")
    append(shop / "README.md", "About the shop")
    lore.ctl("config", "set", "exclude", str(docs / "private"))
    lore.ctl("watch", "add", shop / "README.md")
    lore.ctl("watch", "add", docs)
    until(lambda: watched_among(lore, shop) == {"docs", "docs/guide"})

    (shop / ".gitignore").write_text("guide/\n")
    until(lambda: watched_among(lore, shop) == {"docs", "docs/build", "docs/build/html"})
    until(lambda: texts(lore, "kiln") == ["Kiln in build/html"])


@pytest.mark.real_processes
def test_subfolders_are_followed_when_they_are_new_renamed_or_made_again(lore):
    (notes := lore.folder / "notes").mkdir()
    lore.ctl("watch", "add", notes)

    def is_followed(file):
        for text in (f"Kiln first in {file.parent}", f"Kiln second in {file.parent}", f"Kiln third in {file.parent}"):
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(text)
            until(lambda text=text: texts(lore, "kiln") == [text])

    is_followed(notes / "a/b/page.md")
    (notes / "a").rename(notes / "c")
    is_followed(notes / "c/b/page.md")
    shutil.rmtree(notes / "c")
    is_followed(notes / "c/b/page.md")


@pytest.mark.parametrize("date", ["01/02/2024", "2024-13-45", "0000-00-00", "soon"])
def test_a_documents_fault_is_a_warning_and_only_where_the_document_applies(lore, shop, date):
    other = lore.repository("other", "git@github.com:acme/other.git")
    append(shop / "docs/ledger.md", page("service", since=date))
    append(shop / "old/a.md", "Text")
    lore.ctl("watch", "add", shop / "docs")
    lore.ctl("watch", "add", shop / "old")
    shutil.rmtree(shop / "old")

    def findings(cwd):
        checks = lore.rpc("diagnose", caller=f"cwd={cwd}")["checks"]
        return [(check["subject"], check["verdict"]) for check in checks if str(shop) in check["finding"]]

    assert (findings(shop), findings(other)) == ([("documents", "warning")] * 2, [])
    assert [len(lore.json("status", cwd=cwd)["problems"]) for cwd in (shop, other)] == [2, 0]
    assert date in lore.ctl("watch", "list", cwd=other).stdout


@pytest.mark.parametrize("watched", ["", "vault", "vault/meta"])
def test_a_vaults_templates_give_nothing(lore, watched):
    vault = lore.folder / "notes/vault"
    append(vault / ".obsidian/templates.json", json.dumps({"folder": "meta/Templates/"}))
    append(vault / ".obsidian/plugins/templater-obsidian/data.json", json.dumps({"templates_folder": "meta/Scripted"}))
    for folder in ("Templates", "Templates/deep", "Scripted", "Templates 2"):
        append(vault / "meta" / folder / "a.md", f"Kiln in {folder}")
    lore.ctl("watch", "add", vault.parent / watched)
    assert texts(lore, "kiln") == ["Kiln in Templates 2"]
    assert "templates" in lore.ctl("watch", "add", vault / "meta/Templates/deep", code=1).stderr

    (vault / ".obsidian/templates.json").write_text(json.dumps({"folder": "meta/Templates 2"}))
    until(lambda: texts(lore, "kiln") == ["Kiln in Templates", "Kiln in Templates/deep"])
