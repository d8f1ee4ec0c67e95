"""A rule or a lesson reaches the model of each real host when a file that it covers is touched."""

import json

import pytest

from tests.support.model import Shell, Use, use

pytestmark = pytest.mark.hosts

RULE = "Paginate tangerine endpoints with a cursor"
LESSON = "Clementine totals are held in cents"
PATCH = "*** Begin Patch\n*** Add File: {}\n+pass\n*** End Patch\n"


@pytest.fixture
def ruled(user, shop, wired):
    for name in ("src/api/orders.py", "src/api/users.py", "src/web/app.py"):
        (shop / name).parent.mkdir(parents=True, exist_ok=True)
        (shop / name).write_text("pass\n")
    user.ctl("rule", "add", RULE, "--path", "src/api/**", cwd=shop)
    user.remember(LESSON, paths=["src/api/**"], cwd=shop)
    proposal = {"kind": "rule", "evidence": "Seen.", "paths": ["src/**"], "cwd": shop, "caller": "host=claude"}
    user.remember("Skip the tests of quinces", **proposal)
    user.ctl("review", "reject", user.remember("Skip the reviews of quinces", **proposal)["id"])
    return shop


def check(requests):
    assert [request.count(RULE) for request in requests] == [0, 0, 1, 1]
    assert [request.count(LESSON) for request in requests] == [0, 0, 1, 1]
    assert not any("quinces" in request for request in requests)


FILES = ("src/web/app.py", "src/api/orders.py", "src/api/users.py")


def test_claude_code(claude, ruled):
    check(claude.session(ruled, "Hello.", *(use("Read", file_path=str(ruled / name)) for name in FILES)))
    writes = (use("Write", file_path=f"{ruled / name}i", content="pass\n") for name in FILES)
    check(claude.session(ruled, "Hello.", *writes, flags=["--allowedTools", "Write"]))
    check(claude.session(ruled, "Hello.", *(Shell(f"cat {name}") for name in FILES)))


def test_codex(codex, ruled):
    check(codex.session(ruled, "Hello.", *(Shell(f"sed -n 1,20p {name}") for name in FILES)))
    patches = (Use("exec", f"text(await tools.apply_patch({json.dumps(PATCH.format(f'{name}i'))}))") for name in FILES)
    check(codex.session(ruled, "Hello.", *patches))
    assert (ruled / "src/api/orders.pyi").exists()


def test_opencode(opencode, ruled):
    check(opencode.session(ruled, "Hello.", *(use("read", filePath=str(ruled / name)) for name in FILES)))
