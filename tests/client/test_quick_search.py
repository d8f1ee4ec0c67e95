"""`lorectl search` without Click: it must ask for and print just what the command itself would."""

import json
import sys

import platformdirs
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from lore_client import transport
from lore_client.cli import printing, queries, quick_search
from lore_client.cli.arguments import join_words
from tests.support.terminal import in_terminal
from tests.support.user import BIN

OPTIONS = [name for parameter in queries.search.params for name in parameter.opts if name.startswith("-")]
values = st.text(max_size=4) | st.sampled_from(["-", "--", "-f", "--help", "0", "7", "+7", "٧", "10000", "10001", "*"])
pieces = st.one_of(
    st.tuples(values),
    st.tuples(st.sampled_from(OPTIONS)),
    st.tuples(st.sampled_from(OPTIONS), values | st.sampled_from(OPTIONS)),
    st.tuples(st.sampled_from(quick_search.FLAGS)),
    st.tuples(st.sampled_from([*quick_search.TEXT_OPTIONS, "--limit"]), values),
)


def read_by_click(arguments):
    with queries.search.make_context("search", list(arguments)) as context:
        fields = dict(context.params)
        fields["query"] = join_words(fields.pop("words"))
    fields["json"] = printing.wants_json()
    return {name: value for name, value in fields.items() if value is not None and value is not False}


@given(st.lists(pieces, max_size=4).map(lambda chosen: [word for piece in chosen for word in piece]))
@example(["one", *quick_search.FLAGS, "two", "--limit", "10000"])
@example([word for option in quick_search.TEXT_OPTIONS for word in (option, f"of {option}")])
@example(["one", "--limit", "10001"])
@example(["one", "--limit", "0"])
@example(["one", "--scope", "--json"])
@example(["one", "--scope", "first", "--scope", ""])
def test_every_command_line_that_is_taken_is_read_as_click_reads_it(arguments):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(printing, "_wants_json", False)
        if (request := quick_search.request_of(arguments)) is not None:
            assert request == read_by_click(arguments)


@pytest.mark.parametrize(
    "arguments",
    [
        ["staging"],
        ['"staging"\\ 端口\n\udcff', "--scope", "*", "--limit", "1"],
        ["staging", "--json"],
        ["nothing", "--literal"],
        ["staging", "--since", "the day after"],
    ],
)
def test_the_output_is_the_same_either_way(lore, arguments):
    lore.remember("Staging listens on 5433 端口 🙂, and " + "its replica lags " * 9, tags=["db"])
    lore.remember("Staging is rebuilt each night")
    # An option before the command leaves the search to Click.
    ways = [["search", *arguments], ["--dir", ".", "search", *arguments]]
    quick, by_click = (lore.run([BIN / "lorectl", *way]) for way in ways)
    if "--json" in arguments:
        assert [hit["id"] for hit in json.loads(quick.stdout)["hits"]] == [
            hit["id"] for hit in json.loads(by_click.stdout)["hits"]
        ]
        assert json.loads(quick.stdout).keys() == json.loads(by_click.stdout).keys()
        return
    assert (quick.returncode, quick.stdout, quick.stderr) == (by_click.returncode, by_click.stdout, by_click.stderr)
    assert quick.stdout or quick.stderr
    assert in_terminal(lore, *ways[0]) == in_terminal(lore, *ways[1])


def test_a_search_starts_the_daemon(lore):
    lore.remember("Staging listens on 5433")
    lore.stop()
    assert "5433" in lore.ctl("search", "staging").stdout


def test_a_search_in_the_default_home_imports_nothing_slow(lore):
    lore.remember("Staging listens on 5433")
    (data := lore.folder / ".local/share").mkdir(parents=True, exist_ok=True)
    (data / "lored").symlink_to(lore.home)
    script = """
import sys
before = set(sys.modules)
from lore_client.cli.main import main
try:
    main()
finally:
    print(*set(sys.modules) - before, file=sys.stderr)
"""
    done = lore.run([sys.executable, "-c", script, "search", "staging"], env={"LORED_HOME": None})
    assert "5433" in done.stdout
    assert set(done.stderr.split()).isdisjoint(["click", "rich", "platformdirs", "json", "re", "typing", "datetime"])


@pytest.mark.parametrize("data_folder", ["", "/srv/data", "/srv/data/", "relative", " "])
@pytest.mark.parametrize("user_folder", ["/home/someone", "/", "relative"])
def test_the_default_home_is_where_platformdirs_puts_it(monkeypatch, data_folder, user_folder):
    monkeypatch.delenv("LORED_HOME", raising=False)
    monkeypatch.setenv("XDG_DATA_HOME", data_folder)
    monkeypatch.setenv("HOME", user_folder)
    assert transport.find_home() == transport.find_home(platformdirs.user_data_dir("lored", appauthor=False))


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("one two three four", ["one two", "three", "four"]),
        ("a abcdefghijk b", ["a", "abcdefgh", "ijk b"]),
        ("端口端口端口", ["端口端口", "端口"]),
        ("cafe\u0301 two", ["cafe\u0301 two"]),
        ("  if  a:", ["  if  a:"]),
        ("", [""]),
    ],
)
def test_text_is_wrapped_to_the_terminals_columns(text, lines):
    assert list(printing.wrap(text, 8)) == lines
