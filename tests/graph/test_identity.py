"""Things that share a name stay apart, and one thing stays one."""

from tests.support.graph import derived, facts, inbox, page, raw, tell
from tests.support.transcripts import append

RECORD = (
    "# 1. Record decisions\n\nDate: {}\n\n## Status\n\nAccepted\n\n## Context\n\n{}\n\n## Decision\n\nWrite them.\n"
)


def two_repositories(lore, shop, texts):
    """Watch `docs` in two repositories. Each text is a pair: the shop's, and the blog's."""
    blog = lore.repository("blog", "git@github.com:acme/blog.git")
    for number, repository in enumerate((shop, blog)):
        for path, pair in texts.items():
            append(repository / "docs" / path, pair[number])
        lore.ctl("watch", "add", "docs", cwd=repository)
    lore.rpc("wait")
    return blog


def ids(lore, part, **fields):
    return sorted(entity["id"] for entity in lore.rpc("graph", view="names", query=part, **fields)["entities"])


def test_two_projects_records_are_two_entities(lore, shop):
    pair = RECORD.format("2021-03-01", "The shop forgets."), RECORD.format("2024-06-10", "The blog forgets.")
    blog = two_repositories(lore, shop, {"0001-record.md": pair})
    assert inbox(lore) == []
    assert ids(lore, "record", scope="*") == ["dec:blog/1-record-decisions", "dec:shop/1-record-decisions"]
    assert ids(lore, "record", cwd=shop) == ["dec:1-record-decisions"]
    # An id from the view of all projects works in its own project, and in no other.
    assert facts(lore, "dec:shop/1-record-decisions", cwd=shop) == facts(lore, "1. Record decisions", cwd=shop)
    assert "No entity" in lore.ctl("graph", "entity", "dec:shop/1-record-decisions", cwd=blog, code=1).stderr
    (status,) = lore.rpc("graph", entity="ADR 1", relation="status", cwd=blog)["facts"]
    lore.rpc("relate", action="retract", id=status["id"][:10], cwd=blog)
    assert facts(lore, "ADR 1", relation="status", cwd=blog) == []
    assert facts(lore, "ADR 1", relation="status", cwd=shop) == [
        "dec:1-record-decisions status accepted from 2021-03-01"
    ]
    assert {"dec-shop--1-record-decisions.md", "dec-blog--1-record-decisions.md"} <= derived(lore).keys()


def test_a_name_leads_to_its_own_projects_entity_or_to_a_global_one(lore, shop):
    raw(lore, "me/platform.md", page("team"))
    auth = page("service", lang="Go", owner="Platform"), page("service", lang="Rust", owner="Platform")
    web = (page("service", depends_on="[auth, Redis]", contact="[[Ann Lee]]"),) * 2
    two_repositories(lore, shop, {"auth.md": auth, "web.md": web, "ann.md": (page("person", name="Ann Lee"),) * 2})
    assert sorted(facts(lore, scope="*")) == sorted(
        sentence.format(project, lang)
        for project, lang in (("shop", "Go"), ("blog", "Rust"))
        for sentence in (
            "svc:{0}/auth lang {1}",
            "team:platform owns svc:{0}/auth",
            "svc:{0}/web depends_on svc:{0}/auth",
            "svc:{0}/web depends_on concept:{0}/redis",
            "svc:{0}/web contact person:ann-lee",
        )
    )
    assert inbox(lore) == []


def test_what_is_told_in_two_projects_stays_apart(lore, shop):
    blog = lore.repository("blog", "git@github.com:acme/blog.git")
    for repository, team in ((shop, "team:Harbor"), (blog, "team:Quay")):
        tell(lore, "service:Auth", "owner", team, cwd=repository)
        told = tell(lore, "Auth", "uses", "tool:Redis", cwd=repository)
    assert sorted(facts(lore, scope="*", relation="owner")) == [
        "team:harbor owns svc:shop/auth",
        "team:quay owns svc:blog/auth",
    ]
    lore.rpc("relate", action="retract", id=told["id"], cwd=blog)
    assert facts(lore, scope="*", relation="uses") == ["svc:shop/auth uses tool:shop/redis"]


def test_two_notes_with_one_title_in_different_folders_are_two(lore):
    raw(lore, "me/billing/plan.md", page("design", title="Rollout plan", status="done"))
    lore.rpc("wait")
    lore.rpc("relate", subject="Rollout plan", relation="risk", value="low")
    raw(lore, "me/search/plan.md", page("design", title="Rollout plan", status="draft"))
    raw(lore, "me/search/notes.md", "See [[plan]].\n\nAnd [[billing/plan]], or [the same](../billing/plan.md).")
    lore.rpc("wait")
    lore.rpc("relate", subject="design:search/rollout-plan", relation="risk", value="high")
    assert inbox(lore) == []
    assert sorted(facts(lore)) == [
        "design:billing/rollout-plan risk low",
        "design:billing/rollout-plan status done",
        "design:search/rollout-plan risk high",
        "design:search/rollout-plan status draft",
        "page:notes mentions design:billing/rollout-plan",
        "page:notes mentions design:search/rollout-plan",
    ]
    message = lore.ctl("graph", "entity", "Rollout plan", code=1).stderr
    assert "design:billing/rollout-plan, design:search/rollout-plan" in message
    lore.rpc("relate", action="merge", subject="design:search/rollout-plan", object="design:billing/rollout-plan")
    assert ids(lore, "rollout") == ["design:billing/rollout-plan"]


def test_the_wiki_follows_a_name_that_becomes_ambiguous_and_then_is_not(lore):
    raw(lore, "me/hub.md", "See [the plan](a/plan.md).")
    raw(lore, "me/a/plan.md", page("design"))
    before = derived(lore)
    raw(lore, "me/b/plan.md", page("design"))
    during = derived(lore)
    assert {name for name in during if "plan" in name} == {"design-a--plan.md", "design-b--plan.md"}
    assert b"[[design-a--plan|" in during["page-hub.md"]
    raw(lore, "me/b/plan.md")
    assert derived(lore) == before


def test_one_person_is_one_entity_and_names_keep_their_capitals(lore):
    raw(lore, "me/api.md", page("service", owner="Ann McRae", depends_on="PostgreSQL", reviewer='"[[ann mcrae]]"'))
    raw(lore, "me/site.md", page("project", contributors="Ann McRae"))
    raw(lore, "me/1-x.md", "Deciders: Ann McRae and Bo Li\n## Context\nC\n## Decision\nD")
    lore.rpc("wait")
    entities = lore.rpc("graph", view="at", whole=True)["entities"]
    assert {entity["id"]: entity["name"] for entity in entities if entity["type"] in ("person", "concept")} == {
        "person:ann-mcrae": "Ann McRae",
        "person:bo-li": "Bo Li",
        "concept:postgresql": "PostgreSQL",
    }


def test_a_page_without_a_type_is_about_the_entity_of_its_name(lore):
    raw(lore, "me/Ledger.md", "Owner: Harbor team\n")
    lore.rpc("wait")
    assert facts(lore, "ledger") == ["team:harbor-team owns page:ledger"]
    tell(lore, "service:Ledger", "uses", "tool:Redis")
    assert facts(lore, "ledger") == ["team:harbor-team owns svc:ledger", "svc:ledger uses tool:redis"]


def test_hundreds_of_pages_with_one_name_each_keep_their_own_facts(lore):
    count = 300
    for number in range(count):
        raw(lore, f"me/s{number}/overview.md", f"See [the next](../s{(number + 1) % count}/overview.md).")
    lore.rpc("wait")
    assert inbox(lore) == []
    links = [f"page:s{number}/overview mentions page:s{(number + 1) % count}/overview" for number in range(count)]
    assert sorted(facts(lore, limit=1_000)) == sorted(links)
