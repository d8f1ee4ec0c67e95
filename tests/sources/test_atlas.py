import pytest

from lored.model.caller import Place
from lored.projects.maps import Atlas
from lored.runtime.jobs import Jobs
from lored.runtime.workers import WorkerFailed
from lored.system.home import Home


@pytest.mark.parametrize("deaths", [1, 9])
async def test_a_project_whose_worker_died_is_tried_once_more(tmp_path, monkeypatch, deaths):
    jobs, tries = Jobs(tmp_path / "jobs.json"), []

    async def map_(scope, root):
        tries.append(scope)
        if len(tries) <= deaths:
            raise WorkerFailed("it was killed")

    atlas = Atlas(Home(tmp_path / "home"), jobs)
    monkeypatch.setattr(atlas, "map", map_)
    atlas.notice(Place(repository="repo::acme/shop", root=str(tmp_path)))
    for _ in range(4):
        await atlas.settle()
    assert (len(tries), bool(jobs.failures)) == (2, deaths > 1)
