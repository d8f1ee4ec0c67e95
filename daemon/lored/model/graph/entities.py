"""Who is who: from the names that sources use to entities, through aliases and merges."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from lored.model.graph.claims import ALIAS, DOUBTFUL, IS, PAGE, SAME_AS, Evidence, Ref
from lored.model.graph.schema import CONCEPT, Schema


class Claims(Protocol):
    """The claims that one asker may see."""

    def naming(self, name: str) -> Sequence[Evidence]:
        """Those that say who is who, with this slug at either end."""

    def about(self, name: str, predicate: str | None = None) -> Sequence[Evidence]:
        """The others, with this slug at either end."""

    def forget(self) -> None:
        """Drop what is remembered of earlier answers."""


class Key(NamedTuple):
    type: str
    slug: str


class Identity(NamedTuple):
    key: Key
    # The keys that are this entity, its own included.
    members: frozenset[Key]
    # What declares it, best first. Nothing does for one that is only linked to.
    declarations: tuple[Evidence, ...]
    aliases: tuple[Evidence, ...]

    @property
    def slugs(self) -> list[str]:
        return sorted({member.slug for member in self.members} | {alias.claim.other for alias in self.aliases})


def standing(evidence: Iterable[Evidence]) -> list[Evidence]:
    """Of the claims about one statement, the assertions that no later retraction undoes. Only what is told is later."""
    ordered = sorted(evidence, key=lambda its: its.order)
    kept: list[Evidence] = []
    for its in ordered:
        if its.claim.action == "retract":
            kept = [earlier for earlier in kept if its.claim.start not in (None, earlier.claim.start)]
        elif its.claim.action == "assert":
            kept.append(its)
    return kept


def _believed(evidence: Iterable[Evidence]) -> list[Evidence]:
    return [its for its in standing(evidence) if its.claim.confidence >= DOUBTFUL]


def _key(ref: Ref) -> Key:
    return Key(ref.type or CONCEPT, ref.slug)


class Entities:
    """Remembers its answers, so one serves one question."""

    def __init__(self, claims: Claims, schema: Schema) -> None:
        self._claims = claims
        self._schema = schema
        self._naming: dict[str, Sequence[Evidence]] = {}
        self._identities: dict[Key, Identity] = {}
        self._owned: dict[str, dict[tuple[str, Key], list[Evidence]]] = {}
        self._answering: dict[str, list[Key]] = {}

    def identity(self, key: Key) -> Identity:
        if key not in self._identities:
            members, waiting, absorbed = set(), [key], set()
            while waiting:
                if (member := waiting.pop()) not in members:
                    members.add(member)
                    for lesser, greater in self._merges(member):
                        absorbed.add(lesser)
                        waiting += [lesser, greater]
            declared = {member: self._declarations(member) for member in members}
            # In a circle of merges every one is absorbed.
            first = min(members, key=lambda its: (its in absorbed, not declared[its], its))
            others = sorted(members - {first})
            declarations = tuple(its for member in (first, *others) for its in declared[member])
            aliases = tuple(alias for member in (first, *others) for alias in self._aliases(member))
            self._identities |= dict.fromkeys(members, Identity(first, frozenset(members), declarations, aliases))
        return self._identities[key]

    def answering_to(self, name: str) -> list[Key]:
        """The declared entities that have this slug, and then those that have it as an alias."""
        if name not in self._answering:
            subjects = {_key(its.claim.subject) for its in self._named(name) if its.claim.predicate != SAME_AS}
            keys = [
                self.identity(key).key
                for key in sorted(subjects, key=lambda key: (key.slug != name, key))
                if key.slug == name or any(alias.claim.other == name for alias in self._aliases(key))
            ]
            self._answering[name] = [key for key in dict.fromkeys(keys) if self.identity(key).declarations]
        return self._answering[name]

    def resolve(self, ref: Ref, allowed: tuple[str, ...], *, implying: bool) -> Key | None:
        """The entity that a source means. With `implying`, a name that nothing declares is an entity too."""
        candidates = self.answering_to(ref.slug)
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

    def _named(self, name: str) -> Sequence[Evidence]:
        if name not in self._naming:
            self._naming[name] = list(dict.fromkeys(self._claims.naming(name)))
        return self._naming[name]

    def _own(self, key: Key, predicate: str) -> list[Evidence]:
        if key.slug not in self._owned:
            own = self._owned[key.slug] = {}
            for its in self._named(key.slug):
                own.setdefault((its.claim.predicate, _key(its.claim.subject)), []).append(its)
        return self._owned[key.slug].get((predicate, key), [])

    def _declarations(self, key: Key) -> list[Evidence]:
        """A page names an entity better than an agent that merely mentions it."""
        believed = _believed(self._own(key, IS))
        return sorted(believed, key=lambda its: (its.rank != PAGE, -its.rank, its.order, its.claim.subject.name))

    def _aliases(self, key: Key) -> list[Evidence]:
        own = self._own(key, ALIAS)
        names = sorted({its.claim.other for its in own})
        return [alias for name in names for alias in _believed(its for its in own if its.claim.other == name)]

    def _merges(self, key: Key) -> list[tuple[Key, Key]]:
        """Each as the key that is absorbed, and the one that absorbs it.

        An entity also absorbs one of its own type whose name it has as an alias, unless that was undone since.
        """
        told: dict[frozenset[Key], list[Evidence]] = {}
        implied = [(Key(key.type, alias.claim.other), key, alias.clock) for alias in self._aliases(key)]
        for its in self._named(key.slug):
            subject, object_ = _key(its.claim.subject), its.claim.object
            if object_ and key in (pair := frozenset({subject, _key(object_)})):
                told.setdefault(pair, []).append(its)
            elif its.claim.predicate == ALIAS and Key(subject.type, its.claim.other) == key:
                implied += [(key, subject, its.clock)] * (its in self._aliases(subject))
        merges = [
            (lesser, greater)
            for lesser, greater, clock in implied
            if all(its.clock < clock for its in told.get(frozenset({lesser, greater}), ()))
            and self._declarations(lesser)
        ]
        for evidence in told.values():
            if (believed := _believed(evidence)) and (claim := believed[-1].claim).object:
                merges.append((_key(claim.subject), _key(claim.object)))
        return [(lesser, greater) for lesser, greater in merges if lesser != greater]
