"""Reading a repository's rule files: which they are, when each applies, and which hosts load it by themselves."""

import itertools
import os
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from lore_client import files
from lored.index.terms import terms_of
from lored.model import frontmatter
from lored.model.coverage import expand_braces, is_glob
from lored.model.errors import Invalid
from lored.model.limits import FILE_RULE_CHARACTERS
from lored.model.screen import sanitize
from lored.repo_files.rule_units import Unit, units_in

FILE_BYTES = 256 * 1024
# Where a new rule file is most likely to appear, from the root.
USUAL_FILES = (
    "AGENTS.md",
    "CLAUDE.md",
    ".cursorrules",
    ".claude/CLAUDE.md",
    ".github/copilot-instructions.md",
    "GEMINI.md",
    "QWEN.md",
)
USUAL_FOLDERS = (".claude/rules", ".cursor/rules", ".github/instructions", ".qwen/rules")
# The names are matched in their exact letter case, since `docs/agents.md` is a page about agents.
_RULE_FILE = re.compile(
    r"""(?:(?P<folder>.+?)/)??(?:
      (?P<agents>AGENTS(?:\.override)?\.md)
    | (?P<claude>(?:\.claude/)?CLAUDE\.md|\.claude/rules/.+\.md)
    | (?P<cursor>\.cursorrules|\.cursor/rules/.+\.mdc?)
    | (?P<copilot>\.github/copilot-instructions\.md|\.github/instructions/.+\.instructions\.md)
    | (?P<gemini>GEMINI\.md)
    | (?P<qwen>QWEN\.md|\.qwen/rules/.+\.md)
    )""",
    re.VERBOSE,
)
_STRAY = re.compile(r".*\.(?:mdc|instructions\.md)")
_IMPORT = re.compile(r"(?<![^\s(])@([\w~./-]*[\w-])")
_CODE = re.compile(r"^ {0,3}(```|~~~).*?^ {0,3}\1|`[^`\n]+`", re.DOTALL | re.MULTILINE)
_TEXT_FILE = re.compile(r".*\.(?:md|mdc|markdown|txt)", re.IGNORECASE)
# Claude Code follows imports this deep.
_MOST_HOPS = 5
_MOST_RULES = 5_000
# The words with which descriptions speak of the rules themselves, and not of their subject.
_ABOUT_RULES = frozenset(
    terms_of(
        "a an and any are as at be by for from how in including into is it its of on or should that the this to when "
        "with you your apply best convention follow guide guideline instruction pattern practice project rule standard "
        "use work"
    )
)
_MOST_DESCRIBING_WORDS = 8


class FileRule(Struct, frozen=True):
    file: str
    line: int
    text: str
    paths: tuple[str, ...]
    triggers: tuple[str, ...]
    # See `Details.loaded_by`.
    loaded_by: tuple[str, ...]


class RuleFiles(Struct, omit_defaults=True):
    rules: list[FileRule] = []
    # A sentence for each file or part that gives no rule, with the reason.
    left_out: list[str] = []
    # Every path that was read or looked for, from the root.
    watched: list[str] = []


class _Reading(NamedTuple):
    """A file, with the conditions and hosts that it has from its own place or from the file that imports it."""

    path: str
    folder: str
    hosts: frozenset[str]
    paths: tuple[str, ...] = ()
    triggers: tuple[str, ...] = ()
    hops: int = 0
    # What stands above and beside the import, which may say when the file applies or that it shows what not to do.
    context: tuple[str, ...] = ()


def is_rule_file(path: str) -> bool:
    return bool(_RULE_FILE.fullmatch(path) or _STRAY.fullmatch(path))


def read_rule_files(root: str, paths: Sequence[str], may_read: Callable[[str], bool]) -> RuleFiles:
    """Read the rule files among a project's `paths`, and those that they import. `may_read` is asked about each."""
    result = RuleFiles()
    pending = []
    for path in paths:
        if match := _RULE_FILE.fullmatch(path):
            folder = match["folder"] or ""
            pending.append(_Reading(path, folder, _hosts_loading(root, path, folder, match.lastgroup or "")))
        elif _STRAY.fullmatch(path) and may_read(path):
            result.left_out.append(f"{path} lies where no host looks for rules. `lorectl rule learn` can take it in.")
    rules: dict[object, FileRule] = {}
    done = set()
    while pending:
        reading = pending.pop(0)
        if (key := reading._replace(hops=0, context=())) in done:
            continue
        done.add(key)
        try:
            path = _real_path(root, reading.path)
            result.watched += [reading.path, path]
            if may_read(reading.path) and may_read(path):
                header, body = split_markdown(read_text(Path(root, path), FILE_BYTES))
                if not reading.hops:
                    globs, triggers = conditions_of(reading.path, reading.folder, header)
                    reading = reading._replace(paths=globs, triggers=triggers)
                reading = reading._replace(path=path)
                units = list(units_of(path, body))
                pending += (imported for unit in units for imported in _imports(root, reading, unit, result))
                for unit, rule in _rules(reading, units, result.left_out):
                    # `CLAUDE.md` is often a link to `AGENTS.md`, or a copy of it. Each host loads one of the two.
                    same = unit.text, rule.paths, rule.triggers
                    first = rules.setdefault(same, rule)
                    rules[same] = replace(first, loaded_by=tuple(sorted({*first.loaded_by, *rule.loaded_by})))
        except (Invalid, OSError) as error:
            result.left_out.append(f"{reading.path} is not read: {getattr(error, 'strerror', None) or error}.")
    if len(rules) > _MOST_RULES:
        result.left_out.append(f"Only the first {_MOST_RULES:,} of {len(rules):,} rules are taken.")
    left_out = [sanitize(sentence) for sentence in dict.fromkeys(result.left_out)]
    return RuleFiles(list(rules.values())[:_MOST_RULES], left_out, sorted(set(result.watched)))


def evidence_for(file: str, line: int) -> str:
    return sanitize(f"Written in {file}:{line}.")


def too_long(file: str, line: int) -> str:
    return sanitize(f"{file}:{line} is left out: it has over {FILE_RULE_CHARACTERS:,} characters in one piece.")


def read_text(path: Path, most_bytes: int) -> str:
    if not path.is_file():
        raise Invalid("there is no such file")
    with path.open("rb") as file:
        if len(data := file.read(most_bytes + 1)) > most_bytes:
            raise Invalid(f"it is larger than {most_bytes // 1024:,} KiB")
    try:
        text = files.decode(data).text
    except files.NotText as error:
        raise Invalid(str(error)) from None
    if "\0" in text:
        raise Invalid("it is not text")
    return re.sub(r"\r\n?", "\n", text)


def split_markdown(text: str) -> tuple[dict[str, Any], str]:
    """A file's front matter, and its screened text with the front matter and Lore's own export blanked out."""
    text = files.EXPORTED_RULES.sub(lambda match: "\n" * match[0].count("\n"), text)
    text = sanitize(text, keep_lines=True, markdown=True)
    header, body = frontmatter.split(text.lstrip("\n"))
    # Blank lines stand in for the front matter, so that the lines keep their numbers.
    return header, "\n" * (text.count("\n") - body.count("\n")) + body


def units_of(path: str, body: str) -> Iterator[Unit]:
    """A file's units. Where there is no heading, a name such as `testing.mdc` says what they are about."""
    name = posixpath.basename(path).partition(".")[0]
    subject = () if name in ("AGENTS", "CLAUDE", "GEMINI", "QWEN", "copilot-instructions", "") else (sanitize(name),)
    return (unit._replace(context=unit.context or subject) for unit in units_in(body))


def conditions_of(path: str, folder: str, header: dict[str, Any]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The paths and the triggers that a file's place and front matter give its rules."""
    if "coding-agent" in str(header.get("excludeagent")):
        raise Invalid("its `excludeAgent` keeps it from coding agents")
    value = header.get("globs") or header.get("paths") or header.get("applyto") or []
    # Cursor and Copilot write their globs as one string, with commas between them.
    items = re.split(r",(?![^{]*\})", value) if isinstance(value, str) else map(str, value)
    globs = [glob for item in items for glob in expand_braces(sanitize(item.strip(" '\"[]")))]
    globs = [glob for glob in globs if glob not in ("", "null", "~")]
    if bad := next((glob for glob in globs if not is_glob(glob)), None):
        raise Invalid(f"`{bad}` is no glob that Lore can use")
    if str(header.get("alwaysapply")).lower() == "true":
        return globs_below(folder, []), ()
    if globs or not (_STRAY.fullmatch(path) or ".cursor/rules/" in path or "alwaysapply" in header):
        return globs_below(folder, globs), ()
    # Such a file is for when the user names it, or when its description fits the task.
    name = posixpath.basename(path).partition(".")[0]
    return globs_below(folder, []), (f"@{sanitize(name)}", *_triggers_for(name, str(header.get("description") or "")))


def globs_below(folder: str, globs: Sequence[str]) -> tuple[str, ...]:
    """Confine the globs from a file in a subfolder to that folder. None means the whole folder."""
    globs = [glob for glob in globs if glob]
    if not folder:
        return tuple(globs)
    # A folder such as `[id]` means itself, but the other wildcards need escaping.
    folder = re.sub(r"[*?\\]|^[!#]", r"\\\g<0>", folder)
    confined = []
    for glob in globs or ["**"]:
        negation = "!" if glob[0] == "!" else ""
        pattern = glob.removeprefix("!").removeprefix("./")
        if pattern.startswith(f"{folder}/"):  # People also write these from the repository's root.
            confined.append(glob)
        else:
            any_depth = "" if "/" in pattern or pattern == "**" else "**/"
            confined.append(sanitize(f"{negation}{folder}/{any_depth}{pattern.lstrip('/')}"))
    return tuple(confined)


def _triggers_for(name: str, description: str) -> list[str]:
    """A description fits a task that has the words of the file's name, or any two telling words of the description."""
    if not description.strip():
        return []
    words = [word for word in re.findall(r"[^\W_]+", description.lower()) if _is_telling(word)]
    words = list(dict.fromkeys(words))[:_MOST_DESCRIBING_WORDS]
    pairs = [" ".join(pair) for pair in itertools.combinations(words, 2)]
    in_name = " ".join(filter(_is_telling, re.findall(r"[^\W\d_]+", name)))
    return list(filter(None, [in_name, *(pairs or words)]))


def _is_telling(word: str) -> bool:
    return not _ABOUT_RULES.issuperset(terms_of(word))


def _hosts_loading(root: str, path: str, folder: str, kind: str) -> frozenset[str]:
    """The hosts that load a file by themselves. `docs/rules.md` has the table, and how it was found."""

    def exists(*names: str, within: str = folder) -> bool:
        return any(os.path.isfile(os.path.join(root, within, name)) for name in names)

    claude_files = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
    # Codex loads only the files between the root and the folder in which it runs.
    codex = f"codex in {folder}" if folder else "codex"
    # So do Qwen Code and pi. pi takes one file from each folder.
    pi = f"pi in {folder}" if folder else "pi"
    qwen = f"qwen in {folder}" if folder else "qwen"
    name = path.removeprefix(f"{folder}/") if folder else path
    if name == "QWEN.md":
        return frozenset({qwen})
    if kind == "qwen":
        # Qwen Code reads only the `.qwen/rules` at the root.
        return frozenset(() if folder else {qwen})
    if name == "AGENTS.override.md":
        return frozenset({codex, pi})
    if name == "AGENTS.md":
        hosts = {"opencode", "cursor", "copilot", qwen}
        if not exists("AGENTS.override.md"):
            hosts |= {codex, pi}
        if not exists(*claude_files) and not exists(*claude_files, within=""):
            hosts.add("claude")
        return frozenset(hosts)
    hosts = {kind}
    if name == "CLAUDE.md" and not exists("AGENTS.md"):
        hosts.add("opencode")
    if name == "CLAUDE.md" and not exists("AGENTS.md", "AGENTS.override.md"):
        hosts.add(pi)
    if path == "CLAUDE.md":
        hosts.add("cursor")
    # Of Claude Code's files, Copilot CLI passes over only this one.
    if kind == "claude" and path != ".claude/CLAUDE.md":
        hosts.add("copilot")
    return frozenset(hosts)


def _real_path(root: str, path: str) -> str:
    """Follow links. A repository must not be able to point outside itself, or into git's own folder."""
    real = Path(os.path.realpath(os.path.join(root, path)))
    if not real.is_relative_to(root) or ".git" in real.relative_to(root).parts:
        raise Invalid("it leads outside the repository")
    relative = real.relative_to(root).as_posix()
    if not (_TEXT_FILE.fullmatch(relative) or is_rule_file(relative)):
        raise Invalid("it is neither Markdown nor plain text")
    return relative


def _imports(root: str, reading: _Reading, unit: Unit, result: RuleFiles) -> Iterator[_Reading]:
    """The files that a unit takes in with `@path`. Only some hosts follow these themselves."""
    following = {"cursor"} if reading.path.endswith(".mdc") else {"claude", "copilot", "gemini", "qwen"}
    if reading.path.endswith(".instructions.md"):
        following.discard("copilot")
    if ".qwen/rules/" in reading.path:
        following.discard("qwen")
    hosts = frozenset(host for host in reading.hosts if host.partition(" in ")[0] in following)
    for name in _IMPORT.findall(_CODE.sub("", unit.body)):
        path = posixpath.normpath(posixpath.join(posixpath.dirname(reading.path), name))
        if name.startswith(("~", "/")):
            result.left_out.append(f"{name}, which {reading.path} imports, is not read: it is outside the repository.")
        elif match := _RULE_FILE.fullmatch(path):
            # A rule file keeps its own folder and conditions, wherever it is imported.
            yield _Reading(path, match["folder"] or "", hosts)
        elif _TEXT_FILE.fullmatch(name) or os.path.isfile(os.path.join(root, path)):
            if reading.hops < _MOST_HOPS:
                lines = (line for line in unit.body.split("\n") if f"@{name}" in line or line.endswith(":"))
                context = (*reading.context, *unit.context, *filter(_is_more_than_imports, lines))
                yield reading._replace(path=path, hosts=hosts, hops=reading.hops + 1, context=context)
            else:
                result.left_out.append(f"{path} is not read: it is more than {_MOST_HOPS} imports deep.")


def _rules(reading: _Reading, units: list[Unit], left_out: list[str]) -> Iterator[tuple[Unit, FileRule]]:
    for unit in units:
        text = unit._replace(context=reading.context + unit.context).text
        if len(text) > FILE_RULE_CHARACTERS:
            left_out.append(too_long(reading.path, unit.line))
        elif _is_more_than_imports(unit.body):
            yield unit, FileRule(reading.path, unit.line, text, reading.paths, reading.triggers, tuple(reading.hosts))


def _is_more_than_imports(text: str) -> bool:
    return bool(_IMPORT.sub("", text).strip(" -\n"))
