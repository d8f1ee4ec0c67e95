"""Resolving the names that sources use to entities, following aliases and merges."""

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from lored.model.graph.claims import ALIAS, IS, PAGE_RANK, QUARANTINE_BELOW, SAME_AS, Evidence, Ref
from lored.model.graph.schema import CONCEPT, Schema


class Claims(Protocol):
    """The claims that one caller may see."""

    def naming(self, name: str) -> Sequence[Evidence]:
        """Return the `is`, `alias` and `same_as` claims that have this slug at either end."""

    def about(self, name: str, predicate: str | None = None) -> Sequence[Evidence]:
        """Return the relations and properties that have this slug at either end."""

    def forget(self) -> None:
        """Drop any cached results."""


class Key(NamedTuple):
    type: str
    slug: str


class Identity(NamedTuple):
    """An entity after merging. `key` is its canonical key."""

    key: Key
    # The keys that were merged into this entity, its own included.
    members: frozenset[Key]
    # The `is` claims that declare the entity, best first. An entity that is only linked to has none.
    declarations: tuple[Evidence, ...]
    aliases: tuple[Evidence, ...]

    @property
    def slugs(self) -> list[str]:
        return sorted({member.slug for member in self.members} | {alias.claim.other for alias in self.aliases})


def unretracted(evidence: Iterable[Evidence]) -> list[Evidence]:
    """Return the assertions about one statement that no retraction of a higher rank or a later clock undoes."""
    assertions: list[Evidence] = []
    for item in sorted(evidence, key=lambda item: item.order):
        if item.claim.action == "retract":
            assertions = [earlier for earlier in assertions if item.claim.start not in (None, earlier.claim.start)]
        elif item.claim.action == "assert":
            assertions.append(item)
    return assertions


def credible(evidence: Iterable[Evidence]) -> list[Evidence]:
    """Return the unretracted assertions that are confident enough to be served."""
    return [item for item in unretracted(evidence) if item.claim.confidence >= QUARANTINE_BELOW]


def _key(ref: Ref) -> Key:
    return Key(ref.type or CONCEPT, ref.slug)


class Entities:
    """Resolves names to entities. It caches its results, so make a new one for each query."""

    def __init__(self, claims: Claims, schema: Schema) -> None:
        self._schema = schema
        self._naming_claims = functools.cache(lambda name: list(dict.fromkeys(claims.naming(name))))
        self._identities: dict[Key, Identity] = {}
        self._by_subject: dict[str, dict[tuple[str, Key], list[Evidence]]] = {}
        self._keys_by_name: dict[str, list[Key]] = {}

    def identity(self, key: Key) -> Identity:
        if key in self._identities:
            return self._identities[key]
        members, absorbed = set(), set()
        stack = [key]
        while stack:
            if (member := stack.pop()) not in members:
                members.add(member)
                for source, target in self._merges(member):
                    absorbed.add(source)
                    stack += [source, target]
        declared = {member: self._declarations(member) for member in members}
        # The canonical key is one that was not merged into another. In a cycle of merges, any member will do.
        main = min(members, key=lambda member: (member in absorbed, not declared[member], member))
        ordered = [main, *sorted(members - {main})]
        declarations = tuple(item for member in ordered for item in declared[member])
        aliases = tuple(alias for member in ordered for alias in self._aliases(member))
        self._identities |= dict.fromkeys(members, Identity(main, frozenset(members), declarations, aliases))
        return self._identities[key]

    def declared_with_name(self, name: str) -> list[Key]:
        """Return the declared entities that have this slug, and then those that have it as an alias."""
        if name not in self._keys_by_name:
            subjects = {
                _key(item.claim.subject) for item in self._naming_claims(name) if item.claim.predicate != SAME_AS
            }
            keys = [
                self.identity(key).key
                for key in sorted(subjects, key=lambda key: (key.slug != name, key))
                if key.slug == name or any(alias.claim.other == name for alias in self._aliases(key))
            ]
            self._keys_by_name[name] = [key for key in dict.fromkeys(keys) if self.identity(key).declarations]
        return self._keys_by_name[name]

    def resolve(self, ref: Ref, allowed: tuple[str, ...], *, implying: bool) -> Key | None:
        """Return the entity that a reference means, preferring the `allowed` types.

        With `implying`, a name that nothing declares becomes an entity too.
        """
        candidates = self.declared_with_name(ref.slug)
        if ref.type:
            own = self.identity(_key(ref))
            if own.declarations:
                return own.key
            return next((key for key in candidates if key.type == ref.type), own.key if implying else None)
        if candidates:
            return min(
                candidates, key=lambda key: (key.type not in allowed, not self._schema.allows(key.type, allowed))
            )
        hinted = [type_ for type_ in allowed if len(allowed) == 1 or type_ in ref.slug.split("-")]
        return self.identity(Key(hinted[0] if hinted else CONCEPT, ref.slug)).key if implying else None

    def _claims_of(self, key: Key, predicate: str) -> list[Evidence]:
        if key.slug not in self._by_subject:
            own = self._by_subject[key.slug] = {}
            for item in self._naming_claims(key.slug):
                own.setdefault((item.claim.predicate, _key(item.claim.subject)), []).append(item)
        return self._by_subject[key.slug].get((predicate, key), [])

    def _declarations(self, key: Key) -> list[Evidence]:
        """Return a key's `is` claims. Those from pages come first, as a page names an entity better than an agent."""
        declarations = credible(self._claims_of(key, IS))
        return sorted(
            declarations, key=lambda item: (item.rank != PAGE_RANK, -item.rank, item.order, item.claim.subject.name)
        )

    def _aliases(self, key: Key) -> list[Evidence]:
        own = self._claims_of(key, ALIAS)
        names = sorted({item.claim.other for item in own})
        return [alias for name in names for alias in credible(item for item in own if item.claim.other == name)]

    def _merges(self, key: Key) -> list[tuple[Key, Key]]:
        """Return the merges that involve `key`, each as (absorbed key, absorbing key).

        An alias that is the name of another entity of the same type implies a merge, unless a later claim overrides it.
        """
        explicit: dict[frozenset[Key], list[Evidence]] = {}
        implied = [(Key(key.type, alias.claim.other), key, alias.clock) for alias in self._aliases(key)]
        for item in self._naming_claims(key.slug):
            claim = item.claim
            subject = _key(claim.subject)
            if claim.object and key in (pair := frozenset({subject, _key(claim.object)})):
                explicit.setdefault(pair, []).append(item)
            elif claim.predicate == ALIAS and Key(subject.type, claim.other) == key and item in self._aliases(subject):
                implied.append((key, subject, item.clock))
        merges = [
            (source, target)
            for source, target, clock in implied
            if all(item.clock < clock for item in explicit.get(frozenset({source, target}), ()))
            and self._declarations(source)
        ]
        for evidence in explicit.values():
            if (assertions := credible(evidence)) and (latest := assertions[-1].claim).object:
                merges.append((_key(latest.subject), _key(latest.object)))
        return [(source, target) for source, target in merges if source != target]
