"""Finding memories by the start of a word, so that "elastic" finds "elasticsearch"."""

import re

from lored.index.index import Index
from lored.index.rows import Row
from lored.index.selection import Selection
from lored.index.terms import fold, terms_of
from lored.index.upsert import searchable_text
from lored.recall.search import TermWeights, filters_for, search

# A longer query is a sentence, whose words are meant as they are written.
_MOST_TERMS = 3
_WORD = re.compile(r"[^\W_]{3,}")
# A word that some memory has as it stands is completed only from this length on, or "log" would find every "login".
# One with a digit is then never completed, since "ticket12" is not the start of "ticket128" to anyone.
_LETTERS_IF_WHOLE = 6
_MOST_COMPLETIONS = 12
# A stem is seldom shorter than its word by more letters than this.
_LONGEST_ENDING = 5
_SHORTEST_STEM = 3
# The factor for the score of a memory that was found only by the start of a word.
_PARTIAL_MATCH = 0.6


def with_word_starts(
    index: Index, selection: Selection, query: str, terms: list[str], weighed: TermWeights, rows: list[Row], limit: int
) -> list[Row]:
    """Add to `rows` the memories with a word that starts with one of a short query's. It counts as that word."""
    if len(terms) > _MOST_TERMS:
        return rows
    by_number = {row.n: row for row in rows}
    for term, word in _words_to_complete(query, terms, weighed).items():
        completions = dict.fromkeys(_completions(index, selection, term), 1.0)
        for found in search(index, selection, completions, limit, exact=True):
            row = by_number.get(found.n) or found._replace(weight=found.weight * _PARTIAL_MATCH)
            # The index has only stems, and "parse" is not the start of "parsley" although its stem is.
            if term not in row.terms.split() and word in fold(searchable_text(row.memory())):
                by_number[row.n] = row._replace(terms=f"{row.terms} {term}")
    return list(by_number.values())


def _words_to_complete(query: str, terms: list[str], weighed: TermWeights) -> dict[str, str]:
    """The query's words that may be the start of longer ones, each by its term."""
    words = {}
    for word in _WORD.findall(fold(query)):
        is_long_word = word.isalpha() and len(word) >= _LETTERS_IF_WHOLE
        for term in terms_of(word):
            if term in terms and (is_long_word or term not in weighed.weights):
                words[term] = word
    return words


def _completions(index: Index, selection: Selection, term: str) -> list[str]:
    """The indexed terms of the words that may start with a term."""
    longer = index.text.terms_starting(term, filters_for(index.rows, selection), _MOST_COMPLETIONS)
    # Half a word can be longer than the stem of the whole: "migratio" is looked for under "migrat".
    shorter = [term[:length] for length in range(max(len(term) - _LONGEST_ENDING, _SHORTEST_STEM), len(term))]
    return [other for other in (*longer, *shorter) if other != term and index.text.rough_frequency(other)]
