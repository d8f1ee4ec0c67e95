"""The options that set a memory's fields, and those that filter by them."""

from collections.abc import Callable

import click

from lore_client.cli.arguments import KINDS, F, listed, reading_scope, repeated, scope_option, switch, together

reason = click.option("--reason", help="Why, for the memory's history.")
force = click.option("--force", is_flag=True, help="With --reason: change a read-only pin.")
review_by = click.option("--review-by", metavar="DATE", help="When to look at it again: a date, or such as 90d.")
kind = click.option(
    "--kind", type=click.Choice(KINDS, case_sensitive=False), metavar="KIND", help=", ".join(KINDS) + "."
)
audience = repeated("--audience", "audience", "A label that a reader must have, such as role:reviewer.", "LABEL")
limit = click.option("--limit", type=click.IntRange(1, 10_000), metavar="N", help="At most N. Default: 50.")

namespace = click.option(
    "--ns", "--namespace", "namespace", metavar="NAME", help="Which agents may see it. Default: me."
)

destination = together(
    scope_option("repo, branch, project, global, or a scope in full. Default: this repository, else this project."),
    namespace,
    click.option("--store", metavar="NAME", help="personal, device or a team store. Default: as the scope is routed."),
)
placing = together(
    click.option("--key", help="A stable name. Writing it again revises that memory. Default: from the text."),
    destination,
)
common = together(
    click.option("--title", help="One line. Default: from the text."),
    click.option(
        "--tag", "tags", multiple=True, callback=listed, help="Repeatable. Replaces the tags; '' clears them."
    ),
    repeated("--path", "paths", "Limits it to these.", "GLOB"),
    repeated("--entity", "entities", "What it governs or is about.", "NAME"),
    audience,
    click.option(
        "--ttl-days", type=click.FloatRange(0, 36_500, min_open=True), metavar="DAYS", help="Expire after this."
    ),
    click.option("--clear-ttl", is_flag=True, help="Never expire."),
    click.option("--until", metavar="END", help="A date, task:ID, decision:ID or pr:OWNER/REPO#NUMBER."),
    review_by,
    reason,
    force,
)
_supersedes = repeated("--supersedes", "supersedes", "One that it replaces.", "ADDRESS")
OF_KIND = {
    "rule": together(
        click.option("--section", metavar="FOLDER", help="In place of --path: a section of the project's map."),
        switch("always", "Send it whatever the task."),
        repeated("--trigger", "triggers", "Send it only for tasks with one of these.", "WORDS"),
        click.option("--evidence", help="What shows that it holds."),
        repeated("--link", "links", "Where that is.", "URL"),
    ),
    "decision": together(
        click.option("--rationale", help="Why it was decided so."),
        repeated("--alternative", "alternatives", "What else was considered."),
        click.option("--consequences", help="What follows from it."),
        _supersedes,
    ),
    "task": together(
        click.option("--due", metavar="DATE", help="A date, or such as 3d; '' clears it."),
        click.option("--blocker", help="What it waits for; '' clears it."),
    ),
    "procedure": together(
        repeated("--step", "steps", "In their order."),
        repeated("--source", "sources", "A task or a memory that it comes from.", "ADDRESS"),
        _supersedes,
    ),
}

states = together(
    click.option("--archived", is_flag=True, help="Archived, closed and other retired ones instead of live ones."),
    click.option("--expired", is_flag=True, help="Expired ones instead of live ones."),
    click.option(
        "--status",
        type=click.Choice("active waiting done cancelled deprecated superseded rejected archived".split(), False),
        metavar="STATE",
        help="Only those in this state, such as waiting or done.",
    ),
    click.option("--all", is_flag=True, help="In every state, and shadowed ones too."),
)


def filters(*kinds: str) -> Callable[[F], F]:
    return together(
        reading_scope,
        click.option("--kind", type=click.Choice(kinds, case_sensitive=False), metavar="KIND", help="Only this kind."),
        click.option("--tag", "tags", multiple=True, callback=listed, help="Only with this tag. Repeatable."),
        click.option("--store", metavar="NAME", help="Only in this store."),
        click.option(
            "--since", metavar="DATE", help="Last written on or after DATE: 2026-03-01, or an age such as 7d."
        ),
        click.option("--until", metavar="DATE", help="Last written on or before DATE."),
    )
