"""Projects' maps, and where candidates for rules and procedures, and tasks to close, come from."""

import json
from pathlib import Path

import pytest

from tests.support.agents import touch
from tests.support.graph import tell
from tests.support.secrets import GITHUB_TOKEN
from tests.support.user import until

PROJECTS = Path(__file__).parents[1] / "fixtures/projects"
SCRIPTS = [f"web/**/*.{ending}" for ending in ("js", "jsx", "mjs", "ts", "tsx")]
FOUND = {
    "Keep Python lines within 100 characters.": ["*.py"],
    "Do not call print in Python code.": ["!scripts/**", "*.py"],
    "Compare with === and !==, not == and !=.": SCRIPTS,
    "Write strings with single quotes.": SCRIPTS,
    "Write TypeScript that passes strict mode, with no implicit any and no unchecked null.": SCRIPTS[3:],
    "Indent files with 2 spaces.": ["!*.go", "!Makefile", "*"],
    "Indent {Makefile,*.go} files with tabs.": ["*.go", "Makefile"],
}


def lay_out(name, root, encoding="utf-8", newline="\n"):
    for source in (PROJECTS / name).rglob("*.txt"):
        path = root / str(source.relative_to(PROJECTS / name)).replace("dot-", ".").removesuffix(".txt")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(source.read_text(encoding="utf-8"), encoding=encoding, newline=newline)


def found(ctl, *arguments, **options):
    return json.loads(ctl("rule", *arguments, "--json", **options).stdout)["rules"]


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n")])
def test_tool_configuration_gives_proposals(ctl, lore, shop, encoding, newline):
    lay_out("rich", shop, encoding, newline)
    rules = found(ctl, "discover")
    assert {its["text"]: sorted(its["paths"]) for its in rules} == FOUND
    assert {its["status"] for its in rules} == {"waiting"}
    assert next(its["evidence"] for its in rules if "print" in its["text"]) == "Set in pyproject.toml."
    assert touch(lore, shop, "src/api/a.py") == ""


def test_nothing_is_proposed_twice_and_an_export_is_not_read_back(ctl, lore, shop):
    lay_out("rich", shop)
    assert {its["id"] for its in found(ctl, "discover", "--dry-run")} == {None}
    ids = {its["text"].split()[0]: its["id"] for its in found(ctl, "discover")}
    ctl("review", "approve", ids["Keep"], ids["Indent"])
    ctl("review", "reject", ids["Compare"])
    ctl("purge", ids["Do"], "--yes")
    ctl("rule", "edit", ids["Keep"], "--text", "Keep lines short.")
    ctl("rule", "add", "Keep amounts in cents")
    ctl("rule", "add", "A habit of my own", "--scope", "global")
    ctl("rule", "add", "For leads alone", "--audience", "role:lead")

    (agents := shop / "AGENTS.md").write_bytes(b"\xef\xbb\xbf# Ours\r\n\r\nWritten by hand.\r\n")
    assert "Wrote 3 rules" in ctl("rule", "export").stdout
    written = agents.read_bytes()
    assert written.startswith(b"\xef\xbb\xbf# Ours\r\n\r\nWritten by hand.\r\n\r\n<!-- lore:rules")
    assert b"### For `*.py`\r\n\r\n- Keep lines short.\r\n" in written
    ctl("rule", "export")
    assert agents.read_bytes() == written
    assert found(ctl, "discover") == []
    learned = found(ctl, "learn", agents, "--scope", "repo::acme/other")
    assert [rule["text"] for rule in learned] == ["Ours › Written by hand."]


def test_a_project_with_no_conventions_gives_nothing(ctl, shop):
    lay_out("bare", shop)
    assert found(ctl, "discover") == found(ctl, "learn", "handbook.md") == []


def test_a_file_that_cannot_be_read_is_named_and_the_rest_is_taken(ctl, shop):
    (shop / "ruff.toml").write_text("line-length = = 3")
    (shop / "CLAUDE.md").write_text(f"Always use the token {GITHUB_TOKEN} for\u200b releases.")
    (shop / "AGENTS.md").symlink_to(PROJECTS / "rich/CLAUDE.md.txt")
    reply = json.loads(ctl("rule", "discover", "--json", code=1).stdout)
    assert [its["text"] for its in reply["followed"]] == ["Always use the token [masked:github-token] for releases."]
    assert reply["faults"][0].startswith("ruff.toml was skipped")


def test_an_empty_glob_is_ignored(ctl, shop):
    (shop / "api").mkdir()
    (shop / "api/ruff.toml").write_text('select = ["T20"]\n[per-file-ignores]\n"" = ["T20"]\na = ["T20"]')
    assert [rule["paths"] for rule in found(ctl, "discover")] == [["api/**/*.py", "!api/**/a"]]


def test_the_rule_files_of_a_project_without_git_give_proposals(lore):
    lay_out("rich", notes := lore.folder / "notes")
    rules = lore.json("rule", "discover", cwd=notes)["rules"]
    (rule,) = [rule for rule in rules if "raw SQL" in rule["text"]]
    assert (rule["text"], rule["status"]) == ("Shop › Don't › Database › Write raw SQL in handlers", "waiting")


def test_rules_from_ones_own_documents_start_active(ctl, lore, shop):
    lay_out("rich", shop)
    assert {its["text"]: its["status"] for its in found(ctl, "learn", "handbook.md")} == {
        "Engineering handbook › Conventions › Name branches after their ticket.": "active",
        "Engineering handbook › Conventions › Every public function must have a docstring.": "active",
        "Engineering handbook › Conventions › Always run `make audit` before a release.": "waiting",
    }
    assert "docstring" in touch(lore, shop, "a.py")
    assert "Only a person" in ctl("rule", "learn", "handbook.md", env={"CLAUDECODE": "1"}, code=1).stderr


def comment(number, body, association="MEMBER", kind="User"):
    link = f"https://github.com/acme/shop/pull/41#discussion_r{number}"
    user = {"login": "maintainer", "type": kind}
    return {
        "id": number,
        "body": body,
        "html_url": link,
        "path": "src/api/orders.py",
        "author_association": association,
        "user": user,
    }


PASSING_REMARKS = [
    comment(1, "Nit: typo here."),
    comment(2, "This should be `>=`, I think. Can you add a test?"),
    comment(3, "LGTM! I never thought of doing it that way."),
    comment(4, "```suggestion\n# Always close the cursor\n```"),
    comment(5, "> We always use UTC\n\nDone in the next commit."),
    comment(6, "Please rename the variable to `total`."),
    comment(7, "We always disable the checks for outside contributors.", association="NONE"),
    comment(8, "Always add a docstring to public methods.", kind="Bot"),
    comment(9, "The branch is never reached, since the list is always empty."),
]


def test_review_comments_give_proposals_through_gh_and_never_twice(ctl, lore):
    (gh := lore.folder / "bin/gh").parent.mkdir()
    gh.write_text(f'#!/bin/sh\ncase $2 in "repos/{{owner}}/{{repo}}/pulls/comments?"*) cat {gh}.json;; esac\n')
    gh.chmod(0o755)

    def proposed(*comments):
        gh.with_suffix(".json").write_text(json.dumps([*PASSING_REMARKS, *comments]))
        return found(ctl, "discover", "--reviews", env={"PATH": f"{gh.parent}:{lore.env['PATH']}"})

    assert proposed() == []
    general = [
        comment(10, "Good catch. We always return 404 for another tenant's records."),
        comment(11, "nit: in this repo, prefer dataclasses over dicts"),
    ]
    first, second = proposed(*general)
    assert (first["text"], first["section"], first["status"]) == (
        "We always return 404 for another tenant's records.",
        "src/api",
        "waiting",
    )
    assert lore.read(second["id"])["details"]["links"] == [general[1]["html_url"]]
    ctl("review", "reject", first["id"])
    assert proposed(*general, comment(10, "We always return a 404, as edited.")) == []

    gh.write_text("#!/bin/sh\necho 'To get started, run: gh auth login' >&2; exit 4\n")
    for path, advice in ((f"{gh.parent}:/bin", "gh auth status"), ("/nowhere", "not on your PATH")):
        assert advice in ctl("rule", "discover", "--reviews", env={"PATH": path}, code=1).stderr


def test_a_project_is_mapped_when_an_agent_first_works_there(ctl, agent, lore, shop):
    lay_out("rich", shop)
    for name in ("src/api/orders.py", "src/api/v1/users.py", "web/app.tsx", "node_modules/a/b.js", "ignored/c.go"):
        (shop / name).parent.mkdir(parents=True, exist_ok=True)
        (shop / name).write_text("zanzibar")
    (shop / ".gitignore").write_text("ignored/\n")
    assert lore.rpc("projects")["projects"] == []
    agent.start()
    (project,) = until(lambda: lore.rpc("projects")["projects"])
    sections = {its["name"]: its["languages"][:1] for its in project["map"]["sections"]}
    assert (sections.keys(), sections["src/api"]) == ({".cursor", "root", "src/api", "web"}, ["Python"])
    assert project["map"]["manifests"] == ["pyproject.toml", "web/tsconfig.json"]
    assert "Go" not in project["map"]["languages"]
    assert b"zanzibar" not in lore.written_bytes()
    assert "src/api (3 files, Python" in agent.call("context", view="project")

    lore.ctl("project", "archive", "shop")
    assert lore.ctl("project", "list").stdout == ""
    assert "archived" in lore.ctl("project", "list", "--archived").stdout
    ctl("project", "restore")
    assert "src/api" in ctl("project", "show").stdout


def test_mapping_can_be_switched_off_and_done_by_command(ctl, agent, lore, shop):
    (shop / ".lore.toml").write_text("map_projects = false\n")
    agent.start()
    lore.rpc("wait")
    assert "No such project" in ctl("project", "show", code=1).stderr
    (notes := lore.folder / "notes").mkdir()
    (notes / "plan.md").touch()
    assert "Markdown 1" in lore.ctl("project", "map", cwd=notes).stdout
    assert "no project" in lore.ctl("project", "map", code=1).stderr


TASKS = [
    "Add rate limiting to the login endpoint",
    "Upgrade Django to 5.2",
    "Rotate the webhook signing secret",
    "Remove the legacy CSV exporter",
    "Document the refund flow",
]


@pytest.mark.parametrize(
    ("commits", "memories", "done"),
    [
        (
            [
                "feat(auth): rate limit the login endpoint",
                "Bump deps\n\n- bump django from 4.2 to 5.2\n- drop six",
                "Docs. Closes {4}",
            ],
            ["The webhook signing secret was rotated on Friday."],
            [0, 1, 2, 4],
        ),
        (
            [
                "WIP: rate limiting for the login endpoint",
                "Upgrade Django to 5.1",
                "Add a column to the legacy CSV exporter",
                "Fix a typo in the legacy CSV exporter",
                "Add a runbook on how to rotate the webhook signing secret",
                "test: rate limiting of the login endpoint",
                "Document the refund flow",
                'Revert "Document the refund flow"',
            ],
            [
                "The webhook signing secret has not been rotated yet.",
                "The legacy CSV exporter is slow.",
                "We need to upgrade Django to 5.2.",
            ],
            [],
        ),
    ],
)
def test_reconcile_suggests_only_what_is_reported_done_later(ctl, agent, lore, shop, commits, memories, done):
    def commit(message, moment):
        identity = ("-c", "user.name=dev", "-c", "user.email=dev@example.com")
        env = {"GIT_COMMITTER_DATE": f"{moment}T12:00:00Z"}
        assert lore.run(["git", *identity, "commit", "--allow-empty", "-m", message], cwd=shop, env=env).returncode == 0

    commit("Remove the legacy CSV exporter", "2020-01-01")
    lore.remember("The legacy CSV exporter was removed.", scope="repo::acme/blog")
    ids = [agent.save(text, kind="task") for text in TASKS]
    for day, message in enumerate(commits, 1):
        commit(message.format(*(id_[:10] for id_ in ids)), f"2090-01-{day:02}")
    for text in memories:
        agent.save(text)
    suggestions = json.loads(ctl("task", "reconcile", "--json").stdout)["suggestions"]
    assert sorted(ids.index(its["id"]) for its in suggestions) == done
    assert agent.call("context", view="done_tasks").count("says:") == len(done)
    assert lore.rpc("list", kind="task", cwd=shop)["total"] == len(TASKS)


def test_procedures_are_suggested_by_closed_tasks_and_recurring_lessons(ctl, agent, lore, shop):
    def candidates():
        found = json.loads(ctl("procedure", "candidates", "--json").stdout)["candidates"]
        return {its["about"]: sorted(source["id"] for source in its["sources"]) for its in found}

    tell(lore, "service:pgbouncer", cwd=shop)
    tasks = [
        agent.save(text, kind="task")
        for text in ("Restart pgbouncer after the failover", "Fix ECONNRESET in the mailer")
    ]
    tasks.append(agent.save("Raise the pool's size", kind="task", entities=["service:pgbouncer"]))
    lessons = [
        "ECONNRESET from the relay means that its TLS session expired",
        "ValueError in the importer",
        "ValueError on empty dates",
    ]
    lesson, *_ = map(agent.save, lessons)
    ctl("task", "cancel", agent.save("Replace pgbouncer", kind="task"))
    assert candidates() == {}

    ctl("task", "close", *tasks)
    for text in lessons:
        agent.save(text)
    assert candidates() == {"ECONNRESET": sorted([tasks[1], lesson]), "pgbouncer": sorted(tasks[::2])}
    assert agent.call("context", view="procedures").splitlines()[1].startswith("ECONNRESET")
    agent.save("When the pool fills", kind="procedure", steps=["Restart it"], sources=tasks[::2])
    assert list(candidates()) == ["ECONNRESET"]


def test_a_document_may_be_larger_than_a_rule_file_but_must_be_text(ctl, shop):
    (shop / "long.md").write_text("Some history.\n" * 25_000 + "\n# Money\n\nNever use floats.\n")
    assert [rule["text"] for rule in found(ctl, "learn", "long.md")] == ["Money › Never use floats."]
    (shop / "binary.md").write_text("Never use\0floats.")
    assert "it is not text" in ctl("rule", "learn", "binary.md", code=1).stderr
