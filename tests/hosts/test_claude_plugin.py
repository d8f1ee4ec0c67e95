"""The Claude Code plugin, in the real Claude Code."""

from pathlib import Path

import pytest

from tests.docs.examples import DOCS, blocks
from tests.hosts.story import ASKING, FAILING, FIX, LESSON, REMEDY, counts, fill_briefing, pin
from tests.support.model import say, use

pytestmark = pytest.mark.hosts

ROOT = Path(__file__).parents[2]
PLUGIN = ROOT / "client/lore_client/setup/plugin"


@pytest.mark.parametrize("folder", [PLUGIN, ROOT], ids=["plugin", "marketplace"])
def test_it_is_valid(unwired, user, folder):
    assert "Validation passed" in unwired.claude.run("plugin", "validate", "--strict", folder, cwd=user.folder)


def test_it_works_alone_and_fires_once_beside_the_users_wiring(unwired, user, shop):
    claude = unwired.claude
    user.start()
    user.remember(REMEDY, cwd=shop)
    fill_briefing(user)
    pin(user, LESSON, shop)
    options = {
        "flags": ["--plugin-dir", PLUGIN, "--allowedTools", "mcp__plugin_lore_lore"],
        "env": {"LORED_HOME": str(user.home)},
    }
    saving = use("mcp__plugin_lore_lore__remember", text="Noted", key="noted")
    requests = claude.session(shop, "Hello.", FAILING, saving, **options)
    assert (counts(LESSON, requests), counts(FIX, requests)) == ([1, 1, 1], [0, 1, 1])
    assert "lore:lore-memory" in requests[0]
    provenance = user.read("repo::acme/shop::noted")["provenance"]
    assert (provenance["host"], provenance["session"]) == ("claude", claude.session_id)

    user.ctl("init", "--yes", "--no-service", "--host", "claude")
    requests = claude.session(shop, "Hello.", FAILING, FAILING, FAILING, say("I give up."), say("No."), **options)
    assert (counts(LESSON, requests), counts(FIX, requests)) == ([1, 1, 1, 1, 1], [0, 1, 1, 1, 1])
    assert [ASKING in request for request in requests] == [False] * 4 + [True]


def test_it_installs_as_the_manual_says(unwired, user):
    for line in blocks(DOCS / "hosts.md", "sh")[0].splitlines():
        unwired.claude.run(
            *(ROOT if word == "PATH_OF_THE_CLONE" else word for word in line.split()[1:]), cwd=user.folder
        )
    assert "lore@lore" in unwired.claude.run("plugin", "list", cwd=user.folder)
