"""Turning text into the terms that are indexed and searched for.

A word is lower-cased, stripped of accents and stemmed. An identifier or a path yields its words and also their
concatenation, so `retryQueue`, `retry_queue` and `retry-queue` all match each other best. Scripts that are written
without spaces yield overlapping pairs of characters.
"""

import functools
import itertools
import re
import unicodedata
from collections.abc import Iterator

import regex
import tantivy

from lored.model.unicode import normalise_unicode

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}ー]"
_LETTER = rf"[[\p{{L}}\p{{M}}\p{{N}}]--{_UNSPACED}]"
_RUN = regex.compile(
    rf"({_UNSPACED}++)|{_LETTER}++(?:(?:[-_./\\]++|::){_LETTER}++)*+(?:(?<=\p{{L}})(?:\+\+|#)(?!{_LETTER}))?", regex.V1
)
# What `_RUN` matches in ASCII text. The standard library's engine finds it several times faster.
_ASCII_RUN = re.compile(r"[^\W_]++(?:(?:[-_./\\]++|::)[^\W_]++)*+(?:(?<=[A-Za-z])(?:\+\+|#)(?![^\W_]))?", re.ASCII)
_AROUND_A_WORD = '.,:;!?()[]"`'
_PATH_SEPARATOR = re.compile(r"[/\\]+")
_NAME_SEPARATOR = re.compile(r"[.:]+")
_WORD_SEPARATOR = re.compile(r"[-_.:]+")
# `HTTPServer` splits before `Server`; `URLs` stays whole.
_CASE_CHANGE = regex.compile(
    r"(?<=[\p{Ll}\d])(?=\p{Lu}\p{L})|(?<=\p{Ll})(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll}{2})", regex.V1
)
_ACCENT = regex.compile(r"(?<=[\p{Latin}\p{Greek}])\p{Mn}+")
_CONTRACTION = regex.compile(r"(?<=\p{L})['’](?:s|t|re|ve|ll|d|m)\b|[\u200c\u200d\ufe0f]", regex.IGNORECASE)
_STEMMER = tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.raw()).filter(tantivy.Filter.stemmer("english")).build()
# Irregular forms, which a stemmer misses, each after its base. Ambiguous ones, such as "left" and "saw", are left out.
_FORMS = """
become became, begin began begun, break broke broken, bring brought, build built, buy bought,
catch caught, child children, choose chose chosen, come came, draw drew drawn, drink drank, drive drove driven,
eat ate eaten, fall fell fallen, feel felt, fight fought, find found, fly flew flown, forget forgot forgotten,
freeze froze frozen, get got gotten, give gave given, go went gone goes, grow grew grown, hang hung, hear heard,
hide hid hidden, hold held, keep kept, know knew known, learn learnt, lose lost, make made, mean meant,
meet met, overwrite overwrote overwritten, pay paid, rebuild rebuilt, rewrite rewrote rewritten, ride rode,
run ran, say said, see seen, sell sold, send sent, show shown, sing sang sung, sleep slept, speak spoke spoken,
spend spent, stand stood, steal stole stolen, stick stuck, swim swam, take took taken, teach taught, tell told,
think thought, throw threw thrown, understand understood, wake woke, wear wore worn, woman women,
write wrote written
"""
_IRREGULAR = {form: base for base, *forms in map(str.split, _FORMS.split(",")) for form in forms}

_LONGEST_TERM = 64
# Longer runs without a space are rarely seen twice, and would fill the cache.
_LONGEST_CACHED = 40
_MOST_CACHED = 30_000


class _TermsByChunk(dict[str, tuple[str, ...]]):
    """A cache of `_chunk_terms`. It is a plain dictionary, so that looking up a known chunk runs no Python code."""

    def __missing__(self, chunk: str) -> tuple[str, ...]:
        terms = _chunk_terms(chunk)
        if len(chunk) <= _LONGEST_CACHED:
            if len(self) >= _MOST_CACHED:
                self.clear()
            self[chunk] = terms
        return terms


_TERMS = _TermsByChunk()


def terms_of(text: str) -> list[str]:
    """Every term of a text, with repeats."""
    return list(itertools.chain.from_iterable(map(_TERMS.__getitem__, text.split())))


def terms_of_word(word: str) -> tuple[str, ...]:
    """The terms of a text that has no spaces."""
    return _TERMS[word]


def query_terms(text: str) -> list[str]:
    """The distinct terms to search for. In scripts without spaces, a character that is in a pair is left out."""
    terms = dict.fromkeys(terms_of(text))
    if text.isascii():
        return list(terms)
    paired = {character for term in terms if len(term) == 2 and is_unspaced(term) for character in term}
    return [term for term in terms if term not in paired]


def is_unspaced(term: str) -> bool:
    """Whether a term is in a script that is written without spaces, such as Chinese."""
    return not term.isascii() and (run := _RUN.match(term)) is not None and run[1] is not None


def fold(text: str) -> str:
    """A text in the normalised, caseless form in which substrings and tags are compared."""
    return normalise_unicode("NFC", text).casefold()


def _chunk_terms(chunk: str) -> tuple[str, ...]:
    word = chunk.strip(_AROUND_A_WORD)
    if word.isascii() and (word.isdigit() or (word.isalpha() and (word.islower() or word.istitle()))):
        return (_stem(word),)
    if "'" in chunk or not chunk.isascii():
        chunk = _CONTRACTION.sub("", normalise_unicode("NFKC", chunk))
    terms: list[str] = []
    if chunk.isascii():
        # A run that has other marks around it, as in `retry(queue)`, is cached as a chunk of its own.
        for ascii_run in _ASCII_RUN.findall(chunk):
            terms += _identifier_terms(chunk) if ascii_run == chunk else _TERMS[ascii_run]
    else:
        for run in _RUN.finditer(chunk):
            terms += _unspaced_terms(run[0]) if run[1] else _identifier_terms(run[0])
    return tuple(terms)


def _unspaced_terms(run: str) -> Iterator[str]:
    yield from run
    yield from (run[start : start + 2] for start in range(len(run) - 1))


def _identifier_terms(run: str) -> Iterator[str]:
    segments = []
    for segment in _PATH_SEPARATOR.split(run):
        pieces = [piece for piece in _WORD_SEPARATOR.split(segment) if piece]
        for piece in pieces:
            words = [piece] if piece.islower() else _CASE_CHANGE.split(piece)
            yield from map(_stem, words)
            if len(words) > 1:
                yield _stem(piece)
        # `jobs.retry_queue` must still match `retryQueue`.
        names = [name for name in _NAME_SEPARATOR.split(segment) if name] if len(pieces) > 2 else []
        if len(names) > 1:
            yield from (_stem(joined) for name in names if (joined := _WORD_SEPARATOR.sub("", name)) not in ("", name))
        if len(pieces) > 1:
            yield _stem("".join(pieces))
        if pieces:
            segments.append("".join(pieces))
    if len(segments) > 1:
        yield _stem("".join(segments))


@functools.lru_cache(maxsize=10_000)
def _stem(word: str) -> str:
    word = word.casefold()
    if not word.isascii():
        word = unicodedata.normalize("NFC", _ACCENT.sub("", unicodedata.normalize("NFD", word)))
    return _STEMMER.analyze(_IRREGULAR.get(word, word)[:_LONGEST_TERM])[0]
