import re

from lored.model.entries import from_line
from lored.model.screen import reason_to_withhold
from lored.system.config.reading import parse_layer
from tests.docs.examples import DOCS, PAGES, WALKTHROUGHS, blocks
from tests.docs.reference import pages


def test_the_reference_pages_are_current():
    for path, text in pages():
        assert path.read_text(encoding="utf-8") == text, "run tests/run --docs"


def test_the_examples_of_config_and_of_the_journal_are_valid():
    for block in blocks(DOCS / "configuration.md", "toml"):
        assert parse_layer("repository" if ".lore.toml" in block else "user", "example", block.encode()).problems == ()
    for line in "".join(blocks(DOCS / "store-format.md", "json")).splitlines():
        assert reason_to_withhold(from_line(line.encode())) is None


def test_links_lead_somewhere():
    for page in (*PAGES, *WALKTHROUGHS):
        for target, anchor in re.findall(r"\]\(([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            path = page.parent / (target or page.name)
            assert path.exists(), f"{page.name}: {target}"
            headings = re.findall(r"^#+ (.*)", path.read_text(encoding="utf-8"), re.MULTILINE) if anchor else ()
            anchors = [re.sub(r"[^\w -]", "", its.lower()).replace(" ", "-") for its in headings]
            assert not anchor or anchor in anchors, f"{page.name}: {target}#{anchor}"


def test_the_example_of_a_repositorys_file_is_served(lore, shop):
    lore.ctl("promote", "--to", "repo", cwd=shop)
    (shop / ".lore/example.md").write_text(blocks(DOCS / "teams.md", "markdown")[0])
    lore.rpc("wait")
    assert lore.found("alembic", cwd=shop) == ["migrations"]
