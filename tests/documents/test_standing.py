"""A document that is not in force says so wherever it is shown, and a decision record is answered by its decision."""

import pytest

from tests.support.transcripts import append

QUEUE = "Background jobs are enqueued in Redis with the rq library."
KAFKA = "All asynchronous work goes through Kafka topics."
QUESTION = "How are background jobs enqueued, which library do we use?"


def record(title, status, decision, day="2021-03-01", context="Exports block the web workers."):
    sections = f"## Status\n\n{status}\n\n## Context\n\n{context}\n\n## Decision\n\n{decision}\n"
    return f"# {title}\n\nDate: {day}\n\n{sections}"


def watch(lore, shop, **texts):
    for name, text in texts.items():
        (shop / "adr" / f"{name}.md").unlink(missing_ok=True)
        append(shop / "adr" / f"{name}.md", text)
    lore.ctl("watch", "add", "adr", cwd=shop)
    lore.rpc("wait")


def hits(lore, shop, query, **fields):
    return lore.rpc("recall", query=query, cwd=shop, **fields)["hits"]


def listed(lore, shop, **fields):
    return [(item["title"], item["status"]) for item in lore.rpc("list", kind="decision", cwd=shop, **fields)["items"]]


@pytest.mark.parametrize(
    ("old_status", "new_status"),
    [
        ("Superseded by [5. Move to Kafka](0005-kafka.md)", "Accepted"),
        ("Accepted\n\nSuperceded by ADR-0005", "Accepted"),
        ("~~Accepted~~ Replaced by [[0005-kafka]]", "Accepted"),
        # Only the later record was edited.
        ("Accepted", "Accepted\n\nSupersedes [ADR 2](./0002-queue.md)"),
        ("Accepted", "Accepted. This decision replaces ADR-002."),
    ],
)
def test_a_replaced_decision_leads_to_its_successor(lore, shop, old_status, new_status):
    new = record("5. Move to Kafka", new_status, KAFKA, "2024-06-10", "We lost work in a failover.")
    watch(lore, shop, **{"0002-queue": record("2. Job queue", old_status, QUEUE), "0005-kafka": new})
    told = lore.hook("UserPromptSubmit", shop, prompt=QUESTION)
    assert KAFKA in told
    assert "Redis" not in told
    first, second = hits(lore, shop, QUESTION)[:2]
    assert (first["kind"], first["snippet"], first["status"]) == ("decision", KAFKA, "active")
    remark = 'NOT IN FORCE: superseded by "5. Move to Kafka" in 0005-kafka.md'
    assert (second["snippet"], second["status"], second["remarks"]) == (QUEUE, "superseded", [remark])
    (passage,) = hits(lore, shop, "Redis", kind="passage")
    assert (passage["status"], passage["remarks"]) == ("superseded", [remark])
    assert remark in lore.ctl("show", passage["id"]).stdout
    assert listed(lore, shop) == [("5. Move to Kafka", "active")]
    assert listed(lore, shop, status="superseded") == [("2. Job queue", "superseded")]
    # Before the later record's date, the earlier one was in force, and before its own date it was not there.
    (then,) = hits(lore, shop, QUESTION, as_of="2023-01-01", kind="decision")
    assert (then["snippet"], then["status"], then["remarks"]) == (QUEUE, "active", [])
    assert hits(lore, shop, QUESTION, as_of="2020-01-01", kind="decision") == []


def test_a_chain_of_records_leads_to_the_last_and_a_circle_ends(lore, shop):
    texts = {
        "0001-a": record("1. Job queue", "Superseded by ADR 2", QUEUE),
        "0002-b": record("2. Rabbit", "Superseded by ADR 3", "Use RabbitMQ.", context="Slow."),
        "0003-c": record("3. Kafka", "Accepted", KAFKA, context="Slower."),
    }
    watch(lore, shop, **texts)
    told = lore.hook("UserPromptSubmit", shop, prompt=QUESTION)
    assert (KAFKA in told, "Rabbit" in told, "Redis" in told) == (True, False, False)
    watch(lore, shop, **{"0003-c": record("3. Kafka", "Superseded by ADR 1", KAFKA, context="Slower.")})
    assert "NOT IN FORCE" in lore.hook("UserPromptSubmit", shop, session="two", prompt=QUESTION)


@pytest.mark.parametrize("status", ["Proposed", "Rejected"])
def test_a_record_that_was_never_agreed_replaces_nothing(lore, shop, status):
    new = record("5. Move to Kafka", f"{status}\n\nSupersedes ADR 2", KAFKA, context="Slow.")
    watch(lore, shop, **{"0002-queue": record("2. Job queue", "Accepted", QUEUE), "0005-kafka": new})
    assert QUEUE in lore.hook("UserPromptSubmit", shop, prompt=QUESTION)
    assert hits(lore, shop, QUESTION)[0]["remarks"] == []


def test_partly_superseded_and_amended_keep_their_meaning(lore, shop):
    old = record("3. Address ranges", "Partly superseded\n\nAmended by [5](0005-kafka.md)", "Each network gets a /16.")
    watch(lore, shop, **{"0003-ranges": old, "0005-kafka": record("5. Move to Kafka", "Accepted", KAFKA)})
    first = hits(lore, shop, "address ranges of a network", kind="decision")[0]
    assert first["status"] == "active"
    assert first["remarks"] == ["partly superseded", 'amended by "5. Move to Kafka" in 0005-kafka.md']
    sentences = [fact["sentence"] for fact in lore.rpc("graph", entity="3. Address ranges", cwd=shop)["facts"]]
    assert "dec:3-address-ranges status partly superseded from 2021-03-01" in sentences
    assert "dec:5-move-to-kafka amends dec:3-address-ranges from 2021-03-01" in sentences


@pytest.mark.parametrize(
    ("start", "status", "remark"),
    [
        ("---\nstatus: draft\n---\n", "active", "draft, not agreed yet"),
        ("---\ndraft: true\n---\n", "active", "draft, not agreed yet"),
        ("# Jobs\n\n**Status:** Rejected\n\n", "rejected", "NOT IN FORCE: rejected"),
        ("# Jobs\n\n| Field | Value |\n|---|---|\n| Status | Obsolete |\n\n", "deprecated", "NOT IN FORCE: obsolete"),
        ("# Jobs\n\n> **Deprecated:** use the bus.\n\n", "deprecated", "NOT IN FORCE: deprecated: use the bus"),
        ("# Jobs\n\nThis guide is obsolete.\n\n", "deprecated", "NOT IN FORCE: obsolete"),
        ("# [Deprecated] Jobs\n\n", "deprecated", "NOT IN FORCE: deprecated"),
        ("# Jobs\n\nDeprecated options are listed below.\n\n", "active", None),
        ("# Jobs\n\nDraft a message first.\n\n", "active", None),
        ("# Jobs\n\n## Replies\n\nStatus: rejected\n\n## Queue\n\n", "active", None),
        ("# Jobs\n\n```\nstatus: deprecated\n```\n\n", "active", None),
    ],
)
def test_any_page_carries_its_standing(lore, shop, start, status, remark):
    watch(lore, shop, jobs=f"{start}{QUEUE}\n")
    (hit,) = hits(lore, shop, "Redis rq")
    assert (hit["status"], hit["remarks"]) == (status, [remark] if remark else [])
    line = next(line for line in lore.hook("UserPromptSubmit", shop, prompt=QUESTION).split("\n") if QUEUE in line)
    assert (f"passage, {remark})" if remark else "passage)") in line


def test_a_passage_that_stays_the_same_follows_its_documents_status(lore, shop):
    watch(lore, shop, jobs=f"---\nstatus: draft\n---\n{QUEUE}\n")
    watch(lore, shop, jobs=f"---\nstatus: accepted\n---\n{QUEUE}\n")
    assert hits(lore, shop, "Redis rq")[0]["remarks"] == []


def test_a_question_about_any_part_of_a_record_gets_its_decision(lore, shop):
    context = "There are no restrictions on which databases the recorder can use."
    text = record("18. Storage", "Accepted", "Only PostgreSQL and SQLite.", context=context)
    watch(lore, shop, **{"0018-storage": text})
    question = "Which databases can the recorder use?"
    told = lore.hook("UserPromptSubmit", shop, prompt=question)
    assert "Only PostgreSQL and SQLite. [" in told
    assert "from adr/0018-storage.md:15" in told
    assert "no restrictions" not in told
    first = hits(lore, shop, question)[0]
    assert first["snippet"] == f"Only PostgreSQL and SQLite. [Context, line 11] {context}"
    assert (first["kind"], first["updated"][:10]) == ("decision", "2021-03-01")
    assert lore.read(first["id"])["details"]["rationale"] == context


def test_records_are_listed_after_saved_decisions_and_templates_are_not(lore, shop):
    template = record("[short title]", "[proposed | accepted]", "[what was chosen]", "YYYY-MM-DD")
    proposal = record("4. Scraping", "Accepted", "No scraping.", "2019-06-27, updated 2021-02-09")
    texts = {"0002-queue": record("2. Job queue", "Accepted", QUEUE), "template": template}
    watch(lore, shop, **texts, **{"0004-scraping": proposal.replace("## Decision", "## Proposal")})
    lore.remember("Use pnpm", kind="decision", cwd=shop)
    titles = ["Use pnpm", "2. Job queue", "4. Scraping"]
    assert [title for title, _ in listed(lore, shop)] == titles
    assert [listed(lore, shop, offset=offset, limit=1)[0][0] for offset in range(3)] == titles
    assert [hit["title"] for hit in hits(lore, shop, "", kind="decision")] == titles
    assert "adr/0004-scraping.md:15" in lore.ctl("decision", "list", cwd=shop).stdout
    assert lore.rpc("list", cwd=shop)["total"] == 1
    assert lore.rpc("wait")["problems"] == []
    changed = lore.rpc("graph", view="changes", since="2019-06-01", until="2019-06-30", cwd=shop)["facts"]
    assert "dec:4-scraping decision No scraping. from 2019-06-27" in [fact["sentence"] for fact in changed]


def test_an_embedded_image_is_not_text(lore, shop):
    image = "iVBORw0KGgo" + "AAAANSUhEUgAA+/" * 200_000
    watch(
        lore,
        shop,
        jobs=f"![The queue](data:image/png;base64,{image}==)\n\n[a]: <data:image/png;base64,{image}>\n\n{QUEUE}\n",
    )
    assert lore.rpc("watch")["folders"][-1]["passages"] == 2
    assert hits(lore, shop, "Redis rq")[0]["source"].endswith("jobs.md:5")


def test_the_fact_of_a_rejected_decision_is_whole_and_says_that_it_is_not_in_force(lore, shop):
    watch(lore, shop, **{"0002-queue": record("2. Job queue", "Rejected", f"{QUEUE}\n\nEach has one queue.")})
    (fact,) = lore.rpc("graph", entity="ADR 2", relation="decision", cwd=shop)["facts"]
    assert fact["value"] == f"{QUEUE} Each has one queue."
    assert fact["description"] == "the record is rejected, and not in force"
