"""What goes on working with no import: LoreKit's `.lorekit.json`, aliases and address forms."""

import json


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
