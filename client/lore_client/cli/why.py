"""The `why` command, which explains what was injected into a session."""

import click

from lore_client.cli import output
from lore_client.cli.calls import Reply, call_and_exit_if_json

_EVENTS = {
    "session_start": "the session's start",
    "subagent": "a subagent's start",
    "prompt": "a prompt",
    "failure": "an error",
    "rules": "rules",
    "handoff": "a hand-off",
    "overlap": "a file that another session has changed",
    "stop": "the request to save a lesson",
    "request": "a request to save a lesson",
    "standing": "a failure that earlier sessions met",
}


@output.command("why")
@click.argument("session", required=False)
def why(session: str | None) -> None:
    """Show what a session was told, why, and what it nearly was.

    SESSION is the host's id for it, or how that starts. The default is the latest session in this project.
    """
    reply = call_and_exit_if_json("why", session=session)
    output.say(f"Session {_describe_session(reply['session'])}", "bold")
    for moment in reply["moments"]:
        subagent = f", in subagent {moment['subagent']}" if moment["subagent"] else ""
        size = output.counted(moment["characters"], "character") if moment["characters"] else "nothing injected"
        when = output.local_time(moment["time"], "%H:%M:%S")
        output.say(f"\n{when}  {_EVENTS.get(moment['event'], moment['event']).capitalize()}{subagent}: {size}", "cyan")
        for item in moment["injected"]:
            result = f"; the command then {item['result']}" if item["result"] else ""
            output.say(f"  + {_label(item)}{item['why']} ({item['characters']:,} characters){result}")
        for item in moment["nearly"]:
            output.say(f"  - {_label(item)}left out: {item['why']}", "dim")
    if not reply["moments"]:
        output.say("Nothing was injected, and nothing came near.")
    if reply["others"] and not session:
        output.note("\nOther sessions here:")
        for other in reply["others"][:5]:
            output.note(f"  {_describe_session(other)}")


def _describe_session(session: Reply) -> str:
    size = output.counted(session["characters"], "character")
    return f"{session['id']} in {session['host']}, last seen {output.local_time(session['seen'])}, {size} injected"


def _label(item: Reply) -> str:
    if not item["address"]:
        return "" if ":" in item["id"] else f"{output.short_id(item['id'])}  "
    return f"{output.short_id(item['id'])}  {item['title']}\n    "
