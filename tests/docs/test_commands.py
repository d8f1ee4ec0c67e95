"""Every command in the manual runs as it is written."""

import contextlib
import re
import shlex
import tempfile

import click
import pytest

from lore_client.cli.commands import lorectl
from tests.client.wiring import write
from tests.docs.examples import DOCS, PAGES, README, WALKTHROUGHS, blocks
from tests.docs.readers import equip
from tests.support.remotes import Remote, document, free_port
from tests.support.terminal import answering_yes
from tests.support.transcripts import Claude
from tests.support.user import User

# By how they start, the blocks that are run elsewhere.
ELSEWHERE = {
    "python3 -m venv": "tests/newcomer",
    "tests/run": ".ci/run",
    "claude plugin": "tests/hosts/test_claude_plugin.py",
    "lorectl init --yes --no-service": "the recipe's test, below",
}
SCRIPTS = [(page.stem, its) for page in PAGES for its in blocks(page, "sh") if not its.startswith(tuple(ELSEWHERE))]


@pytest.fixture
def reader(tmp_path):
    """One with the default home, who has what the examples speak of. Their remotes lead to folders."""
    with (
        tempfile.TemporaryDirectory() as folder,
        contextlib.closing(User(folder, f"{folder}/.local/share/lored")) as user,
    ):
        del user.env["LORED_HOME"]
        equip(user, {name: Remote(tmp_path, f"{name}.git") for name in ("you", "acme")})
        shop = user.repository("shop", "git@github.com:acme/shop.git")
        write(shop / "docs/pool.md", "We chose pgbouncer.")
        user.record_sessions().start()
        for key, scope in {
            "staging": "repo",
            "migrations": "repo",
            "code-style": "global",
            "a": "repo::client/app",
        }.items():
            user.remember(f"On {key}", key=key, scope=scope, cwd=shop)
        document(user, "me/plan.md", "A plan.")
        Claude(user, shop, "0b5f6c1e-8a34-4d0e-9a57-3f2c1d7e9b10").say("Why pgbouncer?")
        user.rpc("wait")
        yield user


@pytest.mark.parametrize(("page", "script"), SCRIPTS, ids=[page for page, _ in SCRIPTS])
def test_each_script_succeeds(reader, page, script):
    # Tests run side by side, so a port is the one thing that differs.
    status, screen = answering_yes(reader, script.replace("8377", str(free_port())), cwd=reader.folder / "shop")
    assert status == 0, screen
    assert '"error"' not in screen


def test_each_console_example_prints_what_it_shows(user, shop):
    # Each of these builds on the ones before.
    story = [README, *(DOCS / f"{name}.md" for name in ("guide", "graph", "rules", "kinds"))]
    for page in (*story, *(its for its in PAGES if its not in story)):
        for example in re.split(r"^\$ ", "".join(blocks(page, "console")), flags=re.MULTILINE)[1:]:
            command, _, shown = example.partition("\n")
            done = user.run(["bash", "-ec", command], cwd=shop)
            assert done.returncode == 0, done.stderr
            # Only dates and the page's port may differ, and a pipe has tabs where a terminal has columns.
            printed, shown = (
                re.sub(r"\d{4}-\d\d-\d\d( \d\d:\d\d)?|(?<=127.0.0.1:)\d+", "", text).split()
                for text in (done.stdout, shown)
            )
            assert not shown or sorted(printed) == sorted(shown), command


@pytest.mark.real_processes
def test_the_recipe_for_a_container_restores_runs_and_pushes(new_user, tmp_path):
    remote, recipe = Remote(tmp_path), blocks(DOCS / "ci.md", "sh")[0]
    for job in ("first", "second"):
        container = new_user(job)
        # In the agent's place: one that saves a lesson, and fails.
        agent = f"claude() {{ lorectl search lesson; lorectl write 'The {job} lesson'; return 3; }}\n"
        done = container.run(["bash", "-ec", agent + recipe], env={"MEMORY_URL": str(remote)})
        container.kill()
        assert done.returncode == 3, done.stderr
        assert f"The {job} lesson".encode() in remote.text()
    assert "The first lesson" in done.stdout


def mentions():
    sources = [its for folder in ("client", "daemon") for its in (README.parent / folder).rglob("*")]
    for path in (*PAGES, *WALKTHROUGHS, *(its for its in sources if its.suffix in (".py", ".md", ".js"))):
        for command in re.findall(r"`lorectl ([^`\n]+)`", path.read_text(encoding="utf-8")):
            yield path.name, command


def fault_in(words):
    command = lorectl
    while isinstance(command, click.Group) and words and re.fullmatch("[a-z-]+", words[0]) and words[0][0] != "-":
        try:
            _, command, words = command.resolve_command(click.Context(command), words)
        except click.UsageError:
            return words[0]
    known = {"--help", *(name for its in command.params for name in its.opts + its.secondary_opts)}
    return next((word for word in words if re.fullmatch("--[a-z-]+", word) and word not in known), None)


def test_each_command_that_a_page_a_skill_or_a_message_mentions_exists():
    assert [fault_in(shlex.split(its)) for its in ("rule lst", "list --colour", "rule list --all")] == [
        "lst",
        "--colour",
        None,
    ]
    found = list(mentions())
    assert len(found) > 100
    assert [its for its in found if fault_in(its[1].split())] == []
