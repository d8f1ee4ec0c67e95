"""What `lorectl` says about itself."""

import re

import click

from lore_client.cli.commands import lorectl
from tests.support.terminal import in_terminal

COMMANDS = lorectl.list_commands(click.Context(lorectl))


def listed(text):
    return re.findall(r"^  ([a-z]+)  ", text, re.MULTILINE)


def test_the_help_fits_one_screen_and_leads_to_the_rest(user):
    screen = in_terminal(user, "--help").replace("\r", "")
    lines = screen.splitlines()
    # The command that was typed and the next prompt take a line each.
    assert len(lines) <= 22
    assert max(map(len, lines)) <= 80
    assert {"init", "search", "write", "review"} <= set(listed(screen)) < set(COMMANDS)
    assert "lorectl help --all" in screen
    assert user.ctl("help").stdout == user.ctl(code=2).stderr == screen


def test_help_all_lists_every_command_and_the_general_options(user):
    text = user.ctl("help", "--all").stdout
    assert listed(text) == COMMANDS
    assert all(part in text for part in ("Sharing:", "--dir", "--json"))


def test_help_explains_a_command_as_the_command_does(user):
    for words in (["write"], ["rule"], ["rule", "add"], ["config", "set"], ["ls"]):
        assert user.ctl("help", *words).stdout == user.ctl(*words, "--help").stdout
    assert user.json("help", "show")["help"].startswith("Usage: lorectl show")
    assert "Leave out 'staging'" in user.ctl("help", "show", "staging", code=2).stderr
    assert "No such command 'nope'" in user.ctl("help", "rule", "nope", code=2).stderr


def test_an_unknown_command_gets_a_guess_only_when_there_is_a_good_one(user):
    for word, hint in {"serach": "'search'", "inbox": "'review'", "memory": "help`", "version": "help`"}.items():
        assert hint in user.ctl(word, code=2).stderr.splitlines()[-1]


def test_completion_offers_every_command(user):
    def offered(line):
        env = {"_LORECTL_COMPLETE": "bash_complete", "COMP_WORDS": line, "COMP_CWORD": str(line.count(" "))}
        return [row.partition(",")[2] for row in user.ctl(env=env).stdout.split()]

    assert offered("lorectl ") == offered("lorectl help ") == COMMANDS
    assert offered("lorectl help rule e") == ["edit", "export"]
    assert offered("lorectl help nope ") == []
