"""The formats that Gemini CLI and Qwen Code, which is a fork of it, share: tool calls, shell reports and prompts."""

import re
from typing import Any, NamedTuple

from lored.hosts.events import text_in

# The tools that run commands or edit files, each with its name in the common protocol.
COMMON_NAMES = {
    "run_shell_command": "Bash",
    "monitor": "Bash",
    "replace": "Edit",
    "edit": "Edit",
    "write_file": "Write",
    "notebook_edit": "NotebookEdit",
}
# The shell tool reports to the model in labelled fields, of which Gemini CLI leaves out the empty ones.
_OUTPUT_LABEL = re.compile(r"^Output: ", re.MULTILINE)
_FIELDS_AFTER_OUTPUT = re.compile(
    r"""
    (?:\nError:\ \(none\))?
    (?:\nExit\ Code:\ (?P<code>-?\d{1,10}|\(none\)))?
    (?:\nSignal:\ (?P<signal>\S{1,20}))?
    (?:\nBackground\ PIDs:\ .{1,1000})?
    (?:\nProcess\ Group\ PGID:\ \S{1,20})?
    \Z""",
    re.VERBOSE,
)
_FIELDS_CHARACTERS = 1_200
# Both hosts escape the angle brackets in what a hook adds, and so those of Lore's own tags too.
_ESCAPED_TAG = re.compile(r"&lt;(/?lore-(?:recall|request|refusal))&gt;")
# The blocks that the hosts put around a hook's text. As brackets are escaped, a hook's text has no `<`.
_HOOK_CONTEXT = re.compile(r"<(hook_context|qwen:user-prompt-submit-context)>[^<]*+</\1>")
# After this line come the files that a prompt names with `@`.
_REFERENCED_FILES = "--- Content from referenced files ---"


class ShellReport(NamedTuple):
    output: str
    # None if the command was cancelled, killed or left running.
    exit_code: int | None


def common_input(arguments: object) -> dict[str, Any]:
    """A tool's arguments, with the folder in which it works under the name that the common protocol has for it."""
    if not isinstance(arguments, dict):
        return {}
    return arguments | {"workdir": text_in(arguments, "dir_path") or text_in(arguments, "directory")}


def read_shell_report(report: str, displayed: object = None) -> ShellReport:
    """Take apart what the shell tool told the model. `displayed` is what it showed the user."""
    if not (label := _OUTPUT_LABEL.search(report)):
        return ShellReport(report, None)
    # Gemini CLI wraps the report in this block. Qwen Code puts a hook's text straight after it.
    body = report[label.end() :].partition("\n</untrusted_context>")[0].partition("\n\n&lt;lore-")[0]
    start = len(body) - _FIELDS_CHARACTERS
    # A command may itself end by printing a line such as `Exit Code: 1`.
    if isinstance(displayed, str) and body.startswith(displayed):
        start = max(start, len(displayed))
    fields = _FIELDS_AFTER_OUTPUT.search(body, max(start, 0))
    assert fields is not None, "every field is optional"
    output = body[: fields.start()]
    has_exited = fields["code"] != "(none)" and fields["signal"] in (None, "(none)", "0")
    return ShellReport("" if output == "(empty)" else output, int(fields["code"] or 0) if has_exited else None)


def with_tags_restored(text: str) -> str:
    """Unescape Lore's tags, so that its own text is recognised, and is never recorded as something that was said."""
    return _ESCAPED_TAG.sub(r"<\1>", text)


def without_additions(prompt: str) -> str:
    """A prompt without the hooks' text and the files' contents that the host has added to it."""
    return with_tags_restored(_HOOK_CONTEXT.sub("", prompt).partition(_REFERENCED_FILES)[0]).strip()


def text_of_parts(content: object) -> str:
    """The text of a message, which is a string or a list of parts. A model's thoughts are left out."""
    if isinstance(content, str):
        return content
    if not isinstance(content, list):
        raise TypeError("a message has no content")
    return "\n".join(part["text"] for part in content if text_in(part, "text") and not part.get("thought"))
