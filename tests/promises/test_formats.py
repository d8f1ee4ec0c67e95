"""What a release stored opens, whole, in every later one. The fixture stores are never regenerated."""

import json
import shutil
import subprocess
import sys
import time

import pytest

from lored.model.entries import FORMAT
from tests.promises.lived_in import FIXTURES, as_far_as, restore
from tests.support.simulation import SKEWED
from tests.support.user import BIN, until

FORMATS = [f"format-{version}" for version in range(1, FORMAT + 1)]
# A release that stores new things without a new format has a home too.
RELEASES = ["release-0.2"]


@pytest.mark.parametrize("name", FORMATS + RELEASES)
def test_a_home_of_each_release_gives_the_answers_that_it_gave(user, name, tmp_path):
    fixture = FIXTURES / name / "lived-in"
    told = json.loads((fixture / "expected.json").read_text(encoding="utf-8"))
    restore(fixture / "home", user.home)
    # At the time that it was kept, so that nothing has expired.
    (skew := tmp_path / "skew").write_text(str(told["time"] - time.time()))
    with subprocess.Popen([sys.executable, "-P", SKEWED, skew, "lored", "--home", user.home], env=user.env) as daemon:
        try:
            until(lambda: user.run([BIN / "lorectl", "status"]).returncode == 0, 60)
            assert user.rpc("wait")["problems"] == []
            for question in told["questions"]:
                answer = json.dumps(user.rpc(question["ask"], **question["with"])).replace(str(user.home), told["home"])
                assert as_far_as(question["answer"], json.loads(answer)) == question["answer"], question["ask"]
        finally:
            daemon.kill()


@pytest.mark.parametrize("name", FORMATS)
def test_stores_with_conflicts_purges_and_reviews_merge_as_they_did(user, name):
    fixture = FIXTURES / name / "merging"
    shutil.copytree(fixture / "stores", user.home / "stores")
    user.configure('sessions.keep_days = 0\nmode = "local"\n[[stores]]\nname = "acme"\nurl = "/nowhere"\n')
    assert user.json("wait")["problems"] == []
    items = user.rpc("list", scope="*", all=True)["items"]
    for item, expected in zip(items, json.loads((fixture / "expected.json").read_text()), strict=True):
        assert {field: item[field] for field in expected} == expected
    assert user.found("project", cwd="/home/dev/notes") == ["draft"]
    (hit,) = user.rpc("recall", query="refunds", scope="*")["hits"]
    assert (hit["snippet"], hit["title"], hit["updated"]) == (
        "Refunds fail on Sundays.",
        "user in claude",
        "2026-03-01T09:00:00Z",
    )
