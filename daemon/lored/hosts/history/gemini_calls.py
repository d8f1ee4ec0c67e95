"""Reads the tool calls in the transcripts of Gemini CLI and Qwen Code."""

import os
from typing import Any

from lored.hosts.events import text_in
from lored.hosts.gemini_formats import COMMON_NAMES, common_input, read_shell_report
from lored.hosts.history.parsing import added_lines
from lored.hosts.history.turns import result_of
from lored.hosts.history.visits import paths_in
from lored.model.activity.deeds import Deed


def with_call(deed: Deed, call: dict[str, Any]) -> Deed | None:
    """Fill in `deed` from a call's `id`, `name` and `args`. None unless the call is a shell command or an edit."""
    tool, arguments = COMMON_NAMES.get(call["name"]), common_input(call.get("args"))
    deed = deed._replace(id=call.get("id", ""))
    if tool == "Bash" and (command := text_in(arguments, "command")):
        folder = os.path.join(deed.cwd or "", arguments["workdir"]) if arguments["workdir"] else deed.cwd
        return deed._replace(command=command, cwd=folder)
    if tool and (path := text_in(arguments, "file_path") or text_in(arguments, "notebook_path")):
        added = added_lines(arguments.get("old_string"), arguments.get("new_string") or arguments.get("content"))
        return deed._replace(edits={os.path.join(deed.cwd or "", path): added})
    return None


def with_result(deed: Deed, answer: dict[str, Any], displayed: object) -> Deed:
    """Fill in `deed` from a `functionResponse`. `displayed` is what the user was shown of it."""
    error = text_in(answer["response"], "error")
    if COMMON_NAMES.get(answer["name"]) != "Bash":
        return deed._replace(result="void" if error else "worked")
    if isinstance(displayed, dict) and "exitCode" in displayed:
        return deed._replace(result=result_of(displayed["exitCode"]), output=text_in(displayed, "output") or "")
    output, exit_code = read_shell_report(error or text_in(answer["response"], "output") or "", displayed)
    return deed._replace(result=result_of(exit_code), output=output)


def paths_of_call(call: dict[str, Any], cwd: str | None) -> tuple[str, ...]:
    arguments = common_input(call.get("args"))
    # `read_many_files` takes a list of paths or globs.
    included = arguments["include"] if isinstance(arguments.get("include"), list) else []
    inputs = [arguments, *({"path": path} for path in included)]
    return tuple(path for tool_input in inputs for path in paths_in(tool_input, cwd))
