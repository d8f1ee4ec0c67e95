"""A search finds the start of a word, and does not answer nonsense."""

import pytest

from tests.support.meaning import needs_model, with_model
from tests.support.transcripts import Claude, said

MEMORIES = {
    "cluster": "The elasticsearch cluster needs three nodes.",
    "schema": "Run the migrations before a deploy.",
    "signin": "The login form posts to the gateway.",
    "rotation": "The log is rotated at midnight.",
    "garnish": "Parsley goes on last.",
    "pods": "Changing a ConfigMap doesn't restart pods.",
    "validation": "Use zod",
    "archives": "Run qa on xz archives",
    "terminal": "zsh is the shell",
}


@pytest.fixture(params=["by words", pytest.param("with the model", marks=needs_model)])
def filled(request, lore):
    lore.remember_all({"key": key, "text": text} for key, text in MEMORIES.items())
    return with_model(lore) if request.param == "with the model" else lore


def test_the_start_of_a_word_finds_it_at_every_length(filled):
    for word, key in (("elasticsearch", "cluster"), ("migrations", "schema")):
        for length in range(4, len(word) + 1):
            assert filled.found(word[:length])[:1] == [key], word[:length]
    assert "three nodes" in filled.ctl("search", "Elastic").stdout


def test_a_whole_word_comes_before_the_start_of_one(filled):
    filled.remember("The bastion has an Elastic IP.", key="bastion")
    filled.rpc("wait")
    assert filled.found("elastic")[:2] == ["bastion", "cluster"]
    assert filled.found("elastic nodes")[0] == "cluster"


def test_a_short_word_and_a_mere_stem_are_not_completed(lore):
    lore.remember_all({"key": key, "text": text} for key, text in MEMORIES.items())
    assert (lore.found("log"), lore.found("parse")) == (["rotation"], [])


def test_a_known_word_with_a_number_is_not_completed_but_the_start_of_a_hash_is(lore):
    texts = {"short": "Fixed in ticket12.", "long": "Fixed in ticket128.", "commit": "Broken by 4fe19c07ab52."}
    lore.remember_all({"key": key, "text": text} for key, text in texts.items())
    assert (lore.found("ticket12"), lore.found("4fe19c0")) == (["short"], ["commit"])


def test_the_start_of_a_word_is_found_after_a_restart_and_only_where_it_may_be_seen(lore, shop):
    lore.remember(MEMORIES["cluster"], key="cluster", cwd=shop)
    lore.rpc("reindex")
    assert lore.found("elastic", cwd=shop) == ["cluster"]
    assert lore.found("elastic") == lore.found("elastic", cwd=shop, caller="host=claude&ns=other") == []


def test_nonsense_finds_nothing(filled):
    for nonsense in ("zzzqqq", "qqqzzz", "xkcdq", "zzz qqq", "qzqzqz"):
        assert filled.found(nonsense) == [], nonsense


@needs_model
def test_a_name_that_only_the_model_knows_is_still_found_and_nonsense_finds_no_turn(user, shop):
    user.record_sessions().start()
    Claude(user, shop).say("Run qa on xz archives")
    user.remember(MEMORIES["pods"], key="pods")
    assert said(with_model(user), "zzzqqq") == []
    assert user.found("kubernetes") == ["pods"]


def test_pins_can_be_searched(lore):
    lore.remember("Deploy on Mondays", key="day", pinned=True)
    lore.remember("Deploy with kamal", key="tool")
    lore.remember("Data stays in the EU", key="region", pinned=True)
    assert lore.found("deploy", pinned=True) == ["day"]
