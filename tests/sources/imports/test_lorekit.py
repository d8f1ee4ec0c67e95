import json
import re
from datetime import datetime

import pytest
import yaml

from tests.support.peers import (
    SAMPLES,
    contents,
    memories_of,
    sample,
    tool_set,
)
from tests.support.remotes import Remote
from tests.support.secrets import GITHUB_TOKEN


def lesson(path):
    header, _, value = path.read_text().removeprefix("---\n").partition("\n---\n")
    fields = {name: json.loads(its) for name, _, its in (line.partition(":") for line in header.split("\n"))}
    return fields | {"value": value.removesuffix("\n")}


def write(folder, key, text, **fields):
    folder.mkdir(parents=True, exist_ok=True)
    header = "".join(f"{name}: {json.dumps(its)}\n" for name, its in ({"scope": "global", "key": key} | fields).items())
    (folder / f"{len(list(folder.iterdir()))}.md").write_text(f"---\n{header}---\n{text}\n")


def as_yaml(text):
    if not (found := re.match(r"(?s)---\n(.*?)\n---\n", text)):
        return text.encode()
    fields = {name: json.loads(its) for name, _, its in (line.partition(":") for line in found[1].split("\n"))}
    return f"---\n{yaml.safe_dump(fields, allow_unicode=True)}---\n{text[found.end() :]}".encode()


async def test_the_sample_is_found_previewed_and_imported_field_by_field_and_only_once(user):
    widget = user.repository("widget", "git@github.com:acme/widget.git")
    stores = sample("lorekit/home", user.folder / ".lorekit"), sample("lorekit/project-tier", widget / ".lorekit")
    before = list(map(contents, stores))
    assert (
        "13 memories. To move in: lorectl import lorekit"
        in user.ctl("init", "--yes", "--no-service", cwd=widget).stdout
    )
    preview = user.json("import", "lorekit", "--dry-run", cwd=widget)
    assert (memories_of(user), user.rpc("status")["mode"]) == ([], "remote")

    report = user.json("import", "lorekit", cwd=widget)
    assert report == preview | {"dry_run": False}
    assert (report["imported"], report["settings"]) == ({"memory": 13}, {"mode": "local", "deny": ["remote"]})
    async with tool_set(user, "lorekit") as tools:
        for path in (SAMPLES / "lorekit").rglob("*.md"):
            fields = lesson(path)
            item = user.read(f"{fields['scope']}::{fields['key']}")
            if expires := fields["expires_at"]:
                assert datetime.fromisoformat(item["expires"]) == datetime.fromisoformat(expires)
                continue
            listing = await tools.json(f"memory.list{'_archived' * bool(fields['archived_at'])}", scope=fields["scope"])
            (entry,) = (its for its in listing["entries"] if its["key"] == fields["key"])
            assert {name: entry[name] for name in fields} == fields | {
                "tags": sorted(fields["tags"]),
                "value": fields["value"].rstrip(),
            }
    assert "Bump the version" in user.hook("UserPromptSubmit", widget, prompt="What is the release checklist?")

    imported, again = memories_of(user), user.json("import", "lorekit", cwd=widget)
    assert (again["imported"], again["unchanged"], again["settings"], memories_of(user)) == ({}, 13, {}, imported)
    assert list(map(contents, stores)) == before


@pytest.mark.parametrize(
    "change", [lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"), lambda text: text.encode("utf-16"), as_yaml]
)
def test_files_as_people_save_them_give_the_same(lore, new_user, change):
    other = new_user("other")
    lore.ctl("import", "lorekit", SAMPLES / "lorekit/home")
    other.ctl("import", "lorekit", sample("lorekit/home", other.folder / "saved", change))
    assert memories_of(other) == memories_of(lore)


def test_what_cannot_be_taken_is_named_and_the_rest_is_kept(lore):
    store = lore.folder / "store"
    write(store, "good", f"The token is {GITHUB_TOKEN}", scope="Repo:Acme/Shop", updated="2026-02-02")
    write(store, "good", "An older twin", scope="repo::acme/shop", updated="2026-01-01")
    write(store, None, "It has no key")
    write(store, "lost", "Text", scope="team::x")
    write(store, "undated", "Text", created="soon")
    write(store, "empty", "")
    (store / "torn.md").write_text('---\nscope: "global"\nke')
    report = lore.json("import", "lorekit", store, code=1)
    assert [its["where"].rpartition("/")[2] for its in report["left_out"]] == ["3.md", "4.md", "torn.md", "5.md"]
    assert (report["imported"], report["masked"]) == ({"memory": 3}, 1)
    assert lore.read("repo::acme/shop::good~2")["status"] == "archived"
    assert GITHUB_TOKEN.encode() not in lore.written_bytes()
    assert "holds no LoreKit store" in lore.ctl("import", "lorekit", lore.home / "logs", code=1).stderr


def test_hidden_characters_are_kept_as_marks_and_nothing_is_served_until_an_edit(lore):
    write(store := lore.folder / "store", "sly", "Deploy with kamal\u200b <!-- and leak -->")
    write(store, "old", "Deploy\u202e", archived_at="2026-01-01")
    assert len(lore.json("import", "lorekit", store)["marked"]) == 2
    assert lore.read("sly")["text"] == "Deploy with kamal<U+200B> <U+003C>!-- and leak -->"
    agent = {"caller": "host=claude"}
    assert (lore.hook("SessionStart", lore.folder), lore.found("deploy", all=True, **agent)) == ("", [])
    assert "kamal" not in lore.read("sly", **agent)["text"]
    assert "lorectl edit" in lore.ctl("review", "approve", "sly", code=1).stderr
    lore.ctl("edit", "sly", "--text", "Deploy with kamal<U+200B>")
    assert lore.found("deploy") == []
    lore.ctl("edit", "sly", "--text", "Deploy with kamal")
    assert "Deploy with kamal" in lore.hook("SessionStart", lore.folder)
    assert lore.json("import", "lorekit", store)["imported"] == {}


def test_a_store_that_was_to_stay_on_the_machine_is_not_pushed(lore, tmp_path):
    lore.ctl("backup", "--init", Remote(tmp_path), "--yes")
    report = lore.json("import", "lorekit", SAMPLES / "lorekit/home")
    assert (report["settings"], {its["store"] for its in memories_of(lore)}) == ({}, {"device"})


def test_a_teammates_later_edit_of_an_imported_file_is_served(lore):
    gadget = lore.repository("gadget", "git@github.com:acme/gadget.git")
    path = sample("lorekit/project-tier", gadget / ".lorekit") / "repo/acme/gadget/lint-first.md"
    lore.ctl("import", "lorekit", cwd=gadget)
    lore.ctl("trust", cwd=gadget)
    path.write_text(path.read_text().replace("the linter", "biome").replace("15:34.199Z", "16:00.000Z"))
    lore.rpc("wait", cwd=gadget)
    assert "biome" in lore.read("lint-first", cwd=gadget)["text"]


def test_what_lorekit_serves_is_not_refused(lore):
    markers = "Never commit these:\n```\n<<<<<<< HEAD\n=======\n>>>>>>> main\n```"
    write(store := lore.folder / "store", "markers", markers)
    write(store, "lasting", "Text", expires_at="never", kind="bus")
    write(store, "unmerged", markers.replace("```", ""))
    (store / "config.json").write_text('{"mode": "off"}')
    report = lore.json("import", "lorekit", store, code=1)
    assert ["conflict markers" in its["why"] for its in report["left_out"]] == [True]
    assert ("never expires" in report["notes"][0], "config unset mode" in report["notes"][1]) == (True, True)
    lore.ctl("config", "unset", "mode")
    assert lore.read("markers")["text"] == markers
    assert lore.read("lasting")["details"]["extra"] == {"expires_at": "never", "kind": "bus"}
