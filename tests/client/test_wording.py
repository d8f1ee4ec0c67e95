"""Messages name options to a person at the command line, and fields to agents and programs."""

import ast
import re
import shlex
from pathlib import Path

import click
import pytest

import lored
from lore_client.cli.commands import lorectl
from lored.operations.table import OPERATIONS
from tests.support.user import Refusal

FIELDS = {name for operation in OPERATIONS.values() for name in operation.request.__struct_encode_fields__}
# A newcomer's mistakes, each with what the answer has to name.
MISTAKES = {
    "write x --ttl-days 3 --clear-ttl": "--ttl-days and --clear-ttl",
    "write x --until 3d --ttl-days 2": "--until contradicts --ttl-days",
    "write x --until soon": "--until takes a date",
    "write x --until 2020-01-01": "--until cannot be 2020-01-01",
    "write x --until session": "Give --until as a date",
    "write x --until task:staging": "--until needs a task",
    "write 'One thing. Two things.' --kind rule": "`lorectl rule add --evidence`",
    "edit staging --kind rule --text 'One thing. Two things.'": "`lorectl rule edit --evidence`",
    "write x --kind procedure": "`lorectl procedure propose --step`",
    "write x --kind state": "`lorectl state set SUBJECT`",
    "state set '' x": "with SUBJECT",
    "procedure propose x --step a": "--source",
    "rule add x --guard": "--command",
    "rule add x --path a --section b": "--path and --section",
    "rule add x --section a/b/c": "--path",
    "rule edit staging --always": "--always is for a rule",
    "task close staging": "You can edit or archive it",
    "edit locked --text y": "--force and --reason",
    "archive staging locked": "--force and --reason",
    "merge other --into locked": "--force and --reason",
    "merge other --into other": "the same memory twice",
    "search x --about README.md": "--about does not go with QUERY",
    "search '' --kind fact": "with QUERY",
    "graph entity nobody": "`lorectl graph coverage`",
    "graph search ''": "`lorectl graph search` needs a QUERY",
    "graph assert service:a depends_on": "OBJECT for a relation, or --value",
    "graph assert service:a uses service:b --since 2025-01-01 --until 2024-01-01": "--until must be after --since",
    "graph end abcd": "`lorectl graph entity`",
    "graph flag": "--note",
}
# Errors in these files speak of the keys of a file that Lore reads, or reach only agents and programs.
NOT_ABOUT_OPTIONS = ("imports/", "toolsets/", "repo_files/", "system/config/", "model/vault", "graph/prompts")
# The command line and the page fill these in themselves, or never send them.
NEVER_TYPED = {"cwd", "extra", "source"}


def command_at(words):
    command = lorectl
    while isinstance(command, click.Group):
        _, command, words = command.resolve_command(click.Context(command), words)
    return command


def commands_in(group):
    context = click.Context(group)
    for command in (group.get_command(context, name) for name in group.list_commands(context)):
        yield from commands_in(command) if isinstance(command, click.Group) else [command]


def strange_names(message, words):
    """The fields that a message names, and the options that are not those of the command that they are said of."""
    for mention in re.findall(r"`lorectl ([^`]+)`", message):
        yield from strange_names(mention, mention.split())
    message = re.sub(r"`lorectl [^`]+`", "", message)
    options = {name for parameter in command_at(words).params for name in parameter.opts}
    yield from set(re.findall(r"--[a-z-]+", message)) - options
    yield from FIELDS & set(re.findall(r"`(\w+)`", message) + re.findall(r"\b\w+_\w+\b", message))


def test_an_error_names_only_what_its_command_takes(ctl):
    assert list(strange_names("Send `force`, ttl_days or --by.", ["write"])) != []
    for key in ("staging", "other", "locked"):
        ctl("write", f"About {key}", "--key", key)
    ctl("pin", "add", "locked", "--read-only")
    for line, expected in MISTAKES.items():
        words = shlex.split(line)
        message = ctl(*words, code=1).stderr
        assert expected in message, line
        assert list(strange_names(message, words)) == [], message


def test_every_field_that_an_error_of_the_daemon_names_can_be_typed():
    typed = set(NEVER_TYPED)
    for parameter in (parameter for command in commands_in(lorectl) for parameter in command.params):
        typed |= {parameter.name, (parameter.metavar or "").strip("[].").lower()}
    root, named = Path(lored.__file__).parent, set()
    for path in root.rglob("*.py"):
        name = path.relative_to(root).as_posix()
        if name.startswith(NOT_ABOUT_OPTIONS):
            continue
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Raise):
                named |= {(name, field) for field in re.findall(r"`(\w+)`", ast.unparse(node)) if field in FIELDS}
    assert len(named) > 30
    assert [(name, field) for name, field in named if field not in typed] == []


def test_agents_and_programs_are_told_the_fields(lore, agent):
    with pytest.raises(Refusal, match="`ttl_days` and `clear_ttl`"):
        lore.remember("x", ttl_days=3, clear_ttl=True)
    assert "`until` takes a date" in agent.refused("remember", text="x", until="soon")


def test_what_a_user_typed_is_not_taken_for_a_field(ctl):
    assert "`key` is not a setting" in ctl("config", "set", "key", "x", code=1).stderr
    assert "'the `scope` of it' is not a scope" in ctl("write", "x", "--scope", "the `scope` of it", code=1).stderr


def test_every_list_shows_a_fix_with_its_steps(lore, shop, ctl):
    text = f'`make` failed with "cannot find the {"very " * 60}old linker". This got it to work:'
    for key, step in {"one": "`make tools`", "two": "`make deps`"}.items():
        lore.remember(text, key=key, kind="fix", steps=[step, "`make clean`"], cwd=shop)
    for line in ("list", "search linker", "search --literal linker", "tree", "dedupe", "archive --kind fix --dry-run"):
        printed = ctl(*line.split()).stdout
        assert "1. `make tools` 2. `make clean`" in printed, line
        assert "1. `make deps` 2. `make clean`" in printed, line


def test_an_empty_answer_says_what_is_lacking(ctl):
    assert "No task applies here" in ctl("task", "list").stderr
    assert "No pin applies here" in ctl("pin", "list").stderr
    assert "these filters" in ctl("task", "list", "--archived").stderr
    assert "nothing to archive" in ctl("archive", "--tag", "none").stdout
    ctl("write", "Staging listens on 5433", "--path", "deploy/**")
    assert "--prompt" not in ctl("context", "--prompt", "hello").stderr
    assert "Try --prompt" in ctl("context", "--budget", "1").stderr
