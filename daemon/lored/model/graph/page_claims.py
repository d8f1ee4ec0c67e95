"""Reading claims from a page without a model: from its front matter, its fields, its links and its standing."""

import itertools
import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from datetime import date

from msgspec.structs import replace

from lored.model.details import DECISION
from lored.model.graph.claims import (
    ALIAS,
    IS,
    MENTIONS,
    SAME_AS,
    SUCCESSIONS,
    SUGGESTION,
    SUPERSEDES,
    Claim,
    Ref,
    slug,
    snake_name,
)
from lored.model.graph.page_fields import Field, FieldReader
from lored.model.graph.page_links import INDEX_NAMES, Links, file_name_of
from lored.model.graph.page_standing import (
    SECTIONS,
    StandingReader,
    decision_blocks,
    has_placeholder,
    is_record,
    is_template,
    record_number,
    section_of,
)
from lored.model.graph.page_values import NOBODY, DateReader, Window, names_in, texts_of
from lored.model.graph.schema import PAGE, PERSON, Schema
from lored.model.lifecycles import REJECTED
from lored.model.memories import one_line, shorten
from lored.model.pages import Page
from lored.model.standing import IN_FORCE, STATE_BY_STATUS, UNDECIDED, Standing

_STARTS = ("valid_from", "since")
_ENDS = ("valid_to", "until")
# Front matter that says how a page is shown, by Obsidian or a site generator, and nothing about its subject.
_PRESENTATION = """cssclass cssclasses permalink publish layout template slug weight toc hide icon nav_order nav_exclude
    has_children has_toc sidebar_position sidebar_label sidebar_class_name hide_title hide_table_of_contents""".split()
_NOT_FACTS = {"type", "id", "name", "title", "draft", IS, SAME_AS, SUGGESTION, *_STARTS, *_ENDS, *_PRESENTATION}
# The relations for which a label in ordinary prose may be followed by plain names. Any other needs a link there.
_TAKE_PLAIN_NAMES = ("owns", "depends_on", "decided_by", "contributes_to", "governs")
# The types that a page is not assumed to have if it gives none: `team: core` is then a property, and no membership.
_PERSONAL_TYPES = (PERSON, "role", "skill")
_VALUE_CHARACTERS = 600
# A limit on time and memory, since all claims are held at once.
_MOST_STATEMENTS = 20_000


class PageClaimReader:
    """Reads the claims of one page. Whatever cannot be read is reported in `faults`."""

    def __init__(self, page: Page, path: str, schema: Schema, *, folder: str | None = None) -> None:
        """`path` has no extension. `folder` is where a typed page is at home, if it is not at the top of a store."""
        self._page = page
        self._path = path
        self._stem = stem = posixpath.basename(path)
        self._schema = schema
        self._links = Links(path, page.definitions)
        self._dates = DateReader()
        self._header = {snake_name(name): value for name, value in page.fields.items()}
        self._header_lines: dict[str, int] = {}
        for number, line in enumerate(page.header, 2):
            self._header_lines.setdefault(snake_name(re.split("[:=]", line)[0].lower()), number)
        self._field_reader = FieldReader(page, schema)
        fields = list(itertools.islice(self._field_reader.fields(), _MOST_STATEMENTS))
        self._fields = self._field_reader.with_sections_as_subjects(fields)
        all_fields = [*self._header_fields(), *self._fields]
        self._standing = StandingReader(page, all_fields, self._links)
        self._date_field = next(filter(_is_own_date, all_fields), None)
        self.is_template = is_template(page, stem)
        self.type = self._entity_type()
        # Pages from one template share a heading, so a heading names the entity only if the file's name says little.
        says_little = slug(stem) in ("", *INDEX_NAMES) or (self.type == DECISION and stem[:1].isdigit())
        name = page.title if page.is_named or says_little else stem
        # Typed pages of one name in one folder are about one thing. Any other page is a thing of its own.
        self._subject = Ref(name, self.type, path, path if self.type in (PAGE, DECISION) else folder)
        self._window = self._dates.checked(self._header_day(_STARTS), self._header_day(_ENDS), 1)
        self.decided_on = self._decision_day() if self.type == DECISION else None
        self._successions = list(self._standing.successions(is_record=self.type == DECISION))
        self._cut_at: int | None = None

    @property
    def faults(self) -> list[str]:
        cut = [f"line {self._cut_at}: links and fields past the first {_MOST_STATEMENTS:,} are not read"]
        return list(dict.fromkeys([*self._dates.faults, *self._field_reader.faults, *(cut if self._cut_at else ())]))

    def standing(self) -> Standing:
        names = (self._subject.name, *self._other_names())
        slugs = tuple(dict.fromkeys(filter(None, map(slug, names))))
        status = "" if self.is_template else self._standing.status
        return Standing(slugs, status, self._standing.note if status not in ("", *IN_FORCE) else "")

    def claims(self) -> list[tuple[int, Claim]]:
        """Return each distinct claim with the line on which it first appears. A template gives none."""
        if self.is_template or not self._subject.slug:
            return []
        start, end = self._window
        own = self._subject
        claims = [
            (1, Claim(subject=own, predicate=IS, value=self._page.title, start=start or self.decided_on, end=end))
        ]
        claims += [(1, Claim(subject=own, predicate=ALIAS, value=name)) for name in self._other_names()]
        claims += self._standing_claims()
        for name, value in self._header.items():
            line = self._header_lines.get(name, 1)
            for text in texts_of(value):
                field = Field(line, name, text, "explicit")
                claims += ((line, claim) for claim in self._field_claims(field, is_list=isinstance(value, list)))
        body_claims = self._body_claims(claims)
        claims += itertools.islice(body_claims, _MOST_STATEMENTS)
        self._cut_at = next((line for line, _ in body_claims), None)
        return _deduplicate(claims)

    def _header_fields(self) -> Iterator[Field]:
        for name, value in self._header.items():
            yield Field(self._header_lines.get(name, 1), name, ", ".join(texts_of(value)), "explicit")

    def _entity_type(self) -> str:
        declared = snake_name(next(texts_of(self._header.get("type")), ""))
        if declared not in ("", "adr"):
            return self._schema.type_named(declared)
        has_its_form = is_record(self._page, self._stem, has_status=bool(self._standing.wording))
        return DECISION if declared or has_its_form else PAGE

    def _other_names(self) -> list[str]:
        names = [file_name_of(self._path), self._page.title]
        names += [text.rpartition(":")[2] for text in texts_of(self._header.get("id"))]
        if self.type == DECISION and (number := record_number(self._stem)) is not None:
            names += [f"ADR {number}", f"ADR-{number:04}"]
        for value in filter(None, map(self._header.get, ("alias", "aliases"))):
            names += value.split(",") if isinstance(value, str) else texts_of(value)
        return [one_line(name) for name in names if slug(name) not in ("", self._subject.slug)]

    def _header_day(self, names: tuple[str, ...]) -> date | None:
        """Read the first of these front matter fields that the page has."""
        name = next((name for name in names if name in self._header), "")
        text = next(texts_of(self._header.get(name)), "")
        return self._dates.day(text, self._header_lines.get(name, 1)) if text else None

    def _decision_day(self) -> date | None:
        """Return a record's date, from a field or else from the start of its file's name."""
        if self._date_field and not self.is_template:
            return self._dates.day(self._date_field.value, self._date_field.line)
        in_name = re.match(r"((?:19|20)\d\d)-?(\d\d)-?(\d\d)(?!\d)", self._stem)
        return self._dates.day("-".join(in_name.groups()), None) if in_name else None

    def _standing_claims(self) -> Iterator[tuple[int, Claim]]:
        standing = self._standing
        # The status of a service or a task is its own affair, and is kept as it is written.
        is_reduced = self.type in (DECISION, PAGE) or "status" not in self._header
        if status := standing.status if is_reduced and standing.status else standing.note:
            yield standing.line, self._property(self._subject, "status", status)
        if self.decided_on:
            yield (
                self._date_field.line if self._date_field else 1,
                self._property(self._subject, "decided_on", str(self.decided_on)),
            )
        for line, predicate, other, is_replaced in self._successions:
            if is_replaced:
                yield line, Claim(subject=other, predicate=predicate, object=self._subject)
            elif self._was_agreed() or (predicate != SUPERSEDES and standing.status in UNDECIDED):
                yield line, Claim(subject=self._subject, predicate=predicate, object=other, start=self.decided_on)

    def _was_agreed(self) -> bool:
        """Whether the page has been in force. A draft or a rejected proposal replaces nothing."""
        status = self._standing.status
        return status not in UNDECIDED and STATE_BY_STATUS.get(status) != REJECTED

    def _body_claims(self, earlier: list[tuple[int, Claim]]) -> Iterator[tuple[int, Claim]]:
        """Yield the claims of the text's fields, and then a mention for each link that no other claim has used."""
        used = {(line, ref) for line, claim in earlier for ref in (claim.subject, claim.object)}
        if self.type == DECISION:
            yield from self._section_claims()
        for field in self._fields:
            # What a page that is not in force says about other things is not taken, since those facts have no mark.
            if not (field.subject and self._standing.status in (*STATE_BY_STATUS, *UNDECIDED)):
                for claim in self._field_claims(field, is_list=field.form in ("item", "observation")):
                    used |= {(field.line, claim.subject), (field.line, claim.object)}
                    yield field.line, claim
        for block in self._page.blocks:
            for line, text in enumerate(block.prose.split("\n"), block.line):
                for ref in self._links.refs(text):
                    if (line, ref) not in used:
                        yield line, Claim(subject=self._subject, predicate=MENTIONS, object=ref)

    def _section_claims(self) -> Iterator[tuple[int, Claim]]:
        """Yield the start of each of a record's sections as a property."""
        blocks = [(section_of(block), block) for block in self._page.blocks]
        blocks += [("decision", block) for block in decision_blocks(self._page)[:1]]
        names_read = {None, "status", *self._header}
        for name, block in blocks:
            if name and name not in names_read:
                names_read.add(name)
                yield block.line, self._property(self._subject, name, one_line(block.text))

    def _field_claims(self, field: Field, *, is_list: bool) -> Iterator[Claim]:
        """Read a field as relations if it names entities, or else as a property."""
        name, text = field.name, field.value
        if not text or has_placeholder(text) or self._is_read_elsewhere(field):
            return
        subject = self._subject_of(field)
        if subject is None:
            return
        predicate, inverse, fits = self._relation_for(name, subject.type or PAGE)
        if targets := self._targets(field, predicate, fits=fits, is_list=is_list):
            for other, (start, end) in targets:
                source, target = (other, subject) if inverse else (subject, other)
                if other.slug not in NOBODY:
                    yield Claim(subject=source, predicate=predicate, object=target, start=start, end=end)
        elif field.form in ("explicit", "observation") or (field.subject and not fits and not field.section):
            is_date = name.endswith(("_on", "_date")) or name == "date"
            day = self._dates.day(text, field.line) if is_date and re.search(r"\d", text) else None
            # A column such as "Notes" means something else in each table, so a cell contradicts no other value.
            if field.form != "labelled" or slug(text.strip("-–— ")) not in NOBODY:
                yield self._property(subject, name, str(day or text), many=is_list or bool(field.subject))

    def _is_read_elsewhere(self, field: Field) -> bool:
        """Whether a field is no fact, or is one that the page's names or its standing have given already."""
        if not field.name or field.name in _NOT_FACTS or field.name in ("alias", "aliases"):
            return True
        if field.subject:
            # In an index of pages, each page's own status counts.
            return field.name == "status" and bool(self._links.refs(field.subject.name))
        is_status = field.name == "status" and field.line == self._standing.line
        is_day = self.decided_on and _is_own_date(field)
        relation = self._schema.relation_named(field.name)
        is_succession = field.name in ("replaces", "replaced_by") or (relation and relation[0] in SUCCESSIONS)
        if is_succession:
            is_read = self._links.refs(field.value) or any(each.line == field.line for each in self._successions)
            return bool(is_read) or not self._was_agreed()
        return bool(is_status or is_day)

    def _subject_of(self, field: Field) -> Ref | None:
        """Return what a field is about. None for a table's row whose first cell is no name."""
        if not field.subject:
            return self._subject
        names = self._links.refs(field.subject.name) or names_in(self._links.as_read(field.subject.name))
        return replace(names[0], type=names[0].type or field.subject.type) if len(names) == 1 else None

    def _relation_for(self, name: str, type_: str) -> tuple[str, bool, bool]:
        """Return a field's predicate, whether it is inverted, and whether the schema has it for this type of subject.

        A field that the schema lacks there is a relation only if it is a link: `team: core` on a service is a property.
        """
        if not (relation := self._schema.relation_named(name)):
            return name, False, False
        predicate, inverse = relation
        own_types = self._schema.ends(predicate)[inverse]
        is_personal = type_ == PAGE and own_types and set(own_types) <= set(_PERSONAL_TYPES)
        if self._schema.allows(type_, own_types) and not is_personal:
            return predicate, inverse, True
        return name if type_ == PAGE and name != predicate else "relates_to", False, False

    def _targets(self, field: Field, predicate: str, *, fits: bool, is_list: bool) -> list[tuple[Ref, Window]]:
        """Return the entities that a field's value names, each with the dates that follow it."""
        text = field.value
        links = [link for link in self._links.find(text) if link.ref]
        is_prose = field.name in SECTIONS.values() or len(self._links.removed(text)) > 80 * max(len(links), 1)
        if field.form == "observation" or (is_prose and field.form != "item"):
            return []
        if field.form != "explicit" and not fits:
            return []
        if field.form == "item":
            # An entry starts with its name, and may go on to say why: `Redis - for the cache`.
            links = [link for link in links[:1] if not text[: link.start].strip("*_` ")]
        targets = []
        for link, following in itertools.zip_longest(links, links[1:]):
            _, window = self._dates.split_off(
                text[link.start : following and following.start], field.line, self._window
            )
            targets += [(link.ref, window)] if link.ref else []
        if targets or not fits or (field.form != "explicit" and not self._takes_plain_names(predicate)):
            return targets
        text = self._links.as_read(text)
        if field.form == "item":
            text = re.split(r":\s| [-–—] ", text)[0] if not re.search(r"\d{4}", text) else text
        for part in [text] if is_list else re.split(r",(?! ?\d{4})", text):
            rest, window = self._dates.split_off(part, field.line, self._window)
            names = [Ref(rest.strip())] if field.form == "explicit" else names_in(rest)
            if not names:
                return []
            targets += [(name, window) for name in names]
        return targets

    def _takes_plain_names(self, predicate: str) -> bool:
        # A class has members too, so only a page that is plainly about a team or a person is taken at its word.
        is_about_people = self.type != PAGE or "team" in slug(self._page.title)
        return predicate in _TAKE_PLAIN_NAMES or (predicate == "member_of" and is_about_people)

    def _property(self, subject: Ref, name: str, text: str, *, many: bool = False) -> Claim:
        start, end = self._window
        value = shorten(text, _VALUE_CHARACTERS)
        return Claim(subject=subject, predicate=name, value=value, many=many, start=start, end=end)


def _is_own_date(field: Field) -> bool:
    is_at_top = not field.subject and all(slug(heading) == "status" for heading in field.section)
    return field.name in ("date", "decided_on") and is_at_top and re.search(r"\d", field.value) is not None


def _deduplicate(claims: list[tuple[int, Claim]]) -> list[tuple[int, Claim]]:
    """Keep each claim once, with its first line, and mark a property that has several values as a list."""
    distinct = {claim for _, claim in claims if claim.predicate not in (IS, ALIAS)}
    counts = Counter((claim.subject, claim.predicate) for claim in distinct)
    first_lines: dict[Claim, int] = {}
    for line, claim in reversed(claims):
        is_list = not claim.object and counts[claim.subject, claim.predicate] > 1
        first_lines[replace(claim, many=True) if is_list else claim] = line
    return [(line, claim) for claim, line in reversed(first_lines.items())]
