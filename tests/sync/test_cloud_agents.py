"""An agent in a hosted sandbox, whose git may fetch but not push."""

import json
import shutil
import uuid

from tests.client.wiring import load
from tests.support.remotes import free_port, sync
from tests.support.user import until


def test_a_cloud_agent_that_may_not_push_is_briefed_from_a_read_only_store(member, team, new_user):
    """The recipe of docs/ci.md, with a remote that takes no push, and the hook that the repository names."""
    author = member("ada", "--scope", "repo::acme")
    shop = author.repository("shop", "git@github.com:acme/shop.git")
    author.remember("Run migrations with make db-migrate", key="migrations", cwd=shop)
    sync(author)
    author.ctl("init", "--project", "--yes", "--host", "claude", cwd=shop)
    cloud = new_user("cloud")
    clone = shutil.copytree(shop, cloud.folder / "shop")
    with team.served(free_port(), pushing=False) as url:
        cloud.ctl("store", "add", "team", url, "--read-only")
    command = load(clone / ".claude/settings.json")["hooks"]["SessionStart"][-1]["hooks"][0]["command"]

    def start_session():
        payload = {"hook_event_name": "SessionStart", "cwd": str(clone), "session_id": str(uuid.uuid4())}
        return cloud.run(["sh", "-c", command], cwd=clone, stdin=json.dumps(payload)).stdout

    until(lambda: "make db-migrate" in start_session())
