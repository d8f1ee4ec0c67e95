"""Finds secrets that are assigned to a name, in settings, code, markup, headers and long options.

A "link" is the text between a name and its value. The usual link is a "sign", such as `=` or `:`.
"""

import re
from enum import Enum, auto

from lored.model.secrets.common import SecretSpan, Subject
from lored.model.secrets.english import is_common_word, is_listed_word
from lored.model.secrets.names import Holds, Name, classify_name, words_of
from lored.model.secrets.prose import unquoted_passphrase
from lored.model.secrets.values import (
    Value,
    has_odd_capitals,
    is_expression,
    is_hash_or_uuid,
    is_jumbled,
    is_literal,
    is_placeholder,
    is_term,
    is_words,
    looks_like_key,
    looks_like_password,
    value_at,
)

_NAME_CLOSING = r"""(?:\\?["'`]\]?|\]|\*\*)?"""
_TYPE = r"(?:(?:: {0,2}[\w&\[\]|?' ]{2,30}?| string|\[\d{0,4}\])(?= =))?"
# A remark between a name and its colon, as in `Password [None]:` and `Password (staging):`.
_REMARK = r"(?: \[[\w*]{1,30}\](?=:)| \([\w .-]{1,30}\)(?=:))?"
_SIGN = re.compile(
    rf"{_NAME_CLOSING}{_TYPE}{_REMARK}"
    r"(?P<sign>[ \t]{0,40}+(?::=|\?=|=>|<-|=(?!=|~[\s/])|[:：](?!:)(?:\*\*)?)[ \t]{0,40}+)"
    # The value may be on the next line: a YAML block, or a string that a formatter has moved down.
    r"""(?:[|>][+-]?\n[ \t]{1,40}+(?![\w-]{1,60}:\s)|\(?\n[ \t]{1,40}+(?=["'][^\n]{1,200}["'][,;]?$)(?![^\n]*["']:))?"""
    # The value may be wrapped in a type, as in `SecretStr("…")`.
    r"""(?:(?:SecretStr|Secret|Some|String::from|\[\]byte|Buffer\.from)\((?=["']))?""",
    re.MULTILINE,
)
# Links that show that the value is certainly a string, and not code or prose.
_STRING_LINKS = re.compile(
    # name="password" value="…", and Kubernetes' `name:` with `value:` below it.
    r"""(?i:["']?[,\s]\s{0,40}+["']?value["']? ?[:=] ?)"""
    # Terraform's variable "password" { default = "…" }.
    r"""|" \{[^{}]{0,300}?\bdefault {0,20}+= (?=")"""
    # ${PASSWORD:-…}, and process.env.PASSWORD || "…".
    r"""|:-(?=[^\s}]{1,200}+\})|(?:["'][\])])? (?:\|\||\?\?|or) (?=["'])"""
)
# XML: <password>…</password>, <entry key="password">…</entry>, and a property list's <key> and <string>.
_BEFORE_ELEMENT_NAME = ("<", ":", 'key="', 'name="', "<key>", "<name>")
_ELEMENT_LINK = re.compile(r"""(?:"?>|</(?:key|name)>\s{0,40}+<(?:string|value)>)(?=[^<\n]{1,300}+</)""")
# define("PASSWORD", "…"), setPassword("…") and password == "…". Here the string is often just a field's name.
_ARGUMENT_LINKS = re.compile(r"""(?:["'], ?(?:default=)?|\(|\.equals\(| [=!]==? )(?=b?["'])""")
_SPACE = re.compile(r"[ \t]{1,40}+(?:\\\n[ \t]{0,40}+|--(?:body|value) |-b )?(?!-)")
# An option: `--password`, `-storepass` or `-Password`, but not MySQL's `-pMy_Pass` or a switch like `--no-password`.
_OPTION = re.compile(r"--(?!(?:no|ask|skip|prompt|without|show|hide)-).*|-[a-z][a-z-]*|-[A-Z][A-Za-z]+")
# Keywords after which only a space separates a name from its value, as in `ENV DB_PASSWORD …`.
_SETTER = re.compile(r"(?:\b(?:ENV|ARG|setx?|setenv|SetEnv)|#define|\bset -\w+|\blogin \S+) +$|\bset \S+:$")
_SETTER_CUE = re.compile("ENV|ARG|set|Set|#define|login")
# Names that are also ordinary words, so that a line starting with one may be prose and not a setting.
_EVERYDAY_NAMES = ("password", "passwd", "pass", "pwd", "token", "secret", "key")
_END_OF_SETTING = re.compile(r"\s*+$|\s++#|\\n")
_ONE_VALUE = re.compile(r"[ \t]++\S{1,4096}?(?:[ \t]*+(?:\n|$)|[ \t]++#|\\n)")
_LINE_START = re.compile(r"(?:.*\\n)?[\s>*#+-]*+(?:\d++[:→\t]\s*+)?(?:export )?")
_INI_SECTION = re.compile(r"""\s*+\[[\w .:-]++(?:"[^"]*+")?\]\s*+""")
_INI_LINE = re.compile(r"\s*+(?:[#;]|$|[\w .-]++=)")
# How far above a setting its section's heading is looked for.
_SECTION_CHARACTERS = 1_000
# What precedes the name in "staging db password: …", and in "user: bob, password: …".
_LABEL = re.compile(r"[\s*-]*+(?:[\w-]++ ){1,4}+")
_USER_FIELD = re.compile(r"(?i)\b(?:user|login)\w*: ?\S+\W+$")
# A count or a lifetime, as in `max_token=4096` and `REFRESH_TOKEN=30d`.
_MEASURE = re.compile(r"\d{1,5}[a-z]?")
# A design token or a parser's token: `#d8dee9`, `color-primary-500`, `END_OF_FILE`.
_TOKEN_LABEL = re.compile(r"#[0-9A-Fa-f]{6}|(?:[A-Za-z]++[-_./:])++(?:\d{1,4}|[A-Za-z]++)")
# The name of a resource, as in Kubernetes' `secret: my-tls-cert`.
_RESOURCE_NAME = re.compile(r"[a-z]++(?:[-/][a-z]++)++")
# A type or a variable that is named for what it holds, such as `Ed25519PrivateKey`.
_TYPE_NAME = re.compile(r"[\w.]+(?:Key|Token|Auth|Password|Credentials?)|[a-z_]+_(?:key|token)|(?:load|get)_\w+")
_SETTING_WORD = re.compile(r"[^\W\d_][^\W\d_A-Z]*+(?:-[a-z]++)*+")


class _Place(Enum):
    """The sort of text that an assignment is in, which decides how a value without quotes is read."""

    # `DB_PASSWORD=…`, `--password=…`, `?password=…`, and YAML's `DB_PASSWORD: …`. The value is taken literally.
    VARIABLE = auto()
    # `password: …` or `password = …`, as the whole of a line in a file of settings.
    SETTING = auto()
    # "Use password: john.doe for now". Here a plain word is just the sentence's next word.
    SENTENCE = auto()
    # `login(password=…)`, an indented `password = …`, and anywhere else. Here a word is a variable.
    CODE = auto()


def assigned_secret(subject: Subject, name: Name) -> SecretSpan | None:
    """Return the span of the value that is assigned to `name`, if that value is a secret."""
    text = subject.text
    element_link = text.endswith(_BEFORE_ELEMENT_NAME, 0, name.start) and _ELEMENT_LINK.match(text, name.end)
    if link := _STRING_LINKS.match(text, name.end) or element_link:
        value = value_at(text, link.end())
        is_secret = value and _is_secret_string(name, value.text)
    elif link := _SIGN.match(text, name.end):
        if phrase := unquoted_passphrase(subject, name, link.end()):
            return phrase
        value = value_at(text, link.end())
        is_secret = value and _is_secret_after_sign(subject, name, link["sign"], value)
    elif link := _ARGUMENT_LINKS.match(text, name.end):
        value = value_at(text, link.end())
        is_secret = value and _is_secret_argument(subject, name, value.text)
    elif (link := _SPACE.match(text, name.end)) and _takes_value_after_space(subject, name):
        value = value_at(text, link.end())
        is_secret = value and _is_secret_after_space(subject, name, value)
    else:
        return None
    return value.span(text, name.kind) if value and is_secret else None


def _is_secret_string(name: Name, value: str) -> bool:
    """Whether a value is a secret, given that it is a string and not code or prose."""
    if name.holds is Holds.DOUBTFUL:
        return _is_secret_for_doubtful_name(name, value)
    if len(value) < 3 or is_placeholder(value):
        return False
    if " " in value:
        return _is_passphrase(name, value)
    if is_words(value) and _is_name_of_secret(name, value):
        return False
    if name.holds is Holds.PASSWORD:
        return True
    if len(value) < 4 or _MEASURE.fullmatch(value):
        return False
    if name.holds is Holds.SECRET:
        return value.isdigit() or len(value) >= 12 or not is_term(value)
    if name.text.lower().endswith(("secret", "pass")):
        return not is_listed_word(value) and not _RESOURCE_NAME.fullmatch(value)
    return _is_more_than_a_label(value) or (value.isalpha() and (len(value) >= 20 or value.endswith("secret")))


def _is_secret_for_doubtful_name(name: Name, value: str) -> bool:
    if len(value) < 6:
        return False
    words = words_of(name.text)
    if "password" in words or "secret" in words:
        return looks_like_key(value) or (name.text.isupper() and looks_like_password(value))
    if words == ["signature"]:
        return looks_like_key(value) and not value.islower()
    # A map's key or an agent's session id is often a hash or a UUID, and is not secret.
    if words in (["key"], ["keys"]) or words[-1] in ("session", "sid", "sessionid"):
        return looks_like_key(value) and not is_hash_or_uuid(value)
    return looks_like_key(value) or (name.text.endswith("_KEY") and is_jumbled(value))


def _is_passphrase(name: Name, value: str) -> bool:
    """Whether several words are a passphrase, and not a label or a message such as "Password is required"."""
    if name.holds is Holds.PERHAPS_SECRET and "secret" not in name.text.lower():
        return False
    if name.holds is not Holds.PASSWORD and "token" in name.text.lower():
        return False
    words = value[:200].split()
    is_sentence = value[0].isupper() and sum(is_common_word(word.strip(".,!")) for word in words) * 2 >= len(words)
    is_message = any(map(str.isalpha, words)) and all(is_common_word(word) for word in words if word.isalpha())
    return not (is_sentence or is_message or re.search(r"(?i)pass(?:word|wort|e\b)|[{%]", value[:200]))


def _is_name_of_secret(name: Name, value: str) -> bool:
    """Whether a value is itself a name, as in `ACCESS_TOKEN = "access_token"` or `api_key_env: OPENAI_API_KEY`."""
    words = words_of(value)
    if not words or (value.isupper() and "_" in value and words[-1] in ("password", "secret", "token", "key")):
        return True
    if name.holds is Holds.PASSWORD:
        # `new_password` is a field's name, and `secret_password` a password.
        is_ordinary = all(word in words_of(name.text) or is_listed_word(word) for word in words[:-1])
        return is_ordinary and words[-1] in ("password", "passphrase", "passwort", "pass", "pwd")
    # A vendor generates an API key, so one made of words is a placeholder. But a person may choose a signing secret.
    if words[-1] in ("key", "apikey", "token") and "secret" not in name.text.lower():
        return True
    return (len(words) > 1 and words == words_of(name.text)[-len(words) :]) or value.lower().startswith("x-")


def _is_more_than_a_label(value: str) -> bool:
    """Whether a value looks like a secret, such as `abc123xyz`, and not a label, such as `color-primary-500`."""
    if has_odd_capitals(value) or (value.isdigit() and len(value) >= 6):
        return True
    return looks_like_password(value) and not _TOKEN_LABEL.fullmatch(value)


def _is_uncommon_word(value: str) -> bool:
    return len(value) >= 5 and _SETTING_WORD.fullmatch(value) is not None and not is_common_word(value)


def _is_secret_after_sign(subject: Subject, name: Name, sign: str, value: Value) -> bool:
    if name.holds is Holds.DOUBTFUL:
        return _is_secret_for_doubtful_name(name, value.text) and (value.is_quoted or not is_expression(value.text))
    if len(value.text) < 3 or not is_literal(value.text):
        return False
    before = subject.line_before(name.start)
    after = subject.line_after(value.end + 1 if value.is_quoted else value.end)
    # In `-v $PWD:/app` the colon after a shell variable assigns nothing. In `${NAME:…}` it may start a default value.
    if before.endswith(("$", "${")) and name.text.isupper() and sign == ":":
        return name.text != "PWD" and before.endswith("{") and looks_like_password(value.text)
    if before.isspace() and _is_in_ini_section(subject.text, name.start - len(before)):
        before = ""  # Git's and Samba's settings are indented, which elsewhere is a sign of code.
    place = _place_of(name, sign, before, after)
    if place is _Place.VARIABLE and " " not in value.text:
        return _is_secret_variable(name, value.text)
    if value.is_quoted:
        return _is_secret_in_quotes(name, value.text, quote=subject.text[value.start - 1])
    return _is_secret_string(name, value.text) and _is_secret_without_quotes(name, place, value.text)


def _is_in_ini_section(text: str, line_start: int) -> bool:
    """Whether only settings, comments and blank lines lie between a `[section]` and the line that starts here."""
    for line in reversed(text[max(line_start - _SECTION_CHARACTERS, 0) : line_start].splitlines()):
        if not _INI_LINE.match(line):
            return _INI_SECTION.fullmatch(line) is not None
    return False


def _place_of(name: Name, sign: str, before: str, after: str) -> _Place:
    """Classify an assignment by its sign, with any spaces, and by its line before the name and after the value."""
    # A shell or a URL allows no spaces around `=`. Code omits them too, for a keyword argument.
    if sign == "=":
        is_argument = not name.text.isupper() and (after.startswith((",", ")")) or before.endswith(("(", ", ")))
        is_attribute = name.text.startswith(("self.", "this.", "cls."))
        return _Place.CODE if is_argument or is_attribute else _Place.VARIABLE
    ends_line = _END_OF_SETTING.match(after) is not None
    if sign.strip(" \t*") not in (":", "："):
        return _Place.SETTING if ends_line and not before else _Place.CODE
    if ends_line and _LINE_START.fullmatch(before):
        return _Place.VARIABLE if name.text.isupper() and name.holds is not Holds.PERHAPS_SECRET else _Place.SETTING
    if name.holds is Holds.PASSWORD and ((ends_line and _LABEL.fullmatch(before)) or _USER_FIELD.search(before)):
        return _Place.CODE if "{" in before else _Place.SETTING
    return _Place.SENTENCE if name.holds is Holds.PASSWORD and re.match(" [a-z]", after) else _Place.CODE


def _is_secret_variable(name: Name, value: str) -> bool:
    """Whether a value is a secret, given that it is taken literally (see `_Place.VARIABLE`)."""
    is_passed_on = not name.text.isupper() and is_expression(value) and classify_name(value)
    if is_passed_on or value == name.text.rpartition(".")[2]:
        return False  # `token=user.token` or `password=password`, on the last line of a call.
    if name.text.startswith("-") and value.isupper() and words_of(value) == words_of(name.text):
        return False  # `--password=PASSWORD`, in a help text.
    if name.holds is Holds.PASSWORD:
        return True
    if _MEASURE.fullmatch(value):
        return False
    if name.text.lower().endswith("auth") or (name.holds is Holds.PERHAPS_SECRET and not name.text.isupper()):
        return not is_common_word(value) and not is_term(value)  # `PROXY_AUTH=basic`, `token=next`.
    return name.text.isupper() or not (is_words(value) and _is_name_of_secret(name, value))


def _is_secret_in_quotes(name: Name, value: str, quote: str) -> bool:
    # Markdown's backticks and asterisks also enclose code and ordinary words.
    if quote in "`*" and (is_expression(value) or is_words(value)):
        return name.holds is Holds.PASSWORD and _is_uncommon_word(value)
    return _is_secret_string(name, value)


def _is_secret_without_quotes(name: Name, place: _Place, value: str) -> bool:
    """Whether a value that would be a secret in quotes is one without them, where it may be code or a word of prose."""
    if _TYPE_NAME.fullmatch(value):
        return False
    is_prose = _SETTING_WORD.fullmatch(value) or is_term(value) or value.isdigit() or "/" in value
    if place is _Place.SETTING or (place is _Place.SENTENCE and not is_prose):
        # A line of code can look like a setting: `password = form.password`, `password: z.string().min(8)`.
        is_code = is_expression(value) and (classify_name(value) or re.search(r"[(\[<]", value))
        return not is_code and not is_listed_word(value)
    if is_expression(value) or re.fullmatch(r"[a-z_]*password\d", value):
        return False  # `password1` and `password2` are the fields of a form.
    return _is_more_than_a_label(value) or (name.holds is Holds.PASSWORD and looks_like_password(value))


def _is_secret_argument(subject: Subject, name: Name, value: str) -> bool:
    if not _is_secret_string(name, value):
        return False
    is_first_argument = subject.line_before(name.start).endswith(('("', "('"))
    if not is_words(value) and " " not in value:
        return looks_like_key(value) or (name.holds is Holds.PASSWORD and looks_like_password(value))
    is_set = name.text.rpartition(".")[2].startswith(("set", "with")) or (name.text.isupper() and is_first_argument)
    return is_set and name.holds is not Holds.PERHAPS_SECRET and _is_uncommon_word(value)


def _takes_value_after_space(subject: Subject, name: Name) -> bool:
    """Whether a space links the name to a value, as in `--password …`, `ENV DB_PASSWORD …` or `.netrc`, not prose."""
    before = subject.line_before(name.start)
    if _OPTION.fullmatch(name.text) or (_SETTER_CUE.search(before, len(before) - 60) and _SETTER.search(before)):
        return True
    is_directive = not before.strip() and name.text[0] != "-" and name.text.lower() not in _EVERYDAY_NAMES
    return is_directive and _ONE_VALUE.match(subject.text, name.end) is not None


def _is_secret_after_space(subject: Subject, name: Name, value: Value) -> bool:
    if not _is_secret_string(name, value.text):
        return False
    if value.is_quoted:
        return name.text.startswith("-") or " " not in value.text
    if name.holds is Holds.PASSWORD or (name.holds is Holds.SECRET and name.text.isupper()):
        # Rule out prose about an option: "the --password option", "--password overrides the file".
        before = subject.line_before(name.start)
        after = subject.line_after(value.end)
        is_mentioned = before.endswith(("the ", "a ", "The ")) or after.startswith((" the ", " a ", " an "))
        is_given = is_literal(value.text) and not is_mentioned and not is_listed_word(value.text)
        return is_given or looks_like_password(value.text)
    return looks_like_password(value.text) or (value.text.isdigit() and len(value.text) >= 6)
