"""Building a whole index from the journals. Run as a worker: `python -m lored.index.build STORES FOLDER`."""

import contextlib
import os
import sys
from pathlib import Path

from lored.index import database, text
from lored.index.ingest import Ingest
from lored.index.rows import Rows
from lored.runtime.workers import become_worker
from lored.store.journal import SEAL_BYTES, open_journals


def build(stores: Path, folder: Path) -> None:
    folder.mkdir(parents=True)
    with contextlib.closing(database.create(folder, Path(__file__).with_name("schema.sql"))) as db:
        ingest = Ingest(Rows(db), step_bytes=SEAL_BYTES)
        for journal, name, _ in ingest.changed_segments(open_journals(stores).values()):
            for _ in ingest.read_segment(journal, name):
                pass
        text.build(folder, db)
    for path in folder.iterdir():
        if path.is_file():
            with path.open("r+b") as file:
                os.fsync(file.fileno())


if __name__ == "__main__":
    become_worker()
    build(Path(sys.argv[1]), Path(sys.argv[2]))
