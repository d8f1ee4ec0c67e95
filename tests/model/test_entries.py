import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lored.model.entries import DamagedLine, from_line, next_clock, to_line
from lored.model.memories import derive_key, derive_title, record_id
from tests.support.entries import NOON, entry

LINE = to_line(entry(1, {"text": "Staging listens on 5433"}))


@given(st.text())
def test_any_text_makes_one_line_and_comes_back(text):
    written = entry(1, {"text": text})
    assert to_line(written).count(b"\n") == 1
    assert from_line(to_line(written)) == written


@given(st.integers(0, len(LINE) - 2), st.integers(1, 255))
def test_a_changed_byte_is_noticed(position, flip):
    damaged = bytearray(LINE)
    damaged[position] ^= flip
    with pytest.raises(DamagedLine):
        from_line(bytes(damaged))


@given(st.integers(0, len(LINE) - 2))
def test_a_line_cut_anywhere_is_noticed(length):
    with pytest.raises(DamagedLine):
        from_line(LINE[:length])


def test_a_bom_or_a_carriage_return_is_no_damage():
    assert from_line(b"\xef\xbb\xbf" + LINE.replace(b"\n", b"\r\n")) == from_line(LINE)


def test_a_later_format_is_known_by_its_envelope_alone():
    head = b'{"v":2,"id":"%032d","clock":1,"record":"%020d","time":{"new":"shape"}' % (1, 2)
    assert from_line(b'%b,"sum":"%08x"}' % (head, zlib.crc32(head))).missing_features == ["format 2"]


def test_the_clock_passes_what_it_builds_on_whatever_the_date():
    now = next_clock(NOON, 0)
    assert now == int(NOON.timestamp()) * 10**6
    assert next_clock(NOON, now + 10**12) == now + 10**12 + 1


def test_ids_derive_from_the_parts_and_not_from_their_concatenation():
    assert record_id("me", "global", "migr") == "3102195c44aa690a1518"
    assert record_id("a", "global", "b") != record_id("", "aglobal", "b")


def test_a_derived_key_is_the_same_for_one_text_and_differs_for_texts_that_start_alike():
    start = "When the deploy fails on staging, "
    assert derive_key(start + "retry") == derive_key(start + " retry\n")
    assert derive_key(start + "retry") != derive_key(start + "roll back")
    assert derive_key(start).startswith("when-the-deploy-fails-on-")
    assert derive_key("🎉") != derive_key("🚀")


@pytest.mark.parametrize(
    ("text", "title"),
    [
        ("# Deploys\n\nUse the script.", "Deploys"),
        ("---\n```sh\nmake  check\n```", "make check"),
        ("- one\n- two", "one"),
    ],
)
def test_a_title_is_the_first_line_that_says_something(text, title):
    assert derive_title(text) == title
