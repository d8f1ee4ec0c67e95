"""The commands that read and correct the knowledge graph: `graph` and `contribution`."""

import json
from typing import Any

import click

from lore_client.cli import options, output
from lore_client.cli.calls import Reply, call_and_exit_if_json

_filters = options.together(
    click.option("--relation", metavar="NAME", help="Only this relation or property."),
    click.option("--known-at", metavar="DATE", help="Only what Lore had recorded by then."),
    options.limit,
    options.read_scope,
)
_dates = options.together(
    click.option("--since", metavar="DATE", help="The first day on which it is true."),
    click.option("--until", metavar="DATE", help="The first day on which it no longer is."),
)
_claim_options = options.together(
    click.option("--note", help="Why, or how you know."),
    click.option("--confidence", type=click.FloatRange(0, 1), help="Below 0.8 it is flagged, below 0.5 held back."),
    options.namespace,
    options.write_scope,
)


@click.group("graph")
def graph() -> None:
    """Read and correct entities and facts.

    An entity is named by its id, name or alias, and a new one as TYPE:NAME. A fact is named by the start of its id.
    """


def _add_view(name: str, help_: str, *parameters: Any) -> None:
    def run(**fields: Any) -> None:
        _print_view(call_and_exit_if_json("graph", view=name, **fields))

    options.declare(graph, name, help_, run, *parameters)


def _add_action(name: str, help_: str, *parameters: Any) -> None:
    def run(**fields: Any) -> None:
        reply = call_and_exit_if_json("relate", action=name, **fields)
        output.say(f"{reply['outcome'].capitalize()} {reply['id'] if ':' in reply['id'] else reply['id'][:10]}")
        _print_facts(reply["facts"])
        output.note_each(reply["notes"])

    options.declare(graph, name, help_, run, *parameters, _claim_options)


_entity = click.argument("entity")
_topic = click.argument("entity", metavar="[WORD]", required=False)
_query = click.argument("query")
_between = options.together(click.argument("since"), click.argument("until", required=False))
_as_of = click.option("--as-of", metavar="DATE", help="What was true then. Default: today.")
_one_entity = click.option("--entity", metavar="NAME", help="Only this entity's.")
_depth = click.option("--depth", type=click.IntRange(1, 5), metavar="N", help="Follow N relations. Default: 1.")
_limit_and_scope = options.together(options.limit, options.read_scope)

_add_view("entity", "Show an entity with its facts.", _entity, _as_of, _filters)
_add_view("neighbours", "Show what an entity is related to.", _entity, _depth, _as_of, _filters)
_add_view("at", "Show what was true on a date.", click.argument("as_of", metavar="DATE"), _one_entity, _filters)
_add_view("history", "Show an entity's facts at all times, oldest first.", _entity, _filters)
_add_view("changes", "Show what began or ended between two dates, both included.", _between, _one_entity, _filters)
_add_view("search", "Show the entities and relations that have every word.", _query, _as_of, _limit_and_scope)
_add_view("schema", "Print the schema in force.")
_add_view("namespaces", "Count the claims in each namespace.", options.read_scope)
_add_view("coverage", "Count entities and facts: all, or those with a word in their name.", _topic, _limit_and_scope)

_id = click.argument("id")
_subject = click.argument("subject")
_statement = options.together(
    _subject, click.argument("relation", required=False), click.argument("object", required=False)
)
_triple = options.together(_subject, click.argument("relation"), click.argument("object"))
_value = click.option("--value", help="A property's value.")
_object = click.option("--object", metavar="ENTITY", help="A relation's other end.")
_until = click.option("--until", metavar="DATE", help="The first day on which it is not true. Default: today.")
_validity = options.together(_dates, options.review_by)

_add_action("assert", "Add an entity, a relation, or with --value a property.", _statement, _value, _validity)
_add_action("link", "Relate two entities that exist.", _triple, _validity)
_add_action("update", "Correct a fact that was wrong.", _id, _value, _object, _dates)
_add_action("end", "Say that a fact has ceased to be true.", _id, _until)
_add_action("retract", "Say that a fact was never true.", _id)
_add_action("review", "Say that a fact still holds, and when to check it next.", _id, options.review_by)
_add_action("merge", "Make SUBJECT another name for OBJECT.", _subject, click.argument("object"))
_add_action("unmerge", "Part an entity from those that it was merged with.", _subject)
_add_action("flag", "Put a fact, or with no ID a suggestion, in the inbox.", click.argument("id", required=False))


def _print_view(reply: Reply) -> None:
    if reply["schema"]:
        output.say(json.dumps(reply["schema"], indent=2, ensure_ascii=False))
    entities = [(item["id"], item["type"], ", ".join([item["name"], *item["aliases"]])) for item in reply["entities"]]
    output.table(("Entity", "Type", "Names"), entities)
    _print_facts(reply["facts"])
    counts = [(group, name, f"{count:,}") for group, tally in reply["counts"].items() for name, count in tally.items()]
    output.table(("", "", ""), counts)
    if not (reply["schema"] or entities or reply["facts"] or counts):
        output.note("Nothing. Add --scope '*' to look in every scope.")
    output.note_each(reply["notes"])
    if reply["cut"]:
        output.note("There is more. Narrow the question, or raise --limit.")


def _print_facts(facts: list[Reply]) -> None:
    rows = [
        (fact["id"][:10], " ".join([fact["sentence"], *fact["doubts"]]) + f"  [{fact['sources'][0]}]") for fact in facts
    ]
    output.table(("Fact", ""), rows)


@output.command("contribution")
@click.argument("namespace", required=False)
@options.limit
def contribution(namespace: str | None, limit: int | None) -> None:
    """Show what your own namespace knows and a team's lacks.

    Without NAMESPACE, what no other namespace has. Your roles, skills, goals and preferences are left out.
    """
    reply = call_and_exit_if_json("contribution", namespace=namespace, limit=limit)
    if reply["entities"] or reply["facts"]:
        _print_view(reply)
    else:
        output.note("Nothing is lacking.")
