"""Search by meaning, with the real model."""

import contextlib
import os
import signal
import sqlite3

import psutil
import pytest

from tests.client.wiring import init
from tests.support.meaning import Hub, needs_model, with_model
from tests.support.transcripts import Claude, said
from tests.support.user import until

pytestmark = needs_model

MONEY = "Keep currency amounts as integer cents; floats round wrongly."
# It has no word in common with that.
PARAPHRASE = "why are invoice prices off by a penny with decimal arithmetic"
OTHERS = {"logs": "Logs are rotated at midnight.", "icons": "Icons are drawn as SVG.", "vpn": "Staging needs the VPN."}


def fill(user, **fields):
    user.remember_all({"key": key, "text": text, **fields} for key, text in (OTHERS | {"money": MONEY}).items())
    return user


def embedder(user):
    children = psutil.Process(user.rpc("status")["pid"]).children()
    return next(its for its in children if "lored.index.meaning.worker:Embedder" in its.cmdline())


def vectors(user):
    (path,) = (user.home / "index/vectors").glob("*/vectors.db")
    return path


@pytest.fixture
def hub():
    with contextlib.closing(Hub()) as served:
        yield served


def test_a_paraphrase_is_found_with_the_model_and_only_with_it(lore, shop):
    fill(lore)
    assert lore.found(PARAPHRASE) == []
    assert "by words alone: `lorectl init` fetches the model" in lore.ctl("status").stdout
    with_model(lore)
    assert lore.found(PARAPHRASE) == ["money"]
    assert "by words and meaning" in lore.ctl("status").stdout
    assert lore.found("penguins migrate across the ice") == []

    injected = lore.hook("UserPromptSubmit", shop, prompt="Monetary values get rounding errors from floating point")
    assert [text in injected for text in (MONEY, *OTHERS.values())] == [True, False, False, False]
    assert lore.hook("UserPromptSubmit", shop, "two", prompt="Write a poem about the sea for the home page") == ""

    lore.ctl("config", "set", "semantic.enabled", "false")
    assert not lore.rpc("wait")["semantic"]
    assert lore.found(PARAPHRASE) == []


def test_a_write_is_found_by_its_words_at_once_and_by_its_meaning_unasked(lore):
    with_model(lore).remember(MONEY, key="money")
    assert lore.found("currency") == ["money"]
    until(lambda: lore.found(PARAPHRASE) == ["money"])


def test_meaning_follows_edits_archiving_scopes_and_namespaces(lore, shop):
    with_model(fill(lore, cwd=shop))
    assert (lore.found(PARAPHRASE, cwd=shop), lore.found(PARAPHRASE)) == (["money"], [])
    assert lore.found(PARAPHRASE, cwd=shop, caller="host=claude&ns=other") == []
    lore.ctl("archive", "money", cwd=shop)
    assert lore.found(PARAPHRASE, cwd=shop) == []
    lore.remember("The mascot is an otter.", key="money", cwd=shop)
    lore.rpc("wait")
    assert (lore.found(PARAPHRASE, cwd=shop), lore.found("which animal is our emblem", cwd=shop)[0]) == ([], "money")


def test_what_was_said_is_found_by_meaning(user, shop):
    user.record_sessions().start()
    Claude(user, shop).say(MONEY)
    Claude(user, shop).say(OTHERS["logs"])
    assert said(with_model(user), PARAPHRASE) == [MONEY]


def test_a_purge_takes_the_vector_too(lore):
    with_model(fill(lore))

    def stored():
        with contextlib.closing(sqlite3.connect(vectors(lore))) as db:
            return {data for (data,) in db.execute("SELECT data FROM vectors")}

    before = stored()
    lore.ctl("purge", "money", "--yes")
    written = lore.written_bytes()
    # If the embedder was behind, the purge has deleted every vector, and the others are now made again.
    lore.rpc("wait")
    (gone,) = before - stored()
    assert gone not in written


@pytest.mark.parametrize("fault", ["killed", "damaged", "deleted"])
@pytest.mark.real_processes
def test_it_recovers_by_itself(lore, fault):
    with_model(fill(lore))
    if fault == "killed":
        embedder(lore).kill()
    else:
        lore.stop()
        vectors(lore).write_bytes(b"rubbish" * 999) if fault == "damaged" else vectors(lore).unlink()
        lore.start()
    assert lore.found("currency")[0] == "money"
    until(lambda: lore.found(PARAPHRASE) == ["money"], 60)
    assert lore.rpc("wait")["problems"] == []


def test_a_damaged_row_costs_no_other_row_its_vector(lore):
    fill(lore).rpc("wait")
    folder = lore.home / "index" / (lore.home / "index/current").read_text()
    with contextlib.closing(sqlite3.connect(folder / "rows.db")) as rows, rows:
        rows.execute("UPDATE memories SET data = zeroblob(8) WHERE key = 'vpn'")
    with_model(lore)
    with contextlib.closing(sqlite3.connect(vectors(lore))) as db:
        assert db.execute("SELECT count(*) FROM vectors").fetchone() == (3,)


@pytest.mark.real_processes
def test_a_frozen_embedder_leaves_search_and_hooks_to_words(lore, shop):
    frozen = embedder(with_model(fill(lore)))
    os.kill(frozen.pid, signal.SIGSTOP)
    try:
        assert lore.found("currency") == ["money"]
        assert MONEY in lore.hook("UserPromptSubmit", shop, prompt="currency amounts in integer cents")
    finally:
        os.kill(frozen.pid, signal.SIGCONT)


def test_a_folder_that_is_no_model_is_named_and_search_goes_on(lore):
    (folder := lore.folder / "my model").mkdir()
    fill(lore).ctl("config", "set", "semantic.model", folder)
    assert f"{folder} has no model" in lore.rpc("wait")["search"]
    for name in ("model.onnx", "tokenizer.json"):
        (folder / name).write_text("<html>")
    until(lambda: "the model has failed" in lore.rpc("status")["search"])
    assert "search goes by words" in str(lore.rpc("status")["problems"])
    assert lore.found("currency") == ["money"]


def test_init_names_the_size_and_fetches_the_model_once_without_a_token(user, hub):
    env = hub.env | {"HF_TOKEN": "hf_madeup"}
    assert "(24 MB)" in user.ctl("init", "--dry-run", "--no-service", env=env).stdout
    assert hub.requests == []
    init(user, env=env)
    assert user.rpc("wait")["semantic"]
    assert "madeup" not in str(hub.requests)
    hub.requests.clear()
    assert (init(user, env=env)["model"], hub.requests) == (None, [])


def test_init_goes_on_without_a_model_that_is_out_of_reach_altered_or_declined(user, hub):
    assert "was not fetched" in str(init(user)["notes"])
    hub.appended = b" "
    assert "not the one that Lore was tested with" in str(init(user, env=hub.env)["notes"])
    assert list(user.home.glob("models/*")) == []
    hub.requests.clear()
    init(user, "--no-model", env=hub.env)
    init(user, env=hub.env)
    assert (hub.requests, user.rpc("wait")["semantic"]) == ([], False)
