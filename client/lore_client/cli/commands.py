"""Finding a command, and turning its outcome into an exit code."""

import importlib
import os
import re
import sys

import click

from lore_client import __version__
from lore_client.cli import output
from lore_client.cli.calls import Failed
from lore_client.transport import TransportError

# The commands that `--help` shows. They are summed up here, so that it fits one screen and imports none of them.
_EVERYDAY = {
    "init": "Connect Lore to your coding agents.",
    "search": "Find memories, documents and past work.",
    "list": "List the memories that apply here.",
    "show": "Print a memory in full.",
    "write": "Save a memory.",
    "edit": "Change a memory.",
    "archive": "Stop telling agents a memory.",
    "review": "Decide on what waits in your inbox.",
    "why": "Show what a session was told, and why.",
    "promote": "Share a memory with your team.",
    "sync": "Exchange memories with your other devices and your team.",
    "ui": "Open Lore's page in your browser.",
    "doctor": "Check that everything works, and say how to mend it.",
}
# For each heading of `help --all`: the modules, and the commands that each holds. Only the module needed is imported.
_SECTIONS = {
    "Set-up": {
        "install": ["init", "uninstall"],
        "doctor": ["doctor"],
        "service": ["service"],
        "config": ["config", "trust"],
        "completion": ["completion"],
        "help": ["help"],
    },
    "Daemon": {"daemon": ["status", "start", "stop", "logs", "wait", "reindex"]},
    "Memory": {
        "edits": ["write", "edit", "archive", "restore", "mark", "confirm"],
        "queries": ["search", "list", "show", "history", "context"],
        "why": ["why"],
        "overview": ["tree", "stats", "scopes"],
    },
    "Kinds": {"rules": ["rule", "project"], "kinds": ["decision", "task", "procedure", "state", "digest", "pin"]},
    "Care": {"review": ["review"], "grooming": ["lint", "dedupe", "merge", "compare", "key"], "purge": ["purge"]},
    "Knowledge": {
        "graph": ["graph", "contribution"],
        "documents": ["watch", "compile", "schema", "profile", "wiki"],
        "evaluating": ["eval"],
    },
    "Sharing": {"backup": ["backup", "sync", "diff"], "teams": ["store", "promote", "token"], "page": ["ui", "link"]},
    "Bulk": {"imports": ["import"], "export": ["export"]},
}
_MODULES = {name: module for section in _SECTIONS.values() for module, names in section.items() for name in names}
# The names that LoreKit, another memory tool, has for the same commands.
_ALIASES = {"ls": ["list"], "grep": ["search", "--literal"], "resolve": ["tree"], "url": ["link"]}


def _hint_for(unknown: str) -> str:
    """Suggest the command that is spelt much like a word, or else the only everyday one whose summary has the word."""
    import difflib

    described = [name for name, summary in _EVERYDAY.items() if unknown in re.findall(r"\w+", summary.lower())]
    guesses = difflib.get_close_matches(unknown, _MODULES, 1, 0.7) or described
    return f"Did you mean {guesses[0]!r}?" if len(guesses) == 1 else "`lorectl help` lists the commands."


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = importlib.import_module(f"lore_client.cli.{_MODULES[cmd_name]}")
        return next(item for item in vars(module).values() if isinstance(item, click.Command) and item.name == cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        args = [*_ALIASES.get(args[0], args[:1]), *args[1:]]
        if args[0] not in _MODULES and not args[0].startswith("-") and not ctx.resilient_parsing:
            ctx.fail(f"No such command {args[0]!r}. {_hint_for(args[0])}")
        return super().resolve_command(ctx, args)

    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        if ctx.meta.get(output.LIST_ALL_COMMANDS):
            super().format_help(ctx, formatter)
            return
        self.format_usage(ctx, formatter)
        formatter.write_paragraph()
        formatter.write_text(self.get_short_help_str(200))
        with formatter.section("Everyday commands"):
            formatter.write_dl(list(_EVERYDAY.items()))
        formatter.write_paragraph()
        formatter.write_text("`lorectl help COMMAND` explains one command.")
        formatter.write_text("`lorectl help --all` lists every command, and the general options.")

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, section in _SECTIONS.items():
            commands = filter(None, (self.get_command(ctx, name) for names in section.values() for name in names))
            with formatter.section(heading):
                formatter.write_dl([(str(command.name), command.get_short_help_str(200)) for command in commands])


@click.group(
    cls=_LazyGroup, name="lorectl", context_settings={"max_content_width": 100, "help_option_names": ["-h", "--help"]}
)
@click.version_option(__version__, message="lorectl %(version)s")
@click.option("-d", "--dir", "folder", type=click.Path(exists=True, file_okay=False), help="Run as if in this folder.")
@output.json_option
def lorectl(folder: str | None) -> None:
    """Lore is the memory that your coding agents share.

    A memory is addressed by SCOPE::KEY or by the start of its id, as commands print them.
    `ls` is `list`, `grep` is `search --literal`, `resolve` is `tree`, and `url` is `link`.
    """
    if folder:
        os.chdir(folder)


def run() -> int:
    """Run the command that the arguments name, and return its exit code."""
    try:
        # In standalone mode Click would report its own errors. Here they are reported like ours, and honour --json.
        return lorectl.main(standalone_mode=False) or 0
    except click.UsageError as error:
        if "--json" in sys.argv:
            output.print_json({"error": {"code": "usage", "message": error.format_message()}})
        error.show()
        return 2
    except (Failed, TransportError) as error:
        return output.report_failure(error.code, str(error))
    except click.ClickException as error:
        return output.report_failure("failed", error.format_message())
    except click.Abort:
        return output.report_failure("cancelled", "Cancelled.")
