"""`why`."""

import click

from lore_client.cli import output
from lore_client.cli.calls import Reply, call

_EVENTS = {
    "session_start": "the session's start",
    "subagent": "a subagent's start",
    "prompt": "a prompt",
    "failure": "an error",
    "rules": "rules",
    "handoff": "a hand-off",
    "overlap": "a file that another session has changed",
    "stop": "the request to save a lesson",
}


@output.command("why")
@click.argument("session", required=False)
def why(session: str | None) -> None:
    """Show what a session was told, why, and what it nearly was.

    SESSION is the host's id for it, or how that starts. The default is the latest session in this project.
    """
    reply = call("why", session=session)
    if output.answered(reply):
        return
    output.say(f"Session {_named(reply['session'])}", "bold")
    for moment in reply["moments"]:
        whose = f", in subagent {moment['subagent']}" * bool(moment["subagent"])
        size = output.counted(moment["characters"], "character") if moment["characters"] else "nothing injected"
        when = output.local_time(moment["time"], "%H:%M:%S")
        output.say(f"\n{when}  {_EVENTS.get(moment['event'], moment['event']).capitalize()}{whose}: {size}", "cyan")
        for its in moment["injected"]:
            result = f"; the command then {its['result']}" * bool(its["result"])
            output.say(f"  + {_what(its)}{its['why']} ({its['characters']:,} characters){result}")
        for its in moment["nearly"]:
            output.say(f"  - {_what(its)}left out: {its['why']}", "dim")
    if not reply["moments"]:
        output.say("Nothing was injected, and nothing came near.")
    if reply["others"] and not session:
        output.note("\nOther sessions here:")
        for other in reply["others"][:5]:
            output.note(f"  {_named(other)}")


def _named(session: Reply) -> str:
    size = output.counted(session["characters"], "character")
    return f"{session['id']} in {session['host']}, last seen {output.local_time(session['seen'])}, {size} injected"


def _what(reason: Reply) -> str:
    if not reason["address"]:
        return "" if ":" in reason["id"] else f"{output.short_id(reason['id'])}  "
    return f"{output.short_id(reason['id'])}  {reason['title']}\n    "
