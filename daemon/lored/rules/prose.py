"""Finding the sentences that lay down a rule: in instruction files, in documents, and in review comments."""

import itertools
import re
from collections.abc import Iterator
from typing import NamedTuple

from lore_client.files import EXPORTED_RULES
from lored.model import limits
from lored.model.memories import one_line

_SENTENCE_END = re.compile(r"(?<!e\.g\.)(?<!i\.e\.)(?<!\bvs\.)(?<=[.!?]) +(?=[A-Z`])")
_LABEL = re.compile(r"\A(?:[^\w`\[(\"']+|(?:[\w/&-]+ ){0,2}[\w/&-]+: +(?=\S))+")
_VERBS = (
    "use|prefer|keep|write|name|put|place|store|add|include|return|raise|throw|wrap|validate|check|handle|log|test|"
    "follow|import|export|define|declare|document|format|indent|sort|group|split|limit|pin|pass|treat|mark|prefix|"
    "update|run|commit|squash|rebase|paginate|escape|mock|annotate|favou?r|make|ensure|leave|ask|call|create|edit|modify|"
    "push|merge|delete|remove|hard-?code|skip|change|disable|rename"
)
_IMPERATIVE = re.compile(rf"(?:please )?(?:{_VERBS}) (?!is\b|are\b|of\b|was\b|were\b|has\b|have\b)", re.IGNORECASE)
_FIRM = re.compile(
    r"(?:\A|, )(?:please |you |we )?(?:always|never|do not|don[’']t|avoid|only use|prefer)\b(?! (?:know|think|have|had|"
    r"see)\b)"
    r"|\b(?:must|shall|should)(?:n[’']t)?\b(?! (?:have been|now|see|get|work|print|appear|take|look|be (?:able|fine|"
    r"enough)))"
    r"|\b(?:is|are) (?:not allowed|forbidden|banned|mandatory)\b|\Ano \S+ (?:in|on|outside|without)\b",
    re.IGNORECASE,
)
_ABOUT_RULES = re.compile(
    r"rule|convention|style|guideline|standard|practice|polic|principle|\bdo\b|don[’']?t|never|always|avoid",
    re.IGNORECASE,
)
_HOW_TO = re.compile(
    r"install|set.?up|getting started|quick.?start|usage|command|example|tutorial|change.?log|licen[sc]e|todo|agenda|"
    r"action item|troubleshoot|faq|how to",
    re.IGNORECASE,
)
_NEGATIVE = re.compile(
    r"\b(?:never|not|no|don[’']?ts?|avoid|forbidden|prohibited|anti-?patterns?|mistakes?|pitfalls?|gotchas?|bad|wrong)\b",
    re.IGNORECASE,
)
_OUTDATED = re.compile(
    r"\b(?:deprecated|obsolete|superseded|outdated|rejected|old|former|previous\w*|alternatives)\b", re.IGNORECASE
)
_CONDITION = re.compile(
    r"(?:when(?:ever)?|if|while|before|after|unless|for|in|inside|on) (?!the following|general|this|more|all\b)\S",
    re.IGNORECASE,
)
_NONE_OF = re.compile(r"no \S+(?: \S+){0,3}", re.IGNORECASE)
_FORBIDDING = re.compile(
    r"\b(?:never|not|don[’']?ts?|avoid|forbidden|prohibited)(?: (?:to|do|any|of|the|these|this|following))*\W*\Z",
    re.IGNORECASE,
)
_BOTH_WAYS = re.compile(r"\bdo[’']?s? (?:and|&|/) ?don", re.IGNORECASE)
_POINTING = re.compile(
    r"\b(?:this|these|that|those|here|above|below|following)\b(?! (?:repo|project|code.?base|team|package|service))"
    r"|\A(?:it|they|i|otherwise|then|instead)\b|\binstead\W*\Z",
    re.IGNORECASE,
)
_GENERAL = re.compile(
    r"\b(?:always|never|convention|as a rule|in general|going forward|from now on|everywhere|in this (?:repo|project|"
    r"code.?base))"
    r"|\bwe (?:use|prefer|avoid|don[’']t|do not)\b|\bprefer \S.* (?:over|to) |\A(?:all|every)\b.*\b(?:must|should)\b",
    re.IGNORECASE,
)
_WE = re.compile(r"\bwe (?:use|prefer|avoid|keep|put)\b|\bconvention is\b", re.IGNORECASE)


def without_exported(text: str) -> str:
    return EXPORTED_RULES.sub(lambda found: "\n" * found[0].count("\n"), text)


class _Sentence(NamedTuple):
    line: int
    text: str
    headings: list[str]
    # The line that leads into its list, if it is in one.
    lead: str
    # `ul` or `ol` for the first sentence of a list's item, and `p` for a paragraph's. A later one may depend on it.
    opens: str | None


def rules_in(markdown: str, *, instructing: bool) -> Iterator[tuple[int, str]]:
    """Each with its line. In a file that is `instructing`, or under a heading about rules, a plain order is one too."""
    for sentence in _sentences(markdown):
        if (rule := _rule_in(sentence, instructing=instructing)) and len(rule) <= limits.RULE_CHARACTERS:
            yield sentence.line, rule


def _rule_in(sentence: _Sentence, *, instructing: bool) -> str | None:
    text, frames = sentence.text, [*sentence.headings, sentence.lead]
    firm, order = _FIRM.search(text), sentence.opens and _IMPERATIVE.match(text)
    if any(map(_OUTDATED.search, frames)):
        return None
    negative = [its for its in frames if _NEGATIVE.search(its) and not _BOTH_WAYS.search(its)]
    if negative and not _NEGATIVE.search(text):
        # Under "Never:", an item says what not to do. Under "Common mistakes" or "Don't repeat yourself", who knows.
        forbidden = order and not firm and _FORBIDDING.search(negative[-1])
        return f"Do not {_continuing(text)}" if forbidden else None
    about_rules = any(map(_ABOUT_RULES.search, frames[-3:]))
    steps = (sentence.opens == "ol" or any(map(_HOW_TO.search, frames[-2:]))) and not any(
        map(_ABOUT_RULES.search, frames[-2:])
    )
    plain = order or _WE.search(text) or (sentence.opens == "ul" and _NONE_OF.fullmatch(text))
    if not (firm or (plain and (instructing or about_rules) and not steps)):
        return None
    condition = next((its for its in reversed(frames[-2:]) if _CONDITION.match(its)), None)
    return f"{condition.rstrip(':')}, {_continuing(text)}" if condition else text


def _continuing(text: str) -> str:
    return text[0].lower() + text[1:] if text.split()[0].istitle() else text


def rules_in_comment(markdown: str) -> Iterator[str]:
    """Most of a review is about the one change. Only what is said of all code is a rule."""
    for sentence in (its.text for its in _sentences(markdown)):
        firm = _FIRM.search(sentence) or _WE.search(sentence) or _IMPERATIVE.match(sentence.rpartition(", ")[2])
        if firm and _GENERAL.search(sentence):
            yield sentence


def _sentences(markdown: str) -> Iterator[_Sentence]:
    """Those that stand alone."""
    from markdown_it import MarkdownIt

    tokens = MarkdownIt("commonmark").enable("table").parse(markdown)
    headings, lead, opened = dict[int, str](), "", list[str]()
    for before, token in itertools.pairwise(tokens):
        opened = [*opened, before.tag] if before.nesting > 0 else opened[:-1] if before.nesting < 0 else opened
        if token.type != "inline" or not token.map or {"blockquote", "table"} & {*opened}:
            continue
        text = one_line(re.sub(r"\*\*|(?<!\w)__(?=\w+ )|\[([^]]+)\]\([^)]*\)", lambda its: its[1] or "", token.content))
        if before.type == "heading_open":
            level = int(before.tag[1])
            headings, lead = {depth: its for depth, its in headings.items() if depth < level} | {level: text}, ""
        elif "li" not in opened and (lead := text if text.endswith(":") else ""):
            continue
        elif not re.match(r"\[[ xX]\] ", text):
            within = next((tag for tag in reversed(opened) if tag in ("ul", "ol")), "p")
            for number, sentence in enumerate(map(_plain, _SENTENCE_END.split(text))):
                if _stands_alone(sentence):
                    yield _Sentence(token.map[0] + 1, sentence, [*headings.values()], lead, None if number else within)


def _plain(sentence: str) -> str:
    """Without a label such as "Important:", unless the label is what forbids."""
    label = _LABEL.match(sentence)
    rest = sentence[label.end() :] if label else sentence
    if label and rest and (_NEGATIVE.search(label[0]) or re.search("[❌🚫✗]", label[0])) and not _NEGATIVE.search(rest):
        rest = f"Do not {rest[0].lower()}{rest[1:]}" if _IMPERATIVE.match(rest) else ""
    return rest[:1].upper() + rest[1:]


def _stands_alone(sentence: str) -> bool:
    whole = len(sentence.split()) >= 2 and len(sentence) <= limits.RULE_CHARACTERS and sentence[-1] not in ":?"
    return whole and not _POINTING.search(re.sub(r"`[^`]*`|(?<=\w) that\b(?! (?:one|line|file)\b)", "", sentence))
