"""Building a whole index from the journals. A worker process does this, unless the journals are small."""

import contextlib
import os
from pathlib import Path

from lored.index import database, text
from lored.index.ingest import Ingest
from lored.index.rows import Rows
from lored.runtime.tasks import Task
from lored.store.journal import SEAL_BYTES, open_journals


class BuildIndex(Task[None], frozen=True):
    stores: bytes
    folder: bytes


def answer(task: BuildIndex) -> None:
    stores, folder = Path(os.fsdecode(task.stores)), Path(os.fsdecode(task.folder))
    folder.mkdir(parents=True)
    with contextlib.closing(database.create(folder, Path(__file__).with_name("schema.sql"))) as db:
        ingest = Ingest(Rows(db), step_bytes=SEAL_BYTES)
        for journal, name in ingest.changed_segments(open_journals(stores).values()):
            for _ in ingest.read_segment(journal, name):
                pass
        text.build(folder, db)
    for path in folder.iterdir():
        if path.is_file():
            with path.open("r+b") as file:
                os.fsync(file.fileno())
