"""What ranks beside words: neighbouring turns, names, dates and the graph."""

import json
from datetime import UTC, datetime, timedelta

from tests.support.graph import tell
from tests.support.transcripts import said


def converse(user, session, *turns, days_ago=0):
    time = (datetime.now(UTC) - timedelta(days=days_ago)).isoformat()
    lines = [
        json.dumps({"session": session, "id": str(number), "speaker": speaker, "time": time, "text": text})
        for number, (speaker, _, text) in enumerate(turn.partition(": ") for turn in turns)
    ]
    assert user.rpc("import_conversation", lines=lines, scope="global")["errors"] == []


def snippets(user, query, **fields):
    return [hit["snippet"] for hit in user.rpc("recall", query=query, **fields)["hits"]]


def test_an_answer_is_found_by_its_question(lore):
    converse(lore, "one", "user: Which port does the gateway listen on?", "assistant: It is 8443.")
    converse(lore, "two", "user: Thank you.", "assistant: It is done.")
    assert sorted(said(lore, "gateway port")) == ["It is 8443.", "Which port does the gateway listen on?"]


def test_a_name_prefers_its_speaker_and_the_words_of_another_are_doubted(lore):
    converse(lore, "one", "Reviewer: I prefer tabs.", "Author: Noted.")
    converse(lore, "two", "Author: I prefer spaces.", "Reviewer: Fine.")
    converse(lore, "three", "Author: My keyboard is a split one.")
    assert said(lore, "What does Reviewer prefer?")[0] == "I prefer tabs."
    assert said(lore, "What does Author prefer?")[0] == "I prefer spaces."
    assert lore.rpc("recall", query="What keyboard does Reviewer have?")["doubt"]
    assert not lore.rpc("recall", query="What keyboard does Author have?")["doubt"]


def test_a_date_in_the_query_prefers_its_time(lore):
    for days_ago, cause in ((0, "disk"), (21, "certificate"), (200, "resolver")):
        converse(lore, cause, f"user: The outage came from the {cause}.", days_ago=days_ago)
    assert "certificate" in said(lore, "the outage three weeks ago")[0]
    assert "resolver" in said(lore, f"the outage in {datetime.now(UTC) - timedelta(days=200):%B}")[0]
    assert "disk" in said(lore, "the outage")[0]


def test_a_memory_is_not_drowned_by_talk_of_its_subject(lore):
    lore.remember("When the webhook is slow, raise the pool size in the gateway's settings and restart it.", key="pool")
    for number in range(30):
        converse(lore, f"s{number}", "user: Is the webhook timeout back?", "assistant: The webhook timeout is back.")
    assert "pool" in lore.found("webhook timeout", limit=5)


def test_neighbours_count_and_current_facts_come_before_ended_ones(lore):
    tell(lore, "svc:checkout", "depends_on", "svc:abacus", since="2020-01-01", until="2022-01-01")
    tell(lore, "svc:checkout", "depends_on", "svc:ledgerline", since="2022-01-01")
    tell(lore, "team:payments", "owns", "svc:ledgerline")
    lore.remember("Restarting ledgerline takes a minute.", key="near")
    lore.remember("Restarting postbox takes a minute.", key="far")
    assert "abacus" not in str(snippets(lore, "what does checkout depend on"))
    now, then = (hit for hit in lore.rpc("recall", query="what did checkout depend on", kind="fact")["hits"])
    assert ("ledgerline" in now["snippet"], "abacus" in then["snippet"], then["status"]) == (True, True, "ended")
    assert "payments" in str(snippets(lore, "who owns what checkout depends on"))
    assert [key for key in lore.found("restarting checkout") if key in ("near", "far")] == ["near", "far"]


def test_a_date_in_a_query_hides_neither_the_present_nor_a_version(lore):
    until = (datetime.now(UTC) - timedelta(days=30)).date()
    for team, dates in (("falcon", {"until": until}), ("heron", {"since": until})):
        lore.rpc("relate", subject=f"team:{team}", relation="owns", object="service:checkout", **dates)

    def owners(query):
        return [(its["title"], its["status"]) for its in lore.rpc("recall", query=query, kind="fact")["hits"]]

    assert owners("checkout broke 3 months ago, who owns it now") == [("heron", "active"), ("falcon", "ended")]
    assert owners("who owned checkout 3 months ago")[0] == ("falcon", "ended")
    converse(lore, "one", "user: Pin the API version to 2024-06-20 in the client.")
    assert said(lore, "2024-06-20")
