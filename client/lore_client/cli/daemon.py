"""The commands that control the daemon: `status`, `start`, `stop`, `logs`, `wait` and `reindex`."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

import click

from lore_client import launch, transport
from lore_client.cli import output
from lore_client.cli.backup import describe_store
from lore_client.cli.calls import Failed, Reply, call_and_exit_if_json, call_if_running, call_with_spinner
from lore_client.cli.documents import describe_spend

_STOP_SECONDS = 30.0


@output.command("status")
def status() -> int:
    """Show the daemon's state and problems. Fails if it is not running."""
    try:
        reply = call_if_running("status")
    except transport.NotRunning as error:
        why = launch.unwritable_home_error(transport.find_home()) or str(error)
        output.print_result({"running": False, "error": {"code": error.code, "message": why}}, why)
        return 1
    if output.printed_json(reply):
        return 0
    as_service = ", as a service" if reply["service"] else ""
    started = output.local_time(reply["started"])
    properties = {
        "daemon": f"Lore {reply['version']}, process {reply['pid']}, since {started}{as_service}",
        "home": reply["home"],
        "memories": "the index is being built" if reply["memories"] is None else f"{reply['memories']:,}",
        "search": reply["search"],
        "sessions": reply["sessions"] and _describe_sessions(reply["sessions"]),
        "episodes": reply.get("episodes") and f"{reply['episodes']:,}",  # An earlier release's daemon sends none.
        **{f"{store['name']} store": describe_store(store) for store in reply["stores"]},
        "backlog": reply["backlog"] and output.counted(reply["backlog"], "file"),
        "reading": _describe_reading(reply.get("reading", {})),  # An earlier release's daemon sends none.
        "spend": reply["spend"] and describe_spend(reply["spend"]),
        "agents cannot read": "; ".join(reply["unreadable_namespaces"]),
        "mode": reply["mode"],
        "scopes here": ", ".join(reply["scopes"]),
        "namespaces": None if reply["namespaces"] == ["*"] else ", ".join(reply["namespaces"]),
        "needs trust": reply["waiting_for_trust"] and f"{', '.join(reply['waiting_for_trust'])} (lorectl trust)",
    }
    output.properties(properties)
    output.say("")
    output.table(("Job", "Last success"), [(job["name"], _last_success(job)) for job in reply["jobs"]])
    for incident in reply["incidents"]:
        output.say(f"{output.local_time(incident['time'])}: {incident['text'].rstrip('.')}.")
    _print_problems(reply)
    return 0


def _describe_sessions(totals: Reply) -> str:
    skipped = f"; {output.counted(totals['skipped_rows'], 'unknown row')} skipped" if totals["skipped_rows"] else ""
    hosts = ", ".join(totals["watching"] if totals["recording"] else ()) or "none"
    return f"{totals['sessions']:,}, with {output.counted(totals['passages'], 'passage')}; recording {hosts}{skipped}"


def _describe_reading(backlogs: dict[str, int]) -> str:
    folders = [f"{folder}, with {output.counted(count, 'file')} to go" for folder, count in backlogs.items()]
    return f"{'; '.join(folders)} (lorectl wait)" if folders else ""


def _last_success(job: Reply) -> str:
    failing = f", failing since {output.local_time(job['failing_since'])}" if job["failing_since"] else ""
    return (output.local_time(job["last_success"]) if job["last_success"] else "never") + failing


@output.command("start")
def start() -> None:
    """Start the daemon, unless it is running. Any other command does so too."""
    reply = call_and_exit_if_json("status")
    output.say(f"Lore is running as process {reply['pid']}.")


@output.command("stop")
def stop() -> None:
    """Stop the daemon. The next hook or command starts it again."""
    pid = stop_daemon()
    if not output.printed_json({"pid": pid, "stopped": pid is not None}):
        output.say("Stopped." if pid else "The daemon is not running.")


def stop_daemon() -> int | None:
    """Ask the daemon to stop, wait until it has, and return its process id, or None if it was not running.

    No signal is ever sent, because a saved process id may belong to another process by now.
    """
    home = transport.find_home()
    deadline = time.monotonic() + _STOP_SECONDS
    pid, old_owner = None, None
    while time.monotonic() < deadline:
        owner = launch.lock_holder(home)
        # If the home's lock has a new owner, the daemon has stopped and a hook has already started the next one.
        if owner is None or (pid and owner != old_owner):
            return pid
        # A daemon that holds the lock but has no socket is starting, stopping or recreating its socket. Try again.
        with contextlib.suppress(transport.NotRunning, transport.Interrupted):
            if pid is None:
                pid, old_owner = int(call_if_running("stop")["pid"]), owner
        time.sleep(0.02)
    raise Failed(f"The daemon has not stopped after {_STOP_SECONDS:.0f} s. See `lorectl logs`.")


@output.command("wait")
def wait() -> None:
    """Wait until everything noticed so far is indexed."""
    reply = call_with_spinner("Waiting for the index", "wait")
    if not output.printed_json(reply):
        output.say("Everything is indexed.")
        _print_problems(reply)


@output.command("reindex")
def reindex() -> None:
    """Rebuild the index from the stores."""
    reply = call_with_spinner("Rebuilding the index", "reindex")
    if not output.printed_json(reply):
        output.say(f"Indexed {output.counted(reply['memories'] or 0, 'live memory', 'live memories')}.")
        _print_problems(reply)


@output.command("logs")
@click.option(
    "-n", "--lines", "count", type=click.IntRange(1), default=50, metavar="N", help="The last N lines. Default: 50."
)
@click.option("-f", "--follow", is_flag=True, help="Keep printing new lines.")
def logs(count: int, follow: bool) -> None:
    """Print the end of the daemon's log."""
    path = Path(transport.find_home(), "logs", "lored.log")
    current = _read_log(path)
    lines = (_read_log(path.with_name("lored.log.1")) + current).decode(errors="replace").split("\n")[:-1][-count:]
    if not output.printed_json({"path": str(path), "lines": lines}):
        output.say("\n".join(lines) or "The log is empty: the daemon has not run yet.")
    if follow:
        for line in _new_lines(path, len(current)):
            if not output.printed_json({"path": str(path), "lines": [line]}):
                print(line, flush=True)


def _new_lines(path: Path, position: int) -> Iterator[str]:
    while True:
        data = _read_log(path)
        # If the file has shrunk, the log was rotated, so read the new file from its start.
        start = position if len(data) >= position else 0
        position = data.rfind(b"\n") + 1
        yield from data[start:position].decode(errors="replace").split("\n")[:-1]
        time.sleep(0.3)


def _read_log(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""


def _print_problems(reply: Reply) -> None:
    for problem in reply["problems"]:
        output.say(f"Problem: {problem}", "yellow")
    output.say_each(reply["notices"], "yellow")
