"""The `why` command, which explains what was injected into a session."""

import textwrap

import click

from lore_client.cli import output
from lore_client.cli.calls import Reply, call_and_exit_if_json

_EVENTS = {
    "session_start": "the session's start",
    "subagent": "a subagent's start",
    "prompt": "a prompt",
    "failure": "an error",
    "rules": "rules",
    "paths": "a file",
    "episodes": "earlier work",
    "refused": "a call that was refused",
    "held": "a call that was held",
    "handoff": "a hand-off",
    "overlap": "a file that another session has changed",
    "stop": "the request to save a lesson",
    "request": "a request to save a lesson",
    "standing": "a failure that earlier sessions met",
}


@output.command("why")
@click.argument("session", required=False)
@click.option("--list", "is_listing", is_flag=True, help="List the sessions of every project, newest first.")
@click.option("--search", metavar="WORDS", help="List those with these words in what was asked, said or told.")
@click.option("--limit", type=click.IntRange(1, 1_000), default=30, show_default=True, help="How many to list.")
def why(session: str | None, is_listing: bool, search: str | None, limit: int) -> None:
    """Show what a session was told, why, and what has changed since.

    SESSION is the host's id for it, or how that starts. The default is the latest session in this project.
    """
    if not is_listing and search is None:
        _print_account(session)
    elif session:
        raise click.UsageError("Name a session, or list them with --list or --search, but not both.")
    else:
        _print_list(search or "", limit)


def _print_list(search: str, limit: int) -> None:
    reply = call_and_exit_if_json("sessions", query=search, limit=limit)
    for session in reply["sessions"]:
        output.say(_describe_session(session))
    if not reply["total"]:
        output.note("No session matches." if search else "Lore's hooks have seen no session in the last 90 days.")
    elif reply["total"] > limit:
        output.note(f"These are the newest {limit:,} of {reply['total']:,}. For others, use --search or --limit.")


def _print_account(session: str | None) -> None:
    reply = call_and_exit_if_json("why", session=session)
    output.say(f"Session {_describe_session(reply['session'])}", "bold")
    for moment in reply["moments"]:
        subagent = f", in subagent {moment['subagent']}" if moment["subagent"] else ""
        size = output.counted(moment["characters"], "character") if moment["characters"] else "nothing injected"
        when = output.local_time(moment["time"], "%H:%M:%S")
        output.say(f"\n{when}  {_EVENTS.get(moment['event'], moment['event']).capitalize()}{subagent}: {size}", "cyan")
        for item in moment["injected"]:
            _print_told(item)
        for item in moment["nearly"]:
            reason = f": {item['why']}" if item["why"] else ""
            output.say(f"  - {_label(item)}  {item['title'] or ''}\n    left out{reason}", "dim")
    if not reply["moments"]:
        output.say("Nothing was injected, and nothing came near.")
    if reply["others"] and not session:
        output.note("\nOther sessions here:")
        for other in reply["others"][:5]:
            output.note(f"  {_describe_session(other)}")
        output.note("`lorectl why --list` shows them all.")


def _print_told(item: Reply) -> None:
    result = f"; the command then {item['result']}" if item["result"] else ""
    output.say(f"  + {_label(item)}")
    if item["told"]:
        output.say(textwrap.indent(item["told"].removeprefix("- "), "    | "))
    if item["why"]:
        output.say(f"    Why: {item['why']} ({item['characters']:,} characters){result}")
    for change in item["changes"]:
        output.say(f"    {change['text']}{' It now says:' if change['now'] else ''}", "yellow")
        if change["now"]:
            output.say(textwrap.indent(change["now"], "    | "), "yellow")


def _describe_session(session: Reply) -> str:
    size = output.counted(session["characters"], "character")
    about = f"\n    {session['about']}" if session["about"] else ""
    seen = output.local_time(session["seen"])
    return f"{session['id']} in {session['host']}, last seen {seen}, {size} injected{about}"


def _label(item: Reply) -> str:
    kind = item["kind"].capitalize()
    if item["session"]:
        return f"{kind} from session {item['session']}"
    return kind if ":" in item["id"] else f"{kind} {output.short_id(item['id'])}"
