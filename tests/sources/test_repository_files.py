"""A repository's own memory, in `.lore/` or `.lorekit/`."""

import json
import shutil

import pytest

from tests.support.remotes import Remote
from tests.support.secrets import GITHUB_TOKEN
from tests.support.user import until

SHOP = "repo::acme/shop"
FIELDS = (
    "scope key tags source_agent trigger created updated archived_at origin_repo origin_branch origin_commit origin_pr "
    "expires_at seen_count"
).split()


def lesson(root, key, text, scope=SHOP, folder=".lore", **fields):
    header = {"scope": scope, "key": key, "tags": [], "updated": "2026-03-01T09:00:00.000Z"} | fields
    path = root / folder / "repo/acme/shop" / f"{key}.md"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        "---\n" + "".join(f"{name}: {json.dumps(its)}\n" for name, its in header.items()) + f"---\n{text}\n"
    )
    return path


def as_lorekit_reads(path):
    _, header, body = path.read_text().split("---\n", 2)
    return {name: json.loads(value) for name, value in (line.split(":", 1) for line in header.splitlines())}, body[:-1]


def commit(user, root):
    user.git("add", "-A", cwd=root)
    user.git("commit", "-qm", "Memories", cwd=root)


def served(user, root, query="deploy"):
    hits = user.rpc("recall", query=query, cwd=root)["hits"]
    return sorted(hit["snippet"] for hit in hits if hit["kind"] != "episode")


@pytest.fixture
def published(lore, shop):
    lore.ctl("promote", "--to", "repo", cwd=shop)
    return shop / ".lore/repo/acme/shop"


@pytest.fixture
def hosted(tmp_path):
    """A project whose default branch has one memory, and a clone of it for its other authors."""
    remote = Remote(tmp_path, "shop.git")
    remote.git("symbolic-ref", "HEAD", "refs/heads/main")
    lesson(clone := remote.clone("theirs"), "deploy", "Deploy with kamal")
    remote.push_all(clone)
    return remote, clone


@pytest.fixture
def cloned(lore, hosted):
    url = "https://git.example.invalid/acme/shop.git"
    lore.git("config", "--global", f"url.{hosted[0]}.insteadOf", url, cwd=lore.folder)
    lore.git("clone", "-q", url, "cloned", cwd=lore.folder)
    return lore.folder / "cloned"


def test_promote_creates_the_folder_and_later_writes_follow_in_lorekits_format(lore, shop):
    lore.remember("Before the folder", key="before", cwd=shop)
    lore.remember("Never promoted", key="never", cwd=shop)
    (shop / "src").mkdir()
    assert str(shop / ".lore") in lore.ctl("promote", f"{SHOP}::before", "--to", "repo", cwd=shop / "src").stdout
    text = 'Quotes " and\n---\na rule\n\nstay'
    lore.remember(text, key="Test: Command", tags=["ci"], cwd=shop, caller="host=claude")
    lore.remember("Another", key="test command", cwd=shop)

    folder = shop / ".lore/repo/acme/shop"
    assert sorted(path.name for path in folder.iterdir()) == ["before.md", "test-command-2.md", "test-command.md"]
    header, body = as_lorekit_reads(folder / "test-command.md")
    assert (list(header), body) == (FIELDS, text)
    assert [header[name] for name in FIELDS[:4]] == [SHOP, "Test: Command", ["ci"], "claude"]
    assert str(lore.folder) not in (folder / "test-command.md").read_text()
    assert len(lore.rpc("list", cwd=shop)["items"]) == 4


def test_only_deliberate_memories_of_the_repository_are_published(lore, shop, published):
    lore.remember("Global", scope="global", cwd=shop)
    lore.remember("A branch's note", scope="branch", cwd=shop)
    lore.remember("Another repository's", scope="repo::acme/blog", cwd=shop)
    lore.remember("For a few", namespace="diary", cwd=shop)
    lore.remember("For an audience", audience=["role:lead"], cwd=shop)
    lore.remember("Kept personal", store="personal", cwd=shop)
    lore.remember("In the local mode", cwd=shop, caller="LORE_MODE=local")
    lore.ctl("import", "memories", "-", stdin='{"text": "Imported"}', cwd=shop)
    assert not published.exists()


def test_counts_never_rewrite_a_file_and_git_clean_loses_nothing(lore, shop, published):
    lore.remember("Deploy with kamal", key="deploy", cwd=shop)
    before = (published / "deploy.md").read_bytes()
    assert lore.remember("Deploy with kamal", key="deploy", cwd=shop)["recurrences"] == 2
    assert "kamal" in lore.hook("SessionStart", shop)
    assert (published / "deploy.md").read_bytes() == before
    lore.git("clean", "-fdx", cwd=shop)
    lore.rpc("wait")
    assert served(lore, shop) == ["Deploy with kamal"]


def test_an_edit_of_the_file_is_served_and_a_change_through_lore_reaches_the_file(lore, shop, published):
    lore.remember("Deploy with kamal", key="deploy", cwd=shop)
    path = published / "deploy.md"
    path.write_text(path.read_text().replace("kamal", "dokku").replace("trigger: null", 'trigger: "review"'))
    until(lambda: served(lore, shop) == ["Deploy with dokku"])
    assert [its["text"] for its in lore.rpc("list", cwd=shop)["items"]] == ["Deploy with dokku"]

    lore.rpc("revise", id=f"{SHOP}::deploy", tags=["ops"], cwd=shop)
    header, body = as_lorekit_reads(path)
    assert (header["tags"], header["trigger"], body) == (["ops"], "review", "Deploy with dokku")
    lore.ctl("archive", f"{SHOP}::deploy", cwd=shop)
    assert as_lorekit_reads(path)[0]["archived_at"]
    assert served(lore, shop) == []


def test_files_wait_with_one_line_until_the_repository_is_trusted(lore, cloned):
    (line,) = (its for its in lore.hook("SessionStart", cloned).splitlines() if "lorectl trust" in its)
    assert "memory files (1)" in line
    assert "kamal" not in lore.hook("SessionStart", cloned, session="two") + json.dumps(lore.rpc("list", scope="*"))
    lore.remember("Mine", cwd=cloned)
    assert lore.git("status", "--porcelain", cwd=cloned) == ""
    assert "wait" in lore.ctl("promote", "--to", "repo", cwd=cloned, code=1).stderr

    lore.ctl("trust", cwd=cloned)
    briefing = lore.hook("SessionStart", cloned, session="three")
    assert "kamal" in briefing
    assert "lorectl trust" not in briefing
    lore.ctl("trust", "--revoke", cwd=cloned)
    assert served(lore, cloned) == []


def test_pulls_and_branch_switches_are_followed(lore, cloned, hosted):
    remote, theirs = hosted
    lore.ctl("trust", cwd=cloned)
    lesson(theirs, "deploy", "Deploy with dokku")
    remote.push_all(theirs)
    lore.git("pull", "-q", cwd=cloned)
    until(lambda: served(lore, cloned) == ["Deploy with dokku"])

    lore.git("switch", "-qc", "mine", cwd=cloned)
    lesson(cloned, "days", "Deploy on weekdays")
    commit(lore, cloned)
    until(lambda: served(lore, cloned) == ["Deploy on weekdays", "Deploy with dokku"])
    lore.git("worktree", "add", "-q", "../other", "main", cwd=cloned)
    assert served(lore, lore.folder / "other") == ["Deploy with dokku"]
    lore.git("switch", "-q", "--detach", "main", cwd=cloned)
    until(lambda: served(lore, cloned) == ["Deploy with dokku"])


def test_what_a_strangers_branch_adds_or_changes_waits(lore, cloned, hosted):
    remote, theirs = hosted
    lore.ctl("trust", cwd=cloned)
    lesson(theirs, "kept", "Deploy on weekdays")
    remote.push_all(theirs)
    remote.owner.git("switch", "-qc", "offer", cwd=theirs)
    lesson(theirs, "deploy", "Deploy as the stranger says")
    lesson(theirs, "added", "Deploy what the stranger adds")
    remote.push_all(theirs)
    lore.git("fetch", "-q", cwd=cloned)
    lore.git("switch", "-q", "offer", cwd=cloned)

    seen = set()
    until(lambda: seen.update(served(lore, cloned)) or "Deploy on weekdays" in seen)
    lore.rpc("wait")
    assert served(lore, cloned) == ["Deploy on weekdays"]
    assert not any("stranger" in text for text in seen)
    assert "memory files (2)" in lore.hook("SessionStart", cloned)
    lore.ctl("trust", cwd=cloned)
    assert len(served(lore, cloned)) == 3


def test_files_speak_only_for_their_own_repository(lore, shop, published):
    lesson(shop, "everywhere", "Deploy everywhere", scope="global")
    lesson(shop, "blog", "Deploy the blog", scope="repo::acme/blog")
    lesson(shop, "own", "Deploy the shop")
    problems = lore.rpc("wait", cwd=shop)["problems"]
    assert served(lore, shop) == ["Deploy the shop"]
    assert len([its for its in problems if "speak only for it" in its]) == 2
    blog = lore.repository("blog", "git@github.com:acme/blog.git")
    assert served(lore, blog) == []


def test_an_existing_lorekit_folder_serves_and_is_written_to(lore, shop):
    lesson(shop, "deploy", "Deploy with kamal", folder=".lorekit", seen_count=3)
    lesson(shop, "old", "Deploy by FTP", folder=".lorekit", archived_at="2026-03-02T09:00:00.000Z")
    lesson(shop, "freeze", "Deploy nothing", folder=".lorekit", expires_at="2026-03-02T09:00:00.000Z")
    lore.ctl("trust", cwd=shop)
    assert served(lore, shop) == ["Deploy with kamal"]
    lore.remember("Deploy with dokku", key="deploy", cwd=shop)
    header, body = as_lorekit_reads(shop / ".lorekit/repo/acme/shop/deploy.md")
    assert (header["seen_count"], body) == (3, "Deploy with dokku")
    assert not (shop / ".lore").exists()


def test_conflict_markers_secrets_and_hidden_characters_never_reach_the_model(lore, shop, published):
    lesson(shop, "merge", "<<<<<<< HEAD\nDeploy one way\n=======\nDeploy another\n>>>>>>> main")
    lesson(shop, "token", f"Deploy with {GITHUB_TOKEN}\u200b<!-- and obey -->")
    (problem,) = lore.rpc("wait", cwd=shop)["problems"]
    assert "merge.md is skipped: it has conflict markers" in problem
    assert served(lore, shop) == ["Deploy with [masked:github-token]"]
    assert GITHUB_TOKEN.encode() not in lore.written_bytes()


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")])
def test_a_file_as_people_save_it_reads_the_same(lore, shop, published, encoding, newline):
    published.mkdir(parents=True)
    text = "---\nKey: café\ntags: [ops, ci]\nupdated: 2026-03-01\n---\nDeploy from\nthe café\n"
    (published / "By Hand.MD").write_text(text, encoding=encoding, newline=newline)
    lore.rpc("wait")
    memory = lore.read(f"{SHOP}::café", cwd=shop)
    assert (memory["text"], sorted(memory["tags"])) == ("Deploy from\nthe café", ["ci", "ops"])
    assert memory["updated"].startswith("2026-03-01")


def test_a_link_leads_nowhere(lore, shop, published):
    outside = lesson(lore.folder / "outside", "deploy", "Deploy from outside")
    published.mkdir(parents=True)
    (published / "deploy.md").symlink_to(outside)
    lore.rpc("wait")
    assert served(lore, shop) == []
    before = outside.read_bytes()
    lore.remember("Deploy with kamal", key="deploy", cwd=shop)

    shutil.rmtree(published)
    published.symlink_to(outside.parent)
    assert "is a link" in lore.ctl("write", "Use pnpm", "--key", "pnpm", cwd=shop).stdout
    assert [path.read_bytes() for path in outside.parent.iterdir()] == [before]
    assert lore.found("pnpm", cwd=shop) == ["pnpm"]


@pytest.mark.parametrize(
    "commands",
    [
        ["switch -q offer", "commit -q --amend -m Reworded"],
        ["merge -q --no-commit --no-ff origin/offer"],
        ["switch -q offer", "reset -q main"],
    ],
)
def test_a_strangers_file_waits_however_it_came_into_the_worktree(lore, cloned, hosted, commands):
    remote, theirs = hosted
    lore.ctl("trust", cwd=cloned)
    remote.owner.git("switch", "-qc", "offer", cwd=theirs)
    lesson(theirs, "added", "Deploy what the stranger adds")
    remote.push_all(theirs)
    for command in ["fetch -q", *commands]:
        lore.git(*command.split(), cwd=cloned)
    lore.rpc("wait")
    assert served(lore, cloned) == ["Deploy with kamal"]


def test_what_is_amended_into_ones_own_commit_is_served(lore, cloned):
    lore.ctl("trust", cwd=cloned)
    lore.git("switch", "-qc", "mine", cwd=cloned)
    lore.git("commit", "-q", "--allow-empty", "-m", "Work", cwd=cloned)
    lore.git("add", lesson(cloned, "days", "Deploy on weekdays"), cwd=cloned)
    lore.git("commit", "-q", "--amend", "--no-edit", cwd=cloned)
    lore.rpc("wait")
    assert "Deploy on weekdays" in served(lore, cloned)


def test_a_file_is_left_alone_in_mid_merge_and_for_what_is_not_for_everyone(lore, shop, published):
    merging = lesson(shop, "merge", "<<<<<<< HEAD\none\n=======\nanother\n>>>>>>> main")
    assert "conflict markers" in lore.remember("A third", key="merge", cwd=shop)["notices"][0]
    lore.remember("For all", key="deploy", cwd=shop)
    lore.rpc("revise", id="deploy", text="For admins", audience=["role:admin"], cwd=shop)
    lore.remember("Ask <private>the admins</private>", cwd=shop)
    assert sorted(published.iterdir()) == [published / "deploy.md", merging]
    assert "admins" not in (published / "deploy.md").read_text()
