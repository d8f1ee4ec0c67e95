"""The corpus for `eval extraction`. A model wrote the passages, and they are model-labelled, in the stock schema.

The labels are those of the whole corpus once resolved, so an owner's time ends where the next one's begins.
"""

from datetime import date
from typing import NamedTuple


class Text(NamedTuple):
    title: str
    text: str
    is_personal: bool = False


class GoldEntity(NamedTuple):
    type: str
    # Every name that the passages give it. Relations use the first.
    names: tuple[str, ...]


class GoldRelation(NamedTuple):
    source: str
    relation: str
    target: str
    since: date | None = None
    until: date | None = None


TEXTS = (
    Text(
        "Services › Checkout", "Checkout is the service that takes orders. It depends on two others: Ledger and Auth."
    ),
    Text(
        "Services › Ledger", "The Ledger service, which older pages call Books, uses Postgres. It does not use MySQL."
    ),
    Text("Services › Auth", "The Auth service (also known as Gatekeeper) has used Redis since 2024-05-01."),
    Text("Ownership in 2024", "The Payments team has owned the Checkout service since 15 January 2024."),
    Text("Ownership in 2025", "On 2025-06-01 the Storefront team took over as the owner of the Checkout service."),
    Text("Teams", "The Platform team, or Infra for short, owns the Gatekeeper service and uses Terraform."),
    Text(
        "Messaging",
        "The Notifier service used RabbitMQ from 2023-02-01. On 2025-03-01 it stopped, and began to use Kafka.",
    ),
    Text("Projects", "The services Books and Notifier are both part of the Invoicing project."),
    Text(
        "Decisions",
        'The decision "Adopt Kafka" was made by the Infra team. It supersedes the decision "Keep one queue".',
    ),
    Text("Housekeeping", "Please keep these pages short, and remove whatever is out of date before you add to them."),
    Text("About me", "My role is staff engineer. I have been a member of the Platform team since 2023-09-01.", True),
    Text("My work", "I work on the Invoicing project, and my strongest skill is data modelling.", True),
)

ENTITIES = (
    GoldEntity("service", ("Checkout",)),
    GoldEntity("service", ("Ledger", "Books")),
    GoldEntity("service", ("Auth", "Gatekeeper")),
    GoldEntity("service", ("Notifier",)),
    *(GoldEntity("tool", (name,)) for name in ("Postgres", "MySQL", "Redis", "Terraform", "RabbitMQ", "Kafka")),
    GoldEntity("team", ("Payments",)),
    GoldEntity("team", ("Storefront",)),
    GoldEntity("team", ("Platform", "Infra")),
    GoldEntity("project", ("Invoicing",)),
    GoldEntity("decision", ("Adopt Kafka",)),
    GoldEntity("decision", ("Keep one queue",)),
    GoldEntity("person", ("me",)),
    GoldEntity("role", ("staff engineer",)),
    GoldEntity("skill", ("data modelling",)),
)

RELATIONS = (
    GoldRelation("Checkout", "depends_on", "Ledger"),
    GoldRelation("Checkout", "depends_on", "Auth"),
    GoldRelation("Ledger", "uses", "Postgres"),
    GoldRelation("Auth", "uses", "Redis", date(2024, 5, 1)),
    GoldRelation("Payments", "owns", "Checkout", date(2024, 1, 15), date(2025, 6, 1)),
    GoldRelation("Storefront", "owns", "Checkout", date(2025, 6, 1)),
    GoldRelation("Platform", "owns", "Auth"),
    GoldRelation("Platform", "uses", "Terraform"),
    GoldRelation("Notifier", "uses", "RabbitMQ", date(2023, 2, 1), date(2025, 3, 1)),
    GoldRelation("Notifier", "uses", "Kafka", date(2025, 3, 1)),
    GoldRelation("Ledger", "part_of", "Invoicing"),
    GoldRelation("Notifier", "part_of", "Invoicing"),
    GoldRelation("Adopt Kafka", "decided_by", "Platform"),
    GoldRelation("Adopt Kafka", "supersedes", "Keep one queue"),
    GoldRelation("me", "has_role", "staff engineer"),
    GoldRelation("me", "member_of", "Platform", date(2023, 9, 1)),
    GoldRelation("me", "works_on", "Invoicing"),
    GoldRelation("me", "has_skill", "data modelling"),
)
