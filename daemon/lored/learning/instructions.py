"""Standing instructions whose English wording leaves no doubt. Others are left to the agent (see `triggers`)."""

import re
from typing import NamedTuple

from lored.learning.prompts import FOR_NOW, is_question, own_sentences, without_filler, without_quotations
from lored.model import limits

_MOST = 3
_MOST_WORDS = 40
# What an agent does in its work. "Always show the total" or "never return null" may as well ask for a feature.
_WORKING = (
    r"(?:amend|ask|bump|commit|deploy|document|edit|force|hand-edit|hard-?code|import|install|let me|log|merge|mock"
    r"|modify|pin|prefer|push|rebase|regenerate|run|sign|skip|squash|stash|tell me|test|touch|use|write)\b"
)
_NEGATION = r"(?:don[’']?t|do not)"
_LASTING = r"(?:from now on|from here on|going forward|in (?:the )?future|next time(?: you [^,]{1,60})?)"
_LEAD_IN = re.compile(r"(?i)^(?:no+|remember(?: that| to)?|keep in mind(?: that)?)\b[\s,:!-]+(?=\w)")
_STANDING = re.compile(
    rf"(?i)(?:you (?:should|must) |make sure (?:to|you) )?(?:always|never(?: ever)?|{_NEGATION} ever) {_WORKING}"
    rf"|{_LASTING},? (?:please |always |never |only |{_NEGATION} )*{_WORKING}"
    rf"|(?:{_NEGATION} |only )?{_WORKING}.* (?:from now on|going forward)\W*$"
    rf"|(?:whenever you|(?:every|any) ?time you|before (?:every|each)) [^,]+, (?:please |always |also )?{_WORKING}"
    rf"|(?:when|if) you [^,]+, (?:always|never) (?:add|update|{_WORKING})"
    rf"|in this (?:repo(?:sitory)?|project|code ?base),? (?:we |always |never |only |{_NEGATION} )+{_WORKING}"
    rf"|we (?:always |never |only |{_NEGATION} )?{_WORKING}.* (?:here|in this (?:repo(?:sitory)?|project|code ?base))\b"
    rf"(?:, (?:not?|use|never) [^,]+| instead of \S+)?\W*$"
)


class Instruction(NamedTuple):
    # As the user wrote it, and as a rule.
    sentence: str
    rule: str


def standing_in(prompt: str) -> list[Instruction]:
    return [Instruction(sentence, _as_rule(sentence)) for sentence in own_sentences(prompt) if _is_standing(sentence)][
        :_MOST
    ]


def _is_standing(sentence: str) -> bool:
    said = _bare(without_quotations(sentence))
    is_short = 2 < len(said.split()) <= _MOST_WORDS and len(sentence) <= limits.RULE_CHARACTERS
    # A sentence about what happens "when the user" does something asks for a feature, and is no rule for the agent.
    is_short &= re.search(r"(?i)\b(?:the|a) (?:users?|customers?|visitors?)\b|\bwhen an? ", said) is None
    return is_short and not (is_question(said) or FOR_NOW.search(said)) and _STANDING.match(said) is not None


def _bare(sentence: str) -> str:
    return without_filler(_LEAD_IN.sub("", without_filler(sentence)))


def _as_rule(sentence: str) -> str:
    rule = without_filler(re.sub(r"(?i)^(?:from now on|going forward|in (?:the )?future)[,:]? +", "", _bare(sentence)))
    return rule[0].upper() + rule[1:] if rule.split()[0].isalpha() else rule
