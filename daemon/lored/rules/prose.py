"""Finds the sentences that state a rule: in instruction files, in documents, and in review comments."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from lored.model import limits
from lored.model.memories import one_line

_BOLD_OR_LINK = re.compile(r"\*\*|(?<!\w)__(?=\w+ )|\[([^]]+)\]\([^)]*\)")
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
_NO_SOMETHING = re.compile(r"no \S+(?: \S+){0,3}", re.IGNORECASE)
_FORBIDDING = re.compile(
    r"\b(?:never|not|don[’']?ts?|avoid|forbidden|prohibited)(?: (?:to|do|any|of|the|these|this|following))*\W*\Z",
    re.IGNORECASE,
)
_DOS_AND_DONTS = re.compile(r"\bdo[’']?s? (?:and|&|/) ?don", re.IGNORECASE)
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


class _Sentence(NamedTuple):
    line: int
    text: str
    # The headings above the sentence, outermost first. The last item is the line that introduces its list, or "".
    context: list[str]
    # The block that the sentence starts: `ul` or `ol` for a list item, `p` for a paragraph. None for later sentences.
    opens: str | None


def rules_in(markdown: str, *, is_instructions: bool) -> Iterator[tuple[int, str]]:
    """Yield each rule with its line. A bare imperative counts only in an instruction file or a section on rules."""
    for sentence in _sentences(markdown):
        if (rule := _rule_in(sentence, is_instructions=is_instructions)) and len(rule) <= limits.RULE_CHARACTERS:
            yield sentence.line, rule


def _rule_in(sentence: _Sentence, *, is_instructions: bool) -> str | None:
    """Return the rule that a sentence states, with any negation or condition from its context, or None."""
    _, text, context, opens = sentence
    if any(map(_OUTDATED.search, context)):
        return None
    is_firm = _FIRM.search(text)
    is_imperative = opens and _IMPERATIVE.match(text)
    negative = [title for title in context if _NEGATIVE.search(title) and not _DOS_AND_DONTS.search(title)]
    if negative and not _NEGATIVE.search(text):
        # Under "Never:", an item says what not to do. Under "Common mistakes" it could mean either, so it is skipped.
        is_forbidden = is_imperative and not is_firm and _FORBIDDING.search(negative[-1])
        return f"Do not {_uncapitalised(text)}" if is_forbidden else None
    is_mild = is_imperative or _OUR_PRACTICE.search(text) or (opens == "ul" and _NO_SOMETHING.fullmatch(text))
    if not (is_firm or (is_mild and _is_among_rules(sentence, is_instructions=is_instructions))):
        return None
    condition = next(filter(_CONDITION.match, reversed(context[-2:])), None)
    return f"{condition.rstrip(':')}, {_uncapitalised(text)}" if condition else text


def _is_among_rules(sentence: _Sentence, *, is_instructions: bool) -> bool:
    """Whether a sentence stands where rules are expected, and is not a step of a how-to."""
    if any(map(_ABOUT_RULES.search, sentence.context[-2:])):
        return True
    is_step = sentence.opens == "ol" or any(map(_HOW_TO.search, sentence.context[-2:]))
    return not is_step and (is_instructions or any(map(_ABOUT_RULES.search, sentence.context[-3:])))


def _uncapitalised(text: str) -> str:
    return text[0].lower() + text[1:] if text.split()[0].istitle() else text


def rules_in_comment(markdown: str) -> Iterator[str]:
    """Yield the rules in a review comment: only sentences about all code, since most are about the one change."""
    for text in (sentence.text for sentence in _sentences(markdown)):
        is_demand = _FIRM.search(text) or _OUR_PRACTICE.search(text) or _IMPERATIVE.match(text.rpartition(", ")[2])
        if is_demand and _GENERAL.search(text):
            yield text


def _sentences(markdown: str) -> Iterator[_Sentence]:
    """Yield the sentences of paragraphs and list items that can be understood alone. Checklists are skipped."""
    headings: dict[int, str] = {}
    list_intro = ""
    for line, text, tags in _blocks(markdown):
        if tags[-1].startswith("h"):
            level = int(tags[-1][1])
            headings = {outer: heading for outer, heading in headings.items() if outer < level} | {level: text}
            list_intro = ""
            continue
        if "li" not in tags:
            list_intro = text if text.endswith(":") else ""
        if ("li" not in tags and list_intro) or re.match(r"\[[ xX]\] ", text):
            continue
        block = next((tag for tag in reversed(tags) if tag in ("ul", "ol")), "p")
        for number, sentence in enumerate(map(_without_label, _SENTENCE_END.split(text))):
            if _stands_alone(sentence):
                yield _Sentence(line, sentence, [*headings.values(), list_intro], None if number else block)


def _blocks(markdown: str) -> Iterator[tuple[int, str, list[str]]]:
    """Yield the line, plain text and enclosing HTML tags of each heading and paragraph outside quotes and tables."""
    from markdown_it import MarkdownIt

    tags: list[str] = []
    for token in MarkdownIt("commonmark").enable("table").parse(markdown):
        if token.nesting > 0:
            tags = [*tags, token.tag]
        elif token.nesting < 0:
            tags = tags[:-1]
        elif token.type == "inline" and token.map and "blockquote" not in tags and "table" not in tags:
            yield token.map[0] + 1, one_line(_BOLD_OR_LINK.sub(r"\1", token.content)), tags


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
