"""Saying why a memory matched, in words that a person can read."""

import functools
import re
from collections.abc import Iterator, Sequence

import regex

from lored.index.terms import is_unspaced, terms_of_word
from lored.model.memories import Memory, shorten

CLOSE_IN_MEANING = "is close in meaning"
TOO_WEAK = "but that was too weak a match"
OUTMATCHED = "but another memory matched much better"

_MOST_WORDS = 4
_WORD_CHARACTERS = 40
# A word, or several that make up a name, such as `127.0.0.1` or `src/tax.py`.
_NAME = re.compile(r"\w+(?:[-./\\]\w+)*")
# A part of such a name, or of one in camel case.
_PART = regex.compile(r"\p{Lu}?[\p{Ll}\p{M}\d]+|\p{Lu}+(?!\p{Ll})|[\p{L}\p{M}]+")
# The first release recorded index terms and scores: "shares 127, econnrefus and is 0.41 alike in meaning (merit 3.52)".
_SCORED = re.compile(
    r"(?:shares (?P<terms>\S+(?:, \S+)*))?(?: and )?(?P<meaning>is [-\d.]+ alike in meaning)? \(merit [\d.]+\)"
    r"(?P<missed>, and [\d.]+ was needed)?"
)


def shared_words(memory: Memory, terms: Sequence[str]) -> str:
    """Name the words that a memory has in common with some text, given their index terms, weightiest first.

    The words are spelled as the memory has them, so that a reason holds nothing that a purge of the memory would miss.
    """
    return _spell(tuple(terms), (memory.body, memory.title, *memory.details.cues, *memory.tags, memory.key))


# One prompt is matched several times over, with different thresholds.
@functools.lru_cache(maxsize=32)
def _spell(terms: tuple[str, ...], texts: tuple[str, ...]) -> str:
    spellings: dict[str, str] = {}
    wanted = set(terms[:_MOST_WORDS])
    for word, its_terms in _words_made_of(set(terms), texts):
        for term in its_terms:
            spellings.setdefault(term, word)
        if wanted <= spellings.keys():
            break
    # In a script without spaces, a term is a piece of the text as it was written.
    words = dict.fromkeys(term if is_unspaced(term) else spellings.get(term, "") for term in terms)
    quoted = [f"“{shorten(word, _WORD_CHARACTERS)}”" for word in words if word][:_MOST_WORDS]
    if len(quoted) < 2:
        return f"the word {quoted[0]}" if quoted else "some words"
    return f"the words {', '.join(quoted[:-1])} and {quoted[-1]}"


def _words_made_of(terms: set[str], texts: Sequence[str]) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Yield each word that these terms stand for, with its terms. Failing a whole name, its parts may do."""
    for text in texts:
        for name in _NAME.findall(text):
            its_terms = terms_of_word(name)
            if terms.isdisjoint(its_terms):
                continue
            # A name's last term is all of its parts joined.
            for word in [name] if its_terms[-1] in terms else _PART.findall(name):
                if (its_terms := terms_of_word(word)) and its_terms[-1] in terms:
                    yield word, its_terms


def without_scores(reason: str, memory: Memory | None) -> str:
    """Reword a reason that was recorded with index terms and scores. Any other reason is returned as it is."""

    def reword(match: re.Match[str]) -> str:
        parts = []
        if match["terms"]:
            parts.append(f"shares {shared_words(memory, match['terms'].split(', ')) if memory else 'some words'}")
        if match["meaning"]:
            parts.append(CLOSE_IN_MEANING)
        return ", and ".join(parts) + (f", {TOO_WEAK}" if match["missed"] else "")

    return _SCORED.sub(reword, reason)
