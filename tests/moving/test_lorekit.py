import json
import re
from datetime import datetime

import pytest
import yaml

from tests.support.peers import SAMPLES, contents, sample, tool_set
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


def state(user):
    items = user.rpc("list", scope="*", all=True)["items"]
    return sorted(items, key=lambda its: its["id"])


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
    assert (state(user), user.rpc("status")["mode"]) == ([], "remote")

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

    imported, again = state(user), user.json("import", "lorekit", cwd=widget)
    assert (again["imported"], again["unchanged"], again["settings"], state(user)) == ({}, 13, {}, imported)
    assert list(map(contents, stores)) == before


@pytest.mark.parametrize(
    "change", [lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"), lambda text: text.encode("utf-16"), as_yaml]
)
def test_files_as_people_save_them_give_the_same(lore, new_user, change):
    other = new_user("other")
    lore.ctl("import", "lorekit", SAMPLES / "lorekit/home")
    other.ctl("import", "lorekit", sample("lorekit/home", other.folder / "saved", change))
    assert state(other) == state(lore)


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
    assert (report["settings"], {its["store"] for its in state(lore)}) == ({}, {"device"})


def test_a_teammates_later_edit_of_an_imported_file_is_served(lore):
    gadget = lore.repository("gadget", "git@github.com:acme/gadget.git")
    path = sample("lorekit/project-tier", gadget / ".lorekit") / "repo/acme/gadget/lint-first.md"
    lore.ctl("import", "lorekit", cwd=gadget)
    lore.ctl("trust", cwd=gadget)
    path.write_text(path.read_text().replace("the linter", "biome").replace("15:34.199Z", "16:00.000Z"))
    lore.rpc("wait", cwd=gadget)
    assert "biome" in lore.read("lint-first", cwd=gadget)["text"]


def test_a_repositorys_settings_apply_as_its_own_file_would(lore, shop):
    settings = {
        "tags.default": ["team"],
        "scope.defaults": {"branch::": {"ttl_days": 14}, "global": {"ttl_days": None}},
        "ttl.default": 90,
        "hooks.disabled": ["PostToolUseFailure"],
        "hooks.sessionStart.maxChars": 5,
        "hooks.instructions": {"SessionStart": "Mind migrations.", "Stop": None},
        "mcp.endpoint": "https://example.com/mcp",
    }
    (shop / ".lorekit.json").write_text(json.dumps(settings), encoding="utf-8-sig")
    (shop / ".lore.toml").write_text("ttl_days = 30")

    def setting(key):
        return lore.rpc("config", key=key, cwd=shop)["settings"][0]["value"]

    assert (setting("hooks.failure"), setting("tags")) == (False, [])
    lore.ctl("trust", cwd=shop)
    written = [lore.read(lore.remember("Text", scope=scope, cwd=shop)["id"]) for scope in ("repo", "branch", "global")]
    assert [(its["tags"], its["ttl_days"]) for its in written] == [(["team"], 30), (["team"], 14), (["team"], None)]
    assert (setting("budgets.session_start"), setting("instructions.session_start")) == (200, "Mind migrations.")
    (shop / ".lorekit.json").write_text('{"deny": ["remote"')
    assert ".lorekit.json cannot be read" in lore.rpc("status", cwd=shop)["problems"][0]
    assert setting("mode") == "local"
    assert lore.json("status", env={"LOREKIT_MODE": "off"})["mode"] == "off"


def test_its_aliases_and_address_forms_work(lore, shop):
    lore.ctl("write", "repo::acme/shop::flags", "Build with a.*(b)")
    lore.ctl("write", "global", "loop::lessons", "Small diffs")
    lore.ctl("write", "std::vector", "is slow", cwd=shop)
    for address in (["repo::acme/shop", "flags"], ["--scope", "repo::acme/shop", "--key", "flags"]):
        assert "Build with" in lore.ctl("show", *address).stdout
    assert "Small diffs" in lore.ctl("show", "global", "--key", "loop::lessons").stdout
    assert [its["key"] for its in lore.json("-d", shop, "grep", ".*(B")["hits"]] == ["flags"]
    assert "std::vector is slow" in [its["text"] for its in lore.json("ls", cwd=shop)["items"]]
    assert lore.json("resolve", cwd=shop) == lore.json("tree", cwd=shop)


async def test_every_tool(lore, shop):
    at = {"scope": "project::shop", "key": "db"}
    async with tool_set(lore, "lorekit", cwd=shop) as tools:
        value, origin = "<!-- meta: loop=1 -->\nRun make db-up", {"trigger": "failure", "origin_pr": 41}
        first = await tools.json(
            "memory.write", **at, **origin, value=value, created_at="2026-01-02T03:04:05Z", ttl_days=7
        )
        assert (first["ok"], first["created_at"], first["entry"]["value"]) == (True, "2026-01-02T03:04:05.000Z", value)
        assert "db — Run make db-up" in lore.hook("SessionStart", shop)
        entry = (await tools.json("memory.write", **at, value="Run make db-up", clear_ttl=True))["entry"]
        assert [entry[name] for name in ("seen_count", "expires_at", "trigger", "origin_pr")] == [2, None, None, 41]
        assert (await tools.json("memory.read", **at))["value"] == "Run make db-up"
        assert await tools.json("memory.read", scope="global", key="db") == {"ok": True, "entry": None}
        assert "not a scope" in (await tools.json("memory.read", scope="foo", key="db", fails=True))["error"]

        for number in range(3):
            tags = ["loop::review-outcomes"] * (number == 1)
            await tools.json(
                "memory.write", scope="repo::acme/shop", key=f"k{number}", value=f"Flaky {number}", tags=tags
            )
        page = await tools.json("memory.list", scope="repo::acme/shop", limit=2, view="summary")
        rest = await tools.json("memory.list", scope="repo::acme/shop", limit=2, cursor=page["nextCursor"])
        assert ([its["preview"] for its in page["entries"]], page["hasMore"]) == (["Flaky 2", "Flaky 1"], True)
        assert ([its["key"] for its in rest["entries"]], rest["nextCursor"]) == (["k0"], None)
        assert [
            its["key"] for its in (await tools.json("memory.list", scope="repo::acme/shop", kind="bus"))["entries"]
        ] == ["k1"]
        assert [
            its["key"] for its in (await tools.json("memory.search", q="aky 1", scopes=["repo::acme/*"]))["entries"]
        ] == ["k1"]
        assert [its["key"] for its in (await tools.json("memory.search", q="running make"))["entries"]] == ["db"]
        scopes = (await tools.json("memory.scopes"))["scopes"]
        assert [(its["scope"], its["count"]) for its in scopes] == [("repo::acme/shop", 3), ("project::shop", 1)]

        assert (await tools.json("memory.archive", **at))["entry"]["archived_at"]
        assert (await tools.json("memory.read", **at))["entry"] is None
        assert len((await tools.json("memory.list_archived", scope=at["scope"]))["entries"]) == 1
        assert (await tools.json("memory.restore", **at))["restored"]
        assert lore.read("project::shop::db")["status"] == "active"

        refused = await tools.json("memory.delete", **at, force=True)
        assert (refused["deleted"], refused["archived"], "agents_purge" in refused["notice"]) == (False, True, True)
        assert "lorectl purge --archived" in (await tools.json("memory.purge", fails=True))["error"]
        lore.ctl("config", "set", "review.agents_purge", "true")
        assert (await tools.json("memory.purge"))["purged"] == 0
        assert (await tools.json("memory.delete", scope="repo::acme/shop", key="k0", force=True))["deleted"]
        assert (await tools.json("memory.purge", retention_days=0))["purged"] == 1
        lore.remember_all([{"text": "Over", "expires": "2026-01-01"}])
        assert (await tools.json("memory.purge_expired"))["purged"] == 1
        assert sorted(its["key"] for its in state(lore)) == ["k1", "k2"]
        assert not await tools.uncalled()
