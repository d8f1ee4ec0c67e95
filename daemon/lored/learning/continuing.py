"""Whether a new session goes on with the work of an earlier one, going by its branch or by its prompt's words."""

import posixpath
import re
from collections import Counter
from collections.abc import Sequence

from lored.index.terms import query_terms
from lored.learning.handoffs import line_of
from lored.learning.intents import looks_back, says_to_carry_on, subject_of, without_preamble
from lored.model.caller import Place
from lored.recall.file_names import is_distinctive
from lored.recall.words import GRAMMAR, informativeness
from lored.system.repositories import checkout_at

# Branches on which unrelated pieces of work follow each other.
TRUNKS = ("main", "master", "trunk", "develop", "development", "dev", "staging", "production")
_PROMPT_CHARACTERS = 1_000
# A prompt continues a hand-off that has this many of its distinctive words, if they are this share of all of them.
_LEAST_WORDS = 2
_LEAST_SHARE = 0.4
# A word that more hand-offs than this have is the project's everyday vocabulary, or a launcher's.
_MOST_HANDOFFS_WITH_A_WORD = 2
_POINTED_AT = re.compile(r"(?i)\b(?:that|those|the same) ([^\W\d_]{3,})(?=[.,;!?]|\s*\Z| (?:to|in|for|too|again)\b)")
_FILE_NAME = re.compile(r"(?<![\w.@\[\]/-])[\w.@\[\]/-]+\.\w+")


def is_feature_branch(place: Place) -> bool:
    if not place.branch or place.branch in TRUNKS:
        return False
    try:
        checkout = checkout_at(place.root) if place.root else None
        return not (checkout and place.branch in checkout.default_branches)
    except PermissionError:
        return False


def continued_among(prompt: str, texts: Sequence[str], most: int) -> int | None:
    """The index of the hand-off that a prompt continues, if any. `texts` are newest first, and only `most` qualify."""
    prompt = without_preamble(prompt)[:_PROMPT_CHARACTERS]
    terms_of_texts = [set(query_terms(text)) for text in texts]
    counts = Counter(term for terms in terms_of_texts for term in terms)
    distinctive = {term for term in query_terms(prompt) if informativeness(term) >= 1}
    rare = {term for term in distinctive if counts[term] <= _MOST_HANDOFFS_WITH_A_WORD}
    # "Validate that field" points at something that the session itself has not seen.
    pointed_at = set(query_terms(" ".join(_POINTED_AT.findall(prompt)))) - GRAMMAR
    # After "continue" or "finish", one word of the work is enough.
    subject = subject_of(prompt)
    carried_on = subject if says_to_carry_on(prompt) else set()
    named_files = {name.lstrip("@") for name in _FILE_NAME.findall(prompt)}
    for number, terms in enumerate(terms_of_texts[:most]):
        shares_words = len(rare & terms) >= max(_LEAST_WORDS, _LEAST_SHARE * len(distinctive))
        points_at_it = number == 0 and (pointed_at & terms or named_files & _changed_files(texts[0]))
        if shares_words or points_at_it or carried_on & terms:
            return number
    # A prompt that goes on, and does not say with what, means the latest work.
    return 0 if looks_back(prompt) or (says_to_carry_on(prompt) and not subject) else None


def _changed_files(text: str) -> set[str]:
    """The paths that a hand-off lists, and those of their names that say more than `index.ts` does."""
    paths = _FILE_NAME.findall(line_of(text, "Changed"))
    return {name for path in paths for name in (path, posixpath.basename(path)) if "/" in name or is_distinctive(name)}
