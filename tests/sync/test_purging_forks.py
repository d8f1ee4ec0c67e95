"""A Claude Code fork repeats its original's turns. A purge has to reach those copies too."""

import pytest

from tests.support.transcripts import Claude, append, said


@pytest.fixture
def lore(user):
    user.record_sessions().start()
    return user


@pytest.fixture
def original(lore, shop):
    session = Claude(lore, shop).say("Price the okapi deal").say("The okapi is worth ten.", "assistant")
    session.ran("okapi-quote --all", "Error: the okapi ledger is locked", status=1).edited("okapi.py")
    lore.rpc("wait")
    return session


def fork_of(original, user):
    fork = Claude(user, original.cwd)
    append(fork.path, original.path.read_text().replace(original.session, fork.session))
    return fork.say("Now a tapir")


@pytest.mark.parametrize("goes_on", [False, True])
def test_a_later_fork_brings_back_nothing_of_a_purged_session(lore, original, goes_on):
    lore.rpc("purge", sessions=[original.session])
    if goes_on:
        original.say("More on the okapi")
        lore.rpc("wait")
    fork_of(original, lore)
    lore.rpc("wait")
    lore.ctl("import", "claude")
    assert (said(lore, "tapir"), b"okapi" in lore.written_bytes()) == (["Now a tapir"], False)


def test_a_purge_names_and_takes_the_sessions_that_repeat_its_turns(lore, shop, original):
    fork = fork_of(original, lore)
    other = Claude(lore, shop).say("Feed the zebra")
    lore.rpc("wait")
    named = " ".join(lore.rpc("purge", sessions=[original.session], dry_run=True)["named"])
    assert [its.session in named for its in (original, fork, other)] == [True, True, False]
    lore.rpc("purge", sessions=[original.session])
    assert (said(lore, "zebra"), b"okapi" in lore.written_bytes()) == (["Feed the zebra"], False)
