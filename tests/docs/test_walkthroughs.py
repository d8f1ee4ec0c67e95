"""Each walkthrough is typed into a terminal as it is written, and prints what it shows."""

import re

import pytest

from tests.client.wiring import write
from tests.docs.examples import DOCS, blocks
from tests.docs.readers import equip
from tests.support.remotes import Remote
from tests.support.terminal import answering_yes
from tests.support.transcripts import Claude

pytestmark = pytest.mark.real_processes


@pytest.fixture
def new_reader(new_user, tmp_path):
    """Makes users who have Claude Code and a clone of the shop, and who reach the same remotes."""
    remotes = {name: Remote(tmp_path, f"{name}.git") for name in ("you", "acme")}

    def make(name):
        user = equip(new_user(name), remotes)
        (user.folder / ".claude").mkdir()
        user.repository("shop", "git@github.com:acme/shop.git")
        return user

    return make


def comparable(text):
    """Leave out what differs between runs and terminals: colours, ids, dates and line breaks."""
    text = re.sub(r"\x1b\[[\d;?]*[A-Za-z]", "", text)
    text = re.sub(r"\b(?:[0-9a-f]{7,10}|\d{4}-\d\d-\d\d)\b", "#", text)
    return " ".join(text.split())


def follow(walkthrough, readers):
    """`readers` has the user for each name that stands before a prompt's `$`."""
    examples = "".join(blocks(DOCS / "walkthroughs" / walkthrough, "console"))
    steps = re.findall(r"^(\w*)\$ (.*)\n((?:(?!\w*\$ ).*\n)*)", examples, re.MULTILINE)
    assert steps
    for name, command, shown in steps:
        status, screen = answering_yes(readers[name], command, cwd=readers[name].folder / "shop")
        assert status == 0, screen
        pieces = [re.escape(comparable(piece)) for piece in re.split("[…\n]", shown) if piece.strip()]
        assert re.search(".*".join(pieces), comparable(screen)), f"{command}\n{screen}"


def test_an_existing_repository(new_reader):
    user = new_reader("user")
    shop = user.folder / "shop"

    def commit(*paragraphs):
        user.git("add", "-A", cwd=shop)
        user.git("commit", "-q", "-m", "\n\n".join(paragraphs), cwd=shop)
        return user.git("rev-parse", "HEAD", cwd=shop)

    write(shop / "CLAUDE.md", "- Keep prices in integer cents.\n")
    write(shop / "docs/adr/0001-queue.md", "# The job queue\n\nA table in Postgres is one system less to run.\n")
    commit("Write down how we work")
    write(shop / "cache.py", "import redis\n")
    attempt = commit("Cache product lookups in Redis")
    (shop / "cache.py").unlink()
    reason = "Stale prices were served after checkout."
    commit('Revert "Cache product lookups in Redis"', f"This reverts commit {attempt}.", reason)
    for request in ("Check the refunds", "Check the invoices"):
        session = Claude(user, shop).say(request)
        session.ran("pytest", "bash: pytest: command not found", status=127).ran("uv run pytest", "3 passed")

    follow("repository.md", {"": user})


def test_a_second_device(new_reader):
    follow("second-device.md", {name: new_reader(name) for name in ("laptop", "desktop")})


def test_a_team(new_reader):
    follow("team.md", {name: new_reader(name) for name in ("you", "teammate")})
