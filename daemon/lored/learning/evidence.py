"""This device's evidence: for each way of running a command, where it failed, with what cause, and where it worked.

It is derived from the sessions, and a session's rows go when the session does. Commands are kept only as digests and
names. A `project` is what `lessons.project_of` returns, and a `session` is the name of the session's file.
"""

import json
import re
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from lored.learning.lessons import Detour, Lessons, Recovery
from lored.model.activity.signatures import digest_of_line
from lored.model.passages import session_file
from lored.runtime.state_database import StateDatabase

# The checked-out commit is that of a failure only if the transcript is read soon after.
_SAME_COMMIT = timedelta(minutes=10)
_SESSIONS_FOR_A_STANDING_FAILURE = 2
_STANDING_DAYS = 30

# A `stay` is one session's time in one project and namespace. `has_file` is set once the session's file has been seen.
_SCHEMA = """
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS stays (
    stay INTEGER PRIMARY KEY, session TEXT, namespace TEXT, project TEXT, began REAL, noted REAL, has_file INTEGER,
    UNIQUE (session, namespace, project)
);
CREATE TABLE IF NOT EXISTS recoveries (
    stay INTEGER REFERENCES stays ON DELETE CASCADE, key TEXT, step TEXT, time REAL, calls INTEGER, name TEXT,
    cause TEXT, form TEXT, is_firm INTEGER, UNIQUE (key, step, time)
);
CREATE INDEX IF NOT EXISTS recoveries_by_stay ON recoveries (stay);
CREATE INDEX IF NOT EXISTS recoveries_by_cause ON recoveries (cause);
CREATE TABLE IF NOT EXISTS successes (
    stay INTEGER REFERENCES stays ON DELETE CASCADE, way TEXT, traits TEXT, is_proof INTEGER, first REAL, last REAL,
    PRIMARY KEY (stay, way, traits, is_proof)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS successes_by_way ON successes (way, last);
CREATE TABLE IF NOT EXISTS harmless (
    stay INTEGER REFERENCES stays ON DELETE CASCADE, line TEXT, PRIMARY KEY (stay, line)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS harmless_by_line ON harmless (line);
CREATE TABLE IF NOT EXISTS failures (
    stay INTEGER REFERENCES stays ON DELETE CASCADE, finding TEXT, job TEXT, line TEXT, name TEXT, quote TEXT,
    time REAL, checked_out TEXT, calls INTEGER, stands INTEGER, PRIMARY KEY (stay, finding, job)
) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS failures_by_finding ON failures (finding);
CREATE INDEX IF NOT EXISTS failures_by_job ON failures (job) WHERE stands;
CREATE TABLE IF NOT EXISTS detours (
    stay INTEGER REFERENCES stays ON DELETE CASCADE, time REAL, text TEXT, PRIMARY KEY (stay, time)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS taught (
    stay INTEGER REFERENCES stays ON DELETE CASCADE, memory TEXT, PRIMARY KEY (stay, memory)
) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS warnings (memory TEXT PRIMARY KEY, since REAL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS judged (memory TEXT PRIMARY KEY) WITHOUT ROWID;
"""
_STAY = "SELECT stay FROM stays WHERE (session, namespace, project) = (?, ?, ?)"
# For a row of `failures` joined with `stays`: no session in the project has a cure, has got past it since, or
# prints it harmlessly.
IS_STANDING = """stands AND line NOT IN (SELECT line FROM harmless) AND NOT EXISTS (
    SELECT 1 FROM failures later JOIN stays other USING (stay)
    WHERE later.finding = failures.finding AND NOT later.stands AND later.time >= failures.time
    AND other.project = stays.project
) AND NOT EXISTS (
    SELECT 1 FROM recoveries cured JOIN stays other USING (stay)
    WHERE cured.cause = failures.line AND other.project = stays.project
)"""


class Sighting(NamedTuple):
    """One session's recovery, as the evidence has it."""

    key: str
    session: str
    project: str
    time: float
    form: str
    is_firm: bool


class StandingFailure(NamedTuple):
    """A failure that several sessions have met, and none has fixed."""

    finding: str
    sessions: int
    since: datetime
    commit: str | None


class Evidence:
    """A method raises `OSError` if the file cannot be used."""

    def __init__(self, state: Path) -> None:
        self.database = StateDatabase(state / "evidence.db", _SCHEMA)

    def add_observations(self, lessons: Lessons, *, has_file: bool) -> None:
        """Add a batch's successes, failures and detours. Doing so twice changes nothing."""
        now = datetime.now(UTC)
        times = [item.time for items in (lessons.successes, lessons.failures, lessons.recoveries) for item in items]
        with self.database.transaction() as db:
            query = """INSERT INTO stays VALUES (NULL, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
                noted = excluded.noted, began = min(began, excluded.began), has_file = max(has_file, excluded.has_file)
                RETURNING stay"""
            values = (*_stay_of(lessons), min(times, default=now).timestamp(), now.timestamp(), has_file)
            ((stay,),) = db.execute(query, values).fetchall()
            for failure in lessons.failures:
                query = """INSERT INTO failures VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET
                    calls = max(calls, excluded.calls), time = max(time, excluded.time),
                    stands = CASE WHEN excluded.time > time THEN excluded.stands
                        WHEN excluded.time = time THEN stands AND excluded.stands ELSE stands END"""
                commit = lessons.placing.commit if now - failure.time < _SAME_COMMIT else None
                about = (failure.finding, failure.job, failure.line, failure.name, failure.quote)
                db.execute(query, (stay, *about, failure.time.timestamp(), commit, failure.calls, failure.stands))
            for success in lessons.successes:
                time = success.time.timestamp()
                query = """INSERT INTO successes VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT
                    DO UPDATE SET first = min(first, excluded.first), last = max(last, excluded.last)"""
                db.execute(query, (stay, success.way, " ".join(success.traits), success.is_proof, time, time))
                db.executemany(
                    "INSERT OR IGNORE INTO harmless VALUES (?, ?)", [(stay, line) for line in success.harmless]
                )
                if success.is_proof and success.job:
                    query = """UPDATE failures SET stands = 0 WHERE job = ? AND stands AND time < ?
                        AND (SELECT project FROM stays WHERE stay = failures.stay) = ?"""
                    db.execute(query, (success.job, time, lessons.placing.project))
            rows = [(stay, detour.time.timestamp(), detour.text) for detour in lessons.detours]
            db.executemany("INSERT OR IGNORE INTO detours VALUES (?, ?, ?)", rows)

    def add_recovery(self, lessons: Lessons, recovery: Recovery) -> None:
        """A fork repeats its original's steps with their ids and times, and so adds none."""
        query = f"INSERT OR IGNORE INTO recoveries VALUES (({_STAY}), ?, ?, ?, ?, ?, ?, ?, ?)"
        step = (recovery.key, recovery.error, recovery.time.timestamp(), recovery.calls)
        self.database.run(
            query,
            *_stay_of(lessons),
            *step,
            recovery.name,
            digest_of_line(recovery.cause),
            recovery.form,
            recovery.is_firm,
        )

    def key_for(self, lessons: Lessons, recovery: Recovery) -> str:
        """The key of the memory that a recovery is evidence for.

        One step, flag or variable may cure unrelated failures, so such recoveries share a key only if they have a cause
        or a failing form in common. Any other change is tied to the command that it changes.
        """
        if recovery.kind not in ("steps", "flags", "variables"):
            return recovery.key
        cause = digest_of_line(recovery.cause)
        query = """SELECT key FROM recoveries JOIN stays USING (stay) WHERE key > ?1 AND key < ?1 || '~'
            AND (cause = ?2 OR form = ?3) AND (namespace, project) = (?4, ?5) ORDER BY cause != ?2, time LIMIT 1"""
        rows = self.database.run(query, recovery.key, cause, recovery.form, *_stay_of(lessons)[1:])
        return str(rows[0][0]) if rows else f"{recovery.key}-{cause[1:7]}"

    def sightings(self, family: str, namespace: str) -> list[Sighting]:
        """The recoveries by one change with any values, in all projects, oldest first."""
        query = """SELECT key, session, project, time, form, is_firm FROM recoveries JOIN stays USING (stay)
            WHERE key >= ?1 AND key < ?1 || '~' AND namespace = ?2 ORDER BY time"""
        return list(map(Sighting._make, self.database.run(query, family, namespace)))

    def sessions_in(self, namespace: str, project: str) -> list[str]:
        """A project's sessions, oldest first."""
        query = "SELECT session FROM stays WHERE namespace = ? AND project = ? ORDER BY began"
        return [session for (session,) in self.database.run(query, namespace, project)]

    def times_that_worked(self, forms: Iterable[str], namespace: str, project: str | None) -> dict[str, float]:
        """When each of the latest sessions last ran one of these failing forms, and it worked. None is any project."""
        times: dict[str, float] = {}
        for form in forms:
            way, sign, trait = (*re.split(r"([+-])", form, maxsplit=1), "", "")[:3]
            # What a form lacks may also be a step, or an `export`, that came earlier in the session.
            condition = {
                "+": "instr(traits, :trait)",
                "-": """NOT instr(traits, :trait) AND NOT EXISTS (
                    SELECT 1 FROM successes earlier WHERE stay = s.stay AND way = :trait AND first <= s.last)""",
            }.get(sign, "1")
            query = f"""SELECT session, last FROM successes s JOIN stays USING (stay) WHERE way = :way AND is_proof
                AND namespace = :namespace AND project = coalesce(:project, project) AND {condition}
                ORDER BY last DESC LIMIT 50"""
            with self.database.transaction() as db:
                for session, time in db.execute(
                    query, {"way": way, "trait": trait, "namespace": namespace, "project": project}
                ):
                    times[session] = max(time, times.get(session, 0))
        return times

    def standing_failures(
        self, findings: list[str], namespaces: Iterable[str] | None, project: str, session: str
    ) -> list[StandingFailure]:
        """Which of these findings other sessions have lately left unfixed. None stands for all namespaces."""
        query = f"""SELECT finding, count(DISTINCT session), min(time), checked_out
            FROM failures JOIN stays USING (stay)
            WHERE finding IN (SELECT value FROM json_each(?1)) AND {IS_STANDING} AND project = ?2 AND session != ?3
            AND (?4 IS NULL OR namespace IN (SELECT value FROM json_each(?4))) AND time > ?5
            GROUP BY finding HAVING count(DISTINCT session) >= {_SESSIONS_FOR_A_STANDING_FAILURE}"""
        wanted = None if namespaces is None else json.dumps(sorted(namespaces))
        oldest = (datetime.now(UTC) - timedelta(days=_STANDING_DAYS)).timestamp()
        rows = self.database.run(query, json.dumps(findings), project, session, wanted, oldest)
        return [
            StandingFailure(id_, count, datetime.fromtimestamp(time, UTC), commit) for id_, count, time, commit in rows
        ]

    def detours_of(self, session: str, namespace: str, project: str) -> list[Detour]:
        query = f"SELECT time, text FROM detours WHERE stay = ({_STAY}) ORDER BY time"
        rows = self.database.run(query, session, namespace, project)
        return [Detour(datetime.fromtimestamp(time, UTC), text) for time, text in rows]

    def note_warning(self, memory: str, since: datetime) -> None:
        """Note when a memory first became a trap, which `lorectl stats` measures its effect from."""
        self.database.run("INSERT OR IGNORE INTO warnings VALUES (?, ?)", memory, since.timestamp())

    def note_taught(self, lessons: Lessons, memory: str) -> None:
        """Note that a session's commands are in a memory, so that purging the memory can take them too."""
        self.database.run(f"INSERT OR IGNORE INTO taught VALUES (({_STAY}), ?)", *_stay_of(lessons), memory)

    def taught(self) -> list[tuple[str, str]]:
        """Each memory's id with a session that taught it."""
        return self.database.run("SELECT DISTINCT memory, session FROM taught JOIN stays USING (stay)")

    def judged(self) -> set[str]:
        """The ids of the first release's fixes that have been judged by the present rules."""
        return {memory for (memory,) in self.database.run("SELECT memory FROM judged")}

    def note_judged(self, memory: str) -> None:
        self.database.run("INSERT OR IGNORE INTO judged VALUES (?)", memory)

    def sessions(self) -> list[tuple[str, float, bool]]:
        """Each session's name, when it was last added to, and whether it has had a file."""
        return self.database.run("SELECT session, max(noted), max(has_file) FROM stays GROUP BY session")

    def forget(self, sessions: Iterable[str]) -> None:
        """Delete sessions' rows, and leave no trace of them in the file or its log."""
        with self.database.transaction() as db:
            db.executemany("DELETE FROM stays WHERE session = ?", [(session,) for session in sessions])
        self.database.run("PRAGMA wal_checkpoint(TRUNCATE)")


def _stay_of(lessons: Lessons) -> tuple[str, str, str]:
    return session_file(lessons.host, lessons.session), lessons.placing.namespace, lessons.placing.project
