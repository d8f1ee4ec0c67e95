"""Reading a command line: what each of its parts does, and how it was launched."""

import functools
import posixpath
import re
import shlex
from typing import Literal, NamedTuple

# A query changes nothing, like a look, but can fail for a reason that is worth knowing.
Role = Literal["look", "query", "check", "edit", "history", "set-up", "other"]

_HERE_DOCUMENT = re.compile(r"<<-?\s*['\"]?(\w+)['\"]?([^\n]*)\n.*?(?:\n\s*\1(?=\s|\Z)|\Z)", re.DOTALL)
_STREAMS = re.compile(r"\s(?:\d?>&\d|(?:\d|&)?>\s*/dev/null)")
_FILTERS = re.compile(r"\s*\|\s*(?:tail|head|grep|cat|less|wc|tee)\b[^|;&]*|\s*(?:;|\|\|)\s*(?:echo\b[^|;&]*|true\s*)$")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_LAUNCHER = re.compile(
    r"(?:sudo(?: -[nE]| -u \S+)*|env(?: -u \S+)*|time|timeout \S+|nice|command|xvfb-run|npx(?: -y| --yes| --no\S*)?|"
    r"bunx"
    r"|(?:uv|poetry|pdm|pipenv|hatch|rye) run|(?:bundle|npm|pnpm|yarn) exec|uv(?= pip)|\S*python[\d.]* -m"
    r"|(?:ba|z)?sh(?= [\w./]+\.sh)) "
)
_FAMILIES = {"pnpm": "npm", "yarn": "npm", "bun": "npm", "gmake": "make", "py.test": "pytest", "nodejs": "node"}
_LOOKING = frozenset(
    """[ ack ag awk basename bat cat cd cmp column cut date df diff dig dirname du echo env false fd file find grep head
    hostname id jq ldd less locate lorectl ls lsof man more netstat nl od pg_isready pgrep printenv printf ps pwd
    readlink realpath rg sed set sleep sort ss stat tail test tr tree true type uname uniq wait wc whereis which whoami
    xxd yq""".split()
)
_ROLES: tuple[tuple[Role, re.Pattern[str]], ...] = (
    (
        "look",
        re.compile(
            r" (?:--help|--version|--dry-run|--collect-only|--co|--fixtures|--markers|--list)\b|^\S+ (?:-V|-h)$|"
            r"^make -\w*n|^git (?:status|diff|grep|check-\w+|merge-base)\b"
        ),
    ),
    (
        "query",
        re.compile(
            r"^(?:node|npm|java|ruby) -v$|^git (?:log|show|blame|ls-\w+|rev-\w+|describe|reflog|cat-file|shortlog)\b"
            r"|^git (?:(?:branch|tag|remote)(?: -[avr]+| --show-current)*$|(?:stash|worktree|submodule|remote) "
            r"(?:list|show|status|get-url)|config(?: --\w+)* (?:--get\S*.*|-l|\S+)$)"
            r"|^(?:pip|npm|cargo|go|docker|kubectl|gh|brew|apt|rustup) (?:config )?(?:list|ls|show|freeze|view|info|why"
            r"|tree|search|outdated|metadata|index|get|ps|logs|images|describe|explain)\b|^pip check"
            r"|^(?:python|node) (?:-c|-e|-p) |^curl (?!.*(?:-o|-O|-X))"
            r"|^psql .*(?:-l\b|-\w*c (?i:\\|select (?!setval|pg_)|show ))|^pkg-config|^pg_ctl .*status"
        ),
    ),
    (
        "edit",
        re.compile(
            r"^(?:sed|perl) (?:\S+ )*?-\w*i|^(?:patch|black|isort|gofmt|rustfmt|prettier)\b|^python -$| --(?:fix|"
            r"write)\b"
            r"|^git (?:apply|restore|revert|cherry-pick|checkout (?:\S+ )?--)|^(?:cargo|ruff|make|npm) (?:fmt|fix|"
            r"format)"
        ),
    ),
    ("set-up", re.compile(r"^git (?:submodule|lfs|config|fetch|sparse-checkout|tag)\b")),
    ("history", re.compile(r"^(?:git|gh)\b")),
    (
        "check",
        re.compile(
            r"^(?:pytest|unittest|tox|jest|vitest|mocha|mypy|pyright|ruff|flake8|pylint|eslint|rspec|tsc)\b"
            r"|^(?:npm|make|cargo|go|just|mvn|gradle|dotnet) (?:t\b|test|check|lint|clippy|vet|typecheck)|^node --test"
        ),
    ),
    (
        "set-up",
        re.compile(
            r"^(?:export|unset|source|\.|cp|mv|ln|mkdir|touch|chmod|chown|rm|kill|pkill|fuser|ulimit|venv|virtualenv|nvm"
            r"|pyenv|rustup|corepack|direnv|service|systemctl|pg_ctl\w*|create(?:db|user)|docker(?:-compose)?|"
            r"cmake)(?: |$)"
            r"|^(?:pip|npm|cargo|go|uv|poetry|apt|apt-get|brew|gem|bundle|conda|composer) (?:i|ci|add|get|mod|lock|sync"
            r"|uninstall|update|upgrade|remove|config|cache|link|rebuild|vendor|fetch|venv)\b"
            r"|(?i:install|generate|codegen|\bgen\b|migrat|\bseed|set-?up|bootstrap|configure|\binit|\bbuild|\bclean"
            r"|\bdeps\b|\breset|\bstart\b|\b(?:create|grant|alter) )"
        ),
    ),
)
# These change what is printed, and not what is done.
_COSMETIC = re.compile(
    r"-(?:[qvxs]+|r[a-zA-Z]|vv+)$|--(?:quiet|verbose|silent|tb|(?:no-)?colou?r|no-header|loglevel|nocapture|maxfail)\b|--$"
    r"|(?:CI|NO_COLOR|FORCE_COLOR|DEBUG|VERBOSE|V|RUST_BACKTRACE|RUST_LOG)=|time(?:out)?\b|env$"
)


class Part(NamedTuple):
    """One program of a line."""

    tool: str
    arguments: tuple[str, ...]
    # Its variables, what launches it, and the program as it was spelt.
    launch: tuple[str, ...]
    # The folder that it runs in, from where the line began.
    folder: str
    writes: tuple[str, ...]
    role: Role

    @property
    def words(self) -> str:
        return " ".join((self.tool, *self.arguments))


class Line(NamedTuple):
    parts: tuple[Part, ...]
    # Whether the exit status is not that of its work, as after `| tail`.
    hides_status: bool

    @property
    def goal(self) -> Part | None:
        working = [part for part in self.parts if part.role not in ("look", "edit")]
        return next(reversed([part for part in working if part.role != "query"] or working), None)


def is_cosmetic(word: str) -> bool:
    return _COSMETIC.match(word) is not None


def tidied(command: str) -> str:
    """Without what only shapes its output."""
    return " ".join(_FILTERS.sub(" ", _STREAMS.sub("", command.replace("\\\n", " "))).replace("\n", " ; ").split())


@functools.lru_cache(maxsize=256)
def read_line(command: str) -> Line:
    plain = _STREAMS.sub("", _HERE_DOCUMENT.sub(r"\2", command).replace("\\\n", " ")).strip().replace("\n", " ; ")
    lexer = shlex.shlex(plain, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    parts, words, folder, hides, joint = list[Part](), list[str](), ".", False, "&&"
    try:
        tokens = [*lexer, ";"]
    except ValueError:  # A quote that is not closed.
        return Line((), False)
    for token in tokens:
        if not token or token.strip("|&;()"):
            words.append(token)
            continue
        if words and (part := _part(words, folder)):
            parts.append(part)
            folder = posixpath.normpath(posixpath.join(folder, *part.arguments[:1])) if part.tool == "cd" else folder
            looks = part.role in ("look", "query") or part.tool == "tee"
            hides = (hides or joint != "&&") if looks and len(parts) > 1 else False
        words, joint = [], token.strip("()") or joint
    return Line(tuple(parts), hides and "pipefail" not in command)


def _part(words: list[str], folder: str) -> Part | None:
    writes = [words[at + 1] for at, word in enumerate(words[:-1]) if word in (">", ">>")]
    words = [w for before, w in zip(["", *words], words, strict=False) if w.strip("<>") and before not in (">", ">>")]
    launch: list[str] = []
    while words:
        launcher = _LAUNCHER.match(" ".join(words[:6]))
        if not (launcher or _ASSIGNMENT.match(words[0])):
            break
        taken = len(launcher[0].split()) if launcher else 1
        launch, words = [*launch, " ".join(words[:taken])], words[taken:]
    if not words:
        return Part("export", tuple(launch), (), folder, (), "set-up") if launch else None
    name = re.sub(r"^(python|pip)[\d.]+$|\.exe$", r"\1", posixpath.basename(words[0]) or words[0])
    tool, arguments = _FAMILIES.get(name, name), words[1:]
    arguments = arguments[1:] if tool == "npm" and arguments[:1] == ["run"] else arguments
    writes += [word for word in arguments if not word.startswith("-")] * (tool == "tee")
    # Options before a subcommand say nothing of what it does.
    said = re.sub(r"^(\S+)(?: -[Cc] \S+| --no-pager)+", r"\1", text := " ".join((tool, *arguments)))
    said = said if tool in ("git", "make") else text
    role: Role = next((role for role, pattern in _ROLES if pattern.search(said)), "other") if said else "other"
    if tool in _LOOKING and role != "edit":
        role = "look"
    if role == "edit" and tool in ("sed", "perl"):
        writes += arguments[-1:]
    writes = [posixpath.join(folder, path) for path in writes if not path.startswith(("/dev/", "/tmp/"))]
    if writes and (role == "look" or tool == "tee"):
        role = "edit"
    return Part(
        tool,
        tuple(arguments),
        (*launch, words[0]),
        folder,
        tuple(writes),
        "look" if tool == "tee" and not writes else role,
    )
