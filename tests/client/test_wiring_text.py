"""Editing JSON, JSON with comments and TOML changes the meaning as asked, and undoing it gives back every byte."""

import json
import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lore_client.setup.host_files import JsonWithComments, TomlFile
from lore_client.setup.jsontext import JsonText
from tests.support.fuzzing import spliced

VALUES = st.recursive(
    st.none() | st.integers() | st.text('a"\\]},é/*', max_size=3),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('a"}', max_size=2), inner, max_size=3),
    max_leaves=6,
)
NEWLINES = st.sampled_from(["\n", "\r\n"])
GAPS = st.sampled_from(
    ["", "", " ", "\n", "\n  ", "\n\n\t", ' // note, "}\n', "/* note ] */", "/* note\n*/", "\n  /* note\n, */ "]
)


@given(st.dictionaries(st.text("ab", max_size=2), VALUES), VALUES, st.sampled_from([None, 0, 2, "\t"]))
def test_adding_and_removing_a_member_gives_back_the_text(document, value, indent):
    text = json.dumps(document | {"list": [1]}, indent=indent)
    edited = JsonText(text)
    edited.set(("new",), value)
    edited.set(("list", 1), value)
    assert json.loads(edited.text) == document | {"list": [1, value], "new": value}
    edited.remove(("new",))
    edited.remove(("list", 1))
    assert edited.text == text


@st.composite
def spelt(draw, value):
    """A value as someone might write it, with comments and trailing commas wherever they may be."""
    if isinstance(value, dict):
        members = [f"{json.dumps(name)}{draw(GAPS)}:{draw(GAPS)}{draw(spelt(its))}" for name, its in value.items()]
    elif isinstance(value, list):
        members = [draw(spelt(member)) for member in value]
    else:
        return json.dumps(value, ensure_ascii=False)
    inside = ",".join(draw(GAPS) + member + draw(GAPS) for member in members)
    inside += draw(st.sampled_from(["", ","])) * bool(members) + draw(GAPS)
    return f"{{{inside}}}" if isinstance(value, dict) else f"[{inside}]"


@settings(max_examples=300)
@given(st.data(), st.lists(VALUES, max_size=2), st.dictionaries(st.text("ab"), VALUES, max_size=2), VALUES, NEWLINES)
def test_comments_commas_and_space_survive_adding_and_removing(data, items, members, value, newline):
    document = {"list": items, "object": members}
    text = (data.draw(GAPS) + data.draw(spelt(document)) + data.draw(GAPS)).replace("\n", newline)
    file = JsonWithComments(text, added := [])
    file.set(("list", len(items)), value)
    file.set(("object", "new"), value)
    file.container(("made", "deep"), [])
    file.set(("made", "deep", 0), 1)
    file.finish()

    file = JsonWithComments(file.text, added)
    assert file.get() == {"list": [*items, value], "object": members | {"new": value}, "made": {"deep": [1]}}
    for path in (("list", len(items)), ("object", "new"), ("made", "deep", 0)):
        file.remove(path)
    file.finish()
    assert (file.text, added) == (text, [])


@settings(max_examples=300)
@given(st.data(), st.lists(st.integers(), min_size=1, max_size=3))
def test_removing_any_member_keeps_the_others_and_every_comment(data, items):
    text = data.draw(spelt(items))
    edited = JsonText(text, comments=True)
    edited.remove((position := data.draw(st.integers(0, len(items) - 1)),))
    assert JsonText(edited.text, comments=True).get() == items[:position] + items[position + 1 :]
    assert edited.text.count("note") == text.count("note")


TOP = st.lists(
    st.sampled_from(["# note\n", "\n", 'model = "x"  # note\n', "ratio = nan\n", 'text = """\n[servers.lore]\n"""\n']),
    unique=True,
)
SERVERS = st.sampled_from(
    [
        "",
        "[servers]\n",
        '[servers.other]\ncommand = "x" # note\n',
        '[servers.other]\ncommand = "x"\n\n[apart]\n[servers.other.env]\nA = "1"\n',
        'servers.other.command = "x"\n',
        '[servers]\nother = { command = "x" }\n',
        'servers = { other = { command = "x" } } # note\n',
        "servers = {}\n",
    ]
)
TABLES = st.lists(st.sampled_from(["\n", "# note\n", "[a]\nb = 1\n", "[[c]]\n", "[ 'd e' ]\n"]), unique=True)
FIELDS = st.dictionaries(
    st.sampled_from(["command", "args", "mode"]), st.text('a"\\é\n#', max_size=3) | st.lists(st.text("a'")), min_size=1
)
SINCE = st.sampled_from(["", "[since]\nnote = 1\n", "\n[since]\nnote = 1\n", "# note\n"])


@settings(max_examples=300)
@given(TOP, SERVERS, TABLES, st.booleans(), NEWLINES, FIELDS, FIELDS, SINCE)
def test_a_toml_table_comes_changes_and_goes_without_a_trace(
    top, servers, tables, ended, newline, first, second, since
):
    text = "".join([*top, servers, *tables])
    text = (text if ended else text.rstrip("\n")).replace("\n", newline)
    newline = newline if newline in text else "\n"
    others = tomllib.loads(text).get("servers", {})
    file = TomlFile(text, [])
    for fields in (first, second):
        file.set_table("servers", "lore", fields)
        assert tomllib.loads(file.text)["servers"] == others | {"lore": fields}

    since = since.replace("\n", newline) if file.text.endswith("\n") else ""
    file = TomlFile(file.text + since, [])
    file.set_table("servers", "lore", None)
    assert file.text in (text + since, text + newline + since if since else text)
    assert tomllib.loads(file.text).get("servers", {}) == others


@given(spliced(spelt({"a": [1, {}], "b": "//"}), st.sampled_from([*'"\\,[]{}/*\r\n\ufeff', "/*", "//", "[" * 2_000])))
def test_a_damaged_file_is_refused_or_edited_without_loss(text):
    try:
        edited = JsonText(text, comments=True)
    except ValueError:
        return
    if isinstance(before := edited.get(), dict):
        edited.set(("new",), 1)
        assert JsonText(edited.text, comments=True).get() == before | {"new": 1}


@pytest.mark.parametrize(
    "text", ["[" * 2_000, "{} /* never closed", "[,]", '{"a": { /* */ , }}'], ids=lambda its: its[:9]
)
def test_what_only_looks_like_json_with_comments_is_refused(text):
    with pytest.raises(ValueError, match=r"line 1|too deeply"):
        JsonText(text, comments=True)
