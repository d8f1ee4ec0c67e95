"""Words that were edited out of a memory do not leave the device in its key when it is promoted."""

import pytest

from tests.support.remotes import sync


@pytest.mark.parametrize(
    ("before", "after", "is_kept"),
    [
        ("Ann says we cannot deploy on Fridays", "Support says we cannot deploy on Fridays", False),
        ("Globex insists that we deploy", "Globexlike firms: one insists that we deploy", False),
        ("We deploy with kamal on Fridays", "We deploy with kamal on Mondays", True),
        (
            "Internationalisation configuration deployments fail",
            "Internationalisation configuration deployments work",
            True,
        ),
    ],
)
def test_a_key_is_kept_only_if_the_text_still_has_each_of_its_words(member, team, before, after, is_kept):
    author = member("author")
    own = author.remember(before)
    author.rpc("revise", id=own["id"], text=after)
    (receipt,) = author.json("promote", own["id"])["memories"]
    sync(author)
    assert (receipt["key"] == own["key"], own["key"].encode() in team.text()) == (is_kept, is_kept)


def test_a_repositorys_file_is_not_named_for_words_that_were_edited_out(lore, shop):
    own = lore.remember("Globex insists that we deploy with kamal", cwd=shop)["id"]
    lore.rpc("revise", id=own, text="We deploy with kamal", cwd=shop)
    assert "It has a new key" in lore.ctl("promote", own, "--to", "repo", cwd=shop).stdout
    (file,) = shop.glob(".lore/**/*.md")
    assert "globex" not in f"{file.name} {file.read_text()}".lower()
    assert [hit["snippet"] for hit in lore.rpc("recall", query="deploy", cwd=shop)["hits"]] == ["We deploy with kamal"]
