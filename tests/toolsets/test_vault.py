import json
import re
from datetime import datetime

import pytest

from tests.support.peers import (
    memories_of,
    tool_set,
)
from tests.support.remotes import Remote
from tests.support.secrets import GITHUB_TOKEN


def id_in(text):
    return re.search(r"\b[0-9a-f]{20}\b", text)[0]


def titles_in(text):
    return re.findall(r"\*\*(.*)\*\*", text)


def calling(tools):
    return lambda tool, action, **arguments: tools.text(f"lore-{tool}", action=action, **arguments)


async def test_every_action(lore, shop, tmp_path):
    lore.ctl("store", "add", "team", Remote(tmp_path))
    lore.ctl("config", "set", "review.agents_approve", "procedure,note")
    async with tool_set(lore, "vault", "--host", "codex", cwd=shop, LORE_ROLE="reviewer") as tools:
        call = calling(tools)

        async def made(tool, action, **arguments):
            return id_in(await call(tool, action, **arguments))

        about = {"projectName": "Shop", "topicName": "Queues", "synopsis": "Drain first"}
        runbook = await made("memory", "save", title="Restart", content="Drain the queue", kind="runbook", **about)
        await call(
            "memory", "update", memoryId=runbook, content="Drain the queue, then restart", expiresAt="2099-01-01"
        )
        await call("memory", "update", memoryId=runbook, expiresAt=None)
        its = lore.read(runbook)
        assert (its["scope"], its["kind"], its["expires"], its["details"]["extra"]["topic"]) == (
            "repo::acme/shop",
            "lesson",
            None,
            "Queues",
        )
        assert "then restart" in await call("memory", "expand", ids=[runbook])
        for text in ("Staging runs 1.2", "Staging runs 1.3"):
            await call("memory", "save", subject="Staging", replace=True, content=text)
        assert re.findall(r"runs (\S+)", await call("memory", "history", subject="staging")) == ["1.2", "1.3"]
        assert (
            await call("memory", "suggest-topic-key", title="Rotate the keys", kind="runbook") == "runbook/rotate-keys"
        )
        chore = await made(
            "memory", "save", content="Queue freeze", kind="operational", scope={"kind": "role", "key": "reviewer"}
        )
        assert lore.read(chore)["audience"] == ["role:reviewer"]
        await call("memory", "compare", memoryIdA=runbook, memoryIdB=chore, verdict="conflicts_with")
        assert lore.read(runbook)["verdicts"] == {chore: "contradicts"}

        found = await call("query", "search", query="queues")
        assert (f"ID: {runbook[:10]}\n  Drain first" in found, "freeze" in found) == (True, False)
        assert "freeze" in await call("query", "recall", kind="operational")
        assert "then restart" in await call("query", "search", query="ain the", mode="contains", includeContent=True)
        assert (await call("query", "recall", limit=1)).endswith("startCursor 1")
        assert "Staging" in await call("query", "recall", limit=1, startCursor="1")
        assert "Archived" in await call("memory", "archive", memoryId=chore)
        for verdict, status in (("approve", "active"), ("reject", "rejected")):
            proposal = lore.remember(f"To {verdict}", kind="note", propose=True, cwd=shop)["id"]
            await call("memory", verdict, memoryId=proposal, reason="Checked")
            assert lore.read(proposal)["status"] == status
        for outcome, extra in (("dry-run", {"dryRun": True}), ("created", {}), ("already-promoted", {})):
            assert (await call("memory", "promote", memoryId=runbook, targetName="team", **extra)).startswith(
                f"Outcome: {outcome}"
            )
        assert lore.rpc("list", store="team", cwd=shop)["total"] == 1

        pin = await made("memory", "save", content="Never deploy on Friday", kind="policy")
        await call("pinned", "pin", memoryId=pin, priority=5, audience="Reviewer, ops", mutability="read-only")
        assert "read-only" in await call("pinned", "unpin", memoryId=pin, fails=True)
        assert ["Friday" in await call("pinned", "list", **its) for its in ({}, {"audience": "intern"})] == [
            True,
            False,
        ]
        briefings = [lore.rpc("context", cwd=shop, caller=f"host=codex&LORE_ROLE={its}") for its in ("ops", "intern")]
        assert ["is pinned" in str(its["memories"]) for its in briefings] == [True, False]
        woken = await call("context", "wake-up")
        assert woken.startswith("## Pinned Context\n- **Never deploy on Friday**")
        focused = await call("context", "wake-up", userQuery="restart the queue", mode="task-only", debug=True)
        assert re.findall(r"(?m)^## (.*)", focused) == ["For Your Current Task", "Coverage"]
        await call("pinned", "update", memoryId=pin, mutability="mutable", force=True)
        await call("pinned", "unpin", memoryId=pin)
        assert lore.read(pin)["details"].keys() == {"extra"}
        assert json.loads((await call("context", "status")).split("```json")[1].strip("`\n"))["failures"] == []
        assert "Staging runs 1.3" in await call("context", "digest")

        triple = {"subject": "Order queue", "predicate": "drained_by", "object": "The worker"}
        assert "provenance-missing" in await call("fact", "create", **triple, fails=True)
        assert "provenance-source-unresolved" in await call(
            "fact", "create", **triple, sourceMemoryId=chore, fails=True
        )
        fact = await made("fact", "create", **triple, sourceMemoryId=runbook)
        await call("fact", "extend", factId=fact, reviewBy="2026-01-01")
        task = await made("task", "create", subject="Resize the pool", entity="Order queue", dueDate="2026-01-01")
        old = await made(
            "decision",
            "create",
            decision="Use Redis",
            rationale="Known",
            affects=["Order queue"],
            reviewBy="2026-01-01",
        )
        audit, known = await call("query", "audit"), await call("query", "ask", entity="order queue")
        assert all(its in audit for its in ("drained_by", "Resize", "Use Redis"))
        assert all(its in known for its in (f"[memory {runbook[:10]}]", "Resize", "governs"))
        await call("fact", "invalidate", factId=fact)
        assert [
            "drained_by" in await call("query", "ask", entity="order queue", includeHistory=its)
            for its in (False, True)
        ] == [False, True]

        await call("decision", "review", decisionId=old, reviewBy=None)
        assert "review_by" not in lore.read(old)["details"]
        new = await made(
            "decision", "create", decision="Use SQS", rationale="Managed", alternatives="Kafka", affects=["Order queue"]
        )
        await call("decision", "supersede", oldDecisionId=old, newDecisionId=new)
        assert re.findall(r"\*\*(.*)\*\*", await call("decision", "context", entity="Order queue")) == ["Use SQS"]
        assert "Use Redis" in await call("decision", "list", status="superseded")
        assert "Rationale: Managed\nAlternatives: Kafka" in await call("decision", "get", decisionId=new)

        second = await made("task", "create", subject="Upgrade the broker image", entity="Order queue")
        await call("task", "update", taskId=second, state="blocked", blockedBy="The vendor")
        assert re.findall(r"(?m)^## (.*)", await call("task", "list")) == ["Overdue", "Active"]
        assert "Resize" not in await call("task", "list", state="blocked")
        lore.git("commit", "--allow-empty", "-m", "Upgrade the broker image", "--date", "2099-01-01", cwd=shop)
        lore.remember("Upgraded the broker image: done.", cwd=shop)
        assert second[:10] in await call("task", "reconcile")
        await call("task", "close", taskId=task, reason="Resized")
        closing = await call("task", "close-many", ids=[task, " ", second, second, "ffffff"], fails=True)
        assert [line.partition(":")[0] for line in closing.splitlines()] == ["Unchanged", "Closed", "Failed"]

        assert task[:10] in await call("procedure", "scan-candidates")
        steps = {"title": "Grow the queue", "steps": ["Drain", "Resize"], "activationConditions": ["It lags"]}
        procedure = await made("procedure", "propose", **steps, sourceMemoryIds=[task, second])
        assert "another session" in await call("memory", "approve", memoryId=procedure, fails=True)
        lore.ctl("review", "approve", procedure)
        await call("procedure", "deprecate", memoryId=procedure, reason="Managed now")
        assert lore.read(procedure)["status"] == "deprecated"

        assert "**shop** (repo::acme/shop" in await call("project", "list")
        assert "None." in await call("project", "list", status="archived")
        assert "Topics: Queues" in await call("project", "get", name="shop")
        assert not await tools.uncalled()


async def test_pages_with_one_body_stay_apart_and_a_null_clears_within_the_scope(lore):
    async with tool_set(lore, "vault") as tools:
        call, scope = calling(tools), {"lifetime": "expires", "expiresAt": "2099-01-01"}
        ids = [id_in(await call("memory", "save", title=its, content="Done.", scope=scope)) for its in ("A", "B", "A")]
        await call("memory", "update", memoryId=ids[0], scope={"expiresAt": None})
        await call("memory", "save", title=GITHUB_TOKEN, content="Leaked")
    assert [(its["title"], bool(its["expires"])) for its in map(lore.read, ids)] == [
        ("A", False),
        ("B", True),
        ("A", False),
    ]
    assert GITHUB_TOKEN[4:24].lower().encode() not in lore.written_bytes().lower()


async def test_an_argument_that_cannot_be_honoured_is_refused_and_nothing_changes(lore, shop):
    note = lore.remember("A note", kind="note", cwd=shop)["id"]
    for owner in ("acme", "other"):
        lore.remember("Theirs", scope=f"repo::{owner}/api")
    before, edit = memories_of(lore), {"memoryId": note, "content": "Changed"}
    async with tool_set(lore, "vault", cwd=shop) as tools:
        for tool, action, arguments, why in (
            ("memory", "save", {"content": "Old", "status": "deprecated"}, "Nothing starts as"),
            ("decision", "create", {"decision": "No", "rationale": "No", "status": "rejected"}, "Nothing starts as"),
            ("memory", "save", {"content": "Runs 1.2", "subject": "Staging"}, "replace: true"),
            ("memory", "save", {"content": "Whose?", "projectName": "api"}, "repo::other/api"),
            ("memory", "update", edit | {"status": "rejected"}, "keeps the status"),
            ("memory", "update", edit | {"projectName": "elsewhere"}, "keeps its project"),
            ("memory", "update", edit | {"topicKey": "other"}, "topic key"),
            ("memory", "update", edit | {"scope": {"kind": "global"}}, "keeps its project"),
            ("memory", "update", edit | {"subject": "Staging", "replace": True}, "action save"),
            ("fact", "create", {"subject": "A", "predicate": "uses", "sourceMemoryId": note}, "needs `object`"),
            ("task", "close", {"taskId": note, "state": "open"}, "done or cancelled"),
            ("task", "update", {"taskId": note, "description": "Changed"}, "no task"),
            ("pinned", "update", {"memoryId": note, "priority": 1}, "not pinned"),
            ("query", "recall", {"status": "proposed"}, "only by its id"),
        ):
            assert why in await calling(tools)(tool, action, **arguments, fails=True)
        assert memories_of(lore) == before
        await calling(tools)("memory", "update", **edit, projectName="Shop", status="accepted")
        assert "repo::other/api" in await calling(tools)("memory", "save", content="Its", projectName="repo::other/api")
    assert lore.read(note)["text"] == "Changed"


@pytest.mark.parametrize(
    ("tool", "action", "arguments"),
    [
        ("task", "list", {"state": "blocked"}),
        ("pinned", "list", {}),
        ("query", "search", {"query": "wait", "kind": "task"}),
        ("query", "recall", {"kind": "task", "tags": ["held"], "includeContent": True}),
    ],
)
async def test_pages_hold_each_row_once(lore, tool, action, arguments):
    for number, due in enumerate(("2020-01-01", "2020-01-02", "2020-01-03", "2099-01-01", "2099-01-02")):
        lore.remember(f"Free {number}", kind="task", due=due)
        lore.remember(f"Wait {number}", kind="task", due=due, blocker="The vendor", tags=["held"], pinned=True)
    pages, cursor = [], ["0"]
    async with tool_set(lore, "vault") as tools:
        while cursor:
            page = await calling(tools)(tool, action, **arguments, limit=2, startCursor=cursor[0])
            pages.append({*re.findall(r"(?:Wait|Free) \d", page)})
            cursor = re.findall(r"More: startCursor (\d+)$", page)
    assert (list(map(len, pages)), set().union(*pages)) == ([2, 2, 1], {f"Wait {number}" for number in range(5)})


async def test_an_entity_with_a_colon_is_found_by_the_name_that_it_was_given(lore):
    async with tool_set(lore, "vault") as tools:
        call = calling(tools)
        for name in ("svc:ledger", "std::vector", "localhost:5432"):
            await call("decision", "create", decision=f"Keep {name}", rationale="It works", affects=[name])
            await call("task", "create", subject=f"Check {name}", entity=name)
            assert titles_in(await call("decision", "context", entity=name)) == [f"Keep {name}"]
            assert titles_in(await call("query", "ask", entity=name)) == [f"Check {name}"]


async def test_a_promoted_copy_holds_only_where_and_as_long_as_the_original(lore, shop, tmp_path):
    lore.ctl("store", "add", "team", Remote(tmp_path))
    own = lore.remember("Freeze the schema", paths=["db/**"], ttl_days=3, review_by="2099-01-01", cwd=shop)
    async with tool_set(lore, "vault", cwd=shop) as tools:
        copy = id_in(await calling(tools)("memory", "promote", memoryId=own["id"], targetName="team"))
    copy = lore.read(f"{copy}@team")
    assert (copy["paths"], copy["details"]["review_by"]) == (["db/**"], "2099-01-01")
    assert abs(datetime.fromisoformat(copy["expires"]) - datetime.fromisoformat(own["expires"])).total_seconds() < 60


async def test_an_update_leaves_what_it_does_not_name(lore):
    async with tool_set(lore, "vault", LORE_ROLE="reviewer") as tools:
        call = calling(tools)
        task = id_in(await call("task", "create", subject="Resize", description="By Monday"))
        for change, title, text in (
            ({"description": "By Friday"}, "Resize", "Resize\n\nBy Friday"),
            ({"subject": "Grow"}, "Grow", "Grow\n\nBy Friday"),
            ({"description": ""}, "Grow", "Grow"),
        ):
            await call("task", "update", taskId=task, **change)
            assert [lore.read(task)[name] for name in ("title", "text")] == [title, text]
        note = id_in(await call("memory", "save", title="Ports", scope={"kind": "role", "key": "reviewer"}))
        await call("memory", "update", memoryId=note, content="5433", kind=None, scope={"kind": None})
    assert [lore.read(note)[name] for name in ("title", "text", "audience")] == ["Ports", "5433", []]
