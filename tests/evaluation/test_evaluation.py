"""`eval extraction`, with replies whose scores can be worked out by hand."""

import pytest

from lored.evaluation.extraction import ENTITIES, PASSAGES, RELATIONS
from tests.support.extraction import NOTHING, found, link, thing
from tests.support.graph import facts
from tests.support.provider import ScriptedProvider

GOLD = {"entities": 19, "relations": 18, "components": 2, "isolated": 1}
SCORED = ("entities", "relations", "dated_relations", "resolution")


@pytest.fixture
def provider(user):
    with ScriptedProvider(lambda _: NOTHING) as made:
        made.configure(user)
        yield made


def counts(scores):
    return [(scores[name]["correct"], scores[name]["found"], scores[name]["gold"]) for name in SCORED]


def perfect(text):
    """The gold labels, as far as this passage names them, and by the names that it uses."""
    text += " me" * (" I " in text or "\nI " in text)
    used = {
        its.names[0]: (its.type, names)
        for its in ENTITIES
        if (names := [name for name in its.names if (text.endswith(" me") if name == "me" else name in text)])
    }
    return found(
        *(thing(f"{type_}:{name}", aliases=aliases) for type_, (name, *aliases) in used.values()),
        *(
            # That a later owner ends an earlier one is left for the graph to work out.
            link(
                used[a][1][0],
                name,
                used[b][1][0],
                since=since and str(since),
                until=str(until) if until and name != "owns" else None,
            )
            for a, name, b, since, until in RELATIONS
            if a in used and b in used
        ),
    )


def test_with_no_model_it_says_how_to_name_one(user):
    assert "lorectl config set provider.model" in user.ctl("eval", "extraction", code=1).stderr


def test_perfect_and_empty_replies_are_counted_against_the_cap_and_never_kept(user, provider):
    empty = user.json("eval", "extraction")["scores"]
    assert counts(empty) == [(0, 0, 19), (0, 0, 18), (0, 0, 18), (0, 0, 3)]
    assert {empty[name][ratio] for name in SCORED for ratio in ("precision", "recall", "f1")} == {0}
    assert (empty["found"], empty["gold"]) == (dict.fromkeys(GOLD, 0), GOLD)

    provider.reply = perfect
    reply = user.json("eval", "extraction")
    assert counts(reply["scores"]) == [(19, 19, 19), (18, 18, 18), (18, 18, 18), (3, 3, 3)]
    assert {reply["scores"][name]["f1"] for name in SCORED} == {1}
    assert reply["scores"]["found"] == GOLD
    assert reply["spend"]["calls_today"] == len(provider.requests) == 2 * len(PASSAGES)
    assert (facts(user), user.segments(), user.segments("device")) == ([], [], [])

    provider.configure(user, daily_tokens=2_000)
    assert "daily cap" in user.ctl("eval", "extraction", code=1).stderr
    assert len(provider.requests) == 2 * len(PASSAGES)


def test_partly_wrong_replies(user, provider):
    wrong = found(
        # Five are right. Books is Ledger again, Redis is no service, and Notifier is not Checkout.
        thing("service:Checkout", aliases=["Notifier"]),
        thing("service:Auth", aliases=["Gatekeeper"]),
        *map(thing, ("service:Ledger", "team:Payments team", "tool:Postgres", "service:Books", "service:Redis")),
        link("Checkout", "depends_on", "Gatekeeper"),
        link("Payments team", "owns", "Checkout", since="2020-01-01"),
        link("Ledger", "depends_on", "Checkout"),
        link("Ledger", "uses", "Postgres", confidence=0.2),
    )
    provider.reply = lambda text: wrong if "takes orders" in text else "Sorry." if "Housekeeping" in text else NOTHING
    done = user.ctl("eval", "extraction")
    assert done.stdout.splitlines()[:7] == [
        "openai/scripted on 12 model-labelled passages:",
        "Entities\tprecision 0.71\trecall 0.26\tF1 0.38\t5 right of 7 found, 19 gold",
        "Relations\tprecision 0.67\trecall 0.11\tF1 0.19\t2 right of 3 found, 18 gold",
        "Relations with dates\tprecision 0.33\trecall 0.06\tF1 0.10\t1 right of 3 found, 18 gold",
        "Entity resolution\tprecision 0.50\trecall 0.33\tF1 0.40\t1 right of 2 found, 3 gold",
        "The found graph: entities 7, relations 3, components 4, isolated 3.",
        "The gold graph: entities 19, relations 18, components 2, isolated 1.",
    ]
    assert "Housekeeping: The model's reply is not JSON" in done.stderr
