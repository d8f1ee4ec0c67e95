"""Reading a command line: what each of its parts does, and how it was launched."""

import functools
import posixpath
import re
import shlex
from typing import Literal, NamedTuple

from lored.model.activity.shell import Simple, split

# A query changes nothing, like a look, but can fail for a reason that is worth knowing.
# A chore, such as `mkdir`, is done all the time, and matters only if the error is about it.
Role = Literal["look", "query", "check", "edit", "history", "chore", "set-up", "other"]

_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")
_LAUNCHER = re.compile(
    r"(?:sudo(?: -[nE]| -u \S+)*|env(?: -u \S+)*|time|timeout \S+|nice|command|xvfb-run|npx(?: -y| --yes| --no\S*)?|"
    r"bunx"
    r"|(?:uv|poetry|pdm|pipenv|hatch|rye) run|(?:bundle|npm|pnpm|yarn) exec|uv(?= pip)|\S*python[\d.]* -m"
    r"|(?:ba|z)?sh(?= [\w./]+\.sh)) "
)
_MOST_LAUNCHERS = 100
_FAMILIES = {"pnpm": "npm", "yarn": "npm", "bun": "npm", "gmake": "make", "py.test": "pytest", "nodejs": "node"}
_LOOKING = frozenset(
    """[ ack ag awk basename bat cat cd cmp column cut date df diff dig dirname du echo env false fd file find grep head
    hostname id jq ldd less locate lorectl ls lsof man more netstat nl od pg_isready pgrep printenv printf ps pwd
    readlink realpath rg sed set sleep sort ss stat tail test tr tree true type uname uniq wait wc whereis which whoami
    xxd yq""".split()
)
# Removing only what a tool makes again.
DISPOSING = (
    r"rm(?: -\w+)*(?: (?:(?!\.\.)[\w.*-]+/)*(?:node_modules|\.?venv|__pycache__|target|dist|build|\.next|\.\w*cache|"
    r"[\w.*-]*\.(?:egg-info|pyc|o|d|lock|pid|tsbuildinfo)|package-lock\.json)(?:/(?!\S*\.\.)\S*)?)+$"
)
_ROLES: tuple[tuple[Role, re.Pattern[str]], ...] = (
    (
        "look",
        re.compile(
            r" (?:--help|--version|--dry-run|--collect-only|--co|--fixtures|--markers|--list)\b|^\S+ (?:-V|-h)$|"
            r"^make -\w*n|^git (?:status|diff|grep|check-\w+|merge-base)\b"
        ),
    ),
    ("edit", re.compile(r"(?s)^(?:python|node) (?:/tmp/|-[ce] .*(?:\.write|writeFile|open\([^)]*['\"][wa]['\"]))")),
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
    ("edit", re.compile(r"^(?:cp|mv|rm|touch) .*(?<!\.config)\.(?:py|[cm]?[jt]sx?|rs|go|rb|java|kt|cs|c|cc|cpp|h)$")),
    ("set-up", re.compile(rf"^git (?:submodule|lfs|sparse-checkout)\b|^{DISPOSING}")),
    ("chore", re.compile(r"^(?:cp|mv|ln|mkdir|touch|chmod|chown|rm|rmdir|kill|pkill|git (?:config|fetch|tag))\b")),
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
            r"^(?:export|unset|source|\.|fuser|ulimit|venv|virtualenv|nvm"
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
    simple: Simple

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
    """Only what does the work: no comment, look or filter, and no writing of a file, which is told as an edit."""
    parts = read_line(command).parts
    piped = {at - 1 for at, its in enumerate(parts) if its.simple.joint == "|" and its.role not in ("look", "edit")}
    kept = [
        its
        for at, its in enumerate(parts)
        if its.tool == "cd" or at in piped or not (its.role == "look" or is_writing(its))
    ]
    return _joined(kept)


def is_writing(part: Part) -> bool:
    return part.role == "edit" and bool(part.writes)


def without_contents(command: str) -> tuple[str, dict[str, str]]:
    """A line without comments, and without what it writes to files; and for each of those files, that text."""
    parts, written = list(read_line(command).parts), dict[str, str]()
    for at, part in enumerate(parts):
        if is_writing(part):
            feeds = part.tool == "tee" and part.simple.joint == "|" and at and parts[at - 1].role == "look"
            if part.tool == "tee" and not feeds:
                parts[at] = part._replace(simple=part.simple._replace(spelt=("cat",), writes=()))
                continue
            written |= dict.fromkeys(part.writes, _text_from(parts[at - 1] if feeds else part))
            for its in (at, at - 1)[: 1 + bool(feeds)]:
                joint = "&&" if parts[its].simple.joint == "|" else parts[its].simple.joint
                parts[its] = parts[its]._replace(simple=Simple(joint, ("true",), (), (), None))
    return _joined(parts), written


def _text_from(part: Part) -> str:
    if part.tool in ("echo", "printf"):
        return " ".join(word for word in part.arguments if not re.fullmatch(r"-[neE]+", word)).replace("\\n", "\n")
    replacement = re.search(r"\bs([/|#])(?:(?!\1).)*\1((?:(?!\1).)*)\1", " ".join(part.arguments))
    return part.simple.given or (replacement[2] if replacement and part.tool in ("sed", "perl") else "")


def _joined(parts: list[Part]) -> str:
    words = []
    for simple in (part.simple for part in parts):
        words += [simple.joint, *map(_without_value, simple.spelt), *["<<…"] * (simple.given is not None)]
        words += [
            f"{sign} {shlex.quote(path)}"
            for sign, paths in (("<", simple.reads), (">", simple.writes))
            for path in paths
            if path != "/dev/null"
        ]
    return " ".join(words[1:])


def _without_value(word: str) -> str:
    """The screen goes by a variable's name. A value that looks made up goes, whatever that is."""
    return re.sub(r"^(\w+=)['\"]?(?=[^/]*\d)(?=[^/]*[A-Za-z]{2})[^\s/-][^\s/.]{7,}$", r"\1***", word)


@functools.lru_cache(maxsize=256)
def read_line(command: str) -> Line:
    parts, folder, hides = list[Part](), ".", False
    for simple in split(command):
        parts.append(part := _part(simple, folder))
        folder = posixpath.normpath(posixpath.join(folder, *part.arguments[:1])) if part.tool == "cd" else folder
        looks = part.role in ("look", "query") or part.tool == "tee"
        hides = (hides or simple.joint != "&&") if looks and len(parts) > 1 else False
    return Line(tuple(parts), hides and "pipefail" not in command)


def _part(simple: Simple, folder: str) -> Part:
    words, writes, launch = simple.words, list(simple.writes), list[str]()
    while words and len(launch) < _MOST_LAUNCHERS:
        launcher = _LAUNCHER.match(" ".join(words[:6]))
        if not (launcher or _ASSIGNMENT.match(words[0])):
            break
        taken = len(launcher[0].split()) if launcher else 1
        launch, words = [*launch, " ".join(words[:taken])], words[taken:]
    if not words:
        return Part("export", tuple(launch), ("export",), folder, (), "set-up", simple)
    name = re.sub(r"^(python|pip)[\d.]+$|\.exe$", r"\1", posixpath.basename(words[0]) or words[0])
    tool, arguments = _FAMILIES.get(name, name), words[1:]
    arguments = arguments[1:] if tool == "npm" and arguments[:1] == ["run"] else arguments
    writes += [word for word in arguments if not word.startswith("-")] * (tool == "tee")
    # Options before a subcommand say nothing of what it does.
    said = " ".join((tool, *arguments))
    said = re.sub(r"^(git|make)(?: -[Cc] \S+| --no-pager)+", r"\1", said)[:1_000]
    role: Role = next((role for role, pattern in _ROLES if pattern.search(said)), "other")
    if tool in ("python", "node") and simple.given is not None:
        role = "edit"
    elif (tool in _LOOKING or tool == "tee") and role != "edit":
        role = "look"
    if role == "edit" and tool in ("sed", "perl"):
        writes += arguments[-1:]
    writes = [posixpath.join(folder, path) for path in writes if not path.startswith(("/dev/", "/tmp/"))]
    role = "edit" if writes and role == "look" else role
    return Part(tool, tuple(arguments), (*launch, words[0]), folder, tuple(writes), role, simple)
