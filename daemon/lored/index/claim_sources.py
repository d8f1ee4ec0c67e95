"""Where the graph's claims come from: the scopes that hold claims or documents, and the passages of a named file."""

import sqlite3

import msgspec

# Joins each document `d` to one of its passages, `m`. They all have the document's file name, scope and reach.
_WITH_A_PASSAGE = "documents_read d CROSS JOIN memories m ON m.n = (SELECT n FROM memories WHERE document = d.n)"


def count_claims(db: sqlite3.Connection) -> list[tuple[str, str, int]]:
    """How many claims each scope and reach has."""
    return db.execute("SELECT scope, reach, count(*) FROM claims GROUP BY 1, 2").fetchall()


def count_documents(db: sqlite3.Connection) -> list[tuple[str, str, int]]:
    """How many documents each scope and reach has."""
    return db.execute(f"SELECT m.scope, m.reach, count(*) FROM {_WITH_A_PASSAGE} GROUP BY 1, 2").fetchall()


def passages_of_file(db: sqlite3.Connection, file: str) -> list[int]:
    """The row numbers of the passages, visible or not, whose source is a line of `file`.

    A source names its file in a screened and perhaps relative form, so the document is not looked up by its path.
    """
    start_of_source = b'"file":' + msgspec.json.encode(f"{file}:").removesuffix(b'"')
    documents = f"SELECT d.n FROM {_WITH_A_PASSAGE} WHERE instr(m.data, ?)"
    return [n for (n,) in db.execute(f"SELECT n FROM memories WHERE document IN ({documents})", (start_of_source,))]
