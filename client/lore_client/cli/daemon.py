"""`status`, `start`, `stop`, `logs`, `wait` and `reindex`."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

import click

from lore_client import launch, transport
from lore_client.cli import output
from lore_client.cli.backup import describe
from lore_client.cli.calls import Failed, Reply, call, call_if_running
from lore_client.cli.documents import describe_spend

_STOP_SECONDS = 30.0


@output.command("status")
def status() -> int:
    """Show the daemon's state and problems. Fails if it is not running."""
    try:
        reply = call_if_running("status")
    except transport.NotRunning as error:
        why = launch.obstacle(transport.find_home()) or str(error)
        if not output.answered({"running": False, "error": {"code": error.code, "message": why}}):
            output.say(why)
        return 1
    if not output.answered(reply):
        memories = reply["memories"]
        facts = {
            "daemon": f"Lore {reply['version']}, process {reply['pid']}, since {output.local_time(reply['started'])}"
            + ", as a service" * reply["service"],
            "home": reply["home"],
            "memories": "the index is being built" if memories is None else f"{memories:,}",
            "search": reply["search"],
            "sessions": _sessions(reply["sessions"]),
            **{f"{its['name']} store": describe(its) for its in reply["stores"]},
            "backlog": reply["backlog"] and output.counted(reply["backlog"], "file"),
            "spend": reply["spend"] and describe_spend(reply["spend"]),
            "agents cannot read": "; ".join(reply["unreadable_namespaces"]),
            "mode": reply["mode"],
            "scopes here": ", ".join(reply["scopes"]),
            "namespaces": reply["namespaces"] != ["*"] and ", ".join(reply["namespaces"]),
            "needs trust": reply["waiting_for_trust"] and f"{', '.join(reply['waiting_for_trust'])} (lorectl trust)",
        }
        output.table(("", ""), [(name, value) for name, value in facts.items() if value])
        output.say("")
        output.table(("Job", "Last success"), [(job["name"], _last_success(job)) for job in reply["jobs"]])
        for incident in reply["incidents"]:
            output.say(f"{output.local_time(incident['time'])}: {incident['text'].rstrip('.')}.")
        _print_problems(reply)
    return 0


def _sessions(totals: Reply | None) -> str | None:
    if not totals:
        return None
    skipped = totals["skipped_rows"] and f"; {output.counted(totals['skipped_rows'], 'unknown row')} skipped"
    hosts = ", ".join(totals["watching"] if totals["recording"] else ()) or "none"
    passages = output.counted(totals["passages"], "passage")
    return f"{totals['sessions']:,}, with {passages}; recording {hosts}{skipped or ''}"


def _last_success(job: Reply) -> str:
    failing = f", failing since {output.local_time(job['failing_since'])}" if job["failing_since"] else ""
    return (output.local_time(job["last_success"]) if job["last_success"] else "never") + failing


@output.command("start")
def start() -> None:
    """Start the daemon, unless it is running. Any other command does so too."""
    reply = call("status")
    if not output.answered(reply):
        output.say(f"Lore is running as process {reply['pid']}.")


@output.command("stop")
def stop() -> None:
    """Stop the daemon. The next hook or command starts it again."""
    pid = stop_daemon()
    if not output.answered({"pid": pid, "stopped": pid is not None}):
        output.say("Stopped." if pid else "The daemon is not running.")


def stop_daemon() -> int | None:
    """Ask the daemon to stop, and wait until it has. It is never signalled: a process id proves nothing."""
    home = transport.find_home()
    deadline = time.monotonic() + _STOP_SECONDS
    pid, stopping = None, None
    while time.monotonic() < deadline:
        # Another owner is the next daemon, which a hook has started already.
        if (owner := launch.owner(home)) is None or (pid and owner != stopping):
            return pid
        # With the lock held and no socket, a daemon is starting, stopping, or about to make its socket again.
        with contextlib.suppress(transport.NotRunning, transport.Interrupted):
            if pid is None:
                pid, stopping = int(call_if_running("stop")["pid"]), owner
        time.sleep(0.02)
    raise Failed(f"The daemon has not stopped after {_STOP_SECONDS:.0f} s. See `lorectl logs`.")


@output.command("wait")
def wait() -> None:
    """Wait until everything noticed so far is indexed."""
    with output.progress("Waiting for the index"):
        reply = call("wait")
    if not output.answered(reply):
        output.say("Everything is indexed.")
        _print_problems(reply)


@output.command("reindex")
def reindex() -> None:
    """Rebuild the index from the stores."""
    with output.progress("Rebuilding the index"):
        reply = call("reindex")
    if not output.answered(reply):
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
    current = _contents(path)
    lines = (_contents(path.with_name("lored.log.1")) + current).decode(errors="replace").split("\n")[:-1][-count:]
    if not output.answered({"path": str(path), "lines": lines}):
        output.say("\n".join(lines) or "The log is empty: the daemon has not run yet.")
    for line in _following(path, len(current)) if follow else ():
        if not output.answered({"path": str(path), "lines": [line]}):
            print(line, flush=True)


def _following(path: Path, position: int) -> Iterator[str]:
    while True:
        data = _contents(path)
        # A shorter file is a new one, after rotation.
        start = position if len(data) >= position else 0
        position = data.rfind(b"\n") + 1
        yield from data[start:position].decode(errors="replace").split("\n")[:-1]
        time.sleep(0.3)


def _contents(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except FileNotFoundError:
        return b""


def _print_problems(reply: Reply) -> None:
    for problem in reply["problems"]:
        output.say(f"Problem: {problem}", "yellow")
    for notice in reply["notices"]:
        output.say(notice, "yellow")
