-- How far each segment has been read. `size` and `crc` cover all the bytes seen; `offset` and `lines` end at the
-- last newline, since a last line without one may still be completed.
CREATE TABLE segments (
    store TEXT, name TEXT, size INTEGER, mtime_ns INTEGER, crc INTEGER, offset INTEGER, lines INTEGER,
    PRIMARY KEY (store, name)
) WITHOUT ROWID;

-- Journal lines that were set aside or withheld.
CREATE TABLE findings (
    store TEXT, segment TEXT, line INTEGER, message TEXT,
    PRIMARY KEY (store, segment, line)
) WITHOUT ROWID;

-- The journals' entries. If several lines have one id, this is the copy that `model.merge.preferred_copy` picks.
CREATE TABLE entries (store TEXT, record TEXT, id TEXT, data BLOB, UNIQUE (record, store, id));
CREATE INDEX entries_by_id ON entries (id);

-- Records with a purged entry whose text was still found in a segment. `scrubbed` is set once the text has been removed
-- from the segments, after which the index is rebuilt.
CREATE TABLE residue (store TEXT, record TEXT, scrubbed INTEGER, PRIMARY KEY (store, record)) WITHOUT ROWID;

-- The entries of aliases and bindings.
CREATE TABLE places (store TEXT, record TEXT, id TEXT, data BLOB, PRIMARY KEY (store, record, id)) WITHOUT ROWID;

-- Records that have had entries moved to another record, `home`, because a different repository with the same scope
-- wrote those entries.
CREATE TABLE refiled (store TEXT, record TEXT, home TEXT, PRIMARY KEY (store, record, home)) WITHOUT ROWID;

-- `scope` is what the scope is called now, with aliases applied; `written_scope` is what the journal says.
-- `status` is changed to `expired` by a periodic sweep, and so lags behind `expires`.
-- A document's passage is a row too, so that one search ranks both. Its `status` is `passage`, and its `key` its hash.
-- `reach` is all that visibility depends on: the store, the namespace, the audience and the repository's lineage.
-- `waits` is whether the memory belongs in the inbox.
-- `until` names the task, decision or pull request that the memory ends with. Once that is over, `expires` is 0.
-- `lane` is the memory's section in a briefing (null for the ranked lessons), and `place` its sort key there.
-- `signature` is a JSON array with the digest of each error that a fix is for.
-- `names_code` is whether the memory may refer to code, and so may go stale.
-- `handed_over` is the id of the entry that put a promoted memory in a team store.
CREATE TABLE memories (
    n INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT, store TEXT, store_rank INTEGER, namespace TEXT, reach TEXT,
    scope TEXT, written_scope TEXT, key TEXT, kind TEXT, status TEXT, tags TEXT,
    expires REAL, created REAL, updated REAL, recurrences INTEGER, terms TEXT, data BLOB, folded TEXT,
    document INTEGER, published REAL, digest TEXT, waits INTEGER, until TEXT, lane TEXT, place REAL, review_by TEXT,
    activated_in TEXT, weight REAL, signature TEXT, names_code INTEGER, stale INTEGER, handed_over TEXT
);
CREATE UNIQUE INDEX memories_by_id ON memories (id);
CREATE INDEX memories_by_group ON memories (scope, status, store, kind, updated DESC, id);
CREATE INDEX memories_by_key ON memories (key, scope);
CREATE INDEX memories_by_age ON memories (scope, status, lane, updated, id, reach, expires, recurrences, weight);
CREATE INDEX memories_recurring ON memories (scope, status, recurrences, updated, id, reach, expires, weight)
    WHERE recurrences > 1 AND lane IS NULL;
CREATE INDEX memories_helping ON memories (scope, status, weight) WHERE weight > 1;
CREATE INDEX memories_naming_code ON memories (scope, status, updated) WHERE names_code;
CREATE INDEX memories_in_lanes ON memories (scope, status, lane, place, reach, expires) WHERE lane IS NOT NULL;
CREATE INDEX memories_to_review ON memories (review_by) WHERE review_by IS NOT NULL;
CREATE INDEX memories_with_lifetimes ON memories (until) WHERE until IS NOT NULL;
CREATE INDEX memories_activated ON memories (activated_in) WHERE activated_in IS NOT NULL;
CREATE INDEX memories_expiring ON memories (status, expires, scope, reach, store, kind) WHERE expires IS NOT NULL;
CREATE INDEX memories_handed_over ON memories (handed_over) WHERE handed_over IS NOT NULL;
CREATE INDEX memories_waiting ON memories (updated) WHERE waits;
CREATE INDEX memories_in_files ON memories (reach) WHERE store = 'repo';
CREATE INDEX memories_in_rule_files ON memories (reach) WHERE store = 'rule_files';

-- Lets a hook find the active rules for a file without reading every rule. A rule has a row for each pair of anchor
-- and word. An anchor is a folder, name or ending that covered files have. The words are '' if the rule needs no
-- trigger, and otherwise '?' and the first term of each trigger. Every covered file has `needle` in its path.
-- `loaded_by` has the hosts that load a rule's file by themselves, each between commas.
-- Any other active memory with paths has a row for each anchor, with the word '!'. One without paths has such a row
-- for each file that its text names.
-- A rule for a command has rows with the anchor '*', and '$' before each name of the command. A rule that stops calls
-- has one with '#' before each of its programs, or with '#' alone if it stops edits.
CREATE TABLE anchors (
    scope TEXT, anchor TEXT, word TEXT, rank REAL, n INTEGER, id TEXT, digest INTEGER, needle TEXT, loaded_by TEXT,
    PRIMARY KEY (scope, anchor, word, rank DESC, n)
) WITHOUT ROWID;
CREATE INDEX anchors_by_id ON anchors (id);
CREATE INDEX anchors_of_rules ON anchors (scope, word) WHERE word != '!';
CREATE INDEX anchors_of_others ON anchors (scope) WHERE word = '!';

-- Each tag's memories, newest first.
CREATE TABLE tagged (tag TEXT, updated REAL, id TEXT, n INTEGER, PRIMARY KEY (tag, updated DESC, id)) WITHOUT ROWID;

CREATE TRIGGER tag_insert AFTER INSERT ON memories WHEN new.tags != '[]' BEGIN
    INSERT INTO tagged SELECT DISTINCT value, new.updated, new.id, new.n FROM json_each(new.tags);
END;
CREATE TRIGGER tag_update AFTER UPDATE OF tags, updated ON memories BEGIN
    DELETE FROM tagged WHERE tag IN (SELECT value FROM json_each(old.tags)) AND (updated, id) = (old.updated, old.id);
    INSERT INTO tagged SELECT DISTINCT value, new.updated, new.id, new.n FROM json_each(new.tags);
END;
CREATE TRIGGER tag_delete AFTER DELETE ON memories WHEN old.tags != '[]' BEGIN
    DELETE FROM tagged WHERE tag IN (SELECT value FROM json_each(old.tags)) AND (updated, id) = (old.updated, old.id);
END;

-- The fixes for each error.
CREATE TABLE signed (digest TEXT, n INTEGER, PRIMARY KEY (digest, n)) WITHOUT ROWID;

CREATE TRIGGER sign_insert AFTER INSERT ON memories WHEN new.signature IS NOT NULL BEGIN
    INSERT INTO signed SELECT value, new.n FROM json_each(new.signature);
END;
CREATE TRIGGER sign_update AFTER UPDATE OF signature ON memories WHEN new.signature IS NOT old.signature BEGIN
    DELETE FROM signed WHERE digest IN (SELECT value FROM json_each(old.signature)) AND n = old.n;
    INSERT INTO signed SELECT value, new.n FROM json_each(new.signature);
END;
CREATE TRIGGER sign_delete AFTER DELETE ON memories WHEN old.signature IS NOT NULL BEGIN
    DELETE FROM signed WHERE digest IN (SELECT value FROM json_each(old.signature)) AND n = old.n;
END;

-- The records that have outcomes.
CREATE TABLE judged (record TEXT PRIMARY KEY) WITHOUT ROWID;

-- The result of the last staleness check of a memory. `stale` lists the reasons, which apply only while the memory
-- still has the same `basis`. `landed` is whether the memory's branch has been merged.
CREATE TABLE checks (id TEXT PRIMARY KEY, repository TEXT, basis TEXT, stale TEXT, landed INTEGER) WITHOUT ROWID;

-- Each memory's latest change, in order. The text index stores the last `seq` that it has taken in.
CREATE TABLE changes (seq INTEGER PRIMARY KEY AUTOINCREMENT, n INTEGER UNIQUE);
CREATE VIEW documents AS
    SELECT seq, n, terms, reach, written_scope, status, kind, tags, updated FROM changes LEFT JOIN memories USING (n);

-- How many memories each group has. Triggers keep the counts up to date, so that a hook never has to count rows.
CREATE TABLE tallies (
    scope TEXT, written_scope TEXT, status TEXT, reach TEXT, store TEXT, kind TEXT, count INTEGER,
    PRIMARY KEY (scope, written_scope, status, reach, store, kind)
) WITHOUT ROWID;

CREATE TRIGGER tally_insert AFTER INSERT ON memories BEGIN
    INSERT INTO tallies VALUES (new.scope, new.written_scope, new.status, new.reach, new.store, new.kind, 1)
        ON CONFLICT DO UPDATE SET count = count + 1;
END;
CREATE TRIGGER tally_update AFTER UPDATE ON memories BEGIN
    UPDATE tallies SET count = count - 1 WHERE (scope, written_scope, status, reach, store, kind)
        = (old.scope, old.written_scope, old.status, old.reach, old.store, old.kind);
    INSERT INTO tallies VALUES (new.scope, new.written_scope, new.status, new.reach, new.store, new.kind, 1)
        ON CONFLICT DO UPDATE SET count = count + 1;
END;
CREATE TRIGGER tally_delete AFTER DELETE ON memories BEGIN
    UPDATE tallies SET count = count - 1 WHERE (scope, written_scope, status, reach, store, kind)
        = (old.scope, old.written_scope, old.status, old.reach, old.store, old.kind);
END;

-- Every reach that a memory has had. Visibility is checked once per reach instead of once per memory.
CREATE TABLE reaches (reach TEXT PRIMARY KEY) WITHOUT ROWID;

-- Each document as it was last read. `stamp` is null while it is being read. `fault` says why it was skipped, or which
-- part could not be parsed.
CREATE TABLE documents_read (n INTEGER PRIMARY KEY, path BLOB UNIQUE, stamp TEXT, skipped INTEGER, fault TEXT);
CREATE INDEX documents_at_fault ON documents_read (path) WHERE fault IS NOT NULL;
CREATE INDEX passages_by_document ON memories (document) WHERE document IS NOT NULL;

-- Each worktree whose own memory files or rule files have been read. `store` says which.
CREATE TABLE worktrees (root BLOB, store TEXT, state TEXT, found BLOB, PRIMARY KEY (root, store)) WITHOUT ROWID;

-- Each rule that was copied from a worktree's rule file, with what has become of its source there.
CREATE TABLE copies (id TEXT, root TEXT, file TEXT, fate TEXT, PRIMARY KEY (id, root)) WITHOUT ROWID;

-- What a model found in a passage: the earliest result, or else the latest failure.
CREATE TABLE extractions (passage TEXT PRIMARY KEY, failed INTEGER, data BLOB) WITHOUT ROWID;

CREATE INDEX extractions_failed ON extractions (passage) WHERE failed;

-- `origin` is the record, memory, document, passage or turn that the claim comes from. `subject` and `other` are slugs.
-- `sort` is 0 for an entity's identity, 1 for a correction, 2 for a property and 3 for a relation.
CREATE TABLE claims (
    origin TEXT, store TEXT, namespace TEXT, scope TEXT, subject TEXT, other TEXT, sort INTEGER, predicate TEXT, fact TEXT,
    began TEXT, ended TEXT, recorded REAL, clock INTEGER, reach TEXT, data BLOB
);
-- Every reach that a claim has had, with its scope.
CREATE TABLE claim_reaches (scope TEXT, reach TEXT, PRIMARY KEY (scope, reach)) WITHOUT ROWID;
CREATE INDEX claims_by_origin ON claims (origin);
CREATE INDEX claims_by_subject ON claims (subject, sort, predicate, began DESC, clock DESC, other);
CREATE INDEX claims_by_other ON claims (other, sort, predicate, began DESC, clock DESC, subject)
    WHERE other IS NOT NULL;
CREATE INDEX claims_by_fact ON claims (fact);
CREATE INDEX claims_by_beginning ON claims (began) WHERE began IS NOT NULL;
CREATE INDEX claims_by_ending ON claims (ended) WHERE ended IS NOT NULL;

-- Each entity name's latest change, in order. The wiki and graph files store the last `seq` that they have taken in.
CREATE TABLE touched (seq INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT UNIQUE);
CREATE TRIGGER claim_insert AFTER INSERT ON claims BEGIN
    INSERT OR IGNORE INTO claim_reaches VALUES (new.scope, new.reach);
    REPLACE INTO touched (name) VALUES (new.subject), (coalesce(new.other, new.subject));
END;
CREATE TRIGGER claim_delete AFTER DELETE ON claims BEGIN
    REPLACE INTO touched (name) VALUES (old.subject), (coalesce(old.other, old.subject));
END;
