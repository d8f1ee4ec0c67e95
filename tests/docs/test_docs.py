import re

from lored.model.entries import from_line
from lored.model.screen import fault_in
from lored.system.config.reading import parse_layer
from tests.docs.reference import DOCS, pages

PAGES = [DOCS.parent / "README.md", *DOCS.glob("*.md")]


def blocks(page, language):
    found = re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.MULTILINE | re.DOTALL)
    assert found
    return found


def test_the_reference_pages_are_current():
    for path, text in pages():
        assert path.read_text(encoding="utf-8") == text, "run tests/run --docs"


def test_each_console_example_prints_what_it_shows(user, shop):
    for page in (PAGES[0], DOCS / "guide.md", DOCS / "graph.md"):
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
