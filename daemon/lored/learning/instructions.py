"""Telling a user's standing instruction from a request for now. It goes by English wording."""

import re
from typing import NamedTuple

from lored.model import limits

# A longer prompt is a specification or a paste, whose "always" is about the thing to be built.
_PROMPT_CHARACTERS = 3_000
_MOST = 3
_NOT_THEIRS = re.compile(
    r"```.*?(?:```|\Z)|^(?:[ \t]*>| {4}|\t|(?:npm )?(?:warning|error|hint|WARN\w*|ERR\w*)[: ])[^\n]*|"
    r"<(\w[\w-]*)>.*?</\1>",
    re.DOTALL | re.MULTILINE,
)
_QUOTATION = re.compile(r'"[^"\n]{12,}"|“[^”\n]*”|`[^`\n]*`')
_BOUNDARY = re.compile(r"(?<!e\.g)(?<!i\.e)(?<!\bvs)(?<!etc)(?<=[.!?])\s+|\n+")
_CLAUSE = re.compile(r"(?:^|[,;:] +| [-–—]+ | (?:and|but|so) )")
_FILLER = re.compile(
    r"(?i)^(?:[-*•]\s+|\d+[.)]\s+|(?:also|and|but|so|oh|ok(?:ay)?|no+|nope|hey|btw|fyi|please|pls|again|actually|ugh|"
    r"wait|note|important|reminder|remember(?: that)?|just so you know|by the way|heads up|one more thing|"
    r"keep in mind(?: that)?|for the record|thanks|yeah|yes)\b[\s,:!-]*)+"
)
_VERBS = (
    "add|ask|avoid|branch|build|bump|call|catch|change|check|commit|create|delete|deploy|disable|document|do|edit|end|"
    "export|follow|force|format|give|go|hand|hard-?code|import|include|install|keep|leave|let|log|make|mention|merge|"
    "mock|modify|name|open|pass|pin|prefer|prefix|print|push|put|raise|read|rebase|regenerate|remove|rename|reply|"
    "return|run|send|set|show|sign|skip|sort|squash|start|stick|store|tell|test|throw|touch|treat|update|use|validate|"
    "wrap|write"
)
_DONT = r"(?:don[’']?t|do not)"
# These say by themselves that it is to last.
_LASTING = re.compile(
    r"(?i)\b(?:from now on|from here on|going forward|moving forward|henceforth|in future(?![ ]\w)|every time after|"
    r"(?<![\w:] )(?:in (?:the )?future|next time)(?=,| (?:you|please|always|never|just|don|use|run|ask))|"
    r"(?:for|in) future (?:sessions|work|changes|reference|prs|commits)|"
    r"as a (?:general )?rule|(?:house|team|general|new|standing|ground) rule|rule of thumb|"
    r"(?:our|team|house|project|repo|company) (?:convention|policy|standard|style|rule)s?(?: here)?(?: is| are|:)|"
    r"(?:convention|policy|rule) (?:here|in this \w+)(?: is\b|:)|^(?:the )?(?:convention|policy|rule)(?: is (?:that|"
    r"to)|:)|off[- ]limits|is (?:banned|forbidden)|"
    r"are (?:banned|forbidden)|no(?:body| one) (?:is allowed|may|should ever)|by default,? (?:run|use|keep|write|put|"
    r"ask)|"
    r"(?:all|any|every) future|how many times|i(?:[’']ve| have| already| keep)* t(?:old|"
    r"elling) you)"
)
_OPENING = re.compile(
    rf"(?i)(?:(?:you|we) (?:should|must|need to|have to) |i(?: want|[’']d like| need) you to |make sure (?:to|you) |"
    rf"remember to |please |pls )?(?:always|never(?: ever)?|{_DONT} ever) (?!mind\b|seen\b|heard\b|been\b)"
    rf"(?:(?:{_VERBS})\b|(?![a-z]+(?:[^s\W]s|ed|ing)\b|the\b|a\b|an\b|on\b|in\b|at\b|got\b|had\b|saw\b|"
    rf"thought\b)[a-z-]+ )"
    rf"|(?:whenever|every ?time|any ?time|each time) you\b|(?:before|after) (?:every|each|any) (?:commit|push|change|"
    rf"pr|merge)"
    rf"|(?:stop|quit) (?:using|adding|putting|writing|creating|making|committing|asking|leaving)\b"
    rf"|i (?:always |generally |strongly |much )?prefer\b|prefer \S+.* (?:over|to)\b|i (?:never|always) want\b"
)
_CUSTOM = re.compile(
    rf"(?i)we(?: only| always| never| {_DONT}| no longer)? (?:{_VERBS}|allow|require|support|target)\b"
    r"|we(?:[’']re| are) (?:on|an? \S+ (?:shop|team))\b|this (?:repo|project|codebase|team) (?:only )?(?:uses|"
    r"follows)\b"
)
_HERE = re.compile(
    r"(?i)\b(?:in|for|on|across|throughout) (?:this|the whole|the entire|our) (?:repo(?:sitory)?|project|code ?base|"
    r"monorepo|team)\b|\baround here\b"
)
_NORM = re.compile(
    r"(?i)^(?:(?:(?:all|every|any|each) (?:new|public|commit|pr\b|pull|change|migration|endpoint)|"
    r"new)\w*\b.{1,60}?\b(?:must|should|needs? to|ha(?:ve|s) to|needs? an?|go(?:es)? (?:in|"
    r"through|under)|gets? an?)\b"
    r"|(?:all|every)\b.{1,60}?\b(?:go(?:es)?|lives?|belongs?) (?:in|through|under)\b"
    r"|(?!the\b|it\b|this\b|that\b).{1,60}?\b(?:must|should) (?:always|never)\b|.{1,50}?\balways (?:go|goes|live|lives|"
    r"belong|belongs) (?:in|under|"
    r"through)\b"
    r"|(?:commit messages|branch names|pr titles|migrations|tests|secrets|imports|prs|commits)\b.{0,30}?\b(?:must|"
    r"should (?:be|follow|use|start)|go (?:in|under)|live (?:in|under|next)|follow)\b)"
)
_OBLIGATION = re.compile(r"(?i)\b(?:must|ha(?:ve|s) to|needs? to|should|always|never|only|not allowed)\b")
_REMINDER = re.compile(r"(?i)\W*(?:also,? |please )?(?:remember|keep in mind|for the record|reminder)\b(?! to\b)")
_ORDER = re.compile(rf"(?i)(?:{_DONT} |only |no )?(?:{_VERBS})\b|no \w+")
_FOR_NOW = re.compile(
    r"(?i)\b(?:for now|right now|this time|this once|just once|today|tonight|yet|at the moment|for the moment|"
    r"currently|temporarily|until|yesterday|this (?:one|pr|task|session|change|commit|fix|ticket|bug|run|branch|file|"
    r"function|test|script|migration|refactor|case|demo|spike|endpoint|method|loop|query)|while (?:you|i|we)\b|"
    r"(?:i|it) (?:get|got|see|gets|fails|crashes))\b"
)
_TROUBLE = re.compile(
    r"(?i)\b(?:fails?|failing|crash\w*|broken|hangs?|slow|bug|why|figure out|look into|investigate|can you|could you|"
    r"but (?:it|the|i|we|now|for)|i think|seems?|used to|anymore)\b"
)
_DIRECTIVE = re.compile(r"(?i)\b(?:here|not|never|always|only|instead|rather|everywhere|everything|all|don[’']?t)\b")


class Instruction(NamedTuple):
    # As the user wrote it, and as a rule.
    sentence: str
    rule: str


def standing_in(prompt: str) -> list[Instruction]:
    is_paste = len(prompt) > 10 * _PROMPT_CHARACTERS or prompt.count("<") > 100
    if is_paste or len(own := _NOT_THEIRS.sub("", prompt)) > _PROMPT_CHARACTERS:
        return []
    sentences = [its.strip() for its in _BOUNDARY.split(own) if its.strip()]
    return [Instruction(its, _as_rule(its)) for its in sentences if _is_standing(its, own)][:_MOST]


def _is_standing(sentence: str, prompt: str) -> bool:
    said = _FILLER.sub("", _QUOTATION.sub("that", sentence))
    if not 2 < len(said.split()) <= 60 or len(sentence) > limits.RULE_CHARACTERS or _FOR_NOW.search(said):
        return False
    if _LASTING.search(said):
        return not re.match(r"(?i)(?:what|why|how (?!many)|is|are|should|do (?:we|you))\b.*\?", said)
    if said.endswith("?"):
        return False
    clauses = [_FILLER.sub("", its) for its in _CLAUSE.split(said)]
    # After "and", a word such as "never" may go on with a description.
    openings = [_FILLER.sub("", its) for its in re.split(r"[,;:] +| [-–—]+ ", said)]
    if any(map(_OPENING.match, openings)) or (_ORDER.match(said) and any(map(_OPENING.match, clauses))):
        return True
    if _TROUBLE.search(said):
        return False
    if _OBLIGATION.search(said) and (_REMINDER.match(sentence) or re.search(r"(?i)\b(?:anywhere|ever)\b", said)):
        return True
    if _HERE.search(said) and (_CUSTOM.search(said) or any(map(_is_general, clauses))):
        return True
    if any(map(_CUSTOM.match, openings)):
        return bool(_DIRECTIVE.search(said)) or (len(prompt) < 80 and not _TROUBLE.search(prompt) and "?" not in prompt)
    return bool(_NORM.match(said))


def _is_general(clause: str) -> bool:
    """ "Use tabs in this repo" lasts, and "rename it in this repo" does not."""
    return bool(re.match(rf"(?i)(?:{_DONT}|only|no|use|prefer|keep|avoid|stick)\b|.*\b(?:must|always|never)\b", clause))


def _as_rule(sentence: str) -> str:
    rule = re.sub(r"(?i)^(?:from now on|going forward|in (?:the )?future)[,:]? +", "", _FILLER.sub("", sentence))
    rule = _FILLER.sub("", rule) or sentence
    return rule[0].upper() + rule[1:] if rule.split()[0].isalpha() else rule
