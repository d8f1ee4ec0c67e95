"""Which entities there are: telling apart those that share a name, and joining those that are aliases or merged."""

import functools
from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from lored.model.graph import homes
from lored.model.graph.claims import ALIAS, IS, PAGE_RANK, QUARANTINE_BELOW, SAME_AS, Evidence, Ref, Site
from lored.model.graph.schema import CONCEPT, PAGE, PERSON


class Role(NamedTuple):
    """An end of a relation at which a name stands."""

    predicate: str
    is_subject: bool
    project: str


class Claims(Protocol):
    """The claims that one caller may see."""

    def naming(self, name: str) -> Sequence[Evidence]:
        """Return the `is`, `alias` and `same_as` claims that have this slug at either end."""

    def about(self, name: str, predicate: str | None = None) -> Sequence[Evidence]:
        """Return the relations and properties that have this slug at either end."""

    def roles(self, name: str) -> Sequence[Role]:
        """Return the ends of relations at which this slug stands."""

    def spellings(self, name: str) -> Sequence[str]:
        """Return some of the ways in which claims write the name with this slug."""

    def project_of(self, site: Site) -> str:
        """Return a claim's project. It is "" for a global claim, and for any claim in the view of a single project."""

    def projects(self, name: str) -> set[str]:
        """Return the projects whose claims have this slug at either end."""

    def forget(self) -> None:
        """Drop any cached results."""


class Key(NamedTuple):
    type: str
    slug: str
    # The project or folder that sets the entity apart from others of its name. It is "" if there are no others.
    home: str = ""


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

    @property
    def pages(self) -> list[str]:
        """The paths of the pages that declare the entity."""
        return [page for item in self.declarations if item.rank == PAGE_RANK and (page := item.claim.subject.page)]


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


class Entities:
    """The entities in a set of claims. It caches its results, so make a new one for each query."""

    def __init__(self, claims: Claims) -> None:
        self._claims = claims
        self._naming_claims = functools.cache(lambda name: list(dict.fromkeys(claims.naming(name))))
        self._project_labels = functools.cache(lambda name: homes.short_labels(claims.projects(name), ""))
        self._folder_labels = functools.cache(self._label_folders)
        self._own_claims = functools.cache(self._group_by_subject)
        self._page_merges = functools.cache(self._find_page_merges)
        self._merging_claims = functools.cache(self._group_merging_claims)
        self._identities: dict[Key, Identity] = {}
        self._keys: dict[tuple[Ref, str], Key] = {}
        self._keys_by_name: dict[str, list[Key]] = {}

    def key_of(self, ref: Ref, site: Site) -> Key:
        """Return the key for a typed name, before any merging. A person is the same in every project and folder."""
        if (key := self._keys.get((ref, site.scope))) is None:
            key = self._keys[ref, site.scope] = self._work_out_key(ref, site)
        return key

    def _work_out_key(self, ref: Ref, site: Site) -> Key:
        type_ = ref.type or CONCEPT
        if type_ == PERSON:
            return Key(type_, ref.slug)
        project = self._project_label(ref.slug, site)
        folder = ref.folder and homes.label_for(ref.folder, self._folder_labels(type_, ref.slug, project))
        return Key(type_, ref.slug, "/".join(filter(None, [project, folder])))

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
            subjects = {self._subject_of(item) for item in self._naming_claims(name) if item.claim.predicate != SAME_AS}
            keys = [
                self.identity(key).key
                for key in sorted(subjects, key=lambda key: (key.slug != name, key))
                if key.slug == name or any(alias.claim.other == name for alias in self._aliases(key))
            ]
            self._keys_by_name[name] = [key for key in dict.fromkeys(keys) if self.identity(key).declarations]
        return self._keys_by_name[name]

    def _subject_of(self, item: Evidence) -> Key:
        return self.key_of(item.claim.subject, item.site)

    def _project_label(self, name: str, site: Site) -> str:
        project = self._claims.project_of(site)
        return project and self._project_labels(name).get(project, "")

    def _label_folders(self, type_: str, name: str, project: str) -> dict[str, str]:
        """Label the folders in which pages of one project declare this type and name, if there are several."""
        folders = {
            subject.folder
            for item in self._naming_claims(name)
            if item.rank == PAGE_RANK and item.claim.predicate == IS
            if (subject := item.claim.subject).folder and (subject.type, subject.slug) == (type_, name)
            if self._project_label(name, item.site) == project
        }
        return homes.short_labels(folders, name)

    def _group_by_subject(self, name: str) -> dict[tuple[str, Key], list[Evidence]]:
        """Return the naming claims whose subject has this slug, by their predicate and subject."""
        groups: dict[tuple[str, Key], list[Evidence]] = {}
        for item in self._naming_claims(name):
            if item.claim.subject.slug == name:
                groups.setdefault((item.claim.predicate, self._subject_of(item)), []).append(item)
        return groups

    def _declarations(self, key: Key) -> list[Evidence]:
        """Return a key's `is` claims. Those from pages come first, as a page names an entity better than an agent."""
        declarations = credible(self._own_claims(key.slug).get((IS, key), []))
        return sorted(
            declarations, key=lambda item: (item.rank != PAGE_RANK, -item.rank, item.order, item.claim.subject.name)
        )

    def _aliases(self, key: Key) -> list[Evidence]:
        own = self._own_claims(key.slug).get((ALIAS, key), [])
        names = sorted({item.claim.other for item in own})
        return [alias for name in names for alias in credible(item for item in own if item.claim.other == name)]

    def _merges(self, key: Key) -> list[tuple[Key, Key]]:
        """Return the merges that involve `key`, each as (absorbed key, absorbing key).

        An alias, or a page without a type, can imply a merge. A later claim about the pair overrides that.
        """
        explicit: dict[frozenset[Key], list[Evidence]] = {}
        aliases = list(self._aliases(key))
        for item in self._merging_claims(key.slug).get(key, ()):
            if item.claim.object:
                pair = frozenset({self._subject_of(item), self.key_of(item.claim.object, item.site)})
                explicit.setdefault(pair, []).append(item)
            elif item in self._aliases(self._subject_of(item)):
                aliases.append(item)
        implied = [
            (absorbed, self._subject_of(item), item.clock) for item in aliases if (absorbed := self._absorbed_by(item))
        ]
        implied += [(*pair, 0) for pair in self._page_merges(key.slug) if key in pair]
        merges = [
            (source, target)
            for source, target, clock in implied
            if all(item.clock < clock for item in explicit.get(frozenset({source, target}), ()))
        ]
        for evidence in explicit.values():
            if (assertions := credible(evidence)) and (latest := assertions[-1]).claim.object:
                merges.append((self._subject_of(latest), self.key_of(latest.claim.object, latest.site)))
        return [(source, target) for source, target in merges if source != target]

    def _group_merging_claims(self, name: str) -> dict[Key, list[Evidence]]:
        """Return a slug's `same_as` claims by each of their ends, and its aliases by the entity that they absorb."""
        groups: dict[Key, list[Evidence]] = {}
        for item in self._naming_claims(name):
            if item.claim.object:
                for key in {self._subject_of(item), self.key_of(item.claim.object, item.site)}:
                    groups.setdefault(key, []).append(item)
            elif item.claim.predicate == ALIAS and (absorbed := self._absorbed_by(item)):
                groups.setdefault(absorbed, []).append(item)
        return groups

    def _absorbed_by(self, alias: Evidence) -> Key | None:
        """Return the entity of the same type whose name an alias is, unless it is a note in another folder."""
        subject = alias.claim.subject
        key = self.key_of(Ref(alias.claim.other, subject.type, folder=subject.folder), alias.site)
        declarations = self._declarations(key)
        folders = {item.claim.subject.folder for item in declarations if item.rank == PAGE_RANK} - {None}
        is_apart = alias.rank == PAGE_RANK and subject.folder and folders and subject.folder not in folders
        return key if declarations and not is_apart else None

    def _find_page_merges(self, name: str) -> list[tuple[Key, Key]]:
        """A page without a type is about the entity of its name that someone else declared, if there is one of each."""
        keys = [key for predicate, key in self._own_claims(name) if predicate == IS and self._declarations(key)]
        typed = [key for key in keys if key.type != PAGE]
        merges = []
        for page in (key for key in keys if key.type == PAGE):
            others = [key for key in typed if key.home == page.home]
            if len(others) == 1 and self._declarations(others[0])[0].rank != PAGE_RANK:
                merges.append((page, others[0]))
        return merges
