"""The `init` and `uninstall` commands, which add Lore to the agent hosts' settings and take it out again."""

import contextlib
import dataclasses
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import click

from lore_client import embedding, transport
from lore_client.cli import backup, findings, options, output
from lore_client.cli.calls import Failed, Reply, call
from lore_client.cli.daemon import stop_daemon
from lore_client.cli.first_look import FirstLook
from lore_client.cli.service import ON_DEMAND, describe_service
from lore_client.setup import packages, recorded_hosts, versions
from lore_client.setup.checkup import obstacles
from lore_client.setup.edits import UnusableFile
from lore_client.setup.host_files import read_leniently
from lore_client.setup.host_settings import Hooks, HostSettings
from lore_client.setup.hosts import HOSTS
from lore_client.setup.hosts.claude import has_plugin
from lore_client.setup.managers import ServiceManagerError
from lore_client.setup.plans import WiringPlanner, copies_of, current_repository
from lore_client.setup.services import Service

_RECORDING_NOTICE = """
Lore records, on this machine only:
- the memories that you and your agents save, and which of them each session was shown;
- from now on, your prompts and the replies in {hosts}, for 90 days by default;
- from those sessions: where each stopped, how failed commands were got to work, and rules for your review;
- episodes: for each request in them, the files changed, the check that passed and the commit;
- commits: their messages and file names, in the repositories that you work in;
- {also}.
Secrets are masked. <private> spans, excluded folders and tools' output, but for an error's lines, are left out.
To keep no conversation: lorectl config set sessions.record false
To read no commits: lorectl config set commits false
"""
_FETCH = "Fetch what search by meaning needs?"
_APPROVAL = "Let your agents use Lore's tools (they read and write only Lore's memories) without asking each time?"

_common_options = options.together(
    click.option("--yes", is_flag=True, help="Do not ask; take the suggested answers."),
    click.option("--host", "hosts", type=click.Choice(list(HOSTS)), multiple=True, help="Only this host. Repeatable."),
    click.option("--project", is_flag=True, help="In this repository's shared settings, not in your own."),
    click.option("--dry-run", is_flag=True, help="Only show what would change."),
)


class _InitOptions(NamedTuple):
    yes: bool
    hosts: tuple[str, ...]
    project: bool
    dry_run: bool
    hooks: Hooks | None
    approve: bool | None
    hook_command: bool | None
    no_service: bool
    no_model: bool
    import_sessions: tuple[str, ...]
    url: str | None
    listener: str | None

    @property
    def interactive(self) -> bool:
        return not (self.yes or self.dry_run) and output.can_ask()


class _Downloads(NamedTuple):
    """What `init` has to download for search by meaning."""

    packages: bool
    model: str | None


@output.command("init")
@_common_options
@click.option(
    "--hooks",
    type=click.Choice(("all", "read-only", "none")),
    help="read-only never asks an agent to save a lesson. Default: as before, else all.",
)
@click.option("--approve/--no-approve", default=None, help="Let agents use Lore's tools without asking you each time.")
@click.option(
    "--hook-command/--no-hook-command",
    default=None,
    help="Let the hooks on prompts and calls start a process too. Default: as before, else only if the host is old.",
)
@click.option("--no-service", is_flag=True, help="Install no service: the daemon is started on demand.")
@click.option("--no-model", is_flag=True, help="Fetch no model or packages, now or later: search goes by words alone.")
@click.option(
    "--import-sessions",
    type=click.Choice(list(HOSTS)),
    multiple=True,
    help="Read this host's past conversations, which --yes alone never does. Repeatable. Not with --project.",
)
@click.option("--from", "url", metavar="URL", help="Restore from this backup, merge, and sync with it from now on.")
@click.option(
    "--listener", metavar="URL", help="With --project: also name this listener in .mcp.json, for cloud agents."
)
def init(**arguments: Any) -> int:
    """Wire Lore into the installed agent hosts, and start the daemon.

    It adds Lore's hooks, MCP server and skills, leaves the rest of their settings as they are, and installs the
    daemon as a service. Running it again is safe, and brings back no hook or service that you declined or removed.

    It then reads this repository's commits, asks whether to take in past sessions, rule files and decision records,
    and shows what it has found. With --yes it takes in none of those three, and says how to.
    """
    args = _InitOptions(**arguments)
    if args.project and args.import_sessions:
        raise click.UsageError(
            "--import-sessions reads the sessions of every project, and --project keeps to this repository. "
            f"Leave one of them out. To import them all later, run `lorectl import {args.import_sessions[0]}`."
        )
    home = transport.find_home()
    planner = _planner(home, project=args.project)
    service = Service(home)
    installed_hosts = planner.installed_hosts()
    wired_hosts = [settings.host for settings in planner.wired()]
    hosts = _choose_hosts(args, installed_hosts + wired_hosts)
    host_settings = _choose_settings(args, planner, hosts)
    service_files, service_notes = _plan_service(args, service)
    service_plan = {Path(file): ["install the daemon as a service"] for file in service_files}
    plan = _preview(planner, host_settings) | service_plan
    downloads = None if args.no_model or args.project else _missing_for_meaning(home)
    also = "nothing of sessions outside this repository" if args.project else "those hosts' own memory files"
    recording_notice = _RECORDING_NOTICE.format(hosts=_titles(hosts), also=also)
    model_notice = _model_notice(downloads)
    changes = _confirm_plan(plan, yes=args.yes, dry_run=args.dry_run, notice=recording_notice + model_notice)
    if downloads and not changes and not output.wants_json():
        output.say(model_notice.strip())

    first_look = _plan_first_look(args, home)
    restored, found = None, None
    notes = service_notes if changes else []
    if args.dry_run:
        first_look.preview()
    else:
        # Start the daemon first, so that the hosts' settings never point at a daemon that cannot run.
        call("status")
        _apply(planner, host_settings)
        hosts_to_record = [host for host in hosts if not args.project or host not in recorded_hosts.recorded(home)]
        recorded_hosts.record(home, hosts_to_record, everything=not args.project)
        notes += _set_up_service(args, service, install=bool(service_files))
        if args.no_model:
            call("set_config", key="semantic.enabled", value="false")
        # Connect the backup only now, so that the remote is tested from the service's environment, not this shell's.
        restored = backup.connect(args.url, (), yes=args.yes) if args.url else None
        found = first_look.run()
    notes += first_look.notes
    notes += _manual_steps(host_settings, installed_hosts, changed=bool(changes))
    reply = {
        "hosts": hosts,
        "changes": changes,
        "dry_run": args.dry_run,
        "records": recording_notice.strip(),
        "model": model_notice.strip() or None,
        "notes": notes,
        "status": None,
        "backup": restored,
        "imported": first_look.imported,
        "found": found,
    }
    if not output.wants_json():
        _report_init(reply, home, first_look)
    if not args.dry_run:
        # The downloads come last, since they take longer than all the rest, and nothing that is shown needs them.
        if downloads and not first_look.was_stopped:
            try:
                failures = list(_fetch_for_meaning(args, home, downloads, confirmed=bool(changes)))
            except (KeyboardInterrupt, click.Abort):
                failures = ["You stopped the download. Search goes by words until `lorectl init` finishes it."]
            notes += failures
            if not output.wants_json():
                output.say_each(failures, "yellow")
        reply["status"] = call("status")
    output.printed_json(reply)
    return backup.exit_code(restored["stores"] if restored else [])


def _report_init(reply: Reply, home: str, first_look: FirstLook) -> None:
    if reply["dry_run"]:
        output.say_each(first_look.notes)
        return
    already = "" if reply["changes"] else " already"
    output.say(f"Lore is wired into {_titles(reply['hosts'])}{already}. Its memories are in {home}.", "green")
    output.say("New sessions will use it.")
    backup.print_stores(reply["backup"]["stores"] if reply["backup"] else [])
    output.say_each(reply["notes"], "yellow")
    if reply["found"]:
        findings.show(reply["found"])


def _choose_hosts(args: _InitOptions, known_hosts: list[str]) -> list[str]:
    hosts = list(args.hosts or known_hosts or ["claude"])
    if args.listener:
        hosts.append("claude")  # The listener is named in .mcp.json, which is Claude Code's file.
    return list(dict.fromkeys(hosts))


def _choose_settings(args: _InitOptions, planner: WiringPlanner, hosts: list[str]) -> list[HostSettings]:
    """Decide each host's settings, asking the user about tool approval where there is no earlier answer."""
    approvals = dict.fromkeys(hosts, args.approve)
    unasked = [host for host in hosts if planner.earlier_approval(host) is None]
    if args.approve is None and args.interactive and unasked and not args.project:
        approvals |= dict.fromkeys(unasked, click.confirm(_APPROVAL, default=True, err=True))
    host_settings = [planner.settings_for(host, args.hooks, approvals[host], args.hook_command) for host in hosts]
    if args.listener:
        server = _listener_entry(args.listener, project=args.project)
        return [dataclasses.replace(settings, listener=server) for settings in host_settings]
    return host_settings


def _plan_service(args: _InitOptions, service: Service) -> tuple[list[str], list[str]]:
    """Return the service's files that need installing, and a note for the user if no service manager is available."""
    if args.no_service or args.project or service.declined:
        return [], []
    state = service.state()
    if state.unavailable:
        return [], [describe_service(state)]
    return ([] if state.current and state.enabled else state.files), []


def _set_up_service(args: _InitOptions, service: Service, *, install: bool) -> Iterator[str]:
    """Install the service, or record that it was declined. Yields a note if the service manager refuses."""
    try:
        if install:
            service.install(stop_daemon)
        elif args.no_service and not service.installed_files:
            service.uninstall(for_good=True)
    except ServiceManagerError as error:
        yield f"The service was not installed: {error}. {ON_DEMAND}"


def _missing_for_meaning(home: str) -> _Downloads | None:
    """What search by meaning still needs, if anything. Reads the config file, since a dry run starts no daemon."""
    config = read_leniently(Path(home, "config.toml")).get()
    settings = config.get("semantic", {})
    if not isinstance(settings, dict) or settings.get("enabled", True) is not True:
        return None
    name = str(settings.get("model", embedding.DEFAULT))
    lacks_model = embedding.is_on_the_hub(name) and not embedding.model_in(embedding.folder_of(home, name))
    downloads = _Downloads(packages=not embedding.is_installed(), model=name if lacks_model else None)
    return downloads if downloads.packages or downloads.model else None


def _model_notice(downloads: _Downloads | None) -> str:
    if not downloads:
        return ""
    steps = []
    if downloads.packages:
        steps.append(f"adds onnxruntime and the packages that go with it to {sys.prefix}, from your package index")
    if downloads.model:
        size = f" ({embedding.DEFAULT_BYTES / 1e6:.0f} MB)" if downloads.model == embedding.DEFAULT else ""
        steps.append(f"fetches {downloads.model}{size} from Hugging Face, once")
    return f"\nFor search by meaning, init {', and '.join(steps)}. --no-model declines.\n"


def _fetch_for_meaning(args: _InitOptions, home: str, downloads: _Downloads, *, confirmed: bool) -> Iterator[str]:
    """Download what search by meaning needs. A failed download yields a note, and `init` still succeeds."""
    if not (confirmed or args.yes or (args.interactive and click.confirm(_FETCH, default=True, err=True))):
        return
    progress = sys.stderr.isatty() and not output.wants_json()
    if downloads.packages:
        if progress:
            click.echo("\nLore works already. Adding the packages for search by meaning…", err=True)
        try:
            packages.add_semantic_extra()
        except embedding.FetchError as error:
            yield (
                f"Search goes by words alone, since the packages for meaning were not added: {error}. "
                "All else works. `lorectl init` tries again, until you give it --no-model."
            )
            return
    if model := downloads.model:
        try:
            embedding.fetch(home, model, progress=progress)
        except embedding.FetchError as error:
            yield f"The model {model} was not fetched: {error}. Search goes by words until `lorectl init` gets it."


def _listener_entry(url: str, *, project: bool) -> dict[str, Any]:
    if not project:
        raise click.UsageError("--listener is for a repository's .mcp.json. Add --project.")
    if not re.fullmatch(r"(?:https://[^\s@?#$/]+|http://(?:127\.0\.0\.1|localhost)(?::\d+)?)(?:/[^\s@?#$]*)?", url):
        raise click.UsageError(
            "--listener takes an https address with no password or query, such as https://lore.example.com/mcp."
        )
    # The scopes come from `tree`, because `status` answers before a starting daemon knows them.
    scope = next((item["scope"] for item in call("tree")["scopes"] if item["scope"].startswith("repo::")), "global")
    return {"type": "http", "url": url, "headers": {"Authorization": "Bearer ${LORE_TOKEN:-}", "Lore-Scope": scope}}


def _plan_first_look(args: _InitOptions, home: str) -> FirstLook:
    """Call this before the hosts are wired, since it notes which of them the daemon has been following."""
    recorded = recorded_hosts.recorded(home)
    followed_hosts = [host for host in HOSTS if recorded.get(host) == (str(recorded_hosts.history_folder(host)), True)]
    return FirstLook(
        hosts=list(args.hosts or HOSTS),
        consented_hosts=args.import_sessions,
        followed_hosts=followed_hosts,
        for_project=args.project,
        interactive=args.interactive and not output.wants_json(),
    )


def _manual_steps(host_settings: list[HostSettings], installed_hosts: list[str], *, changed: bool) -> Iterator[str]:
    """Yield a note for each step of the set-up that only the user can take."""
    for settings in host_settings:
        if settings.host not in installed_hosts:
            yield f"{HOSTS[settings.host].title} was not found. Its wiring takes effect once it is installed."
        if changed and not settings.for_project and settings.hooks != "none":
            yield from _old_version_notes(settings.host)
        if settings.host == "claude" and settings.listener:
            yield "Give the agent a token from `lorectl token create`, as the variable LORE_TOKEN."
        if settings.host == "claude" and settings.for_project and _is_git_ignored(settings.folder / ".mcp.json"):
            yield "Git ignores .mcp.json, so no other clone will have it. Add it with: git add --force .mcp.json"
        yield from HOSTS[settings.host].first_steps if changed else ()
        with contextlib.suppress(UnusableFile):
            yield from (f"{check.finding} {check.remedy}" for check in obstacles(settings, current_repository()))
    if not shutil.which("lore-hook") and not host_settings[0].for_project:
        yield f"To call lorectl by name, add this folder to your PATH: {os.path.dirname(os.path.abspath(sys.argv[0]))}"


def _old_version_notes(name: str) -> Iterator[str]:
    """Yield a note for each installed copy of a host that is too old for the newest hooks, or of unknown version."""
    host = HOSTS[name]
    newest = max(host.since.values(), default=())
    for copy in copies_of(name):
        if copy.version is None:
            yield f"{copy.path} did not tell its version, so {host.title} was wired as an old version needs it."
        elif copy.version < newest:
            yield (
                f"The wiring suits {host.title} {versions.describe(copy.version)}, at {copy.path}. Once that is "
                f"{versions.describe(newest)} or later, run `lorectl init` again for more or faster hooks."
            )


def _is_git_ignored(path: Path) -> bool:
    with contextlib.suppress(OSError):
        command = ["git", "-c", "core.fsmonitor=false", "check-ignore", "--quiet", path.name]
        return subprocess.run(command, cwd=path.parent, capture_output=True, stdin=subprocess.DEVNULL).returncode == 0
    return False


@output.command("uninstall")
@_common_options
def uninstall(yes: bool, hosts: tuple[str, ...], project: bool, dry_run: bool) -> None:
    """Take out what init added, stop recording those hosts, and stop the daemon. Memories and sessions are kept."""
    home = transport.find_home()
    planner = _planner(home, project=project)
    service = Service(home)
    chosen_hosts = list(hosts or HOSTS)
    removals = planner.removals(chosen_hosts)
    everything = not (hosts or project)
    service_plan = {Path(file): ["remove the service"] for file in service.installed_files if everything}
    changes = _confirm_plan(_preview(planner, removals) | service_plan, yes=yes, dry_run=dry_run)
    if not dry_run:
        _apply(planner, removals)
        # After `uninstall --project`, keep recording the sessions of any host that is wired in the user's own settings.
        exempt = {host for host, recording in recorded_hosts.recorded(home).items() if project and recording.everything}
        recorded_hosts.stop_recording(home, [host for host in chosen_hosts if host not in exempt])
        if everything:
            service.uninstall()
            stop_daemon()
    if output.printed_json({"changes": changes, "dry_run": dry_run, "home": home}) or dry_run:
        return
    output.say(f"{'Lore is unwired' if changes else 'There was no wiring to remove'}. Your memories stay in {home}.")
    if not project:
        if (repository := current_repository()) and WiringPlanner(home, repository).wired():
            output.say("This repository still wires Lore. To undo that too: lorectl uninstall --project", "yellow")
        if "claude" in chosen_hosts and has_plugin():
            output.say("Lore's plugin is still enabled. To remove it too: claude plugin uninstall lore", "yellow")


def _preview(planner: WiringPlanner, host_settings: list[HostSettings]) -> dict[Path, list[str]]:
    try:
        return planner.wiring.preview(planner.edits(host_settings))
    except UnusableFile as error:
        message = f"{error} No host's settings were changed; --host names those to go ahead with."
        raise Failed(message, "invalid") from None


def _confirm_plan(plan: dict[Path, list[str]], *, yes: bool, dry_run: bool, notice: str = "") -> list[dict[str, Any]]:
    """Show what would change in each file, and abort unless the user agrees. Returns the changes for the JSON reply."""
    lines = [f"{path}: {'; '.join(changes)}" for path, changes in plan.items()]
    if plan and notice:
        lines.append(notice)
    if not output.wants_json():
        output.say_each(lines)
    elif output.can_ask():
        output.note_each(lines)
    sys.stdout.flush()
    if plan and not dry_run:
        output.confirm("Make these changes?", yes=yes)
    if dry_run and not plan and not output.wants_json():
        output.say("Nothing would change.")
    return [{"file": str(path), "changes": changes} for path, changes in plan.items()]


def _apply(planner: WiringPlanner, host_settings: list[HostSettings]) -> None:
    try:
        planner.apply_settings(host_settings)
    except UnusableFile as error:
        raise Failed(str(error), "invalid") from None


def _planner(home: str, *, project: bool) -> WiringPlanner:
    repository = current_repository() if project else None
    if project and repository is None:
        raise Failed("--project is for a repository's settings. Run it inside one.", "invalid")
    return WiringPlanner(home, repository)


def _titles(names: list[str]) -> str:
    *others, last = (HOSTS[name].title for name in names)
    return f"{', '.join(others)} and {last}" if others else last
