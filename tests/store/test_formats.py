"""What a release stored opens, whole, in every later one. The fixture stores are never regenerated."""

import json
import shutil
from pathlib import Path

import pytest

from lored.model.entries import FORMAT


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_a_store_of_each_format_opens_whole(user, version):
    fixture = Path(__file__).parents[1] / f"fixtures/format-{version}"
    shutil.copytree(fixture / "stores", user.home / "stores")
    user.configure('sessions.keep_days = 0\nmode = "local"\n[[stores]]\nname = "acme"\nurl = "/nowhere"\n')
    assert user.json("wait")["problems"] == []
    items = user.rpc("list", scope="*", all=True)["items"]
    for item, expected in zip(items, json.loads((fixture / "expected.json").read_text()), strict=True):
        assert {name: item[name] for name in expected} == expected
    assert user.found("project", cwd="/home/dev/notes") == ["draft"]
    (hit,) = user.rpc("recall", query="refunds", scope="*")["hits"]
    assert (hit["snippet"], hit["title"], hit["updated"]) == (
        "Refunds fail on Sundays.",
        "user in claude",
        "2026-03-01T09:00:00Z",
    )
