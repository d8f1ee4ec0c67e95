"""The many ways in which people write a document's status, and the sentences that only look like one."""

import pytest

from lored.model.graph.claims import SUCCESSIONS
from lored.model.graph.page_claims import PageClaimReader
from lored.model.graph.schema import schema_of
from lored.model.pages import read_page

BODY = "\n\n## Context\n\nExports are slow.\n\n## Decision\n\nUse a queue.\n"


def reader_of(text):
    return PageClaimReader(read_page(text, "0002-queue", markdown=True), "adr/0002-queue", schema_of())


@pytest.mark.parametrize(
    ("wording", "status"),
    [
        ("Accepted. The alternative, a message bus, was rejected.", "accepted"),
        ("Accepted (replaced the cron job)", "accepted"),
        ("Accepted, pending implementation", "accepted"),
        ("Accepted\n\nDeprecated APIs stay until 2025.", "accepted"),
        ("Accepted (supersedes ADR-0001, now deprecated)", "accepted"),
        ("Accepted\n\nSuperseded by: none", "accepted"),
        ("Accepted\n\n**Superseded by:**", "accepted"),
        ("- [ ] Proposed\n- [x] Accepted\n- [ ] Superseded", "accepted"),
        ("Proposed | **Accepted** | Deprecated", "accepted"),
        ("{proposed | rejected | accepted}", ""),
        ("Rejected, later accepted", "accepted"),
        ("Pending review", "pending"),
        ("Accepted, then superseded in 2023", "superseded"),
        ("Accepted\n\nSuperseded by docs/adr/0005-kafka.md", "superseded"),
        ("Accepted\n\nSuperseded [5](0005-kafka.md)", "superseded"),
        ("Superseded by ADR 5, accepted 2023-01-01", "superseded"),
        ("- 2023-05-01: Deprecated\n- 2021-03-01: Accepted", "deprecated"),
        ("Accepted\n\nThis ADR has been deprecated.", "deprecated"),
        ("Deprecated (was accepted in 2019)", "deprecated"),
        ("No longer valid, see ADR 5", "no longer valid"),
    ],
)
def test_the_wording_of_a_status(wording, status):
    assert reader_of(f"# 2. Queue\n\n## Status\n\n{wording}{BODY}").standing().status == status


@pytest.mark.parametrize(
    ("text", "status"),
    [
        (f"# Queue\n\n| **Status** | SUPERSEDED |\n|-|-|\n| **Date** | 12 Mar 2021 |{BODY}", "superseded"),
        (f"# Queue\n\n| Status | Date | Owner |\n|-|-|-|\n| Rejected | 2021-03-12 | Ann |{BODY}", "rejected"),
        (f"# Queue\n\n**Date:** 2022-01-01 | **Status:** Deprecated | **Author:** Ann{BODY}", "deprecated"),
        (f"# Queue\n\n## Status: Rejected{BODY}", "rejected"),
        (f"# Queue\n\n## Metadata\n\n- Status: Rejected{BODY}", "rejected"),
        (f"# Escape {{{{ name }}}} in all emails\n\nStatus: Deprecated{BODY}", "deprecated"),
        ('+++\ntitle = "Queue"\ndraft = true\n+++\nUse a queue.', "draft"),
        ("# Queue\n\n> [!WARNING]\n> This page is outdated.", "outdated"),
        ("# Queue\n\n> [!WARNING]\n> Deprecated: the `timeout` option will go.", ""),
        ("# Orders\n\n## Status\n\nPending, paid, or rejected.", ""),
        ("# Orders\n\n| Field | Meaning |\n|-|-|\n| status | Rejected if the card fails |", ""),
    ],
)
def test_where_a_status_stands(text, status):
    assert reader_of(text).standing().status == status


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (f"---\nsuperseded_by: 0005-kafka.md\n---{BODY}", ["0005-kafka supersedes Q"]),
        (f"---\nsupersedes: ['0001']\n---{BODY}", ["Q supersedes ADR 1"]),
        (f"---\nstatus: proposed\nsupersedes: Cron jobs\n---{BODY}", []),
        (f"Status: Accepted. Will be superseded by ADR 5 next year.{BODY}", []),
        (f"Status: Accepted. Supersedes ADR 1's section on logs.{BODY}", ["Q partly_supersedes ADR 1"]),
        (f"{BODY}\nIt supersedes ADR 1.", ["Q supersedes ADR 1"]),
        (f"{BODY}\n## Links\n\n* superseded by ADR 5", ["ADR 5 supersedes Q"]),
        (f"{BODY}\n## History\n\n- 2024-06-10: Superseded by ADR 5", ["ADR 5 supersedes Q"]),
        (f"{BODY}\nWe once had ADR 0. It was superseded by ADR 1.", []),
        (f"{BODY}\nThe first plan was\nsuperseded by ADR 1.", []),
        (f"{BODY}\n- ADR 0: superseded by ADR 1\n- [Cron](0000-cron.md)\n  - Superseded by ADR 1", []),
        ("PEP: 1\nStatus: Superseded\nSuperseded-By: 2", []),
    ],
)
def test_which_record_replaces_which(text, said):
    claims = (claim for _, claim in reader_of(text).claims() if claim.predicate in SUCCESSIONS)
    sentences = (f"{claim.subject.name} {claim.predicate} {claim.object.name}" for claim in claims)
    assert [sentence.replace("0002-queue", "Q") for sentence in sentences] == said


def test_a_y_statement_with_a_status_is_a_record():
    statement = "In the context of exports, facing load, we decided for a queue."
    claims = reader_of(f"# Queue\n\nStatus: Accepted\n\n{statement}").claims()
    assert [claim.value for _, claim in claims if claim.predicate == "decision"] == [statement]
