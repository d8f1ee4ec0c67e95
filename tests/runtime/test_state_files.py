import logging
import sqlite3

import pytest

from lored.runtime.state_database import StateDatabase
from lored.runtime.state_file import DamagedFile, StateFile
from lored.system.home import Home
from lored.system.trust import Trust


@pytest.mark.parametrize("damage", [b"", b'{"a": 1', b'{"a": "one"}', b"\xff\xfe"])
def test_a_damaged_file_is_named_once_and_is_empty_unless_it_is_read_strictly(tmp_path, caplog, damage):
    file = StateFile(tmp_path / "counts.json", dict[str, int])
    assert file.read_strictly() is None
    file.path.write_bytes(damage)
    with caplog.at_level(logging.WARNING):
        assert (file.read(), file.read_if_possible()) == (None, None)
    assert caplog.text.count("counts.json is damaged") == 1
    with pytest.raises(DamagedFile):
        file.read_strictly()
    file.write({"a": 1})
    assert file.read_strictly() == {"a": 1}


def test_trust_that_could_not_be_read_for_a_while_is_not_lost(tmp_path):
    home = Home(tmp_path)
    Trust(home).set("/shop/.git", "mark", trusted=True)
    file = home.state / "trust.json"
    aside = file.rename(tmp_path / "aside")
    file.symlink_to(file)
    trust = Trust(home)
    assert not trust.covers("/shop/.git", "mark")
    with pytest.raises(OSError, match="symbolic links"):
        trust.set("/blog/.git", "other", trusted=True)
    aside.replace(file)
    assert trust.covers("/shop/.git", "mark")


def test_a_locked_database_keeps_its_rows_and_a_damaged_one_starts_afresh(tmp_path):
    database = StateDatabase(tmp_path / "state.db", "CREATE TABLE IF NOT EXISTS notes (text TEXT);")
    database.run("INSERT INTO notes VALUES ('first')")
    other = sqlite3.connect(database.path, isolation_level=None)
    other.execute("BEGIN IMMEDIATE")
    with pytest.raises(OSError, match="cannot be used"):
        database.run("INSERT INTO notes VALUES ('second')")
    other.close()
    assert database.run("SELECT * FROM notes") == [("first",)]
    database.close()
    database.path.write_bytes(b"rubbish" * 1_000)
    assert database.run("SELECT * FROM notes") == []
    database.close()
