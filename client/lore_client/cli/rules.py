"""The `rule` commands, which find, add and export rules, and the `project` commands, which show projects' maps."""

import functools
import json
import os
import re
import subprocess
from pathlib import Path
from typing import Any

import click

from lore_client import files
from lore_client.cli import options, output
from lore_client.cli.calls import Failed, Reply, call, call_and_exit_if_json, call_with_spinner
from lore_client.cli.kinds import kind_group
from lore_client.setup.plans import current_repository

_OPENING = "<!-- lore:rules. `lorectl rule export` writes what is between these marks. -->"
_CLOSING = "<!-- /lore:rules -->"
_COMMENT_FIELDS = ("body", "html_url", "path", "author_association", "user")
_MAX_PAGES = 3
_PAGE_SIZE = 100
_GH_SECONDS = 60

rule = kind_group(
    "rule",
    "Keep the rules that agents are sent when they touch a file.",
    add_help="Add a rule: one sentence, for a --path, a --section, or everywhere.",
)
_dry_run = click.option("--dry-run", is_flag=True, help="Only say what would be added.")


@output.command("discover", rule)
@click.option("--reviews", is_flag=True, help="In the last 300 review comments instead, fetched by your `gh`.")
@_dry_run
def discover(reviews: bool, dry_run: bool) -> int:
    """Show the rules in this repository's rule files, and propose those in its tools' configuration.

    Rule files are followed once you `lorectl trust` the repository. Proposals wait for `lorectl review`, and none is
    made twice.
    """
    return _find_rules(dry_run=dry_run, comments=_review_comments() if reviews else None)


@output.command("learn", rule)
@click.argument("documents", metavar="PATH...", nargs=-1, required=True, type=click.Path(exists=True))
@options.write_scope
@_dry_run
def learn(documents: tuple[str, ...], **fields: Any) -> int:
    """Take the rules from documents of your own, or folders of them.

    They start active, unless they name a command or weaken a safeguard.
    """
    return _find_rules(documents=[os.path.abspath(path) for path in documents], **fields)


def _find_rules(**fields: Any) -> int:
    reply = call_with_spinner("Reading", "find_rules", **fields)
    if not output.printed_json(reply):
        output.table(("Id", "Status", ""), [_rule_row(item) for item in reply["followed"] + reply["rules"]])
        verb = "Would add" if fields["dry_run"] else "Added"
        summary = f"{verb} {output.counted(len(reply['rules']), 'rule')}"
        if reply["known"]:
            summary += f", and left out {reply['known']:,} known already"
        if not fields["dry_run"] and any(item["status"] == "waiting" for item in reply["rules"]):
            summary += ". Go through them with `lorectl review`"
        output.note(f"{summary}.")
        if reply["followed"]:
            output.note(_describe_followed(reply["followed"]))
        output.note_each(reply["left_out"])
        output.note_each(reply["faults"], "red")
    return 1 if reply["faults"] else 0


def _describe_followed(rules: list[Reply]) -> str:
    waiting = sum(item["status"] == "waiting" for item in rules)
    if not waiting:
        return f"Lore follows {output.counted(len(rules), 'rule')} in this repository's rule files."
    return (
        f"This repository's rule files have {output.counted(waiting, 'rule')} that Lore follows after `lorectl trust`."
    )


def _rule_row(item: Reply) -> tuple[str, str, str]:
    where = item.get("section") or " ".join(item["paths"]) or "everywhere"
    if item["triggers"]:
        where += f", if the task has {item['triggers'][0]}{' or the like' if len(item['triggers']) > 1 else ''}"
    text = " ".join(item["text"].split())
    return output.short_id(item["id"] or "-"), item["status"], f"{text} [{where}] {item['evidence']}"


def _review_comments() -> list[Reply]:
    """Fetch the latest pull request comments. The client runs `gh`, since the daemon may lack the user's login."""
    comments: list[Reply] = []
    for page in range(1, _MAX_PAGES + 1):
        query = f"sort=created&direction=desc&per_page={_PAGE_SIZE}&page={page}"
        command = ["gh", "api", "repos/{owner}/{repo}/pulls/comments?" + query]
        try:
            result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_GH_SECONDS)
            if result.returncode:
                raise Failed(f"gh says: {result.stderr.decode(errors='replace').strip()[:500]} See `gh auth status`.")
            items = json.loads(result.stdout)
            batch = [{name: item[name] for name in _COMMENT_FIELDS if item.get(name)} for item in items]
        except FileNotFoundError:
            raise Failed("GitHub's `gh` is not on your PATH. Install it, and run `gh auth login`.") from None
        except (subprocess.TimeoutExpired, ValueError, AttributeError, TypeError):
            raise Failed("gh gave no list of comments. Try `gh pr list` here, to see what is wrong.") from None
        comments += [comment | {"body": comment.get("body", "")[:5_000]} for comment in batch]
        if len(batch) < _PAGE_SIZE:
            break
    return comments


@output.command("export", rule)
@click.argument("file", required=False, type=click.Path(dir_okay=False, allow_dash=True))
def export(file: str | None) -> None:
    """Write this repository's active rules into its AGENTS.md, for agents that have no Lore.

    The rest of the file stays as it is. With - for FILE, print them.
    """
    path = Path(file or Path(current_repository() or ".", "AGENTS.md"))
    listed = call("list", kind="rule", scope="repo", limit=10_000)["items"]
    in_files = {item["key"] for item in listed if item["store"] == "rule_files"}
    rules = [item for item in listed if item["key"] not in in_files and _is_exported(item, path.name)]
    groups: dict[str, list[str]] = {}
    for item in sorted(rules, key=lambda item: (item["created"], item["id"])):
        where = item["details"].get("section") or ", ".join(f"`{path}`" for path in item["paths"])
        groups.setdefault(f"For {where}" if where else "Everywhere", []).append(f"- {' '.join(item['text'].split())}")
    sections = (f"### {heading}\n\n" + "\n".join(lines) for heading, lines in sorted(groups.items()))
    block = "\n\n".join([_OPENING, "## Rules", *map(_escape_comments, sections), _CLOSING])
    if file != "-":
        _write_block(path, block)
    if not output.printed_json({"rules": len(rules), "text": block}):
        output.say(block if file == "-" else f"Wrote {output.counted(len(rules), 'rule')} to {path}.")


def _is_exported(item: Reply, file_name: str) -> bool:
    """Whether a rule is for all who read the repository, and is no copy from this file or of a withdrawn rule."""
    is_for_all = not (item["audience"] or item["shadowed_by"]) and item["namespace"] in ("me", "public")
    is_copy = item["details"].get("evidence", "").startswith(f"Written in {file_name}:")
    is_withdrawn = any(reason.endswith("no longer says so") for reason in item["stale"])
    return is_for_all and not (is_copy or is_withdrawn)


def _escape_comments(text: str) -> str:
    """Escape HTML comments in rules, which would be hidden when rendered or mistaken for `_OPENING` or `_CLOSING`."""
    text = re.sub(r"<!--(?= /?lore:rules)", "&lt;!--", text)
    # Backslash escapes and code spans are matched only so that a `<!--` inside one is left alone.
    code_or_opening = r"\\.|(`++)[^\n]*?(?<!`)\1(?!`)|`++|<!--"
    return re.sub(code_or_opening, lambda match: "&lt;!--" if match[0] == "<!--" else match[0], text)


def _write_block(path: Path, block: str) -> None:
    """Replace a file's block of exported rules, or append one. The file keeps its encoding and line endings."""
    try:
        saved = files.decode(path.read_bytes()) if path.exists() else files.DecodedText("")
    except files.NotText as error:
        raise Failed(f"In {path}, {error}.") from None
    text = saved.text.replace("\r\n", "\n")
    if text.count("<!-- lore:rules") != len(files.EXPORTED_RULES.findall(text)):
        raise Failed(f"{path} has an opening mark with no {_CLOSING} after it. Put that back, or delete the mark.")
    text, replaced = files.EXPORTED_RULES.subn(lambda _: block, text, 1)
    if not replaced:
        text = f"{text.rstrip()}\n\n{block}\n".lstrip("\n")
    # `files.replace` makes a new file private, but keeps an existing file's mode. So create it with the usual mode.
    path.touch()
    files.replace(path, saved.encode(text.replace("\n", "\r\n") if "\r\n" in saved.text else text))


project = click.Group("project", help="See the projects that agents have worked in on this device, and their maps.")


@output.command("list", project)
@click.option("--archived", is_flag=True, help="The archived ones too.")
def list_projects(archived: bool) -> None:
    """List the projects."""
    reply = call_and_exit_if_json("projects", archived=archived)
    rows = []
    for item in reply["projects"]:
        labels = list(item["map"]["languages"])[:3]
        if item["archived"]:
            labels.insert(0, "archived")
        rows.append((item["scope"], ", ".join(labels), item["root"]))
    output.table(("Project", "", "Folder"), rows)
    if not rows:
        output.note("None yet. One is mapped when an agent works in it, or by `lorectl project map`.")


def _run_action(action: str, name: str | None) -> None:
    reply = call_with_spinner("Mapping", "projects", action=action, name=name)
    (item,) = reply["projects"]
    if output.printed_json(reply):
        return
    if action in ("archive", "restore"):
        output.say(f"{action.capitalize()}d {item['scope']}.")
        return
    output.say(f"{item['scope']} (archived)" if item["archived"] else item["scope"], "bold")
    properties = {
        "folder": item["root"],
        "mapped": output.local_time(item["mapped"]),
        "languages": output.named_counts(item["map"]["languages"]),
        "manifests": ", ".join(item["map"]["manifests"]),
        "memories": output.named_counts(item["memories"]),
    }
    output.properties(properties)
    sections = [(part["name"], f"{part['files']:,}", ", ".join(part["languages"])) for part in item["map"]["sections"]]
    output.table(("Section", "Files", "Languages"), sections)


for _name, _help in {
    "map": "Map this project now, or map a named one again.",
    "show": "Show a project's sections, languages and manifests.",
    "archive": "Stop listing and mapping a project. Its memories stay.",
    "restore": "Bring back an archived project.",
}.items():
    _run = functools.partial(_run_action, _name)
    options.declare(project, _name, _help, _run, click.argument("name", required=False))
