"""Switching Lore off, and on again, in a subfolder of a repository whose commits have been read."""

import pytest

from tests.support.commits import commit, revert, titles

POOL = "Pool database connections"
SALARIES = "Raise the salaries of the warehouse staff"


@pytest.mark.parametrize("setting", ['mode = "off"', "commits = false"])
def test_its_commits_are_hidden_at_once(lore, shop, setting):
    commit(lore, shop, POOL, "db/pool.py")
    id_ = commit(lore, shop, SALARIES, "payroll/june/list.csv")
    commit(lore, shop, "List the staff", "payroll/staff.csv")
    revert(lore, shop, id_, "The board said no.")
    lore.rpc("wait", cwd=shop)
    assert "The board said no" in lore.hook("UserPromptSubmit", shop, session="before", prompt=SALARIES)

    (shop / "payroll/.lore.toml").write_text(setting)
    assert lore.hook("UserPromptSubmit", shop, session="after", prompt=SALARIES) == ""
    assert lore.rpc("recall", query="salaries", scope="*")["hits"] == []
    assert titles(lore, shop) == [POOL]


@pytest.mark.parametrize("off_from_the_start", [True, False])
def test_its_commits_come_back_when_it_is_switched_on(lore, shop, off_from_the_start):
    commit(lore, shop, SALARIES, "payroll/list.csv")
    if not off_from_the_start:
        assert titles(lore, shop) == [SALARIES]
    (shop / "payroll/.lore.toml").write_text('mode = "off"')
    commit(lore, shop, POOL, "db/pool.py")
    assert titles(lore, shop) == [POOL]

    (shop / "payroll/.lore.toml").write_text("")
    commit(lore, shop, "Close idle connections", "db/pool.py")
    assert SALARIES in titles(lore, shop)
