-- Each session's file as it was last read. `taken` is when its last passage came in, and `reached` the latest
-- `clock_had_reached` of its passages.
CREATE TABLE files (
    name TEXT PRIMARY KEY, size INTEGER, mtime_ns INTEGER, taken REAL, damaged INTEGER, reached REAL
) WITHOUT ROWID;

-- `n` follows the order of the conversation. `scope` is the name at the time of writing: queries apply the aliases.
-- `place` counts a file's passages from 0. `speaker` holds the terms of the speaker's name, and is empty in an agent
-- host's sessions. `traits` holds the flags of `index/traits.py`, and `size` the number of terms.
CREATE TABLE passages (
    n INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT UNIQUE, file TEXT, reach TEXT, scope TEXT, time REAL,
    place INTEGER, speaker TEXT, traits INTEGER, size INTEGER, terms TEXT, data BLOB
);
CREATE INDEX passages_by_file ON passages (file, place);
CREATE INDEX passages_by_time ON passages (scope, time);

-- The lines of work are not searched. Their ids are kept so that reading a transcript again adds none twice.
CREATE TABLE work (id TEXT PRIMARY KEY, file TEXT) WITHOUT ROWID;
CREATE INDEX work_by_file ON work (file);

CREATE TABLE speakers (term TEXT, reach TEXT, scope TEXT, PRIMARY KEY (term, reach, scope)) WITHOUT ROWID;

CREATE TABLE changes (seq INTEGER PRIMARY KEY AUTOINCREMENT, n INTEGER UNIQUE);
CREATE VIEW documents AS
    SELECT seq, n, terms, reach, scope, 'active', 'passage', NULL, time FROM changes LEFT JOIN passages USING (n);

CREATE TABLE tallies (reach TEXT, scope TEXT, count INTEGER, PRIMARY KEY (reach, scope)) WITHOUT ROWID;

CREATE TRIGGER passage_insert AFTER INSERT ON passages BEGIN
    INSERT INTO changes (n) VALUES (new.n);
    INSERT INTO tallies VALUES (new.reach, new.scope, 1) ON CONFLICT DO UPDATE SET count = count + 1;
END;
CREATE TRIGGER passage_delete AFTER DELETE ON passages BEGIN
    DELETE FROM changes WHERE n = old.n;
    INSERT INTO changes (n) VALUES (old.n);
    UPDATE tallies SET count = count - 1 WHERE (reach, scope) = (old.reach, old.scope);
END;
