-- Each worktree whose history is read.
CREATE TABLE worktrees (root TEXT PRIMARY KEY, data BLOB) WITHOUT ROWID;

-- Each session's file and each commit that has been read, even if it gave no episode. `requests.py` explains `owner`.
CREATE TABLE sources (owner TEXT, name TEXT, stamp TEXT, PRIMARY KEY (owner, name)) WITHOUT ROWID;

-- The episodes of a group are all visible to the same callers. `scope` is the name at the time of writing, and `kind`
-- is `session`, `commit` or `revert`.
CREATE TABLE groups (
    n INTEGER PRIMARY KEY AUTOINCREMENT, owner TEXT, reach TEXT, scope TEXT, kind TEXT, count INTEGER,
    UNIQUE (owner, reach, scope, kind)
);

-- `terms` has a space at each end, and `size` counts them.
CREATE TABLE episodes (
    n INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT, owner TEXT, source TEXT, in_group INTEGER, branch TEXT, time REAL,
    size INTEGER, terms TEXT, data BLOB
);
CREATE INDEX episodes_by_id ON episodes (id);
CREATE INDEX episodes_by_source ON episodes (owner, source);
CREATE INDEX episodes_by_time ON episodes (in_group, time);
CREATE INDEX episodes_by_branch ON episodes (in_group, branch, time) WHERE branch IS NOT NULL;

-- Each commit's `Episode.subjects`, in lower case.
CREATE TABLE subjects (n INTEGER, subject TEXT, PRIMARY KEY (n, subject)) WITHOUT ROWID;
CREATE INDEX subjects_by_text ON subjects (subject);

-- The files that each episode changed, and how many episodes of a group changed each.
CREATE TABLE changed (n INTEGER, path TEXT, in_group INTEGER, PRIMARY KEY (n, path)) WITHOUT ROWID;
CREATE INDEX changed_by_path ON changed (path, in_group);
CREATE TABLE file_counts (path TEXT, in_group INTEGER, count INTEGER, PRIMARY KEY (path, in_group)) WITHOUT ROWID;

-- What the text index follows. Each term there starts with its group, as in `3:cache`. So a term is counted and
-- searched for within one repository, with no filter, and what a caller may not see has no effect on a score.
-- The columns by which other indexes are filtered stay empty.
CREATE TABLE changes (seq INTEGER PRIMARY KEY AUTOINCREMENT, n INTEGER UNIQUE);
CREATE VIEW documents (seq, n, terms, reach, scope, status, kind, tags, updated) AS
    SELECT seq, n, replace(rtrim(terms), ' ', ' ' || in_group || ':'), in_group, '', '', '', NULL, time
    FROM changes LEFT JOIN episodes USING (n);

CREATE TRIGGER episode_insert AFTER INSERT ON episodes BEGIN
    INSERT INTO changes (n) VALUES (new.n);
    UPDATE groups SET count = count + 1 WHERE n = new.in_group;
END;
CREATE TRIGGER episode_delete AFTER DELETE ON episodes BEGIN
    DELETE FROM changes WHERE n = old.n;
    INSERT INTO changes (n) VALUES (old.n);
    DELETE FROM changed WHERE n = old.n;
    DELETE FROM subjects WHERE n = old.n;
    UPDATE groups SET count = count - 1 WHERE n = old.in_group;
    DELETE FROM groups WHERE n = old.in_group AND count = 0;
END;
CREATE TRIGGER changed_insert AFTER INSERT ON changed BEGIN
    INSERT INTO file_counts VALUES (new.path, new.in_group, 1) ON CONFLICT DO UPDATE SET count = count + 1;
END;
CREATE TRIGGER changed_delete AFTER DELETE ON changed BEGIN
    UPDATE file_counts SET count = count - 1 WHERE (path, in_group) = (old.path, old.in_group);
    DELETE FROM file_counts WHERE (path, in_group) = (old.path, old.in_group) AND count = 0;
END;
