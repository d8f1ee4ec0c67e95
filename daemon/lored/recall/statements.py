"""Reading a rule as statements, each of which asks for one thing or forbids it.

A rule may be one sentence, a list item under its headings and parent items, or a short section.
A negation counts only in its own clause, or in the heading that leads into the text.
"""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from lored.index.terms import fold, terms_of
from lored.recall.words import GRAMMAR

# Words that say how firmly a thing is asked for, or that it is to be done at all, and not what it is.
FILLER = frozenset(
    terms_of("always use prefer please keep make sure ensure new code write add create allowed permitted fine need")
)
_LINKS = frozenset(terms_of("instead never except unless outside inside whenever"))
# "Before" and "after" are grammar to a search, but they tell two rules apart.
_IGNORED = (GRAMMAR | FILLER | _LINKS) - frozenset(terms_of("before after above"))
# Headings that do not narrow what stands under them.
_GENERAL_HEADINGS = frozenset(
    terms_of(
        "rule style format convention guide guideline standard general best practice important note required critical"
    )
)
_MOST_LABEL_WORDS = 4
_DIRECTIONS = {"to": "to", "into": "to", "from": "from"}

_FENCED_CODE = re.compile(r"(```|~~~).*?(?:\1|\Z)", re.DOTALL)
_CODE_SPAN = re.compile(r"`([^`]+)`")
# Marks the words of a code span, so that `any` and `not` are read as names. It is a letter to `\w`.
_CODE_MARK = "ǂ"
_WORD = re.compile(r"[\w@]+(?:[./'’]\w+)*[+#]*")
_ASIDE = re.compile(r" \([^()]*\)")
_SENTENCE_END = re.compile(r"(?<!e\.g)(?<!i\.e)[.!](?:\s+|$)|(?<=\?)\s")
# A paragraph, a list item or a line with a label starts a block.
_BLOCK_START = re.compile(r"\n\s*\n|\n *(?=(?:[-*+]|\d+\.) |\w+:\s)")
_NUMBERING = re.compile(r"^[\d.]+ ")
# The sign is all that tells "Node < 20" from "Node >= 20".
_COMPARISON = re.compile(r"[<>≤≥](?==? ?\d)")
_BULLET = re.compile(r"\s*(?:[-*+]|\d+\.) ")
# A colon that leads into the rest of its clause, as in "Do not import: views".
_LEADING_COLON = re.compile(r"\b(when|if|(?:not|never|don[’']t) (?!do\b)\w+):", re.IGNORECASE)
_CONDITION_LIST = re.compile(r"\b(?:if|when):(?:\n *[-*+] .+)+", re.IGNORECASE)
_LAST_LIST_COMMA = re.compile(r"(,[^,;]+),(?= and )")

_NOT = r"never|not|no|cannot|\w+n[’']t|dont|avoid(?:ed)?|forbidden|banned|prohibited|stop(?= \w+ing)"
_NEGATION = re.compile(rf"\b(?:{_NOT})\b(?!-| only| just| (?:forget|hesitate) to)", re.IGNORECASE)
_NEGATIVE_HEADING = re.compile(
    rf"(?!.*\bdo[’']?s?\W+(?:and|or|vs)?\W*don)(?:.*\b(?:{_NOT}|don[’']?ts|anti-?patterns?|bad|wrong)"
    r"(?: (?:do|to do|use|allowed|this|these|the following|patterns|practices))*\W*"
    r"|\W*(?:❌.*|(?:\d\W*)*(?:forbidden|banned|prohibited) \w+\W*))",
    re.IGNORECASE,
)
_WARNING_HEADING = re.compile(r"\b(?:pitfalls|mistakes|gotchas)\b", re.IGNORECASE)
_ORDER = re.compile(rf"\b(?:{_NOT}|always|use|prefer|must|should)\b", re.IGNORECASE)
_CLAUSE_END = re.compile(
    r";|:(?=\s+\D)|\s(?:[—–]|--?)\s|—|, (?:and|but) "
    r"|(?:,| and| but) (?=(?:always|use|prefer|avoid|do not|don[’']t|never use)\b)",
    re.IGNORECASE,
)
_REASON = re.compile(r"\b(?:because|since|so that)\b[^,;]*|, (?:so|as|which) [^;]*", re.IGNORECASE)
_OPENING_CONDITION = re.compile(r"\W*((?:when|if|for|in|on|before|after|while|during)\b[^,:]*)[,:]", re.IGNORECASE)
_SOFTENER = re.compile(r"\b(?:only|(?:prefer|favou?r)(?= .+ over ))\b", re.IGNORECASE)
_EXCEPTION = re.compile(r"\b(?:except|unless|outside|other than)\b", re.IGNORECASE)
_CONTRAST = re.compile(r"(?:,| and| but) (?:not|never) | (?:instead of|rather than|without) ", re.IGNORECASE)
_PREFERENCE = re.compile(r"(\W*(?:always )?(?:prefer|favou?r|use|choose) .+?) over (.+)", re.IGNORECASE)
_SUBCLAUSE = re.compile(r"(?<!\bthe) (?:when|whenever|if|where|that|which|who|while|until) ", re.IGNORECASE)
# In "Files that are generated must not be edited", the negation follows a subclause but is no part of it.
_MUST_NOT = re.compile(r"\b(?:must|should|shall)(?: not| never|n[’']t)", re.IGNORECASE)
_PREPOSITION = re.compile(r" (?:for|in|inside|on|at|to|into|from|with|within|as|by|during|before|after) ", re.I)
_ALL_OF = re.compile(r",| and ", re.IGNORECASE)
_ANY_OF = re.compile(r",| (?:or|nor|and) ", re.IGNORECASE)
_USE = re.compile(r"\W*(?:always )?(?:use|prefer|favou?r|choose)\b", re.IGNORECASE)
# Two ways to state a choice on a topic: "Indent with tabs", and "Use tabs for indenting".
_TOPIC_FIRST = re.compile(r"(?P<topic>.+?) (?:with|using|as|uses?) (?P<choice>.+)", re.IGNORECASE)
_CHOICE_FIRST = re.compile(rf"{_USE.pattern} (?P<choice>.+?) (?:for|to|in|when|as) (?P<topic>.+)", re.IGNORECASE)
_SOLE_CHOICE = re.compile(r"\bonly (?:with|using|as)\b|\b(?:use|with|using|as) only\b|\binstead\W*$", re.IGNORECASE)
_PROPER_NAME = re.compile(r"(?:only )?[A-Z]\w+(?: instead)?\W*")
# Ways to give a quantity a value. Any other number may be a name, as in "Python 3.12" or "port 443".
_VALUE = rf"{_CODE_MARK}?(\d+(?:\.\d+)*)\b"
_QUANTITIES = {
    "at most": rf"\b(?:within|under|below|at most|up to|exceeds?|(?:less|fewer|longer) than|max|maximum) {_VALUE}"
    rf"|\b(?:limit|max|maximum)\b\D*(?: to| is| of|:) {_VALUE}",
    "at least": rf"\b(?:above|over|at least|more than|minimum) {_VALUE}|\bminimum\b\D*(?: is| of|:) {_VALUE}",
    "exactly": rf"\b(?:is|exactly|timeout of|(?:set|pin|defaults?)\b\D* to) {_VALUE}"
    rf"|{_VALUE}[ -](?:space|column|character)",
}


@dataclass(frozen=True)
class Statement:
    """In "Never log tokens in handlers except tests", the act is "log tokens" and the condition is "handlers"."""

    forbids: bool
    act: tuple[str, ...]
    condition: tuple[str, ...] = ()
    exception: frozenset[str] = frozenset()
    # The word that leads into the condition, if it is "to" or "from".
    direction: str = ""
    # A preference, or a permission "only when" something holds, leaves room for a rule about a special case.
    is_soft: bool = False
    # Set if the statement chooses one way to do something.
    topic: frozenset[str] = frozenset()
    choice: frozenset[str] = frozenset()
    # In "Deploy only with Helm", the choice is a proper name, and no other is allowed.
    is_named_choice: bool = False
    is_sole_choice: bool = False
    # Each number that is the value of a quantity, after its bound, as in ("at most", "80").
    quantities: frozenset[tuple[str, str]] = frozenset()

    @cached_property
    def terms(self) -> frozenset[str]:
        return frozenset(self.act + self.condition)


@dataclass(frozen=True)
class Stance:
    statements: frozenset[Statement]
    # The terms of the headings that narrow the rule, as "Python" does above "Indent with spaces".
    headings: frozenset[str]
    # All the terms of each sentence, with its asides, its reasons and the parts of its identifiers.
    sentences: tuple[frozenset[str], ...]

    @cached_property
    def terms(self) -> frozenset[str]:
        return frozenset().union(*(statement.terms for statement in self.statements))


def stance_of(text: str) -> Stance:
    text = _FENCED_CODE.sub("\n\n", text).replace("**", "")
    sentences = tuple(
        frozenset(terms_of(sentence)) for block in _BLOCK_START.split(text) for sentence in _SENTENCE_END.split(block)
    )
    text = _CODE_SPAN.sub(_mark_code, text)
    # The items of a list under "Split a module if:" are that sentence's condition.
    text = _CONDITION_LIST.sub(lambda match: " ".join(match[0].split()).replace(" - ", " "), text)
    *headings, body = _LEADING_COLON.sub(r"\1", text).split(" › ")
    label, rest = _split_label(body)
    if label:
        headings, body = [*headings, label], rest
    negative = [bool(_NEGATIVE_HEADING.fullmatch(heading.strip())) for heading in headings]
    statements = [statement for statement in _read_body(body, any(negative[-1:])) if statement.act]
    # Under "Pitfalls", or further down under "Things to avoid", a sentence may show the wrong way or the right one.
    if any(negative[:-1]) or any(map(_WARNING_HEADING.search, headings)):
        statements = [statement for statement in statements if statement.forbids]
    titles = " ".join(_NUMBERING.sub("", heading) for heading in headings)
    narrowing = frozenset(_key_terms(_NEGATION.sub("", titles))) - _GENERAL_HEADINGS
    narrowing |= frozenset(_COMPARISON.findall(titles))
    return Stance(frozenset(statements), narrowing, sentences)


def _read_body(body: str, is_negated: bool) -> Iterator[Statement]:
    is_list_negated = is_negated
    for number, block in enumerate(_BLOCK_START.split(body)):
        if bullet := _BULLET.match(block):
            block, is_negated = block[bullet.end() :], is_list_negated
        elif number > 0:
            is_negated = is_list_negated = False
        for sentence in _SENTENCE_END.split(block):
            label, sentence = _split_label(" ".join(_ASIDE.sub("", sentence).split()))
            if sentence.endswith(":") and _NEGATIVE_HEADING.fullmatch(sentence):
                is_list_negated = True
            elif not sentence.endswith("?"):
                yield from _read_sentence(sentence, is_negated or bool(_NEGATIVE_HEADING.fullmatch(label)))
            # Under "Never:", the sentences after the first give a reason or the right way.
            is_negated = False


def _mark_code(span: re.Match[str]) -> str:
    return " ".join(_CODE_MARK + word for word in _WORD.findall(span[1]))


def _split_label(text: str) -> tuple[str, str]:
    """Split off a label such as "Imports:" or "You must never:", which introduces the text and is no order itself."""
    match = re.fullmatch(r"([^:.\n]+):\s+(?!\d|(?:it|they|this|that)\b)(.+)", text, re.DOTALL | re.IGNORECASE)
    if not match or _OPENING_CONDITION.match(text):
        return "", text
    label = match[1]
    is_title = len(label.split()) <= _MOST_LABEL_WORDS and not _ORDER.search(label)
    return (label, match[2]) if is_title or _NEGATIVE_HEADING.fullmatch(label) else ("", text)


def _read_sentence(sentence: str, is_negated: bool) -> Iterator[Statement]:
    opening: tuple[str, ...] = ()
    if match := _OPENING_CONDITION.match(sentence):
        opening, sentence = _case_terms(match[1]), sentence[match.end() :]
    sentence, exception = _cut(_EXCEPTION, _REASON.sub("", sentence))
    excepted = frozenset(_key_terms(exception))
    for number, clause in enumerate(_CLAUSE_END.split(_LAST_LIST_COMMA.sub(r"\1", sentence))):
        is_soft = bool(_SOFTENER.search(clause))
        quantities = _quantities(clause)
        for statement in _read_clause(clause.strip(), is_negated and number == 0):
            condition = statement.condition + opening
            yield replace(statement, condition=condition, exception=excepted, is_soft=is_soft, quantities=quantities)


def _quantities(clause: str) -> frozenset[tuple[str, str]]:
    bounds: dict[str, str] = {}
    for bound, pattern in _QUANTITIES.items():
        for match in re.finditer(pattern, clause, re.IGNORECASE):
            bounds.setdefault(match[1] or match[2], bound)
    return frozenset((bound, value) for value, bound in bounds.items())


def _read_clause(clause: str, is_negated: bool) -> Iterator[Statement]:
    preference = _PREFERENCE.match(clause)
    wanted, rejected = (preference[1], preference[2]) if preference else _cut(_CONTRAST, clause)
    main, subclause = _cut(_SUBCLAUSE, wanted)
    forbids = is_negated or bool(_NEGATION.search(main) or _MUST_NOT.search(subclause))
    act, place = _cut(_PREPOSITION, _NEGATION.sub("", main))
    if not _key_terms(act):  # As in "It is fine to edit them".
        act, place = _cut(_PREPOSITION, place.lstrip())
    condition = _key_terms(place) + _case_terms(subclause)
    direction = _DIRECTIONS.get(place.lower().strip().partition(" ")[0], "")
    rejected_act, rejected_place = _cut(_PREPOSITION, _NEGATION.sub("", rejected))
    # "Use pnpm, not npm" forbids npm outright. "Put logic in services, not views" forbids views only for logic.
    setting = condition if _USE.match(wanted) else _key_terms(act)
    # "Never merge without a review" forbids only the merges that have none.
    if rejected.lower().startswith(" without"):
        condition += tuple(f"without {term}" for term in _key_terms(rejected))
    if forbids:
        yield from (Statement(True, item, condition, direction=direction) for item in _items(act, _ANY_OF))
        return
    request = Statement(False, (), condition, direction=direction)
    if match := _CHOICE_FIRST.match(wanted) or _TOPIC_FIRST.match(wanted):
        request = replace(
            request,
            topic=frozenset(_key_terms(match["topic"])),
            choice=frozenset(_key_terms(match["choice"])),
            is_named_choice=bool(_PROPER_NAME.fullmatch(match["choice"])),
            is_sole_choice=bool(_SOLE_CHOICE.search(wanted)),
        )
    yield from (replace(request, act=item) for item in _items(act, _ALL_OF))
    for item in _items(rejected_act, _ANY_OF):
        yield Statement(True, item, setting + _key_terms(rejected_place))


def _items(act: str, separator: re.Pattern[str]) -> list[tuple[str, ...]]:
    """The acts in a list, each with the list's verb: "log tokens or keys" is "log tokens" and "log keys"."""
    first, *others = separator.split(act)
    verb = _key_terms(" ".join(first.split()[:-1]))
    return [_key_terms(first), *(verb + terms for other in others if (terms := _key_terms(other)))]


def _cut(pattern: re.Pattern[str], text: str) -> tuple[str, str]:
    """The text before the first match, and the rest, which starts with the match."""
    match = pattern.search(text)
    return (text[: match.start()], text[match.start() :]) if match else (text, "")


def _case_terms(text: str) -> tuple[str, ...]:
    """The terms of a clause such as "if the status is 404". A number there names a case, and sets no limit."""
    return tuple(f"case {term}" if term[0].isdigit() else term for term in _key_terms(text))


def _key_terms(text: str) -> tuple[str, ...]:
    """One term for each word that carries meaning. An identifier stays whole, so `defineType` is not about types."""
    found = []
    for previous, word in itertools.pairwise(["", *_WORD.findall(text)]):
        name = word.removeprefix(_CODE_MARK) or word
        # The last term of an identifier joins all its words. That would blur `@Input` and `input`, or 1.25 and 12.5.
        term = terms_of(name)[-1] if name.isascii() and name[0].isalpha() else fold(name)
        # In "the any type", a word of grammar is a name.
        if name != word or term not in _IGNORED or (previous == "the" and term in GRAMMAR):
            found.append(term)
    return tuple(found)
