"""What a caller is told when the disk fails in a group of writes to two stores."""

import contextlib
import errno
from types import SimpleNamespace

import pytest

from lored.model.errors import Unavailable
from lored.runtime.jobs import Jobs
from lored.writer.writer import Writer


@pytest.mark.parametrize(
    ("failing", "told"),
    [
        ("append device", "Nothing was saved"),
        ("index device", "It may be saved"),
        ("append personal", "It may be saved"),
        ("index personal", "It is saved"),
    ],
)
async def test_a_refusal_claims_only_what_is_true_of_every_write_in_the_group(tmp_path, failing, told):
    def step(name):
        if name == failing:
            raise OSError(errno.ENOSPC, "No space left on device")

    class Index:
        def changing(self):
            return contextlib.nullcontext(SimpleNamespace(rows=None))

        async def require_caught_up(self, _):
            pass

        async def take_in(self, _, segments):
            step(f"index {segments[0][0].name}")

    stores = ("device", "personal")
    journals = {its: SimpleNamespace(name=its, append=lambda _, its=its: step(f"append {its}")) for its in stores}
    writer = Writer(journals, Index(), Jobs(tmp_path / "jobs.json"))
    for write in [writer.submit(lambda draft, its=its: draft.entries[its].append(None)) for its in stores]:
        with pytest.raises(Unavailable, match=told):
            await write
