"""A session that is deleted or has expired leaves none of its words in the home."""

import json
import time

import pytest
import tantivy

from tests.support.commits import commit, titles
from tests.support.transcripts import Claude, said

WORD = "zyxwolp"


@pytest.fixture
def lore(user):
    user.record_sessions().start()
    return user


def indexed_terms(lore):
    """Every term in the text indexes, also those of documents that are only marked as deleted."""
    terms = set()
    for meta in lore.home.glob("index/**/text/meta.json"):
        segments = {segment["segment_id"].replace("-", "") for segment in json.loads(meta.read_text())["segments"]}
        assert {path.stem for path in meta.parent.glob("*.term")} == segments
        searcher = tantivy.Index.open(str(meta.parent)).searcher()
        terms |= {term.rpartition(":")[2] for term, _ in searcher.terms_with_prefix("terms", "")}
    return terms


def work_on(lore, shop, subject):
    session = Claude(lore, shop).say(f"Please mend the rounding of {subject} refunds in the billing code")
    session.edited("billing/refunds.py").ran(f"make {subject}", f"error: no rule for {subject}", 2)
    return session.say(f"The {subject} refunds now round well.", "assistant")


@pytest.mark.parametrize("how", ["deleted", "expired"])
def test_no_word_of_a_session_outlasts_it(lore, shop, how):
    work_on(lore, shop, WORD)
    work_on(lore, shop, "capybara")
    lore.rpc("wait", cwd=shop)
    # After a rebuild the two sessions share a segment, as old sessions do.
    lore.ctl("reindex")
    lore.rpc("wait", cwd=shop)
    assert WORD in indexed_terms(lore)

    (file,) = (path for path in lore.home.glob("stores/device/sessions/*") if WORD in path.read_text())
    if how == "deleted":
        file.unlink()
    else:
        long_ago = {"taken": time.strftime("%FT%TZ", time.gmtime(time.time() - 91 * 86_400))}
        lines = [json.dumps(json.loads(line) | long_ago) + "\n" for line in file.read_text().splitlines()]
        file.write_text("".join(lines))
    lore.rpc("wait", cwd=shop)
    lore.rpc("wait", cwd=shop)

    assert WORD not in indexed_terms(lore)
    assert [path for path, data in lore.files().items() if WORD.encode() in data] == []
    assert (len(said(lore, "capybara")), len(titles(lore, shop, "capybara"))) == (2, 1)
    work_on(lore, shop, "wombat")
    lore.rpc("wait", cwd=shop)
    assert (len(said(lore, "wombat")), len(titles(lore, shop, "wombat"))) == (2, 1)


def test_a_quotation_that_another_session_was_told_goes_too(lore, shop):
    work_on(lore, shop, WORD)
    lore.rpc("wait", cwd=shop)
    assert WORD in lore.hook("UserPromptSubmit", shop, prompt="Where were we?")
    lore.stop()
    lore.start()
    next(lore.home.glob("stores/device/sessions/*.jsonl")).unlink()
    lore.rpc("wait", cwd=shop)
    assert [path for path, data in lore.files().items() if WORD.encode() in data] == []


@pytest.mark.parametrize("folder", [".", "payroll"])
def test_no_word_of_a_commit_outlasts_switching_its_folder_off(lore, shop, folder):
    blog = lore.repository("blog", "git@github.com:acme/blog.git")
    commit(lore, blog, "Draw the icons as vectors", "icons.js")
    commit(lore, shop, "Pool the connections", "pool.py")
    commit(lore, shop, f"Raise the salary of {WORD}", "payroll/list.csv")
    assert (len(titles(lore, blog)), len(titles(lore, shop))) == (1, 2)
    (shop / folder / ".lore.toml").write_text('mode = "off"')
    commit(lore, shop, "Close idle connections", "pool.py")
    lore.rpc("wait", cwd=blog)
    assert WORD not in indexed_terms(lore)
    assert len(titles(lore, blog, "vectors")) == 1
