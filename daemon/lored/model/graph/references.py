"""Finding the entity that a name in a claim stands for, when several have that name or none has."""

import functools
import posixpath

from lored.model.graph import homes
from lored.model.graph.claims import PAGE_RANK, Evidence, Ref
from lored.model.graph.entities import Claims, Entities, Key
from lored.model.graph.page_links import comparable_path
from lored.model.graph.schema import CONCEPT, PAGE, PATH, PERSON, Schema

# The type of an undeclared name at the far end of these relations, unless the name or another relation says otherwise.
_USUAL_TYPES = {"decided_by": PERSON}


class References:
    """Resolves names to entities. It caches its results, so make a new one for each query."""

    def __init__(self, entities: Entities, claims: Claims, schema: Schema) -> None:
        self._entities = entities
        self._claims = claims
        self._schema = schema
        self._implied_type = functools.cache(self._work_out_type)
        self._in_reach = functools.cache(self._find_in_reach)
        self._by_page = functools.cache(self._group_by_page)

    def resolve(self, ref: Ref, evidence: Evidence, allowed: tuple[str, ...] = (), *, implying: bool) -> Key | None:
        """Return the entity that one end of a claim means, preferring the `allowed` types.

        With `implying`, a name that nothing declares becomes an entity too.
        """
        own = self._entities.identity(self._entities.key_of(ref, evidence.site))
        if ref.type and own.declarations:
            return own.key
        candidates = self._candidates(ref, evidence)
        if ref.type not in (None, PAGE):
            candidates = [key for key in candidates if key.type in (ref.type, PAGE)]
            allowed = (own.key.type,)
        elif len(own.members) > 1 and all(key.type == PAGE for key in candidates):
            return own.key  # Someone has merged the bare name into an entity.
        if len(candidates) > 1:
            return min(candidates, key=lambda key: self._distance(key, ref, evidence, allowed))
        if candidates or not implying:
            return next(iter(candidates), None)
        type_ = ref.type if ref.type not in (None, PAGE) else self._type_for(ref, evidence, allowed)
        return self._entities.identity(self._entities.key_of(Ref(ref.name, type_), evidence.site)).key

    def _candidates(self, ref: Ref, evidence: Evidence) -> list[Key]:
        """Return the declared entities with this name that a claim can mean, given its project and its link."""
        project = self._claims.project_of(evidence.site)
        keys = self._in_reach(ref.slug, project)
        if not ref.page:
            return keys
        linked = self._by_page(ref.slug, project).get(comparable_path(ref.page), [])
        # A link with a folder means that file alone. Some editors write a bare file name for a page in any folder.
        has_folder = posixpath.dirname(ref.page) != posixpath.dirname(_own_page(evidence, ref))
        return linked if linked or (has_folder and evidence.rank == PAGE_RANK) else keys

    def _find_in_reach(self, name: str, project: str) -> list[Key]:
        """Return the declared entities with this slug that a project's claims can mean."""
        keys = [key for key in self._entities.declared_with_name(name) if key.type != PATH]
        if project:
            return [key for key in keys if key.type == PERSON or self._projects_of(key) & {project, ""}]
        if len(self._claims.projects(name)) > 1 and len(keys) > 1:
            return [key for key in keys if key.type == PERSON or "" in self._projects_of(key)]
        return keys

    def _group_by_page(self, name: str, project: str) -> dict[str, list[Key]]:
        groups: dict[str, list[Key]] = {}
        for key in self._in_reach(name, project):
            for path in set(map(comparable_path, self._pages_of(key))):
                groups.setdefault(path, []).append(key)
        return groups

    def _distance(self, key: Key, ref: Ref, evidence: Evidence, allowed: tuple[str, ...]) -> tuple[int, ...]:
        """Rank one of several entities with a name. The lowest is meant."""
        pages, own_page = self._pages_of(key), _own_page(evidence, ref)
        return (
            not (ref.folder and any(homes.has_parts(page, ref.folder) for page in pages)),
            self._claims.project_of(evidence.site) not in self._projects_of(key),
            key.type not in allowed,
            not self._schema.allows(key.type, allowed),
            not (own_page and posixpath.dirname(own_page) in map(posixpath.dirname, pages)),
            key.type == PAGE,
            key.slug != ref.slug,
            -max((homes.shared_folders(own_page, page) for page in pages), default=0),
        )

    def _pages_of(self, key: Key) -> list[str]:
        return self._entities.identity(key).pages

    def _projects_of(self, key: Key) -> set[str]:
        return {self._claims.project_of(item.site) for item in self._entities.identity(key).declarations}

    def _type_for(self, ref: Ref, evidence: Evidence, allowed: tuple[str, ...]) -> str:
        """Return the type of an undeclared name: the same wherever it stands, unless that is ruled out here."""
        if len(allowed) == 1:
            return allowed[0]
        type_ = self._implied_type(ref.slug, self._claims.project_of(evidence.site))
        if type_ and (not allowed or type_ in allowed):
            return type_
        return _type_in_name(ref.slug, allowed) or CONCEPT

    def _work_out_type(self, name: str, project: str) -> str | None:
        """Return the type that the relations of a name leave it, or that the name itself says."""
        roles = [role for role in self._claims.roles(name) if role.project in (project, "") or not project]
        choices = [types for role in roles if (types := self._schema.ends(role.predicate)[not role.is_subject])]
        if not choices:
            return None
        common = tuple(type_ for type_ in choices[0] if all(type_ in types for types in choices))
        for types in (common, *choices):
            if type_ := types[0] if len(types) == 1 else _type_in_name(name, types):
                return type_
        usual = (_USUAL_TYPES.get(role.predicate) for role in roles if not role.is_subject)
        return next((type_ for type_ in usual if type_ in common), None)


def _type_in_name(name: str, types: tuple[str, ...]) -> str | None:
    """Return the type that is a word of a slug, as in `payments-team`."""
    return next((type_ for type_ in types if type_ in name.split("-")), None)


def _own_page(evidence: Evidence, ref: Ref) -> str:
    """Return the path of the page that makes a claim, which is at the claim's other end."""
    claim = evidence.claim
    other = claim.subject if ref is claim.object else claim.object
    return (other and other.page) or ""
