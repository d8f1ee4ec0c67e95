"""What the page asks for: a scope with global, the entities of a day, and the passage behind a fact."""

import pytest

from tests.support.graph import facts, page, raw, tell
from tests.support.user import Refusal


def sources_of(user, entity, words, **fields):
    (fact,) = (its for its in user.rpc("graph", entity=entity)["facts"] if words in its["sentence"])
    return user.rpc("graph_sources", entity=entity, fact=fact["id"], **fields)


@pytest.mark.parametrize("name", ["pay.md", 'two  spaces: "é".md'])
def test_a_fact_has_the_passage_and_line_of_each_source(lore, name):
    raw(lore, f"me/{name}", page("service", "Intro.\n\n- one\n- uses:: [[Redis]]\n\nEnd.\n", name="Pay", lang="Go"))
    raw(lore, f"me/{name}:9.md", "Another\n" * 20)
    lore.rpc("wait")
    tell(lore, "Pay", "uses", "Redis", caller="host=codex")
    told, read = sources_of(lore, "Pay", "uses")["sources"]
    assert (told["origin"], told["agent"], told["passage"]) == ("told", "codex", None)
    passage = read["passage"]
    assert (passage["text"], passage["first_line"], passage["line"]) == ("- one\n- uses:: [[Redis]]", 8, 9)
    (field,) = sources_of(lore, "Pay", "lang")["sources"]
    passage = field["passage"]
    assert passage["text"].split("\n")[passage["line"] - passage["first_line"]] == "lang: Go"
    cut = sources_of(lore, "Pay", "uses", limit=1)
    assert (len(cut["sources"]), cut["total"]) == (1, 2)
    with pytest.raises(Refusal, match="no such fact"):
        lore.rpc("graph_sources", entity="Pay", fact="abcdef")


def test_a_decisions_fact_leads_to_its_memory(lore):
    tell(lore, "service:Checkout", "uses", "service:Redis")
    decision = lore.remember("Orders go through SQS", key="queue", kind="decision", entities=["service:Checkout"])
    (source,) = sources_of(lore, "Checkout", "governs")["sources"]
    assert source["memory"] == decision["id"]


def test_a_cited_passage_says_that_its_document_is_not_in_force(lore):
    raw(lore, "me/pay.md", page("service", "uses:: [[Redis]]\n", status="deprecated"))
    lore.rpc("wait")
    (source,) = sources_of(lore, "pay", "uses")["sources"]
    assert "deprecated" in " ".join(source["passage"]["remarks"])


def test_a_scope_is_read_with_global_and_without_other_projects(lore):
    for name, scope in (
        ("A", "repo::acme/shop"),
        ("B", "global"),
        ("C", "repo::acme/blog"),
        ("D", "branch::acme/shop::x"),
    ):
        tell(lore, f"service:{name}", "uses", f"service:{name}2", scope=scope)

    def subjects(scope, **fields):
        return sorted(sentence.split()[0][-1] for sentence in facts(lore, scope=scope, **fields))

    assert subjects("repo::acme/shop") == ["a"]
    assert subjects("repo::acme/shop", with_global=True) == ["a", "b"]
    assert subjects("branch::acme/shop::x", with_global=True) == ["a", "b", "d"]


def test_an_entity_has_neighbours_only_while_both_exist(lore):
    raw(lore, "me/queues.md", page("decision", valid_from="2025-05-01", valid_to="2025-06-01"))
    lore.rpc("wait")
    tell(lore, "queues", "governs", "service:Checkout")
    for entity in ("queues", "Checkout"):
        days = ("2025-04-30", "2025-05-01", "2025-06-01")
        assert [len(facts(lore, entity, "neighbours", as_of=day)) for day in days] == [0, 1, 0]
        assert len(facts(lore, entity, "neighbours", ever=True)) == 1


def test_names_say_when_they_are_cut_and_give_plain_pages_last(lore):
    for name in "abc":
        aliases = [name * length for length in range(2, 9)]
        raw(lore, f"me/{name}.md", page("page" if name == "a" else "service", lang="Go", aliases=aliases))
    lore.rpc("wait")
    reply = lore.rpc("graph", view="names", limit=2)
    assert ([entity["name"] for entity in reply["entities"]], reply["cut"]) == (["b", "c"], True)
