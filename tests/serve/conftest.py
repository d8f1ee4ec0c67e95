import pytest

from tests.support.browser import chromium, enter


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("chromium")) as browser:
        yield browser


@pytest.fixture
def visit(browser):
    pages = []
    yield lambda *arguments, **options: pages.append(enter(browser, *arguments, **options)) or pages[-1]
    for page in pages:
        page.context.close()
        assert [its for its in page.faults if getattr(page, "expected", "\0") not in its] == []
