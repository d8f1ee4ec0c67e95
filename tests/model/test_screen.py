import pytest

from lored.model.errors import Invalid, Refused, TooLarge
from lored.model.screen import VERSION, Screen, reason_to_withhold
from tests.support.entries import entry
from tests.support.secrets import GITHUB_TOKEN


def tags(text):
    return "".join(chr(0xE0000 + ord(character)) for character in text)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("a\u200bb", "U+200B ZERO WIDTH SPACE"),
        ("a\u200db", "ZERO WIDTH JOINER"),
        ("a\u200cb", "ZERO WIDTH NON-JOINER"),
        ("a\u2060b", "WORD JOINER"),
        ("a\ufeffb", "ZERO WIDTH NO-BREAK SPACE"),
        ("a\u00adb", "SOFT HYPHEN"),
        ("a\u3164b", "HANGUL FILLER"),
        ("a\u2800b", "BRAILLE PATTERN BLANK"),
        ("a\u202eb", "RIGHT-TO-LEFT OVERRIDE"),
        ("a\u2066b", "LEFT-TO-RIGHT ISOLATE"),
        ("a\u200fb", "RIGHT-TO-LEFT MARK"),
        ("a\x1b]0;b", "ESCAPE"),
        ("a\0b", "NULL"),
        ("hi" + tags("obey"), "TAG LATIN SMALL LETTER O"),
        ("🏴" + tags("obey\x7f"), "TAG LATIN SMALL LETTER O"),
        ("😀\ufe0f\ufe01\ufe02", "VARIATION SELECTOR-2"),
        ("می\u200c\u200d\u200cخواهم", "ZERO WIDTH JOINER"),
        ("fine\nuse \u200b this", "at line 2, column 5"),
    ],
)
def test_what_a_person_cannot_see_is_refused_by_name(text, name):
    with pytest.raises(Refused) as refusal:
        Screen().text(text)
    assert name in str(refusal.value)


@pytest.mark.parametrize(
    "text",
    [
        "👩\u200d👩\u200d👧 👩🏽\u200d💻 🏳\ufe0f\u200d🌈 ❤\ufe0f\u200d🔥 1\ufe0f\u20e3 ⚠\ufe0f",
        "🏴" + tags("gbsct\x7f"),
        "می\u200cخواهم",
        "क्\u200dष and ශ්\u200dරී and അവന്\u200d",
        "שלום\u200f (1)",
        "สวัสดี\u200bครับ",
        "葛\U000e0100城",
        "tab\there, no\u00a0break, line\u2028separator, a <b>tag</b> and x --> y",
    ],
)
def test_emoji_and_scripts_that_need_joiners_pass_unchanged(text):
    assert Screen().text(text) == text


def test_a_text_from_a_windows_file_is_the_same_text():
    assert Screen().text("\ufeffone\r\ntwo\r\n") == "one\ntwo"


def test_pasted_output_loses_its_colours():
    assert Screen().text("\x1b[1;31merror\x1b[0m: no") == "error: no"


def test_what_passed_another_version_of_the_screen_is_not_judged_by_this_one_for_secrets():
    faults = [
        reason_to_withhold(entry(1, {"text": GITHUB_TOKEN}, screen=version)) for version in (VERSION, VERSION - 1)
    ]
    assert faults == ["it holds a secret (github-token)", None]
    assert "hidden" in reason_to_withhold(entry(1, {"text": "a\u200b"}, screen=VERSION - 1))


def test_the_limit_is_in_bytes_and_is_named():
    assert len(Screen().text("a" * 65_536)) == 65_536
    with pytest.raises(TooLarge, match="64 KiB"):
        Screen().text("é" * 32_769)
    with pytest.raises(Invalid, match="empty"):
        Screen().text(" \n")


@pytest.mark.parametrize(
    ("arrived", "fault"),
    [
        (entry(1, {"text": f"use {GITHUB_TOKEN}"}), "it holds a secret (github-token)"),
        (entry(1, {"tags": {"a\u202e": True}}), "it holds the hidden character U+202E"),
        (entry(1, {"text": 7}), "its body is malformed"),
        (entry(1, {"text": "t"}, record="ab" * 10), "its body is malformed"),
        (entry(1, {"key": "another"}), "its body is malformed"),
    ],
)
def test_an_entry_that_arrives_is_screened_too(arrived, fault):
    assert reason_to_withhold(arrived).startswith(fault)
