"""The files that the shell's standard utilities write, going by their arguments.

Other programs are not looked into, since a generator has to be able to write the folder that a guard protects.
"""

import itertools
import posixpath
import re
from collections.abc import Iterator, Sequence

from lored.hosts.files import PATCHED_FILE

# Stands for a file whose name is not known. No glob is likely to single this name out.
ANY_FILE = "{}"
_DIFF_HEADER = re.compile(r"^--- (?:a/)?(\S+).*\n\+\+\+ (?:b/)?(\S+)", re.MULTILINE)
# The options of `find` that leave out no file by its name, age or size.
_UNSELECTIVE = frozenset({"-delete", "-depth", "-mindepth", "-print", "-print0", "-type"})
# The utilities that change every operand, each with its options that take a value.
_CHANGERS = {
    **dict.fromkeys(("rm", "rmdir", "unlink", "tee", "sponge"), ""),
    "mkdir": "-m",
    "shred": "-n -s",
    "touch": "-d -r -t",
    "truncate": "-r -s",
}
# The same for those that write to their last operand.
_COPIERS = {
    **dict.fromkeys(("cp", "mv", "ln"), "-t -S --target-directory"),
    "install": "-t -m -o -g --target-directory",
    "rsync": "-e --exclude --include",
}
# The options with which rsync leaves some files alone.
_RSYNC_FILTERS = ("--exclude", "--exclude-from", "--filter", "-f", "--dry-run", "-n")
# The options with which a utility is told where to write.
_OUTPUT_OPTIONS = {"curl": "-o --output", "sort": "-o --output", "unzip": "-d", "wget": "-O -P --output-document"}
# The options that give an editor its script. Without one, the script is the first operand.
_SCRIPT_OPTIONS = {"sed": "-e -f --expression --file", "gsed": "-e -f --expression --file", "perl": "-e -E"}


def written_by(program: str, arguments: Sequence[str], given: str) -> Iterator[tuple[str, bool]]:
    """Yield each path that a command writes, with whether it removes all that is inside. `given` is its input."""
    if program in _CHANGERS:
        options, operands = options_and_operands(arguments, _CHANGERS[program])
        is_recursive = program == "rm" and not options.keys().isdisjoint(("-r", "-R", "--recursive"))
        yield from ((operand, is_recursive) for operand in operands)
    elif program in _COPIERS:
        yield from _written_by_copying(program, arguments)
    elif program == "git":
        yield from _written_by_git(arguments, given)
    elif program == "find" and "-delete" in arguments:
        takes_all = _UNSELECTIVE.issuperset(word for word in arguments if word.startswith("-"))
        for folder in searched_by_find(arguments):
            yield (folder, True) if takes_all else (f"{folder}/{ANY_FILE}", False)
    else:
        yield from ((path, False) for path in _edited_by(program, arguments, given))


def searched_by_find(arguments: Sequence[str]) -> list[str]:
    return list(itertools.takewhile(lambda word: not word.startswith(("-", "(", "!")), arguments))[:5] or ["."]


def name_picked_by_find(arguments: Sequence[str]) -> str:
    """The pattern of the names that `find` picks. Empty if it has none, or picks by anything else as well."""
    tests = list(itertools.takewhile(lambda word: word not in ("-exec", "-execdir"), arguments))
    others = {word for word in tests if word.startswith(("-", "!"))} - _UNSELECTIVE
    if others != {"-name"} or tests.count("-name") > 1 or tests[-1] == "-name":
        return ""
    return tests[tests.index("-name") + 1]


def _written_by_copying(program: str, arguments: Sequence[str]) -> Iterator[tuple[str, bool]]:
    options, sources = options_and_operands(arguments, _COPIERS[program])
    target = options.get("-t") or options.get("--target-directory") or (sources.pop() if len(sources) > 1 else None)
    if target is None:
        return
    # The target is either the new file, or the folder that it is put in.
    yield target, False
    # With `--delete`, rsync removes whatever the source lacks.
    is_mirrored = any(name.startswith("--delete") for name in options) and options.keys().isdisjoint(_RSYNC_FILTERS)
    for source in sources:
        # With a slash at its end, rsync copies only what is inside a folder.
        name = posixpath.basename(source if program == "rsync" else source.rstrip("/"))
        is_new_name = len(sources) == 1 and posixpath.splitext(target)[1] and "-t" not in options
        if not is_new_name:
            yield posixpath.join(target, name), is_mirrored
    if program == "mv":
        yield from ((source, True) for source in sources)


def _written_by_git(arguments: Sequence[str], given: str) -> Iterator[tuple[str, bool]]:
    options, operands = options_and_operands(arguments, "-C -c")
    if operands[:1] in (["rm"], ["mv"]) and options.keys().isdisjoint(("--cached", "--dry-run", "-n")):
        for path, removes_tree in written_by(operands[0], [*options.keys() & {"-r"}, "--", *operands[1:]], ""):
            yield posixpath.join(options.get("-C", ""), path), removes_tree
    elif operands[:1] == ["apply"] and options.keys().isdisjoint(("--cached", "--check", "--stat", "--numstat")):
        yield from ((posixpath.join(options.get("-C", ""), path), False) for path in _files_in_diff(given))


def _files_in_diff(diff: str) -> list[str]:
    return list(dict.fromkeys(path for pair in _DIFF_HEADER.findall(diff) for path in pair if path != "/dev/null"))


def _edited_by(program: str, arguments: Sequence[str], given: str) -> list[str]:
    if program in _SCRIPT_OPTIONS:
        options, operands = options_and_operands(arguments, _SCRIPT_OPTIONS[program], attached="-i -I -M")
        has_script_option = not options.keys().isdisjoint(_SCRIPT_OPTIONS[program].split())
        files = operands if has_script_option else operands[1:]
        return files if "-i" in options or "--in-place" in options else []
    if program in _OUTPUT_OPTIONS:
        options, _ = options_and_operands(arguments, _OUTPUT_OPTIONS[program])
        return [options[name] for name in _OUTPUT_OPTIONS[program].split() if name in options]
    if program == "tar":
        options, _ = options_and_operands(arguments, "-C -f --directory")
        extracts = "-x" in options or "--extract" in options or "".join(arguments[:1]).startswith("x")
        return [options.get("-C") or options.get("--directory") or "."] if extracts else []
    if program == "dd":
        return [word.removeprefix("of=") for word in arguments if word.startswith("of=")]
    if program == "patch":
        options, operands = options_and_operands(arguments, "-i -p -d -o")
        files = [] if "--dry-run" in options else operands[:1] or _files_in_diff(given)
        return [posixpath.join(options.get("-d", ""), file) for file in files]
    if program in ("apply_patch", "applypatch"):
        return PATCHED_FILE.findall("\n".join([given, *arguments]))
    return []


def options_and_operands(
    arguments: Sequence[str], valued: str = "", attached: str = ""
) -> tuple[dict[str, str], list[str]]:
    """Split arguments as most utilities do.

    `valued` lists the options that take a value. Those in `attached` take one only within their word, as in `-i.bak`.
    """
    options, operands = dict[str, str](), list[str]()
    valued_names, attached_names = valued.split(), attached.split()
    words = iter(arguments)
    for word in words:
        if word == "--":
            operands += words
        elif word.startswith("--"):
            name, equals, value = word.partition("=")
            options[name] = next(words, "") if name in valued_names and not equals else value
        elif word.startswith("-") and word != "-":
            for position, letter in enumerate(word[1:20], 2):
                name = f"-{letter}"
                options[name] = (word[position:] or next(words, "")) if name in valued_names else ""
                if name in valued_names or name in attached_names:
                    break
        elif word:
            operands.append(word)
    return options, operands
