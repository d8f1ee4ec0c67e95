"""The readers of pages, scopes, globs, commands and errors, on spoilt samples."""

import contextlib
import json
import re
import shlex
import string

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from lored.learning.shell import parse, unquoted
from lored.learning.step_reader import extended
from lored.model import coverage, frontmatter, scopes
from lored.model.activity.deeds import Deed
from lored.model.activity.outputs import complaint_in
from lored.model.errors import Invalid
from lored.model.graph.page_claims import PageClaimReader
from lored.model.graph.schema import schema_of
from lored.model.pages import read_page
from lored.model.remotes import parse_remote
from lored.model.screen import is_clean, sanitize
from tests.support.entries import NOON
from tests.support.fuzzing import TEXTS, joined, spliced
from tests.support.secrets import GITHUB_TOKEN
from tests.support.shapes import FIXTURES, places_in

PAGES = [path.read_text() for path in sorted(FIXTURES.rglob("*.md"))[::4]] + [
    "---\ntype: service\naliases: [api]\nsince: 2025-03-01\nowner: [[Ann]]\n---\n# API\n\n"
    "depends_on:: [[db]] since 2025-04-01, [[cache]] (2025 - 2026)\n\nIt is [lang:: go]:\n\n- a\n- [b](b.md)\n",
    "---\ntype: adr\ndate: 1 March 2026\n---\n# 1. Use it\n\n## Status\n\nSuperseded by [[2]]\n\n## Context\n\nSo.\n",
]
MARKUP = [*"\n\t:-[]{}#>|*&!?'\"`%@", "---\n", "\n\n", "```", "[[", "]]", ":: ", ": ", "&a ", "*a", "!!binary ", "<<: "]
MARKUP += ["0000", "9999-12-31", " until ", r'"\ud800"', r'"\0"', '\nname: "\\ud800\\u200b"\n', '\n"\\ud800": a\n']


@given(spliced(st.sampled_from(PAGES), st.sampled_from(MARKUP) | TEXTS))
def test_any_page_gives_passages_that_are_on_their_lines_and_claims_that_can_be_stored(text):
    text = sanitize(text, keep_lines=True)
    page, lines = read_page(text, "api", markdown=True), text.split("\n")
    for block in page.blocks:
        assert block.text.strip()[:40] in "\n".join(lines[block.line - 1 :])
    claims = PageClaimReader(page, "api", schema_of()).claims()
    assert all(1 <= line <= len(lines) for line, _ in claims)
    stored = json.loads(msgspec.json.encode([page.title, claims]))
    assert all(is_clean(part) for _, part in places_in(stored) if isinstance(part, str))


@given(st.dictionaries(st.text(string.ascii_lowercase, min_size=1), st.text(st.characters(codec="utf-8"))), st.text())
def test_front_matter_that_is_written_as_json_comes_back(fields, body):
    header = "".join(f"{name}: {json.dumps(value)}\n" for name, value in fields.items())
    assert frontmatter.split(f"---\n{header}---\n{body}") == (fields, body)


@given(
    joined([*"/:* \n", "::", "repo", "branch", "project", "global", "a", "É", "İ", "e\u0301", "repo::a/b", "project::"])
)
def test_a_scope_is_refused_or_has_one_spelling_that_an_address_can_carry(text):
    with contextlib.suppress(Invalid):
        scope = scopes.parse_scope(text)
        assert scopes.parse_scope(scope) == scope
        assert scopes.split_address(f"{scope}::a::b") == (scope, "a::b")


@given(
    st.sampled_from(["https://{}host/", "ssh://{}host:22/", "git+https://{}host/group/"]),
    st.text(string.ascii_letters + "@/:#?%!", max_size=8),
    st.sampled_from(["", ".git", "/", ".git/", "?a=b", "\n"]),
)
def test_no_password_or_ending_changes_a_remotes_scope(start, password, ending):
    path = "group/acme/shop" if "group" in start else "acme/shop"
    assert parse_remote(f"{start.format(f'dev:{password}@')}Acme/shop{ending}") == ("host", f"repo::{path}")


@given(joined([*"ab/*?[]!-\\{},. #^", "**", "[id]", "[z-a]", "[[:a:]]"], 8), joined([*"ab/.", "[id]"], 6))
def test_a_glob_is_refused_or_can_be_matched(glob, file):
    for its in coverage.expand_braces(glob):
        with contextlib.suppress(ValueError):
            assert coverage.compile_paths((its,))(file) in (True, False)


@given(st.lists(st.lists(st.text("a <>|&;#$()'\"\\=", max_size=5), min_size=1, max_size=4), min_size=1, max_size=3))
def test_quoted_words_come_back_from_a_command_line(commands):
    line = " && ".join(shlex.join(["run", *words]) for words in commands)
    assert [list(map(unquoted, simple.spelt[1:])) for simple in parse(line)] == commands


COMMANDS = ["cd web && npm ci 2>&1 | tail -5", "cat > .env <<'EOF'\nA=b\nEOF\nsudo -u a make", "sed -i 's/a/b/' a.toml"]
ERRORS = ["E   KeyError: 'a'\nFAILED a.py::b", "/home/a/b.c:1:2: error: no such file\nmake: *** [a] Error 1"]
SHELL = st.sampled_from([*"'\"\\|&;<>()\n", "<<", "$(", "env ", "tee ", f" {GITHUB_TOKEN} "]) | TEXTS


@given(spliced(st.sampled_from(COMMANDS), SHELL), spliced(st.sampled_from(ERRORS), SHELL))
def test_any_command_and_error_make_steps_that_pass_the_screen(command, output):
    steps = extended([], [Deed("a", NOON, "failed", "/shop", command, output=output)], "/shop", [])
    for _, part in places_in(json.loads(msgspec.json.encode(steps))):
        assert not isinstance(part, str) or is_clean(part)


@given(
    st.sampled_from(ERRORS), st.integers(1, 9_999), st.sampled_from(["\n", "\r\n"]), st.sampled_from(["", "\x1b[31m"])
)
def test_a_signature_ignores_line_numbers_line_ends_and_colours(error, number, newline, colour):
    varied = colour + re.sub(r":1:2", f":{number}:{number}", error).replace("\n", newline + colour)
    assert complaint_in(varied).lines == complaint_in(error).lines != ()
