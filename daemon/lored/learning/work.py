"""What a session's steps have got done, for its episodes: the files changed, the checks passed, the commits made."""

import re
from collections.abc import Iterator, Sequence

from lored.learning.lessons import DoneWork
from lored.learning.steps import Step
from lored.model.activity.deeds import Deed
from lored.model.memories import one_line, shorten
from lored.model.passages import Work

# How git reports a new commit, as in `[main (root-commit) 1a2b3c4] Subject`.
_COMMITTED = re.compile(r"^\[[^\]\n]{1,300} ([0-9a-f]{7,40})\] ", re.MULTILINE)


def work_in(steps: Sequence[Step], deeds: Sequence[Deed], branch: str | None) -> Iterator[DoneWork]:
    outputs = {deed.id: deed.output for deed in deeds}
    for step in sorted(steps, key=lambda step: step.time):
        is_commit = any(run.name == "git commit" for run in step.runs)
        commits = _COMMITTED.findall(outputs.get(step.id, "")) if is_commit else []
        failed = step.result == "failed" and bool(step.runs) and step.failed_run.role == "check"
        commit = commits[-1] if commits else ""
        work = Work(files=step.changed_files, check=_passed(step), failed=failed, commit=commit, branch=branch)
        if work != Work(branch=branch):
            yield DoneWork(step.id, step.time, work)


def _passed(step: Step) -> str:
    """The step's checks, if all of them passed. One that runs the session's own script is of no use to others."""
    checks = [run for run in step.runs if run.role == "check" and run.text and not run.own_code]
    if step.result != "worked" or step.hides == "earlier":
        return ""
    return shorten(one_line(" && ".join(run.text for run in checks)), 200)
