from datetime import UTC, datetime, timedelta

import pytest

from tests.support.entries import deliver, entry
from tests.support.secrets import GITHUB_TOKEN
from tests.support.shim import Shim
from tests.support.user import Refusal, until


def days_left(memory):
    return round((datetime.fromisoformat(memory["expires"]) - datetime.now(UTC)) / timedelta(days=1))


def test_writing_a_key_again_revises_counts_and_keeps_the_fields_not_sent(lore):
    first = lore.remember("Port 5433", key="db", title="Staging", kind="note", tags=["a", "b"], paths=["src/**"])
    second = lore.remember("Port 5434", key="db")
    assert (second["id"], second["outcome"]) == (first["id"], "revised")
    memory = lore.read("db")
    expected = {"text": "Port 5434", "title": "Staging", "kind": "note", "tags": ["a", "b"], "paths": ["src/**"]}
    assert {name: memory[name] for name in expected} == expected
    assert (memory["recurrences"], memory["revisions"]) == (2, 2)
    assert (lore.found("5433"), lore.found("5434")) == ([], ["db"])

    lore.remember("Port 5434", key="db", tags=["b", "c"])
    revisions = lore.rpc("history", id="db")["revisions"]
    assert [revision["text"] for revision in revisions] == ["Port 5433", "Port 5434", "Port 5434"]
    assert revisions[2]["changes"] == {"tags": {"a": False, "c": True}, "met": 1}


def test_without_a_key_the_same_text_recurs_and_a_derived_title_follows_the_text(lore):
    first = lore.remember("# Flaky tests\n\nRerun once.")
    assert first["title"] == "Flaky tests"
    assert lore.remember("# Flaky tests\r\n\r\nRerun once.\r\n")["recurrences"] == 2
    assert lore.remember("# Flaky tests\n\nNever rerun.")["id"] != first["id"]
    edited = lore.rpc("revise", id=first["id"], text="Slow tests")
    assert (edited["title"], edited["key"], edited["recurrences"]) == ("Slow tests", first["key"], 2)


def test_expiry_hides_and_rewriting_renews(lore):
    deliver(lore, entry(1, {"text": "Freeze", "met": 1, "expiry": {"at": "2020-01-01T00:00:00Z", "days": 30}}))
    lore.rpc("wait")
    assert (lore.found("freeze"), lore.found("freeze", expired=True)) == ([], ["k"])
    assert lore.read("k")["status"] == "expired"
    assert lore.rpc("stats")["scopes"] == [
        {"scope": "global", "count": 0, "archived": 0, "expired": 1, "applies": True, "closed": False}
    ]
    revived = lore.remember("Freeze", key="k")
    assert (revived["outcome"], days_left(revived), lore.found("freeze")) == ("revived", 30, ["k"])
    assert days_left(lore.remember("Freeze", key="k", ttl_days=2)) == 2
    assert lore.remember("Freeze", key="k", clear_ttl=True)["expires"] is None
    assert lore.remember("Freeze", key="k")["expires"] is None


def test_a_memory_expires_by_itself_and_restoring_renews_it(lore):
    before = lore.remember("Freeze", key="k", ttl_days=0.2 / 86_400)
    until(lambda: lore.found("freeze") == [])
    assert lore.hook("SessionStart", lore.folder) == ""
    assert lore.rpc("revise", id="k", action="restore")["expires"] > before["expires"]


def test_archive_and_restore(lore):
    lore.remember("Use webpack", key="bundler")
    assert lore.rpc("revise", id="bundler", action="archive", reason="We use vite")["outcome"] == "archived"
    assert lore.rpc("revise", id="bundler", action="archive")["outcome"] == "unchanged"
    assert (lore.found("webpack"), lore.found("webpack", archived=True)) == ([], ["bundler"])
    assert lore.read("bundler")["reason"] == "We use vite"
    lore.rpc("revise", id="bundler", action="restore")
    assert (lore.found("webpack"), lore.read("bundler")["reason"]) == (["bundler"], None)
    lore.rpc("revise", id="bundler", action="archive")
    assert lore.remember("Use webpack", key="bundler")["outcome"] == "revived"


def test_an_edit_of_an_outdated_revision_is_refused(lore):
    lore.remember("one", key="k")
    lore.remember("two", key="k")
    with pytest.raises(Refusal, match="changed meanwhile"):
        lore.rpc("revise", id="k", text="three", if_revision=1)
    with pytest.raises(Refusal, match="changes nothing"):
        lore.rpc("revise", id="k")


def test_a_write_wins_over_an_entry_from_a_device_whose_date_was_wrong(lore):
    deliver(lore, entry(1, {"text": "From the far future"}, clock=2**64 - 1))
    lore.rpc("wait")
    lore.remember("From today", key="k")
    assert lore.read("k")["text"] == "From today"


def test_a_secret_sent_by_every_way_in_reaches_no_file(lore, shop):
    token = GITHUB_TOKEN
    lore.git("remote", "set-url", "origin", f"https://dev:{token}@github.com/acme/shop", cwd=shop)
    lore.git("checkout", "-qb", f"fix/{token}", cwd=shop)
    (folder := lore.folder / token).mkdir()
    receipt = lore.remember(f"Use {token}", key=token, title=token, tags=[token], paths=[token], cwd=shop)
    assert receipt["masked"] == ["github-token"] * 5
    assert "Masked 5 secrets" in receipt["notices"][0]
    lore.rpc("revise", id=receipt["id"], action="archive", reason=token)
    assert "Masked 1 secret" in lore.ctl("write", f"export API_TOKEN={token}", cwd=shop).stdout
    assert (
        "masked 1 secret" in lore.ctl("import", "memories", "-", stdin=f'{{"text": "{token}"}}\n{token}', code=1).stdout
    )
    with Shim(lore, env={"CLAUDE_CODE_SESSION_ID": token}) as shim:
        shim.call("remember", text=f"postgres://app:{token}@db")
        assert token not in shim.call("remember", text="t", kind=token, fails=True)
    with pytest.raises(Refusal, match="scope holds a secret"):
        lore.remember("t", scope=f"project::{token}")
    lore.remember("From a folder", cwd=folder)
    lore.hook("UserPromptSubmit", shop, session=token, prompt=f"export API_TOKEN={token}", transcript_path=token)
    lore.failure(shop, f"Bad credentials {token}", command=f"curl {token}")
    lore.post(token, token)
    lore.stop()
    lore.hook_process({"hook_event_name": "UserPromptSubmit", "session_id": "s", "prompt": token})
    lore.ctl("wait")
    assert token[4:].lower().encode() not in lore.written_bytes().lower()


def test_a_retried_archive_does_not_go_on_to_the_memory_that_it_uncovered(lore, shop):
    for scope in ("repo", "global"):
        lore.remember(f"From {scope}", key="port", scope=scope, cwd=shop)
    replies = [lore.rpc("revise", id="port", action="archive", cwd=shop, idempotency_key="once") for _ in range(2)]
    assert [reply["scope"] for reply in replies] == ["repo::acme/shop"] * 2
    assert lore.read("global::port")["status"] == "active"


def test_a_lesson_about_tokens_is_not_refused_for_its_own_derived_key(lore):
    for text in ("glpat tokens expire after one year by default", "Slack xoxb bot tokens need the chat:write scope"):
        assert lore.read(lore.remember(text)["id"])["text"] == text


def test_the_writer_is_told_when_an_old_title_is_kept(lore):
    lore.remember("Staging is on 5433", key="k", title="Port 5433")
    assert '"Port 5433"' in lore.remember("Staging moved to 6000", key="k")["notices"][0]


def test_paths_are_kept_as_they_read_from_the_root(lore, shop):
    (shop / "src/api").mkdir(parents=True)
    for given, kept in {
        f"{shop}/src/api": "src/api",
        "api/*.py": "src/api/*.py",
        ".": "src",
        "src/**": "src/**",
        "*.py": "*.py",
    }.items():
        assert lore.read(lore.remember(given, paths=[given], cwd=shop / "src")["id"])["paths"] == [kept]
