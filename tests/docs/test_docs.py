import re

from lored.model.entries import from_line
from lored.model.screen import fault_in
from lored.system.config.reading import parse_layer
from tests.docs.reference import DOCS, pages
from tests.support.remotes import Remote

PAGES = [DOCS.parent / "README.md", *DOCS.glob("*.md")]


def blocks(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    assert found
    return found


def test_the_reference_pages_are_current():
    for path, text in pages():
        assert path.read_text(encoding="utf-8") == text, "run tests/run --docs"


def test_each_console_example_prints_what_it_shows(user, shop):
    for page in (PAGES[0], *(DOCS / f"{name}.md" for name in ("guide", "graph", "rules", "kinds", "moving", "page"))):
        for example in re.split(r"^\$ ", "".join(blocks(page, "console")), flags=re.MULTILINE)[1:]:
            command, _, shown = example.partition("\n")
            done = user.run(["bash", "-ec", command], cwd=shop)
            assert done.returncode == 0, done.stderr
            # Dates are the only thing that may differ, and a pipe has tabs where a terminal has columns.
            printed, shown = (
                re.sub(r"\d{4}-\d\d-\d\d( \d\d:\d\d)?", "", text).split() for text in (done.stdout, shown)
            )
            assert not shown or sorted(printed) == sorted(shown), command


def test_the_examples_of_config_and_of_the_journal_are_valid():
    for block in blocks(DOCS / "configuration.md", "toml"):
        assert parse_layer("repository" if ".lore.toml" in block else "user", "example", block.encode()).problems == ()
    for line in "".join(blocks(DOCS / "store-format.md", "json")).splitlines():
        assert fault_in(from_line(line.encode())) is None


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#]+)", page.read_text(encoding="utf-8")):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_the_recipe_for_a_container_restores_runs_and_pushes(new_user, tmp_path):
    remote, recipe = Remote(tmp_path), blocks(DOCS / "ci.md", "sh")[0]
    for job in ("first", "second"):
        container = new_user(job)
        # In the agent's place: one that saves a lesson, and fails.
        agent = f"claude() {{ lorectl search lesson; lorectl write 'The {job} lesson'; return 3; }}\n"
        done = container.run(["bash", "-ec", agent + recipe], env={"MEMORY_URL": str(remote)})
        container.kill()
        assert done.returncode == 3, done.stderr
        assert f"The {job} lesson".encode() in remote.text()
    assert "The first lesson" in done.stdout


def test_the_example_of_a_repositorys_file_is_served(lore, shop):
    lore.ctl("promote", "--to", "repo", cwd=shop)
    (shop / ".lore/example.md").write_text(blocks(DOCS / "teams.md", "markdown")[0])
    lore.rpc("wait")
    assert lore.found("alembic", cwd=shop) == ["migrations"]
