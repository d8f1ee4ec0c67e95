"""Finds what states a rule among other words: in documents, and in review comments."""

import re
from collections.abc import Iterator

from lored.model import limits
from lored.repo_files.rule_units import Unit, units_in

_BOLD_OR_LINK = re.compile(r"\*\*|(?<!\w)__(?=\w+ )|\[([^]]+)\]\([^)]*\)")
_CODE_BLOCK = re.compile(r"```.*?```", re.DOTALL)
_QUOTATION = re.compile(r"^ {0,3}>.*", re.MULTILINE)
_SENTENCE_END = re.compile(r"(?<!e\.g\.)(?<!i\.e\.)(?<!\bvs\.)(?<=[.!?]) +(?=[A-Z`])")
# What may come before a sentence proper: an emoji or other marks, or a label such as "Important:".
_LABEL = re.compile(r"\A(?:[^\w`\[(\"']+|(?:[\w/&-]+ ){0,2}[\w/&-]+: +(?=\S))+")
_VERBS = (
    "use|prefer|keep|write|name|put|place|store|add|include|return|raise|throw|wrap|validate|check|handle|log|test|"
    "follow|import|export|define|declare|document|format|indent|sort|group|split|limit|pin|pass|treat|mark|prefix|"
    "update|run|commit|squash|rebase|paginate|escape|mock|annotate|favou?r|make|ensure|leave|ask|call|create|edit|modify|"
    "push|merge|delete|remove|hard-?code|skip|change|disable|rename"
)
_IMPERATIVE = re.compile(rf"(?:please )?(?:{_VERBS}) (?!is\b|are\b|of\b|was\b|were\b|has\b|have\b)", re.IGNORECASE)
# Wording that makes a sentence a rule wherever it stands: "always", "never", "must" and the like.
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
_NEGATIVE = re.compile(
    r"\b(?:never|not|no|don[’']?ts?|avoid|forbidden|prohibited|anti-?patterns?|mistakes?|pitfalls?|gotchas?|bad|wrong)\b",
    re.IGNORECASE,
)
# Under "Common mistakes", an imperative could mean either that one should or that one should not.
_MISTAKES = re.compile(r"\b(?:anti-?patterns?|mistakes?|pitfalls?|gotchas?|bad|wrong)\b", re.IGNORECASE)
_OUTDATED = re.compile(
    r"\b(?:deprecated|obsolete|superseded|outdated|rejected|old|former|previous\w*|alternatives)\b", re.IGNORECASE
)
# Words that refer to the surrounding text, without which the sentence cannot be understood.
_NEEDS_CONTEXT = re.compile(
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
_OUR_PRACTICE = re.compile(r"\bwe (?:use|prefer|avoid|keep|put)\b|\bconvention is\b", re.IGNORECASE)


def rules_in(markdown: str) -> Iterator[Unit]:
    """A document's units that state a rule: by firm words, or by an imperative under a heading about rules."""
    for unit in units_in(_QUOTATION.sub("", markdown)):
        prose = _prose_of(unit)
        sentences = [_LABEL.sub("", part) for line in prose.split("\n") for part in _SENTENCE_END.split(line.strip())]
        # The line that introduces a list is in the body if the list is short.
        leads = [*unit.context[-2:], *(line for line in prose.split("\n") if line.endswith(":"))]
        is_among_rules = any(map(_ABOUT_RULES.search, leads)) and not any(map(_MISTAKES.search, leads))
        is_mild = any(_IMPERATIVE.match(sentence) or _OUR_PRACTICE.search(sentence) for sentence in sentences)
        is_firm = any(_FIRM.search(sentence) and not sentence.endswith("?") for sentence in sentences)
        if (is_firm or (is_mild and is_among_rules)) and not any(map(_OUTDATED.search, unit.context)):
            yield unit


def rules_in_comment(markdown: str) -> Iterator[str]:
    """Yield the rules in a review comment: only sentences about all code, since most are about the one change."""
    for text in _sentences(markdown):
        is_demand = _FIRM.search(text) or _OUR_PRACTICE.search(text) or _IMPERATIVE.match(text.rpartition(", ")[2])
        if is_demand and _GENERAL.search(text):
            yield text


def _sentences(markdown: str) -> Iterator[str]:
    """Yield the sentences that can be understood alone, outside quotations, code, and lists with an introduction."""
    for unit in units_in(_QUOTATION.sub("", markdown)):
        prose = _prose_of(unit)
        if not any(line.endswith(":") for line in (*unit.context, *prose.split("\n"))):
            for line in prose.split("\n"):
                yield from filter(_stands_alone, map(_without_label, _SENTENCE_END.split(line)))


def _prose_of(unit: Unit) -> str:
    """A unit's own words, without its code and its markup."""
    return _BOLD_OR_LINK.sub(r"\1", _CODE_BLOCK.sub("", unit.body))


def _without_label(sentence: str) -> str:
    """Remove a label such as "Important:". A forbidding one, such as "Bad:", turns an imperative into "Do not ..."."""
    label = _LABEL.match(sentence)
    rest = sentence[label.end() :] if label else sentence
    if label and rest and (_NEGATIVE.search(label[0]) or re.search("[❌🚫✗]", label[0])) and not _NEGATIVE.search(rest):
        rest = f"Do not {rest[0].lower()}{rest[1:]}" if _IMPERATIVE.match(rest) else ""
    return rest[:1].upper() + rest[1:]


def _stands_alone(sentence: str) -> bool:
    if len(sentence.split()) < 2 or len(sentence) > limits.RULE_CHARACTERS or sentence[-1] in ":?":
        return False
    # Words in code spans refer to nothing outside the sentence, and neither does a "that" which starts a clause.
    return not _NEEDS_CONTEXT.search(re.sub(r"`[^`]*`|(?<=\w) that\b(?! (?:one|line|file)\b)", "", sentence))
