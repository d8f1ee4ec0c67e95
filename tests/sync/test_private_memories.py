"""A memory with a `<private>` span stays on its device, however it is written."""

import json

import pytest

from tests.support.remotes import connect, objects_in, sync
from tests.support.transcripts import Claude
from tests.support.user import Refusal

SPAN = "<private>Ask Zanzibar</private>"


def assert_nothing_left(user, remote):
    sync(user)
    assert b"zanzibar" not in (remote.text() + objects_in(user, user.home / "stores/personal")).lower()


@pytest.mark.parametrize(
    ("text", "fields"),
    [
        (f"Deploy on Tuesdays.\n\t{SPAN}", {}),
        ("Deploy on Tuesdays. <PRIVATE>Zanzibar, to the end", {}),
        ("Deploy on Tuesdays.", {"title": SPAN}),
        ("Deploy on Tuesdays.", {"cues": [SPAN]}),
    ],
    ids=["text", "unclosed", "title", "cue"],
)
def test_it_is_saved_on_the_device_and_found_there(laptop, remote, text, fields):
    receipt = laptop.remember(text, key="deploy", **fields)
    assert "This memory is in the device store." in receipt["notices"]
    assert laptop.found("tuesdays") == ["deploy"]
    assert_nothing_left(laptop, remote)


def test_talk_about_tags_syncs(laptop, desktop):
    laptop.remember("Set <privateRepo>true</privateRepo> for the ibex.", key="maven")
    laptop.remember("The ibex knows `<private>` and List<Private>.", key="tags")
    sync(laptop, desktop)
    assert sorted(desktop.found("ibex")) == ["maven", "tags"]


def test_a_synced_memory_takes_no_span_and_the_refusals_advice_works(laptop, desktop, remote):
    synced = laptop.remember("Deploy on Tuesdays.", key="deploy")["id"]
    for change in ({"text": SPAN}, {"action": "archive", "reason": SPAN}):
        with pytest.raises(Refusal, match="write it as a memory with the same key"):
            laptop.rpc("revise", id=synced, **change)
    with pytest.raises(Refusal, match="<private> span"):
        laptop.remember(SPAN, store="personal")

    laptop.remember(f"Deploy on Tuesdays. {SPAN}", key="deploy")
    assert_nothing_left(laptop, remote)
    sync(desktop)
    assert laptop.read("global::deploy")["text"] == f"Deploy on Tuesdays. {SPAN}"
    assert desktop.read("global::deploy")["text"] == "Deploy on Tuesdays."


@pytest.mark.parametrize("with_journal", [True, False])
def test_an_import_keeps_it_on_the_device(laptop, desktop, remote, tmp_path, with_journal):
    desktop.remember(f"Deploy on Tuesdays. {SPAN}", key="deploy")
    (line,) = map(json.loads, desktop.ctl("export", "--store", "device").stdout.splitlines())
    line.pop("store", None)
    if not with_journal:
        del line["journal"]
    (export := tmp_path / "export.jsonl").write_text(json.dumps(line))
    laptop.ctl("import", "memories", export)
    assert laptop.read("global::deploy")["store"] == "device"
    assert_nothing_left(laptop, remote)


def test_so_does_approving_a_proposal_that_was_given_a_span(user, shop, remote):
    connect(remote, user.record_sessions())
    Claude(user, shop).say("Also, never edit the generated client.")
    user.rpc("wait")
    (item,) = user.rpc("review")["items"]
    user.rpc("decide", id=item["id"], verdict="approve", text=f"Never edit the generated client. {SPAN}")
    assert "Never edit the generated client" in user.hook("SessionStart", shop, "two")
    assert_nothing_left(user, remote)
