import asyncio
from datetime import UTC, datetime

from lored.index.index import Index
from lored.model.caller import Caller, Place
from lored.recall.injection import WHOLE, InjectedItem, Injection
from lored.recall.ledger import Ledger, Use
from lored.store.journal import open_journals
from tests.support.runtimes import runtime_in


async def test_the_ledger_keeps_answering_and_loses_no_write_while_a_purge_rewrites_it(tmp_path):
    runtime = runtime_in(tmp_path)
    index = Index(runtime, open_journals(runtime.home.stores))
    await index.ready()
    ledger = Ledger(runtime, index)
    caller = Caller(kind="agent", now=datetime.now(UTC), host="cursor", session="one", place=Place(cwd="/shop"))
    item = InjectedItem("0" * 20, "global", "gone", "it shares the word xylophone", 1, WHOLE)
    ledger.record(ledger.note_session(caller), caller, "prompt", Injection(items=(item,)))

    purging, written = asyncio.create_task(ledger.forget_purged()), []
    while not purging.done():
        assert ledger.folder_of("cursor", "one") == "/shop"
        written.append(f"memory {len(written)}")
        ledger.note_earlier_use(written[-1], Use(1))
        await asyncio.sleep(0.002)
    await purging

    assert ledger.uses().keys() == set(written)
    assert runtime.incidents.recent == []
    assert not any(b"xylophone" in path.read_bytes() for path in runtime.home.state.glob("sessions.db*"))
    for service in (ledger, runtime.jobs, index, runtime.incidents):
        await service.close()
