"""The names by which a text can refer to a file without being mistaken for another."""

import re

from lored.index.terms import terms_of
from lored.recall.words import EVERYDAY, GRAMMAR

# Names that conventions give to files and folders in project after project, beside the everyday words.
_CONVENTIONAL = frozenset(
    terms_of(
        "readme changelog license contributing agents claude makefile dockerfile pyproject cargo tsconfig gitignore "
        "env lock init mod conftest spec index util helper constant model view url route layout schema style client "
        "component docs cmd pkg internal core"
    )
)


def is_distinctive(path: str) -> bool:
    """Whether a path has a word of its own. `cart.py` and `llm/utils.py` have, unlike `src/index.ts`."""
    return bool(distinctive_terms(path))


def distinctive_terms(path: str) -> set[str]:
    without_ending = re.sub(r"(?<=[^/])\.\w+\Z", "", path)
    # Each word is taken alone, or `src/index` would yield the rare term `srcindex`.
    terms = {term for word in re.split(r"[\W_]+", without_ending) for term in terms_of(word)}
    return {term for term in terms - GRAMMAR - EVERYDAY - _CONVENTIONAL if len(term) > 1 and not term.isdigit()}


def names_for(file: str) -> list[str]:
    """A file's path from the root, and each end of that path, as far as they tell it from other files."""
    parts = file.split("/")
    ends = ["/".join(parts[start:]) for start in range(len(parts))]
    return [end for end in ends if is_distinctive(end) or (end == file and len(parts) > 1)]
