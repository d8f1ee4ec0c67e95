"""Reading claims from a repository's `CODEOWNERS` file, in GitHub's form and with GitLab's sections."""

import re

from lored.model.graph.claims import IS, Claim, Ref
from lored.model.graph.schema import PATH, PERSON

FILE_NAME = "CODEOWNERS"
# Where the hosts look for the file, from the repository's root.
PLACES = tuple(f"{folder}{FILE_NAME}" for folder in (".github/", "", "docs/", ".gitlab/"))
# A section's heading, which may name the owners of every pattern below it that has none of its own.
_SECTION = re.compile(r"\^?\[([^\[\]]+)\](?:\[\d+\])?(?=\s|$)")
_WORD = re.compile(r"(?:\\.|[^\s\\])+")
_OWNER = re.compile(r"@[\w.-]+(?:/[\w.-]+)*|[\w.+-]+@[\w.-]+")


def code_owner_claims(text: str) -> list[tuple[int, Claim]]:
    """Return who owns each pattern of paths, with its line. A later line for a pattern replaces an earlier one."""
    section = ""
    default_owners: list[Ref] = []
    by_pattern: dict[tuple[str, str], tuple[int, list[Ref]]] = {}
    for number, line in enumerate(text.split("\n"), 1):
        line = re.split(r"(?:^|\s)#", line)[0].strip()
        if heading := _SECTION.match(line):
            section, default_owners = heading[1].lower(), _owners(line[heading.end() :].split())
        elif (words := _WORD.findall(line)) and not line.startswith("!"):
            by_pattern[section, words[0]] = number, _owners(words[1:]) or default_owners
    claims = []
    for (_, pattern), (number, owners) in by_pattern.items():
        name = "all files" if pattern in ("*", "**", "/**") else pattern.replace("\\", "")
        paths = Ref(name, PATH, folder=pattern)
        claims += [(number, Claim(subject=paths, predicate=IS))] if owners else []
        claims += [(number, Claim(subject=owner, predicate="owns", object=paths)) for owner in owners]
    return claims


def _owners(words: list[str]) -> list[Ref]:
    return [Ref(word, "team" if "/" in word else PERSON) for word in words if _OWNER.fullmatch(word)]
