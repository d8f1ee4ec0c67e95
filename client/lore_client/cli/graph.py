"""`graph` and `contribution`."""

import json
from typing import Any

import click

from lore_client.cli import output
from lore_client.cli.arguments import reading_scope, scope_option, together
from lore_client.cli.calls import Reply, call
from lore_client.cli.fields import limit as _limit
from lore_client.cli.fields import namespace, review_by

_reading = together(
    click.option("--relation", metavar="NAME", help="Only this relation or property."),
    click.option("--known-at", metavar="DATE", help="Only what Lore had recorded by then."),
    _limit,
    reading_scope,
)
_as_of = click.option("--as-of", metavar="DATE", help="What was true then. Default: today.")
_note = click.option("--note", help="Why, or how you know.")
_dates = together(
    click.option("--since", metavar="DATE", help="The first day on which it is true."),
    click.option("--until", metavar="DATE", help="The first day on which it no longer is."),
)
_writing = together(
    _note,
    click.option("--confidence", type=click.FloatRange(0, 1), help="Below 0.8 it is flagged, below 0.5 held back."),
    namespace,
    scope_option("Default: this repository, else this project."),
)


@click.group("graph")
def graph() -> None:
    """Read and correct entities and facts.

    An entity is named by its id, name or alias, and a new one as TYPE:NAME. A fact is named by the start of its id.
    """


def _command(name: str, help_: str, operation: str, fixed: dict[str, str], *parameters: Any) -> None:
    def run(**fields: Any) -> None:
        reply = call(operation, **fixed, **fields)
        if not output.answered(reply):
            print_answer(reply) if operation == "graph" else _print_related(reply)

    output.command(name, graph, help=help_)(together(*parameters)(run))


def _view(name: str, help_: str, *parameters: Any) -> None:
    _command(name, help_, "graph", {"view": name}, *parameters)


def _action(name: str, help_: str, *parameters: Any) -> None:
    _command(name, help_, "relate", {"action": name}, *parameters)


_entity, _subject, _id = click.argument("entity"), click.argument("subject"), click.argument("id")
_one_entity = click.option("--entity", metavar="NAME", help="Only this entity's.")
_value = click.option("--value", help="A property's value.")
_view("entity", "Show an entity with its facts.", _entity, _as_of, _reading)
_depth = click.option("--depth", type=click.IntRange(1, 5), metavar="N", help="Follow N relations. Default: 1.")
_view("neighbours", "Show what an entity is related to.", _entity, _depth, _as_of, _reading)
_view("at", "Show what was true on a date.", click.argument("as_of", metavar="DATE"), _one_entity, _reading)
_view("history", "Show an entity's facts at all times, oldest first.", _entity, _reading)
_between = (click.argument("since"), click.argument("until", required=False))
_view("changes", "Show what began or ended between two dates, both included.", *_between, _one_entity, _reading)
_view(
    "search",
    "Show the entities and relations that have every word.",
    click.argument("query"),
    _as_of,
    _limit,
    reading_scope,
)
_view("schema", "Print the schema in force.")
_view("namespaces", "Count the claims in each namespace.", reading_scope)
_topic = click.argument("entity", metavar="[WORD]", required=False)
_view("coverage", "Count entities and facts: all, or those with a word in their name.", _topic, _limit, reading_scope)
_statement = (_subject, click.argument("relation", required=False), click.argument("object", required=False))
_action(
    "assert", "Add an entity, a relation, or with --value a property.", *_statement, _value, _dates, review_by, _writing
)
_pair = (_subject, click.argument("relation"), click.argument("object"))
_action("link", "Relate two entities that exist.", *_pair, _dates, review_by, _writing)
_object = click.option("--object", metavar="ENTITY", help="A relation's other end.")
_action("update", "Correct a fact that was wrong.", _id, _value, _object, _dates, _writing)
_until = click.option("--until", metavar="DATE", help="The first day on which it is not true. Default: today.")
_action("end", "Say that a fact has ceased to be true.", _id, _until, _writing)
_action("retract", "Say that a fact was never true.", _id, _writing)
_action("review", "Say that a fact still holds, and when to check it next.", _id, review_by, _writing)
_action("merge", "Make SUBJECT another name for OBJECT.", _subject, click.argument("object"), _writing)
_action("unmerge", "Part an entity from those that it was merged with.", _subject, _writing)
_action("flag", "Put a fact, or with no ID a suggestion, in the inbox.", click.argument("id", required=False), _writing)


def print_answer(reply: Reply) -> None:
    if reply["schema"]:
        output.say(json.dumps(reply["schema"], indent=2, ensure_ascii=False))
    named = [(its["id"], its["type"], ", ".join([its["name"], *its["aliases"]])) for its in reply["entities"]]
    output.table(("Entity", "Type", "Names"), named)
    _print_facts(reply["facts"])
    counts = [(group, name, f"{count:,}") for group, its in reply["counts"].items() for name, count in its.items()]
    output.table(("", "", ""), counts)
    if not (reply["schema"] or named or reply["facts"] or counts):
        output.note("Nothing. Add --scope '*' to look in every scope.")
    for note in reply["notes"] + ["There is more. Narrow the question, or raise --limit."] * reply["cut"]:
        output.note(note)


def _print_facts(facts: list[Reply]) -> None:
    rows = [(its["id"][:10], f"{' '.join([its['sentence'], *its['doubts']])}  [{its['sources'][0]}]") for its in facts]
    output.table(("Fact", ""), rows)


def _print_related(reply: Reply) -> None:
    output.say(f"{reply['outcome'].capitalize()} {reply['id'] if ':' in reply['id'] else reply['id'][:10]}")
    _print_facts(reply["facts"])
    for note in reply["notes"]:
        output.note(note)


@output.command("contribution")
@click.argument("namespace", required=False)
@_limit
def contribution(namespace: str | None, limit: int | None) -> None:
    """Show what your own namespace knows and a team's lacks.

    Without NAMESPACE, what no other namespace has. Your roles, skills, goals and preferences are left out.
    """
    reply = call("contribution", namespace=namespace, limit=limit)
    if not output.answered(reply):
        print_answer(reply) if reply["entities"] or reply["facts"] else output.note("Nothing is lacking.")
