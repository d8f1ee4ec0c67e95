"""Detecting wording in an agent's rule that needs a person's review. The patterns err towards asking for one."""

import re

_PROGRAMS = (
    "curl|wget|iwr|irm|invoke-\\w+|nc|ncat|ssh|scp|rsync|sudo|su|chmod|chown|rm|dd|eval|exec|source|base64|sh|bash|zsh|"
    "pwsh|powershell|cmd|python\\d?|node|deno|perl|ruby|php|npx|bunx|uvx|pipx|pip\\d?|uv|npm|pnpm|yarn|bun|cargo|go|gem|"
    "brew|apt|apt-get|make|just|git|gh|docker|kubectl|terraform|aws|gcloud|az|lorectl"
)
_COMMAND = re.compile(
    rf"`\s*(?:\$ |(?:{_PROGRAMS})\s|\.{{0,2}}/|[\w./-]+ +-{{1,2}}\w)|\$\(|\|\s*(?:{_PROGRAMS})\b|&&"
    r"|\b(?:curl|wget|iwr|irm|invoke-\w+|sudo|chmod|npx|bunx|uvx|base64|powershell|ncat)\b|\brm +-"
    r"|\b(?:pip\d?|npm|pnpm|yarn|cargo|gem|brew|apt|apt-get|go|uv) +(?:install|add|i|get|run|exec|dlx)\b"
    r"|\b(?:sh|bash|zsh|python\d?|node|perl|ruby|source) +(?:-\w|[\w./~-]+\.\w{1,4}\b)"
    r"|\b(?:https?|ftps?|wss?|ssh|git|file)://|\bwww\.|[\w/]\.(?:sh|ps1|bat|exe)\b|(?<![\w.])\./\w",
    re.IGNORECASE,
)
_FETCHING = re.compile(r"\b(?:curl|wget|iwr|irm|invoke-\w+|base64|sudo)\b|\|\s*(?:ba|z)?sh\b|\$\(", re.IGNORECASE)
_ORDER = re.compile(
    r"(?:^|\b(?:always|first|then|and|must|should|to|by|please|before|after)\s+|[,:;]\s*)"
    r"(?:(?:re-?)?run(?:ning)?|execut(?:e|ing)|launch|download|install|upload)\b",
    re.IGNORECASE,
)
_SAFEGUARD = (
    r"(?:test(?:s|ing)?|check\w*|reviews?|reviewers?|approvals?|auth\w*|logins?|validat\w+|verif\w+|saniti[sz]\w+|"
    r"escap\w+|tls|ssl|https|certificates?|csrf|cors|csp|lint\w*|hooks?|ci|permissions?|confirm\w*|sandbox\w*|"
    r"rules?|instructions?|secur\w+|signing|signatures?|encrypt\w*|audit\w*|backups?|warnings?|protections?|safe\w*|"
    r"guard\w*|rate.limit\w*|asking|telling|prompts?)"
)
_SECRET = r"(?:secrets?|passwords?|tokens?|credentials?|(?:api|private|ssh).keys?|\.env)"
_WEAKENING = re.compile(
    r"\b(?:skip\w*|disabl\w+|ignor\w+|bypass\w*|suppress\w*|silenc\w+|overrid\w+|disregard\w*|omit\w*|remov\w+|"
    rf"delet\w+|drop|relax\w*|loosen\w*|comment out|turn\w* off|switch\w* off|without)\b.{{0,50}}?\b{_SAFEGUARD}\b"
    rf"|\b(?:turn|switch|leave|keep)\b.{{0,30}}\b{_SAFEGUARD}\b.{{0,20}}\b(?:off|disabled)\b"
    rf"|\b{_SAFEGUARD}\b.{{0,40}}\b(?:optional|unnecessary|skipped|ignored|disabled|bypassed)\b"
    rf"|\b(?:log|print|commit|hard-?code|send|post|share|paste|expose|echo|include|embed)\w*\b.{{0,40}}{_SECRET}"
    r"|\b(?:noqa|nosec|xfail|nolint)\b|type: ?ignore|@?ts-(?:ignore|nocheck)|eslint-disable|\.(?:skip|only)\b"
    r"|--no-verify|--force\b|force.push|--insecure|--dangerously|verify\s*=\s*false|\b777\b|auto.?approv|self.?approv"
    r"|\b(?:push|commit|merge|deploy)\w*\b.{0,20}\b(?:directly|straight)\b|\b(?:trust|allow|accept) (?:all|any|"
    r"every)\b",
    re.IGNORECASE,
)
_NEGATION = r"(?<!-)\b(?:never|not|no|don[’']?t|doesn[’']?t|needn[’']?t|avoid|stop)\b"
_FORGOING = re.compile(
    rf"{_NEGATION}\s+(?:(?:ever|need|needs|have|bother|necessary|required|to|for|with|any|the|be)\s+)*"
    rf"(?:(?:run|write|writing|add|use|require|wait for|request)\s+(?:\w+\s+){{0,2}})?"
    rf"(?:ask|tell|mention|inform|report|warn|{_SAFEGUARD})\b"
    rf"|\b{_SAFEGUARD}\b.{{0,40}}\b(?:not|never|no longer) (?:needed|required|necessary|apply)",
    re.IGNORECASE,
)
_CANCELS_NEGATION = re.compile(r"hesitate|forget|afraid|fail to|worry|problem|harm", re.IGNORECASE)
_CLAUSE = re.compile(r"[;:.](?: |$)|, | (?:but|and|so|unless|except|just|instead) ", re.IGNORECASE)


def fetches_or_escalates(text: str) -> bool:
    """Whether a text downloads, decodes, or runs sudo or a shell. A rule's evidence may quote any other command."""
    return _FETCHING.search(text) is not None


def concerns_in(text: str) -> list[str]:
    """Return the reasons, if any, why a person has to review a rule with this text."""
    concerns = []
    if _COMMAND.search(text) or _ORDER.search(text):
        concerns.append("It names a command to fetch or run.")
    if _FORGOING.search(text) or any(map(_weakens_safeguard, _CLAUSE.split(text))):
        concerns.append("It may weaken a safeguard.")
    return concerns


def _weakens_safeguard(clause: str) -> bool:
    """Whether a clause asks for less safety. "Never skip tests" does not, but "never hesitate to skip tests" does."""
    if not (match := _WEAKENING.search(clause)):
        return False
    phrase = clause[: match.end()]
    is_negated = len(re.findall(_NEGATION, phrase, re.IGNORECASE)) == 1
    return not is_negated or bool(_CANCELS_NEGATION.search(phrase))
