"""What the structure of ordinary documents says, with no model and no `type`."""

import pytest

from lored.model.graph.claims import ALIAS, IS
from lored.model.graph.code_owners import code_owner_claims
from lored.model.graph.page_claims import PageClaimReader
from lored.model.graph.schema import schema_of
from lored.model.pages import read_page
from tests.support.graph import facts, inbox, page, raw
from tests.support.transcripts import append


def sentences(claims):
    return sorted(
        f"{claim.subject.name} {claim.predicate} {claim.object.name if claim.object else claim.value}"
        + "".join(f" {word} {day}" for word, day in (("from", claim.start), ("until", claim.end)) if day)
        for _, claim in claims
        if claim.predicate not in (IS, ALIAS)
    )


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("Owner: Harbor team", ["Harbor team owns Api"]),
        (
            "**Owners:** Ann Lee, @acme/core and Bo (on call)",
            ["@acme/core owns Api", "Ann Lee owns Api", "Bo owns Api"],
        ),
        (
            "- **Depends on**: `redis`, `auth` since 2025-03-01",
            ["Api depends_on auth from 2025-03-01", "Api depends_on redis"],
        ),
        ("## Owner\n\nThe Harbor team", ["Harbor team owns Api"]),
        (
            "Dependencies:\n- Redis: the cache\n- **Auth** - for tokens\n  - Slowly",
            ["Api depends_on Auth", "Api depends_on Redis"],
        ),
        ("## Dependencies\n\n- [the ledger](Ledger.md) until 2025-06-01", ["Api depends_on Ledger until 2025-06-01"]),
        ("- Dependencies:\n  - Redis\n- Fast", ["Api depends_on Redis"]),
        ("| Field | Value |\n|---|---|\n| Owner | Harbor |\n| Colour | Red |", ["Harbor owns Api"]),
        (
            "| Service | Owner | Depends on | Port |\n|-|-|-|-|\n"
            "| [[Pay\\|payments]] | Quay | Auth, Redis | 80 |\n| Web | - | none | |",
            ["Api mentions Pay", "Pay depends_on Auth", "Pay depends_on Redis", "Pay port 80", "Quay owns Pay"],
        ),
        (
            "# Api\n## Auth\nOwner: Quay\n## Pay\nOwner: Harbor\n### Dependencies\n- Auth",
            ["Harbor owns Pay", "Pay depends_on Auth", "Quay owns Auth"],
        ),
        (
            "---\nowner: Quay\nteam: core\nport: 80\nlayout: wide\n---",
            ["Api port 80", "Api team core", "Quay owns Api"],
        ),
        ("- depends_on [[Ledger]] (for totals)\n- Talked about [[Pay]]", ["Api depends_on Ledger", "Api mentions Pay"]),
        ("## Relations\n- pairs well with [[Pay]]\n- [[Web]]", ["Api mentions Web", "Api pairs_well_with Pay"]),
        ("## Observations\n- [tech] Runs on Go #lang\n- [x] Done\n- [ ] Open", ["Api tech Runs on Go #lang"]),
        (
            "See [a](<My Note.md>), [b](sub/index.md#top), [c][ref].\n\n[ref]: ../Pay.md",
            ["Api mentions My Note", "Api mentions Pay", "Api mentions sub"],
        ),
        ("Owner: ~~Quay team~~ Harbor team", ["Harbor team owns Api"]),
        # None of these states a fact.
        ("| Action | Owner |\n|-|-|\n| Add alert | Ann |", []),
        ("| Field | Description |\n|-|-|\n| dependencies | Other orders |", []),
        ("Owner: whoever opens the ticket should take it.", []),
        ("Dependencies: see the lock file", []),
        ("## Dependencies\n\n- Are installed with the command below\n- Can be pinned if needed", []),
        ("Note: Be Careful\nUses: Less Memory\nRole: user\nValues: A, B", []),
        ("::: api\n    options:\n      members:\n        - Agent\n      owner: Nobody Here", []),
        ("| Name | Type |\n|---|---|\n| id | int |\n| size | int |", []),
        ("Write ``[[Hub]]``, or `[a]\n(b.md) [[Hub]]`, or `Owner: Quay`.\n\n    Owner: Quay", []),
        ("![a](a.md) [b](https://example.com/b.md) [c](c.png) [d](#d) [e](mailto:e@example.com) [[f.pdf]]", []),
    ],
)
def test_what_a_page_without_a_type_says(text, said):
    reader = PageClaimReader(read_page(text, "Api", markdown=True), "docs/Api", schema_of())
    assert (sentences(reader.claims()), reader.faults) == (said, [])


def test_a_link_leads_to_the_file_that_it_names(lore):
    raw(lore, "me/index.md", "[A](models/overview.md), [B](mcp/), [gone](old/overview.md), [out](../../overview.md)")
    raw(lore, "me/models/overview.md", "Models.")
    raw(lore, "me/mcp/README.md", "# MCP\n\n[Here](overview.md)")
    raw(lore, "me/mcp/overview.md", "MCP.")
    raw(lore, "me/alone.md", "No link leads here.")
    lore.rpc("wait")
    assert sorted(facts(lore)) == [
        "page:index mentions page:mcp",
        "page:index mentions page:models/overview",
        "page:mcp mentions page:mcp/overview",
    ]
    assert lore.rpc("graph")["counts"]["entities"] == {"page": 4}


def test_a_list_of_owners_is_no_contradiction_and_reaches_a_prompt(lore, shop):
    raw(lore, "me/Ledger.md", "Owners:\n- Harbor team\n- Quay team\n")
    raw(lore, "me/Webhooks.md", "---\ndescription: A guide\n---\nSee [[Ledger]].")
    lore.rpc("wait")
    assert inbox(lore) == []
    assert "team:quay-team owns page:ledger" in lore.hook("UserPromptSubmit", shop, prompt="Who looks after ledger?")
    assert "page:webhooks" not in lore.hook("UserPromptSubmit", shop, prompt="Now do the webhooks")


def test_tables_contradict_neither_each_other_nor_the_pages_that_they_list(lore):
    raw(lore, "me/Ledger.md", page("service", status="live"))
    raw(lore, "me/a.md", "| Name | Owner | Status | Tier |\n|-|-|-|-|\n| [[Ledger]] | Quay | Running | 1 |")
    raw(lore, "me/b.md", "| Name | Owner | Tier |\n|-|-|-|\n| Ledger | Quay | Gold |")
    raw(lore, "me/plan.md", "Status: Proposed\n\n| Name | Owner |\n|-|-|\n| Ledger | Harbor |")
    lore.rpc("wait")
    assert inbox(lore) == []
    assert [fact for fact in facts(lore, "ledger") if "mentions" not in fact] == [
        "svc:ledger status live",
        "svc:ledger tier 1",
        "svc:ledger tier Gold",
        "concept:quay owns svc:ledger",
    ]


def test_obsidians_comments_are_not_read(lore):
    raw(lore, "me/Hub.md", page("team"))
    raw(
        lore,
        "me/Draft.md",
        page("service", "%% ask [[Hub]] %% Kept.\n\n%%\nwalrus\n\nOwner: Hub\n%%\n\n`%% [[x]] %%` 5%% or 9%% seal"),
    )
    lore.rpc("wait")
    assert facts(lore) == []
    assert lore.rpc("recall", query="walrus")["hits"] == []
    (hit,) = lore.rpc("recall", query="seal")["hits"]
    assert (hit["snippet"], hit["source"]) == ("`%% [[x]] %%` 5%% or 9%% seal", "raw/me/Draft.md:12")


def test_the_lines_of_a_code_owners_file():
    text = "# Owners\n* @acme/all\n/docs/ @old\n/docs/ @ann bo@example.com # both\n/docs/open/\n"
    text += "[DB][2] @acme/db\n*.sql\nmy\\ dir/ @cy"
    assert sentences(code_owner_claims(text)) == [
        "@acme/all owns all files",
        "@acme/db owns *.sql",
        "@ann owns /docs/",
        "@cy owns my dir/",
        "bo@example.com owns /docs/",
    ]


def test_a_repositorys_code_owners_come_with_any_of_its_folders(lore, shop, tmp_path):
    append(shop / "docs/billing.md", page("service", owner="Harbor team"))
    owners = append(shop / ".github/CODEOWNERS", "/billing/ @acme/payments @ann\n*.billing @bo\n")
    (shop / "CODEOWNERS").symlink_to(append(tmp_path / "outside", "/secret/ @eve\n"))
    lore.ctl("watch", "add", "docs", cwd=shop)
    lore.rpc("wait")
    assert facts(lore, "billing", cwd=shop) == ["team:harbor-team owns svc:billing"]
    (fact,) = lore.rpc("graph", entity="@acme/payments", cwd=shop)["facts"]
    assert fact["sources"] == [f"{owners}:1"]
    assert len(facts(lore, cwd=shop)) == 4
    assert inbox(lore) == []
    lore.ctl("watch", "remove", "docs", cwd=shop)
    lore.rpc("wait")
    assert facts(lore, cwd=shop) == []


def test_a_very_long_line_of_links_is_read():
    text = "## Dependencies\n- " + "[[Redis]] " * 100_000
    reader = PageClaimReader(read_page(text, "Api", markdown=True), "docs/Api", schema_of())
    assert sentences(reader.claims()) == ["Api depends_on Redis"]
