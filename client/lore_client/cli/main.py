"""The entry point: finding a command, and turning its outcome into an exit code."""

import importlib
import os
import sys

import click

from lore_client import __version__
from lore_client.cli import output
from lore_client.cli.calls import Failed
from lore_client.transport import TransportError

# Under each heading of the help, the commands and the modules that hold them. Only the one that runs is imported.
_SUBJECTS = {
    "Set-up": {
        "init": "wiring",
        "uninstall": "wiring",
        "doctor": "doctor",
        "service": "service",
        "config": "config",
        "trust": "config",
        "completion": "completion",
    },
    "Daemon": dict.fromkeys(("status", "start", "stop", "logs", "wait", "reindex"), "daemon"),
    "Memory": {
        **dict.fromkeys(("write", "edit", "archive", "restore", "mark", "confirm"), "writing"),
        **dict.fromkeys(("search", "list", "show", "history", "context"), "reading"),
        "why": "why",
        **dict.fromkeys(("tree", "stats", "scopes"), "overview"),
    },
    "Kinds": {
        **dict.fromkeys(("rule", "project"), "rules"),
        **dict.fromkeys(("decision", "task", "procedure", "state", "digest", "pin"), "kinds"),
    },
    "Care": {
        **dict.fromkeys(("review", "lint", "dedupe", "merge", "compare", "key"), "reviewing"),
        "purge": "purging",
    },
    "Knowledge": {
        **dict.fromkeys(("graph", "contribution"), "graph"),
        **dict.fromkeys(("watch", "compile", "schema", "profile", "wiki"), "documents"),
        "eval": "evaluating",
    },
    "Sharing": {
        **dict.fromkeys(("backup", "sync", "diff"), "backup"),
        **dict.fromkeys(("store", "promote", "token"), "sharing"),
        **dict.fromkeys(("ui", "link"), "browsing"),
    },
    "Bulk": {"import": "bulk", "export": "exporting"},
}
_MODULES = {name: module for commands in _SUBJECTS.values() for name, module in commands.items()}
# LoreKit's names.
_ALIASES = {"ls": ["list"], "grep": ["search", "--literal"], "resolve": ["tree"], "url": ["link"]}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_MODULES)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _MODULES:
            return None
        module = importlib.import_module(f"lore_client.cli.{_MODULES[cmd_name]}")
        return next(c for c in vars(module).values() if isinstance(c, click.Command) and c.name == cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        args = [*_ALIASES.get(args[0], args[:1]), *args[1:]]
        if args[0] not in _MODULES and not args[0].startswith("-") and not ctx.resilient_parsing:
            import difflib

            near = difflib.get_close_matches(args[0], _MODULES, 1)
            ctx.fail(f"No such command {args[0]!r}." + (f" Did you mean {near[0]!r}?" if near else ""))
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for subject, names in _SUBJECTS.items():
            commands = filter(None, (self.get_command(ctx, name) for name in names))
            with formatter.section(subject):
                formatter.write_dl([(str(command.name), command.get_short_help_str(200)) for command in commands])


@click.group(
    cls=_Commands, name="lorectl", context_settings={"max_content_width": 100, "help_option_names": ["-h", "--help"]}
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


def main() -> None:
    output.prepare()
    try:
        # Not standalone, so that every failure is reported in one way.
        code = lorectl.main(standalone_mode=False) or 0
        sys.stdout.flush()
    except click.UsageError as error:
        code = 2
        if "--json" in sys.argv:
            output.print_json({"error": {"code": "usage", "message": error.format_message()}})
        error.show()
    except (Failed, TransportError) as error:
        code = output.report_failure(error.code, str(error))
    except click.ClickException as error:
        code = output.report_failure("failed", error.format_message())
    except click.Abort:
        code = output.report_failure("cancelled", "Cancelled.")
    except BrokenPipeError:
        # The reader, such as `head`, has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 0
    except OSError as error:
        code = output.report_failure("failed", f"{error.filename or 'A file'}: {error.strerror}. Check the path.")
    sys.exit(code)
