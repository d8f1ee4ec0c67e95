"""The commands that read memories: `search`, `list`, `show`, `history` and `context`."""

import difflib
import json
from typing import Any

import click

from lore_client.cli import options, output
from lore_client.cli.arguments import join_words, parse_addresses
from lore_client.cli.calls import Reply, call, call_and_exit_if_json
from lore_client.cli.hits import address_of, details_of, print_hits
from lore_client.cli.page import link_option, print_link

# What `history` prints for a change that records an event instead of setting a field.
_EVENT_LABELS = {
    "proposed": "proposed for review",
    "approves": "approved",
    "rejects": "rejected",
    "forced": "overrode the read-only flag",
    "handed_over": "handed over to the team",
    "source": "promoted from a personal store",
}
_LIMIT = click.IntRange(1, 10_000)


@output.command("search", context_settings=options.TAKES_TEXT)
@click.argument("words", metavar="[QUERY]", nargs=-1)
@click.option("--about", metavar="FILE", help="In place of QUERY: the memories for a file, and then its past.")
@click.option("--literal", is_flag=True, help="Match QUERY as a substring, in any letter case.")
@options.filters("passage", "fact", "episode")
@options.states
@click.option("--as-of", metavar="DATE", help="Memories as they stood then.")
@click.option("--limit", type=_LIMIT, metavar="N", help="At most N hits. Default: 10.")
@link_option
def search(words: tuple[str, ...], link: bool, **fields: Any) -> None:
    """Find memories, facts, documents, past work and what was said in sessions, best first.

    A piece of a document, or a turn of a session, is of the kind `passage`. A commit, or a request with what came of
    it, is an `episode`.
    """
    if not (words or fields["about"] or fields["kind"] == "episode"):
        raise click.UsageError("Missing argument 'QUERY'.")
    if link:
        print_link(query=join_words(words), **fields)
        return
    print_hits(call_and_exit_if_json("recall", query=join_words(words), **fields), fields["scope"])


@output.command("list")
@options.filters()
@options.states
@click.option("--about", metavar="NAME", help="Only what governs or concerns this entity or file.")
@click.option("--stale", is_flag=True, help="Only those that are possibly out of date.")
@options.least_used(help="By how often they reached an agent, fewest first.")
@click.option("--limit", type=_LIMIT, metavar="N", help="At most N memories. Default: 50.")
@click.option("--offset", type=click.IntRange(0), default=0, metavar="N", help="Skip the first N.")
@link_option
def list_memories(link: bool, **fields: Any) -> None:
    """List memories, newest first."""
    if link:
        print_link(**fields)
    else:
        print_list(**fields)


def print_list(**fields: Any) -> None:
    reply = call_and_exit_if_json("list", **fields)
    rows = []
    for item in reply["items"]:
        usage = f", {_usage(item)}" if fields.get("order") else ""
        rows.append((item["id"], address_of(item), details_of(item) + usage, _summary(item)))
    output.memories(rows)
    more = reply["total"] - fields.get("offset", 0) - len(rows)
    if more > 0:
        output.note(f"{more:,} more. Raise --limit to see them.")
    elif not reply["total"]:
        _explain_empty_list(fields)


def _explain_empty_list(fields: dict[str, Any]) -> None:
    filters = {name for name, value in fields.items() if value and name != "limit"}
    if not filters:
        output.note("No memories here. Save one with `lorectl write`, or look everywhere with --scope '*'.")
        output.note_each(call("status")["notices"])
    elif filters in ({"kind"}, {"pinned"}):
        # A command such as `task list` sets this filter itself, so the user may not have given any.
        output.note(f"No {fields.get('kind') or 'pin'} applies here. Look everywhere with --scope '*'.")
    else:
        output.note("No memory passes these filters.")


@output.command("show")
@click.argument("addresses", metavar="ADDRESS...", nargs=-1, shell_complete=options.complete_address)
@options.scope_option("With --key, in place of ADDRESS.")
@click.option("--key", help="The memory's key.")
@link_option
def show(addresses: tuple[str, ...], link: bool, scope: str | None, key: str | None) -> int:
    """Print a memory or a passage in full. `show SCOPE KEY` works too."""
    if not (addresses := parse_addresses(addresses, scope, key)):
        raise click.UsageError("Missing argument 'ADDRESS...'.")
    if link:
        for address in addresses:
            print_link(id=address)
        return 0
    reply = call("read", ids=addresses)
    if not output.printed_json(reply):
        for number, item in enumerate(reply["items"]):
            output.say(f"\n{address_of(item)}" if number else address_of(item), "bold")
            output.properties(_properties(item))
            output.say(f"\n{item['text']}")
            output.say_each(_numbered_steps(item))
    for address in reply["missing"]:
        output.note(f"Error: No memory is at {address!r}.", "red")
    return 1 if reply["missing"] else 0


@output.command("history")
@options.address
def history(address: str) -> None:
    """Show a memory's revisions, oldest first."""
    reply = call_and_exit_if_json("history", id=address)
    old_lines: list[str] = []
    stores_seen = set()
    for revision in reply["revisions"]:
        when = output.local_time(revision["time"])
        output.say(f"Revision {revision['revision']}  {when}  {_origin(revision['provenance'])}", "bold")
        for line in _describe_changes(revision["changes"], first=revision["store"] not in stores_seen):
            output.say(f"  {line}", "dim")
        stores_seen.add(revision["store"])
        new_lines = revision["text"].splitlines()
        diff = list(difflib.unified_diff(old_lines, new_lines, lineterm="", n=1))
        for line in diff[2:]:  # The first two lines are file headers.
            if not line.startswith("@@"):
                output.say(f"  {line[0]} {line[1:]}", {"+": "green", "-": "red"}.get(line[0]))
        old_lines = new_lines


@output.command("context")
@click.argument("words", metavar="[TASK]", nargs=-1)
@options.repeatable("--file", "files", "A file of the task.", "PATH")
@click.option("--prompt", help="What this prompt would bring up.")
@click.option("--error", help="What this error would bring up.")
@click.option("--subagent", is_flag=True, help="A subagent's briefing.")
@click.option("--shape", type=click.Choice(("hybrid", "index", "map")), help="Give the full briefing, in this shape.")
@click.option("--budget", type=click.IntRange(1, 9_000), metavar="N", help="At most N characters.")
def context(words: tuple[str, ...], **fields: Any) -> None:
    """Preview what an agent would be told here.

    With no argument, that is the briefing at session start; with TASK, what the context tool returns for it.
    """
    reply = call_and_exit_if_json("context", task=" ".join(words) or None, **fields)
    if reply["text"]:
        output.say(reply["text"])
    else:
        output.note("Nothing would be injected" + (" within that budget." if fields["budget"] else "."))
        if not (words or fields["prompt"] or fields["error"] or fields["files"]):
            output.note("Most memories come later, when they bear on the work. Try --prompt, --error or --file.")


def _summary(item: Reply) -> str:
    details = item["details"]
    if item["kind"] == "rule":
        return f"{item['text']} [{details.get('section') or ' '.join(item['paths']) or 'everywhere'}]"
    if item["kind"] == "fix":
        return "\n".join([item["text"], *_numbered_steps(item)])
    return f"{details['subject']}: {item['title']}" if "subject" in details else str(item["title"])


def _numbered_steps(item: Reply) -> list[str]:
    return [f"{place}. {step}" for place, step in enumerate(item["details"].get("steps", ()), 1)]


def _usage(item: Reply) -> str:
    if not item["deliveries"]:
        return "never delivered"
    last = output.local_time(item["last_delivered"], "%Y-%m-%d")
    return f"delivered {output.counted(item['deliveries'], 'time')}, last on {last}"


def _properties(item: Reply) -> dict[str, object]:
    """Return the labelled values that `show` prints above an item's text."""
    file = (item["provenance"] or {}).get("file")
    if file == item["source"]:
        about = {name: item[name] for name in ("id", "title", "kind", "scope", "namespace")}
        return about | {"standing": "; ".join(item["remarks"]), "replaced by": item["successor"]}
    if item["kind"] == "episode":
        done = output.local_time(item["updated"])
        return {"id": item["id"], "done": done, "source": item["source"], "remarks": ", ".join(item["remarks"])}
    if item["kind"] == "passage":
        neighbours = {side: item[side] for side in ("before", "after") if item[side]}
        return {
            "id": item["id"],
            "said": output.local_time(item["created"]),
            "source": item["source"],
            "kept in": item["file"],
            **{side: f"{output.short_id(turn['id'])} {turn['snippet']}" for side, turn in neighbours.items()},
        }
    return {
        "id": item["id"],
        "title": item["title"],
        "kind": item["kind"],
        "status": item["status"] + (f" ({item['reason']})" if item["reason"] else ""),
        "replaced by": item["successor"],
        "shadowed by": item["shadowed_by"],
        "conflict": item["conflicts"] and f"{' and '.join(item['conflicts'])} changed concurrently; see the history",
        "possibly out of date": "; ".join(item["stale"]),
        "outcomes": _outcomes(item["outcomes"]),
        "tags": ", ".join(item["tags"]),
        "paths": ", ".join(item["paths"]),
        "audience": ", ".join(item["audience"]),
        **{name.replace("_", " "): _format(value) for name, value in item["details"].items() if name != "steps"},
        "verdicts": ", ".join(f"{verdict} {output.short_id(record)}" for record, verdict in item["verdicts"].items()),
        "store": f"{item['store']}, namespace {item['namespace']}",
        "created": output.local_time(item["created"]),
        "updated": output.local_time(item["updated"]),
        "expires": item["expires"] and output.local_time(item["expires"]),
        "met": output.counted(item["recurrences"], "time") + f", {output.counted(item['revisions'], 'revision')}",
        "use": None if item["deliveries"] is None else _usage(item),
        "written by": _origin(item["provenance"]),
        "file" if item["store"] == "repo" else "mirrors": file,
    }


def _outcomes(outcomes: Reply) -> str:
    parts = [f"{name} {outcomes[name]}×" for name in ("worked", "failed", "helpful", "wrong") if name in outcomes]
    if "confirmed" in outcomes:
        parts.append(f"confirmed {output.local_time(outcomes['confirmed'])}")
    if "failing" in outcomes:
        parts.append("keeps failing")
    return ", ".join(parts)


def _format(value: object) -> str:
    if isinstance(value, dict):
        return "; ".join(f"{name}: {member}" for name, member in value.items())
    if isinstance(value, list):
        return "; ".join(value)
    if value is True:
        return "yes"
    return "none" if value is None else str(value)


def _origin(provenance: Reply | None) -> str:
    if not provenance:
        return ""
    parts = [provenance.get("user"), provenance.get("host") or provenance["kind"]]
    parts += [f"{name} {provenance[name]}" for name in ("session", "branch") if provenance.get(name)]
    if provenance.get("commit"):
        parts.append(f"commit {provenance['commit'][:10]}")
    return ", ".join(filter(None, parts))


def _describe_changes(changes: Reply, *, first: bool) -> list[str]:
    lines = ["met again"] if changes.get("met") and not first else []
    for name, value in changes.items():
        if name == "tags":
            lines.append("tags: " + " ".join(("+" if present else "-") + tag for tag, present in value.items()))
        elif name == "status":
            lines.append(": ".join(value.values()))
        elif name == "expiry":
            lines.append(f"expires {output.local_time(value['at'])}" if value else "never expires")
        elif name in ("details", "verdicts"):
            lines += [f"{field.replace('_', ' ')}: {_format(member)}" for field, member in value.items()]
        elif name in _EVENT_LABELS:
            lines.append(_EVENT_LABELS[name])
        elif name not in ("text", "met"):
            lines.append(f"{name}: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}")
    return lines
