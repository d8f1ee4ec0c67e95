"""A claim: one statement from one source. Documents, models, agents and people all make them."""

import functools
import re
import unicodedata
from datetime import date, datetime
from typing import Annotated, Literal

from msgspec import Meta, Struct

from lored.model.entries import derive_id
from lored.model.lineage import WrittenIn
from lored.model.scopes import GLOBAL
from lored.model.stores import DEVICE, PERSONAL
from lored.model.unicode import normalise_unicode

# The types of journal entry that hold claims.
CLAIM = "claim"
EXTRACTION = "extraction"

# The predicates that declare, rename and merge entities. Any other predicate is a relation if its claim has an object,
# and otherwise a property.
IS = "is"
ALIAS = "alias"
SAME_AS = "same_as"
# The relation that a plain link in a page gives. It is a fact only if the link leads to an entity.
MENTIONS = "mentions"
# The relation from a decision to an entity that it affects.
GOVERNS = "governs"
# The relations by which a later document or decision replaces an earlier one, wholly or in part.
SUPERSEDES, PARTLY_SUPERSEDES, AMENDS = SUCCESSIONS = "supersedes", "partly_supersedes", "amends"
# A note for the inbox that is not about any single fact.
SUGGESTION = "suggestion"

# A claim's rank, by its origin: extracted by a model, read from a page's markup, or told directly by an agent or a
# person. When two claims disagree, the higher rank wins.
MODEL_RANK, PAGE_RANK, TOLD_RANK = range(3)

# Below the first confidence, a fact is flagged for review. Below the second, it is not served at all.
FLAG_BELOW = 0.8
QUARANTINE_BELOW = 0.5
_SLUG_CHARACTERS = 60
_ASCII_WORD = re.compile(r"[a-z0-9]+")

Action = Literal["assert", "end", "retract", "flag", "review"]


@functools.lru_cache(maxsize=4096)
def slug(name: str) -> str:
    """Return the canonical form of a name, in which `Payments API`, `payments_api` and `payments-api` are the same."""
    folded = normalise_unicode("NFKC", name).casefold()
    if "#" in folded or "++" in folded:
        folded = re.sub(r"(?<=\w)#(?!\w)", "sharp", re.sub(r"(?<=\w)\+\+", "pp", folded))
    if folded.isascii():
        words = _ASCII_WORD.findall(folded)
    else:
        words = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in folded).split()
    joined = "-".join(words)
    if len(joined) > _SLUG_CHARACTERS or (name.strip() and not joined):
        return f"{joined[: _SLUG_CHARACTERS - 9]}-{derive_id(folded, digits=8)}".lstrip("-")
    return joined


@functools.lru_cache(maxsize=1024)
def snake_name(name: str) -> str:
    """Return the canonical snake_case form of the name of a type, a relation or a property."""
    return slug(re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name)).replace("-", "_")


class Ref(Struct, frozen=True, omit_defaults=True):
    """An entity as a source names it. A wikilink has no type."""

    name: str
    type: str | None = None
    # The path of the page that the name stands for, without its extension, if the source says which page it means.
    page: str | None = None
    # The folder that tells the entity from others of its name, or a part of that folder's path.
    folder: str | None = None

    @property
    def slug(self) -> str:
        return slug(self.name)


class Claim(Struct, frozen=True, kw_only=True, omit_defaults=True):
    action: Action = "assert"
    subject: Ref
    predicate: str
    object: Ref | None = None
    # For `is`, the title to show, if that is not the subject's name.
    value: str | None = None
    # For a property: the value is one of a list, and replaces no other value.
    many: bool = False
    # The claim is true during [start, end). A retraction with a start undoes only the assertions with that start.
    start: date | None = None
    end: date | None = None
    description: str | None = None
    # For `review`: when the fact is to be looked at again, if ever.
    review_by: date | None = None
    confidence: Annotated[float, Meta(ge=0, le=1)] = 1.0

    @property
    def other(self) -> str:
        """The slug of the claim's object or alias, or a digest of a property's value."""
        if self.object:
            return self.object.slug
        return slug(self.value or "") if self.predicate == ALIAS else f"={derive_id(self.value or '', digits=12)}"

    @property
    def fact_id(self) -> str:
        types = [ref.type or "" for ref in (self.subject, self.object) if ref]
        return derive_id("fact", self.subject.slug, self.predicate, self.other, str(self.start), *types, digits=20)


class ToldClaim(Struct, frozen=True, omit_defaults=True):
    """The body of a claim entry: a claim that an agent or a person made directly, and not in a document."""

    namespace: str
    scope: str
    claim: Claim
    # The claim repeats something that only the `device` store has, and so must stay in that store.
    local: bool = False
    # The source to cite for the claim, in place of whoever made it.
    source: str | None = None
    # Another tool's model extracted the claim from `source`, so it has a model's rank.
    extracted: bool = False

    @property
    def record(self) -> str:
        """All claims about one statement share a record, so that its clock orders an assertion and its retraction."""
        claim = self.claim
        return derive_id(CLAIM, self.namespace, self.scope, claim.subject.slug, claim.predicate, claim.other, digits=20)


class Site(Struct, frozen=True, omit_defaults=True):
    """Where a claim comes from, which decides who may see it."""

    namespace: str
    scope: str
    source: str
    store: str = PERSONAL
    written_in: WrittenIn | None = None

    @property
    def local(self) -> bool:
        """Whether the claim is on this device only."""
        return self.store == DEVICE


class Extraction(Struct, frozen=True, omit_defaults=True):
    """An extraction entry's body: the claims that a model found in a passage. They hold for any copy of the passage."""

    passage: str
    model: str
    claims: tuple[Claim, ...] = ()
    # Why the model's reply was unusable. Such a passage is sent to the model again only on request.
    error: str | None = None
    # Set if the passage is a turn of a session, which has no document to take its site from.
    site: Site | None = None

    @property
    def record(self) -> str:
        return extraction_record(self.passage)


def extraction_record(passage: str) -> str:
    return derive_id(EXTRACTION, passage, digits=20)


class Evidence(Struct, frozen=True):
    claim: Claim
    site: Site
    rank: int
    recorded: datetime
    # The journal entry's clock, for a claim that was told directly.
    clock: int = 0
    agent: str | None = None

    @property
    def order(self) -> tuple[int, int, str]:
        return self.rank, self.clock, self.site.source

    @property
    def fact_id(self) -> str:
        """The claim's id. Pages in two projects or folders may say the same of two things, so theirs has its place."""
        claim = self.claim
        folders = [ref.folder for ref in (claim.subject, claim.object) if ref and ref.folder]
        if not folders and (self.rank == TOLD_RANK or self.site.scope == GLOBAL):
            return claim.fact_id
        return derive_id(claim.fact_id, self.site.scope, *folders, digits=20)
