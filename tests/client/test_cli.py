import json
import shlex
import sys

import click

from lore_client.cli.commands import lorectl
from tests.support.terminal import in_terminal


def test_a_memorys_life_through_the_commands(user, shop):
    def ctl(*arguments, **options):
        return user.ctl(*arguments, cwd=shop, **options).stdout

    _, id_, address, *_ = ctl(
        "write", "Staging listens on 5433", "--key", "loop::db", "--tag", "db", "--ttl-days", "3"
    ).split()
    assert address == "repo::acme/shop::loop::db"
    assert ctl("search", "staging", "port").rstrip("\n").split("\t")[::3] == [id_, "Staging listens on 5433"]
    assert ctl("list", "--tag", "db", "--kind", "LESSON", "--since", "1d").split("\t")[:2] == [id_, address]
    assert ctl("show", id_[:6]) == ctl("show", address)
    assert "expires" in ctl("show", id_)
    ctl("edit", id_, "--text", "-", "--tag", "", "--clear-ttl", stdin="Staging listens on 5434\r\n".encode("utf-16"))
    assert ctl("show", id_).endswith("\nStaging listens on 5434\n")
    assert "  - Staging listens on 5433\n  + Staging listens on 5434\n" in ctl("history", address)
    assert ctl("archive", address, "--reason", "gone").startswith("Archived")
    assert (ctl("list"), id_ in ctl("list", "--archived")) == ("", True)
    assert ctl("restore", id_).startswith("Restored")
    assert f"repo::acme/shop\n  {id_}  loop::db  Staging" in ctl("tree")
    assert "repo::acme/shop\t1\t0\t0\there\n" in ctl("stats")
    assert ctl("scopes") == "repo::acme/shop\t1\t0\t0\there\n"
    assert "5434" in ctl("context", "--prompt", "What does staging listen on?")
    assert "1 live memory" in ctl("reindex")
    assert "is running" in ctl("logs")
    assert "repo::acme/shop" in ctl("status")


def leaves(command, context):
    if isinstance(command, click.Group):
        for name in command.list_commands(context):
            yield from leaves(command.get_command(context, name), context)
    else:
        yield command


def test_every_command_takes_json():
    commands = list(leaves(lorectl, click.Context(lorectl)))
    assert len(commands) > 20
    assert [command.name for command in commands if not any("--json" in option.opts for option in command.params)] == []


def test_json_is_the_operations_reply_and_failures_have_their_exit_codes(lore):
    lore.remember("Staging listens on 5433", key="k")
    assert lore.json("search", "staging") == lore.rpc("recall", query="staging")
    assert json.loads(lore.ctl("--json", "show", "k").stdout) == lore.rpc("read", ids=["k"])
    assert lore.json("show", "global::nothing", code=1)["error"]["code"] == "not_found"
    assert lore.json("write", "a\u200bb", code=1)["error"]["code"] == "refused"
    assert lore.json("write", code=2)["error"]["code"] == "usage"
    for arguments in (
        ["nonsense"],
        ["write", "t", "--tga", "x"],
        ["write", "--tga"],
        ["list", "--limit", "0"],
        ["edit", "k"],
    ):
        assert lore.ctl(*arguments, code=2).stdout == ""
    for arguments, meant in (
        (["lst"], "'list'"),
        (["write", "t", "-k", "x"], "--key"),
        (["search", "t", "--scop", "x"], "--scope"),
    ):
        assert f"Did you mean {meant}?" in lore.ctl(*arguments, code=2).stderr


def test_text_that_looks_like_an_option_or_markup_stays_text(lore):
    text = "--force-with-lease, not [bold]-f[/bold] :smile: $(x)"
    lore.ctl("write", text)
    for query in ("--force-with-lease", "-f"):
        assert text in lore.ctl("search", query).stdout
    assert text in in_terminal(lore, "list")
    assert text in in_terminal(lore, "search", "lease")


def test_colour_only_in_a_terminal_and_not_with_no_color(lore):
    lore.remember("Staging listens on 5433", key="a-very-long-key-" * 8)
    assert "\x1b[" in in_terminal(lore, "list")
    assert "\x1b" not in lore.ctl("list").stdout
    for command in ("list", "stats", "status", "tree"):
        assert "\x1b" not in in_terminal(lore, command, env={"NO_COLOR": "1"})
    assert "global::" + "a-very-long-key-" * 8 in in_terminal(lore, "list")


def test_an_edit_in_the_editor_is_saved_or_else_kept_in_a_file(lore):
    def editor(text):
        return {"EDITOR": shlex.join([sys.executable, "-c", f"import sys; open(sys.argv[1], 'a').write({text!r})"])}

    lore.remember("One", key="k")
    lore.ctl("edit", "k", env=editor("Two"))
    assert lore.read("k")["text"] == "One\nTwo"
    message = lore.ctl("edit", "k", env=editor("Three\u200b"), code=1).stderr
    (kept,) = (lore.home / "run").glob("edit-*")
    assert (str(kept) in message, "Three" in kept.read_text()) == (True, True)


def test_bash_completes_commands_options_and_scopes(lore):
    lore.remember("t", scope="repo::acme/shop")
    lore.remember("t", key="migrations")

    def complete(*words):
        script = f"""eval "$(lorectl completion bash)"
            COMP_WORDS=(lorectl {shlex.join(words)}); COMP_CWORD={len(words)}
            _lorectl_completion lorectl; echo "${{COMPREPLY[@]}}" """
        return lore.run(["bash", "-c", script]).stdout.split()

    assert complete("sea") == ["search"]
    assert (complete("show", "mig"), complete("config", "set", "hooks.f")) == (["migrations"], ["hooks.failure"])
    assert complete("list", "--arch") == ["--archived"]
    assert complete("list", "--scope", "re") == ["repo", "repo::acme/shop"]


def test_a_reader_that_leaves_early_is_no_error(lore):
    lore.remember_all({"text": f"{number} " + "word " * 200} for number in range(300))
    done = lore.run(["bash", "-c", "set -o pipefail; lorectl export | head -n 1"])
    assert (done.stderr, len(done.stdout.splitlines())) == ("", 1)


def test_a_command_in_a_pipe_loads_none_of_the_heavy_machinery(lore):
    done = lore.ctl("list", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert imported & {"click", "lored", "aiohttp", "rich", "msgspec"} == {"click"}
