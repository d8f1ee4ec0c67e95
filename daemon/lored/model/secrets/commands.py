"""Finds secrets on a command line that have no name before them, such as the one after `mysql -p` or `curl -u`.

Long options such as `--password` are names, and are found by `assignments`.
"""

import functools
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from lored.model.secrets.common import PASSWORD, SECRET, SecretSpan, Subject
from lored.model.secrets.values import is_literal_password, looks_like_key, looks_like_password, value_at

# The space between arguments, including line continuations: a backslash, PowerShell's backtick or cmd's caret.
_GAP = r"(?:[ \t]|[\\`^]\r?\n){1,80}+"
# A command ends where the next command starts, or where the sentence that quotes it continues.
_COMMAND_END = r"&&|; | \| |(?:,| and) then |`[ ,.] ?[a-z]"
_REST_OF_COMMAND = re.compile(rf"""(?:[\\`^]\r?\n|'[^'\n]{{0,500}}+'|"[^"\n]{{0,500}}+"|(?!{_COMMAND_END})[^\n])*+""")
_WORD = r"[^\s-]\S{0,200}+"
_USER = r"""["']?[^\s:"']{0,100}+"""
# A program's name is a whole word, though it may follow the `\n` or `\t` of a JSON string.
_WORD_START = r"(?:(?<![\w.-])|(?<=\\[nt]))"
# Text before a program's name that makes the name a mere argument, as in `cargo test -p mongo` or `tests/mongo`.
_BEFORE_ARGUMENT = re.compile(r" (?:-[kp] |--name |\w[\w/.-]*+(?<=/)(?<!bin/))$")
# Two plain words after a program's name make it the subject of a sentence: "mongo needs mkdir -p data".
_SENTENCE = re.compile(r"(?: [a-z]{2,20}+){2} ")


def _is_argument(value: str) -> bool:
    """Whether a value is the argument of the option before it, and not prose about it, as in "the -P flag"."""
    return is_literal_password(value) and value not in ("flag", "option", "and", "or", "to", "is", "for", "with")


def _is_argument_but_not_port(value: str) -> bool:
    return _is_argument(value) and not re.fullmatch(r"[\d:.]+", value)


class _Rule(NamedTuple):
    """Where the secret is on the command line of some programs."""

    # A pattern for the names of programs, in lower case.
    program: str
    # A pattern for the text right before the secret. It is searched for in the rest of the command.
    lead: str
    is_secret: Callable[[str], bool] = _is_argument
    kind: str = PASSWORD
    # Whether `lead` is distinctive enough to count in a sentence too: "run mysql as root with -psecret".
    counts_in_prose: bool = False


def _option(letters: str) -> str:
    """Return a pattern for a short option whose value is attached or follows. Another option is not a value."""
    return rf"(?<=\s)-[{letters}](?:{_GAP}|=)?(?!\s|--|-\w{{1,3}}(?!\S))"


_RULES = (
    # MySQL's password is attached to `-p`: a word after a space is the database. `-p3306:3306` is Docker's port option.
    _Rule(r"mysql\w*|mariadb(?:-[a-z]+)?", r"(?<=\s)-p(?=\S)(?!ort\b|[\d.]++:\d)", counts_in_prose=True),
    _Rule("mysqladmin", rf"(?<=\s)password{_GAP}"),
    _Rule("sshpass", rf"(?<=sshpass){_GAP}-p(?:{_GAP})?"),
    _Rule("mongo(?:sh|dump|restore|export|import|stat|top)?", _option("p"), _is_argument_but_not_port),
    _Rule("7za?|unrar|rar|useradd|usermod", _option("p"), looks_like_password),
    _Rule("sqlcmd|osql|isql|bcp|zip|unzip|mosquitto_[ps]ub|ipmitool", _option("P")),
    _Rule("redis-cli|valkey-cli", _option("a")),
    _Rule("redis-cli|valkey-cli", rf"(?<=\s)(?i:auth){_GAP}", looks_like_password),
    _Rule("ldap(?:search|add|modify|delete|passwd|whoami)", rf"(?<=\s)-w{_GAP}"),
    _Rule("add-(?:generic|internet)-password", rf"(?<=\s)-w{_GAP}"),
    _Rule("ssh-keygen", rf"(?<=\s)-[NP]{_GAP}"),
    _Rule("snmp[a-z]+", _option("AXc")),
    _Rule("openssl", rf"(?<=[\s=])pass:|(?<=\s)-[kK]{_GAP}"),
    _Rule(
        "curl|https?|xh",
        rf"(?<=\s)(?:-[a-zA-Z]{{0,5}}[uU]|--(?:proxy-)?user|-a|--auth)(?:{_GAP}|=)?{_USER}:",
        counts_in_prose=True,
    ),
    # Some APIs take their key as the user's name, with no password.
    _Rule("curl", rf"""(?<=\s)(?:-[a-zA-Z]{{0,5}}u|--user)(?:{_GAP})?(?=\S{{12,200}}:["']?(?!\S))""", looks_like_key),
    _Rule("smbclient|rpcclient", r"(?<=\s)(?:-U ?|--user=)[^\s%]{1,100}+%"),
    _Rule("sqlplus|expdp|impdp|rman", r"(?<=\s)\w{1,60}+/(?=\S)"),
    _Rule("lftp", rf"(?<=\s)-u{_GAP}[^\s,]{{1,100}}+,"),
    _Rule("(?:docker|podman|buildah|skopeo|nerdctl|oras|registry|az|oc|cf|fly) login", rf"(?<=\s)-p{_GAP}"),
    # The remaining programs take the secret as a positional argument.
    _Rule("htpasswd", r"(?<=htpasswd)(?=(?: -\w++){0,3} -\w{0,5}b)(?: \S{1,200}+){2,7} (?=\S++\s*+$)"),
    _Rule("mosquitto_passwd", rf"(?<=\s)-b{_GAP}{_WORD}{_GAP}{_WORD}{_GAP}"),
    _Rule("rabbitmqctl", rf"(?:add_user|change_password|authenticate_user){_GAP}{_WORD}{_GAP}"),
    _Rule("net user|wpa_passphrase", rf"(?:(?<=net user)|(?<=wpa_passphrase)){_GAP}{_WORD}{_GAP}", looks_like_password),
    _Rule("mc alias set", rf"(?<=alias set)(?:{_GAP}{_WORD}){{3}}{_GAP}"),
    _Rule("convertto-securestring", rf"(?i:(?<=SecureString){_GAP}(?:-AsPlainText |-Force |-String ){{0,3}})(?!-)"),
    _Rule(
        "(?:vault|bao|wandb) login|operator unseal|(?:gh|fly|flyctl|keyvault|wrangler) secrets? (?:set|put)"
        "|user-secrets set",
        r"(?<=[\s=])(?=[^\s-])",
        looks_like_key,
        SECRET,
    ),
)
_ANY_PROGRAM = "|".join(rule.program for rule in _RULES)
_PROGRAM = re.compile(rf"{_WORD_START}(?P<name>{_ANY_PROGRAM})(?:\.exe)?(?=[\"']?[ \t])")

# Whatever the program, a password may come with a user's name: `-u admin:…`, or `-u admin -p …`.
_USER_OPTION = rf"(?<!\S)(?:-u|--user(?:name)?|--auth|--creds){_GAP}"
_AFTER_USER = re.compile(
    rf"{_USER_OPTION}(?:{_USER}:(?!/)|{_WORD}(?:{_GAP}-(?![pP])\S{{1,40}}+(?:{_GAP}{_WORD})?){{0,4}}?{_GAP}-[pP]{_GAP}(?!\S{{0,200}}:))"
)
_MYSQL = re.compile("mysql|mariadb")
# In `mysql -p WORD` the word is the database. People also put a password there by mistake, so only a word in
# snake_case is taken for a database.
_DATABASE = re.compile(r"[a-z][a-z\d]*+(?:_[a-z\d]++)++")

# Programs that read a secret from their input, which `echo` or `<<<` gives them.
_READS_SECRET = (
    r"--password-stdin|--with-token|--passphrase-fd|sudo -S|chpasswd|passwd(?![\w.])|kinit|secrets? (?:create|set|put)"
    r"|secrets versions add"
)
_ECHO = re.compile(
    r"""(?:echo(?: -[neE]{1,2})?|printf(?: ["']%s(?:\\n)?["'])?) (?=[^|\n]{1,300}+\|"""
    rf"""(?P<reader>[^|\n]{{0,200}}?(?:{_READS_SECRET})))"""
)
_HERE_STRING = re.compile("<<< ?")
_READER = re.compile(_READS_SECRET)


def secrets_in_commands(subject: Subject) -> Iterator[SecretSpan]:
    yield from _given_to_programs(subject)
    yield from _given_with_users(subject)
    yield from _given_on_stdin(subject)


def _given_to_programs(subject: Subject) -> Iterator[SecretSpan]:
    # Each rule reads a command once, however often its program is named in it.
    searched_to: dict[_Rule, int] = {}
    for program in _PROGRAM.finditer(subject.lowered):
        if _BEFORE_ARGUMENT.search(subject.text, max(program.start() - 80, 0), program.start()):
            continue
        is_prose = _SENTENCE.match(subject.text, program.end())
        for rule in _rules_for(program["name"]):
            if program.start() < searched_to.get(rule, 0) or (is_prose and not rule.counts_in_prose):
                continue
            command = _REST_OF_COMMAND.match(subject.text, program.end())
            searched_to[rule] = command.end() if command else program.end()
            yield from _by_rule(subject.text, rule, program.end(), searched_to[rule])


@functools.lru_cache(maxsize=256)
def _rules_for(program: str) -> list[_Rule]:
    return [rule for rule in _RULES if re.fullmatch(rule.program, program)]


def _by_rule(text: str, rule: _Rule, start: int, end: int) -> Iterator[SecretSpan]:
    masked_to = start
    for lead in re.compile(rule.lead).finditer(text, start, end):
        if lead.end() >= masked_to and (value := value_at(text, lead.end())) and rule.is_secret(value.text):
            span = value.span(text, rule.kind)
            masked_to = span.end
            yield span


def _given_with_users(subject: Subject) -> Iterator[SecretSpan]:
    for start in subject.positions_of(("-u", "--user", "--auth", "--creds")):
        lead = _AFTER_USER.match(subject.text, start)
        if lead and (value := value_at(subject.text, lead.end())) and looks_like_password(value.text):
            is_database = _DATABASE.fullmatch(value.text) and _MYSQL.search(subject.line_before(start))
            if not is_database:
                yield value.span(subject.text, PASSWORD)


def _given_on_stdin(subject: Subject) -> Iterator[SecretSpan]:
    text = subject.text
    for start in subject.positions_of(("echo ", "printf ", "<<<")):
        lead = _ECHO.match(text, start)
        if not lead and text[start] == "<" and _READER.search(subject.line_before(start)):
            lead = _HERE_STRING.match(text, start)
        if lead and (value := value_at(text, lead.end())) and _is_argument(value.text):
            span = value.span(text, PASSWORD)
            # `chpasswd` reads `user:password`.
            has_user = "chpasswd" in lead.groupdict().get("reader", "")
            offset = value.text.find(":") + 1 if has_user else 0
            if is_literal_password(value.text[offset:]):
                yield span._replace(start=span.start + offset)
