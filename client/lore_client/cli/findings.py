"""What `init` ends with: the traps, episodes and dead ends that Lore has found, and a command to try."""

import re

from lore_client.cli import output
from lore_client.cli.calls import EXPLICIT_FALSE, Reply, call, call_with_spinner
from lore_client.cli.overview import print_friction

_MOST_TRAPS = 3
_MOST_DEAD_ENDS = 2
_QUOTE_CHARACTERS = 200
_QUERY_WORDS = 6
_HITS_TO_TRY = 3


def gather() -> Reply:
    status = call_with_spinner("Indexing", "wait", vectors=EXPLICIT_FALSE)
    history = call("read_commits")
    # Commit messages are strangers' text, and an agent would read them here with no mark of where they come from.
    is_person = status["sessions"] is not None
    dead_ends = history["dead_ends"] if is_person else []
    dead_ends = sorted(dead_ends, key=lambda dead_end: not dead_end["reason"])[:_MOST_DEAD_ENDS]
    return {
        "episodes": status["episodes"],
        "commits": history["commits"],
        "traps": (call("stats", scope="*")["friction"] or [])[:_MOST_TRAPS],
        "dead_ends": dead_ends,
        "try": _command_to_try(dead_ends),
    }


def _command_to_try(dead_ends: list[Reply]) -> str:
    """Suggest a search that has just returned something, or else saving a first memory."""
    # The user will paste the command into a shell, so it takes nothing of a commit's subject but plain words.
    queries = [" ".join(re.findall(r"\w+", dead_end["attempt"])[:_QUERY_WORDS]) for dead_end in dead_ends]
    command = f"lorectl search --kind episode --limit {_HITS_TO_TRY}"
    for query in [*queries, ""]:
        if call("recall", query=query, kind="episode", limit=1)["hits"]:
            return f"{command} {query}".strip()
    if call("recall", query="", kind="episode", scope="*", limit=1)["hits"]:
        return f'{command} --scope "*"'
    return 'lorectl write "Run the tests with make check"'


def show(found: Reply) -> None:
    if found["traps"]:
        # It is too early to say whether the warnings help, as `lorectl stats` does.
        print_friction([trap | {"warning": None} for trap in found["traps"]])
    if found["dead_ends"]:
        output.say("\nDead ends: changes that were tried here, and reverted", "bold")
    for dead_end in found["dead_ends"]:
        output.say(f"- {_quoted(dead_end['attempt'])}, reverted by {dead_end['commit'][:7]}")
        if dead_end["reason"]:
            output.say(f"  Why: {_quoted(dead_end['reason'])}")
    output.say("")
    if found["episodes"]:
        share = "all" if found["commits"] == found["episodes"] else f"{found['commits']:,} of them"
        commits = f", {share} from this repository's commits" if found["commits"] else ""
        output.say(f"Your agents can now recall {output.counted(found['episodes'], 'episode')} of past work{commits}.")
    output.say(f"Try: {found['try']}", "green")


def _quoted(text: str) -> str:
    text = output.printable(text)
    if len(text) > _QUOTE_CHARACTERS:
        text = text[:_QUOTE_CHARACTERS].rsplit(" ", 1)[0] + "…"
    return f'"{text}"'
