"""Checking each host's wiring: that it matches the options given to `init` and, for `doctor --deep`, that it works."""

import contextlib
import dataclasses
import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from lore_client.setup.edits import UnusableFile
from lore_client.setup.entries import SERVER, our_handlers
from lore_client.setup.host_files import read_leniently
from lore_client.setup.host_settings import HOME_VARIABLES, HostSettings
from lore_client.setup.host_wiring import DoctorCheck
from lore_client.setup.hosts import HOSTS
from lore_client.setup.hosts.claude import has_plugin
from lore_client.setup.plans import WiringPlanner, copies_of
from lore_client.setup.versions import Version, describe

# The environment variables that `--deep` passes to the installed commands. Codex passes a similarly short list.
_PASSED_VARIABLES = ("HOME", "PATH", "LANG", "SYSTEMROOT", "USERPROFILE", "LOCALAPPDATA", "COMSPEC")
_TIMEOUT_SECONDS = 30
_FRAMES = [
    {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2025-06-18"}},
    {"jsonrpc": "2.0", "method": "notifications/initialized"},
    {"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "recall", "arguments": {"query": "doctor"}}},
]


def check_hosts(home: str, project: Path | None, *, deep: bool) -> Iterator[DoctorCheck]:
    """Yield the checks of each wiring that applies here, and of each installed host that has none."""
    user_planner = WiringPlanner(home, None)
    planners = [user_planner, WiringPlanner(home, project)] if project else [user_planner]
    wirings = [(planner, settings) for planner in planners for settings in planner.wired()]
    for planner, settings in wirings:
        checks = _check_wiring(planner, settings, project)
        yield from checks
        # Commands that are not on the PATH are not run, since that would only report the same fault again.
        if deep and all(check.subject != "PATH" for check in checks):
            yield from _round_trips(settings)
    if project:
        # A teammate may have wired the repository, in which case this home has no record of it.
        checked_hosts = {settings.host for _, settings in wirings if settings.for_project}
        for host in user_planner.installed_hosts():
            if host not in checked_hosts:
                yield from _too_new(HostSettings(host, home, project, for_project=True))
    yield from _check_other_hosts(user_planner, {settings.host for _, settings in wirings})


def _check_wiring(planner: WiringPlanner, settings: HostSettings, project: Path | None) -> list[DoctorCheck]:
    try:
        faults = list(_too_new(settings)) or list(_differences(planner, settings))
        faults += obstacles(settings, project)
    except UnusableFile as error:
        return [DoctorCheck(settings.host, "failure", str(error), f"Once it is mended, run `{settings.init_command}`.")]
    return faults or [DoctorCheck(settings.host, "ok", f"Wired in {settings.folder}, with hooks: {settings.hooks}.")]


def _check_other_hosts(planner: WiringPlanner, wired_hosts: set[str]) -> Iterator[DoctorCheck]:
    """Check the hosts that `init` has not wired. Claude Code may have Lore's plugin instead."""
    if "claude" not in wired_hosts and has_plugin():
        wired_hosts = wired_hosts | {"claude"}
        finding = "Wired by the plugin, whose commands --deep does not run."
        yield _path_fault("claude") or DoctorCheck("claude", "ok", finding)
    for host in planner.installed_hosts():
        if host not in wired_hosts:
            finding = f"{HOSTS[host].title} is not wired."
            try:
                planner.wiring.preview(planner.edits([planner.settings_for(host, None, None)]))
            except UnusableFile as error:
                finding += f" {error}"
            remedy = f"Run `lorectl init --host {host}`."
            yield DoctorCheck(host, "warning" if wired_hosts else "failure", finding, remedy)
    if not wired_hosts and not planner.installed_hosts():
        yield DoctorCheck("hosts", "warning", "No agent host was found.", "Install one, and run `lorectl init`.")


def _installed_commands(settings: HostSettings) -> tuple[str | list[str] | None, list[str] | None]:
    """The commands of Lore's hook and MCP server in a host's files. The hook's is a shell command or an argv."""
    hook, server = None, None
    paths = [edit.path for edit in HOSTS[settings.host].edits(settings)]
    hooks_path = paths[0]
    if hooks_path.suffix == ".js":
        with contextlib.suppress(OSError, ValueError, IndexError):
            hook = json.loads(re.findall(r"const HOOK = (.*)", hooks_path.read_text(encoding="utf-8"))[0])
    else:
        for _, handler in _our_hooks_in(hooks_path):
            hook = handler.get("command") or hook
    for file in map(read_leniently, paths):
        for group in ("mcpServers", "mcp_servers", "mcp"):
            if command := file.get(group, SERVER, "command"):
                server = command if isinstance(command, list) else [command, *(file.get(group, SERVER, "args") or ())]
    return hook, server


def _too_new(settings: HostSettings) -> Iterator[DoctorCheck]:
    """Report each installed copy of the host that is too old for the hooks in its file, as after a downgrade."""
    host = HOSTS[settings.host]
    hooks_path = host.edits(settings)[0].path
    features = set()
    for event, handler in _our_hooks_in(hooks_path):
        features |= {event, str(handler.get("type"))}
    needs = {name: since for name, since in host.since.items() if name in features}
    for copy in copies_of(settings.host):
        if copy.version and (unknown := [name for name, since in needs.items() if since > copy.version]):
            finding = (
                f"{host.title} {describe(copy.version)}, at {copy.path}, is too old for Lore's {', '.join(unknown)} "
                f"hooks in {hooks_path}. It may ignore that whole file, with your own hooks and rules."
            )
            yield DoctorCheck(settings.host, "failure", finding, f"Run `{settings.init_command}`.")


def _our_hooks_in(path: Path) -> list[tuple[str, dict[str, Any]]]:
    """Each of Lore's handlers in a file, with its event."""
    file = read_leniently(path)
    return [(event, file.get(*place)) for event, places in our_handlers(file).items() for place in places]


def _differences(planner: WiringPlanner, settings: HostSettings) -> Iterator[DoctorCheck]:
    """Report how a host's files differ from what `init` would write now."""
    host = HOSTS[settings.host]
    remedy = f"Run `{settings.init_command}`."

    def is_written_for(version: Version) -> bool:
        return not planner.wiring.preview(host.edits(dataclasses.replace(settings, version=version)))

    # The caller has checked `_too_new`, so wiring for another version of the host still works and gets only a warning.
    target = planner.version_for(settings.host)
    written_for = next(filter(is_written_for, [target, host.baseline, *host.since.values(), ()]), target)
    settings = dataclasses.replace(settings, version=written_for)
    if written_for < target:
        finding = f"The wiring is for an older {host.title}. The installed one can use more or faster hooks."
        yield DoctorCheck(settings.host, "warning", finding, remedy)
    elif written_for > target:
        whose = "a teammate's" if settings.for_project else "the installed"
        finding = (
            f"The wiring needs {host.title} {describe(written_for)} or later, and {whose} version is not known. "
            "An older one may ignore the whole file, with its other hooks and rules."
        )
        yield DoctorCheck(settings.host, "warning", finding, remedy)

    if changes := planner.wiring.preview(host.edits(settings)):
        yield DoctorCheck(settings.host, "failure", _describe_changes(changes), remedy)
    elif changes := planner.wiring.preview(host.edits(dataclasses.replace(settings, hooks_chosen=True))):
        # The user has removed some hooks by hand, or all of them.
        remedy = f"Run `{settings.init_command} --hooks {settings.hooks}`, or with `--hooks none` if you want none."
        hook, _ = _installed_commands(settings)
        yield DoctorCheck(settings.host, "warning" if hook else "failure", _describe_changes(changes), remedy)
    elif planner.wiring.preview(planner.edits([settings])):
        yield DoctorCheck(settings.host, "warning", "Lore's skills are missing or outdated.", remedy)


def _describe_changes(changes: dict[Path, list[str]]) -> str:
    return " ".join(f"{path} is not as `init` leaves it. To do: {'; '.join(steps)}." for path, steps in changes.items())


def obstacles(settings: HostSettings, project: Path | None) -> Iterator[DoctorCheck]:
    """Report what keeps a host from using Lore although it is wired, such as untrusted or disabled hooks."""
    if settings.for_project and (fault := _path_fault(settings.host)):
        yield fault
    yield from HOSTS[settings.host].obstacles(settings, project)


def _path_fault(host: str) -> DoctorCheck | None:
    if shutil.which("lore-hook") and shutil.which("lore-mcp"):
        return None
    finding = f"The wiring of {HOSTS[host].title} calls lore-hook and lore-mcp by name, and they are not on the PATH."
    return DoctorCheck("PATH", "failure", finding, "Add the folder that holds lorectl to your PATH.")


def _round_trips(settings: HostSettings) -> Iterator[DoctorCheck]:
    """Run a host's installed hook and MCP server as the host would, and check each. Neither stores anything."""
    hook, server = _installed_commands(settings)
    remedy = f"Run `{settings.init_command}`, and see `lorectl logs`."
    for name, command, attempt in (("hook", hook, _try_hook), ("MCP server", server, _try_server)):
        if command:
            try:
                fault = attempt(settings, command)
            except (OSError, subprocess.TimeoutExpired) as error:
                fault = getattr(error, "strerror", None) or "it did not finish"
            if fault:
                yield DoctorCheck(settings.host, "failure", f"The installed {name} does not work: {fault}.", remedy)
            else:
                yield DoctorCheck(settings.host, "ok", f"The installed {name} gets its answer from the daemon.")


def _try_hook(settings: HostSettings, command: str | list[str]) -> str | None:
    """Return what is wrong with the hook, or None. The daemon answers with `lore_probe` and its home's path."""
    probe = os.urandom(8).hex()
    event = HOSTS[settings.host].start_event
    process = _run(settings, command, json.dumps({"hook_event_name": event, "lore_probe": probe}))
    if probe not in process.stdout:
        return _last_line(process.stderr) or "it printed no answer"
    expected = json.dumps(f"{probe} {settings.home}", ensure_ascii=False)
    return None if expected in process.stdout else "it uses another home"


def _try_server(settings: HostSettings, command: str | list[str]) -> str | None:
    process = _run(settings, command, "".join(f"{json.dumps(frame)}\n" for frame in _FRAMES))
    try:
        reply = json.loads(_last_line(process.stdout))
        if "error" in reply:
            return str(reply["error"]["message"]).rstrip(".")
        return str(reply["result"]["content"][0]["text"]).rstrip(".") if reply["result"]["isError"] else None
    except (ValueError, LookupError, TypeError):
        return _last_line(process.stderr) or "it did not answer a call to `recall`"


def _run(settings: HostSettings, command: str | list[str], stdin: str) -> "subprocess.CompletedProcess[str]":
    names = _PASSED_VARIABLES + HOME_VARIABLES if settings.for_project else _PASSED_VARIABLES
    return subprocess.run(
        command,
        shell=isinstance(command, str),
        input=stdin,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        cwd=Path.home(),
        env={name: os.environ[name] for name in names if name in os.environ},
        timeout=_TIMEOUT_SECONDS,
    )


def _last_line(text: str) -> str:
    return text.strip().rpartition("\n")[2]
