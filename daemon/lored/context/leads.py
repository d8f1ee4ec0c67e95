"""Leads: memories that match a session's task too weakly to be told, and wait for a second sign.

That sign is a file that the agent opens, whose path has one of the memory's distinctive words. A lesson on refunds is a
weak match for "a customer was paid back twice", and a good one once the agent reads `payments/refunds.py`.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from lored.index.index import Index
from lored.index.selection import Selection
from lored.recall.file_names import distinctive_terms
from lored.recall.injection import Candidate
from lored.recall.reasons import shared_words
from lored.recall.relevance import ASKED_FOR_THRESHOLD, TextMatches, relevant_memories

_MOST_LEADS = 6


class Lead(NamedTuple):
    id: str
    terms: frozenset[str]


def leads_for(index: Index, selection: Selection, task: TextMatches) -> list[Lead]:
    matches = relevant_memories(index, selection, task, _MOST_LEADS, threshold=ASKED_FOR_THRESHOLD, with_reasons=False)
    # A memory with paths has said which files it is for.
    return [Lead(match.memory.id, match.terms) for match in matches if not match.memory.paths]


def confirmed_leads(
    index: Index, selection: Selection, leads: Sequence[Lead], files: Sequence[str]
) -> Iterator[Candidate]:
    """The leads that share a word with the name of one of these files, or with that of its folder."""
    words = {term for file in files for term in distinctive_terms("/".join(file.split("/")[-2:]))}
    for lead in leads:
        if shared := sorted(lead.terms & words):
            # The memory is read again, since it may have been changed or purged meanwhile.
            for row in index.rows.select(replace(selection, id_prefix=lead.id)):
                if row.id == lead.id:
                    memory = row.memory()
                    why = f"may bear on the task, and shares {shared_words(memory, shared)} with the file's path"
                    yield Candidate(memory, row.terms_without_cues(), why)
