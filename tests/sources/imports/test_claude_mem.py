"""`import claude-mem`, on made-up databases with the columns of its newer and older versions."""

import contextlib
import json
import sqlite3

import pytest

from tests.support.peers import memories_of
from tests.support.secrets import GITHUB_TOKEN

TIME = "2026-03-01T10:00:00.000Z"


def insert(db, table, **columns):
    """Add a row, and any table or column that it needs."""
    db.execute(f"CREATE TABLE IF NOT EXISTS {table} (id INTEGER PRIMARY KEY)")
    columns = {"project": "shop", "created_at": TIME} | columns
    for name in columns.keys() - {column[1] for column in db.execute(f"PRAGMA table_info({table})")}:
        db.execute(f"ALTER TABLE {table} ADD COLUMN {name} TEXT")
    values = [json.dumps(value) if isinstance(value, list) else value for value in columns.values()]
    db.execute(f"INSERT INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(values))})", values)


@pytest.fixture
def db(user):
    """A database that stays open, with its rows in the write-ahead log, as it is while claude-mem runs."""
    (folder := user.folder / ".claude-mem").mkdir()
    with contextlib.closing(sqlite3.connect(folder / "claude-mem.db", isolation_level=None)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
        yield connection


def test_observations_and_summaries_reach_their_project_with_their_dates(lore, shop, db):
    observation = {
        "type": "bugfix",
        "title": "Refunds were rounded twice",
        "subtitle": "Totals were a cent off",
        "narrative": "The till and the ledger each rounded.",
        "facts": ["Only the ledger rounds now", "Prices are whole cents"],
        "concepts": ["gotcha"],
        "files_modified": ["src/till.py"],
        "files_read": [],
    }
    insert(db, "observations", **observation)
    insert(db, "session_summaries", request="Mend refunds", learned="Round once", notes=None, project="shop/hotfix")
    lore.ctl("import", "claude-mem", cwd=shop)

    memory = lore.read("claude-mem/observation-20260301-100000-1", cwd=shop)
    assert [memory[name] for name in ("scope", "kind", "title", "tags", "created", "updated", "details")] == [
        "project::shop",
        "digest",
        "Refunds were rounded twice",
        ["bugfix", "claude-mem", "gotcha"],
        "2026-03-01T10:00:00Z",
        "2026-03-01T10:00:00Z",
        {"period": "2026-03-01..2026-03-01", "extra": {"files_changed": '["src/till.py"]'}},
    ]
    assert memory["text"] == (
        "Totals were a cent off\n\nThe till and the ledger each rounded.\n\n"
        "- Only the ledger rounds now\n- Prices are whole cents"
    )
    summary = lore.read("claude-mem/summary-20260301-100000-1", cwd=shop)
    assert summary["text"] == "Request: Mend refunds\n\nLearned: Round once"
    other = lore.repository("other", "git@github.com:acme/other.git")
    assert [len(lore.found("refunds", cwd=cwd)) for cwd in (shop, other)] == [2, 0]


def test_a_second_run_takes_only_what_is_new_and_a_write_under_way_is_left_alone(lore, shop, db):
    insert(db, "observations", text="First")
    db.execute("BEGIN IMMEDIATE")
    insert(db, "observations", text="Second")
    files = [lore.folder / ".claude-mem" / name for name in ("claude-mem.db", "claude-mem.db-wal")]
    before = [(path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    assert lore.json("import", "claude-mem", cwd=shop)["imported"] == {"memory": 1}
    assert [(path.stat().st_size, path.stat().st_mtime_ns) for path in files] == before
    db.execute("COMMIT")
    report = lore.json("import", "claude-mem", cwd=shop)
    assert (report["imported"], report["unchanged"], report["revised"]) == ({"memory": 1}, 1, [])


def test_the_rows_of_older_versions_are_taken_and_a_bad_row_is_named(lore, db):
    insert(db, "observations", sdk_session_id="s", type="decision", text="Use Postgres")
    insert(db, "observations", text="Undated", created_at="then")
    insert(db, "memories", text="Ports are fixed", title="Ports", facts="Staging has 5433, always")
    insert(db, "overviews", content="We set up staging")
    report = lore.json("import", "claude-mem", code=1)
    assert [item["where"].rpartition(", ")[2] for item in report["left_out"]] == ["observation 2"]
    assert sorted(memory["text"] for memory in memories_of(lore)) == [
        "Ports are fixed\n\n- Staging has 5433, always",
        "Use Postgres",
        "We set up staging",
    ]


def test_what_should_not_be_recalled_stays_out(lore, db):
    insert(db, "observations", title=f"{'x ' * 90}{GITHUB_TOKEN} {'y ' * 50}", narrative=f"It is {GITHUB_TOKEN}")
    insert(db, "observations", narrative="Pay is <private>salary</private> monthly")
    insert(db, "observations", type="sensitive", narrative="The merger")
    insert(db, "observations", project="observer-sessions", narrative="Its own chatter")
    report = lore.json("import", "claude-mem")
    assert (report["imported"], report["masked"], "`sensitive`" in report["notes"][0]) == ({"memory": 2}, 1, True)
    words = (GITHUB_TOKEN[:15], "salary", "merger", "chatter")
    assert [word for word in words if word.encode() in lore.written_bytes()] == []


def test_projects_are_found_among_claude_codes_folders_unless_two_have_the_name(lore, db):
    folders = [lore.repository(path) for path in ("code/My App", "work/api", "home/api")]
    (lore.folder / ".claude.json").write_text(json.dumps({"projects": {str(folder): {} for folder in folders}}))
    insert(db, "observations", project="My App", text="The kiln of the app")
    insert(db, "observations", project="api", text="The kiln of one api")
    (note,) = lore.json("import", "claude-mem")["notes"]
    assert "lorectl scopes bind project::api" in note
    assert [len(lore.found("kiln", cwd=folder)) for folder in folders] == [1, 0, 0]


def test_they_crowd_neither_a_briefing_nor_the_inbox_and_a_prompt_finds_them(lore, shop, db):
    lore.remember_all([{"text": "Deploy with kamal", "cwd": shop, "created": "2025-01-01", "updated": "2025-01-01"}])
    for number in range(300):
        insert(db, "observations", text=f"Observed that the till rounds each refund to whole cents, in run {number}")
    insert(db, "observations", text="The kiln controller needs firmware 4 for cone firing")
    lore.ctl("import", "claude-mem", cwd=shop)
    for briefing in (lore.hook("SessionStart", shop), lore.hook("SubagentStart", shop, agent_id="a")):
        assert ("Observed" in briefing, "kamal" in briefing) == (False, True)
    assert lore.rpc("review")["items"] == []
    assert "firmware 4" in lore.hook("UserPromptSubmit", shop, prompt="Which firmware does the kiln controller need?")


def test_init_offers_a_database_that_the_settings_have_moved(user, shop, db):
    insert(db, "observations", text="First")
    db.close()
    (user.folder / "data").mkdir()
    (user.folder / ".claude-mem/claude-mem.db").rename(user.folder / "data/claude-mem.db")
    (user.folder / ".claude-mem/settings.json").write_text('{"CLAUDE_MEM_DATA_DIR": "~/data"}')
    assert (
        "1 memory. To move in: lorectl import claude-mem" in user.ctl("init", "--yes", "--no-service", cwd=shop).stdout
    )
    assert memories_of(user) == []


def test_another_file_is_refused_with_the_reason(lore, db):
    db.execute("CREATE TABLE other (id)")
    (lore.folder / "notes.txt").write_text("Not a database, though long enough to be taken for one." * 9)
    causes = {".claude-mem": "none of claude-mem's tables", "notes.txt": "not a database", ".": "holds no"}
    for path, cause in causes.items():
        assert cause in lore.ctl("import", "claude-mem", path, code=1).stderr
