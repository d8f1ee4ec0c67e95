"""Two repositories with one scope that have written one key are parted alike, whatever the order of arrival."""

from datetime import UTC, datetime

from hypothesis import given
from hypothesis import strategies as st

from lored.model.caller import Provenance
from lored.model.entries import Entry
from lored.model.memories import MEMORY, is_record_for, record_id
from lored.model.namesakes import assign_records

SCOPE = "repo::acme/app"
RECORD = record_id("me", SCOPE, "key")


def written(hosts):
    """One entry for each host in turn, which builds on that host's previous one."""
    entries, last = [], {}
    for clock, host in enumerate(hosts):
        caller = Provenance(kind="person", repository=SCOPE, remote_host=host, root_commit=f"root on {host}")
        body = {"namespace": "me", "scope": SCOPE, "key": "key", "text": host}
        envelope = {"v": 1, "id": f"{clock:032x}", "clock": clock, "record": RECORD, "parents": last.get(host, ())}
        entries.append(Entry(**envelope, type=MEMORY, time=datetime.now(UTC), caller=caller, body=body))
        last[host] = (entries[-1].id,)
    return entries


@given(st.lists(st.sampled_from(["a.example", "b.example", "c.example"]), min_size=1), st.randoms())
def test_each_repository_gets_one_record_and_the_first_keeps_the_usual_one(hosts, random):
    entries = written(hosts)
    homes = assign_records(random.sample(entries, len(entries)))
    pairs = {(entry.body["text"], homes[entry.id]) for entry in entries}
    assert len(pairs) == len(set(hosts)) == len(set(homes.values()))
    assert (hosts[0], RECORD) in pairs
    assert all(is_record_for(home, "me", SCOPE, "key") for home in homes.values())
