"""What the models of real hosts receive from Lore in a month's sessions, and how much of it is relevant."""

import contextlib
import json
import re
from collections import Counter, defaultdict

from tests.bench.month import ALWAYS, FILES, FROM_THE_TEAM, KNOWN, SESSIONS
from tests.client.wiring import write
from tests.support.hosts import Claude, Codex, Opencode
from tests.support.meaning import with_model
from tests.support.model import CallLore, ScriptedModel
from tests.support.remotes import Remote, sync
from tests.support.user import User

HEADINGS = {
    "from earlier sessions": "Briefing",
    "last session": "Hand-off",
    "may need": "Episodes",
    "this request": "Prompt",
    "this error": "Failure",
    "Rules": "Rules",
    "Another session": "Overlap",
    "earlier session": "Hand-off",
    "Recalled by Lore for": "File",
}


def measure(scratch):
    """With the default briefing, and with the one for those who want least."""
    for shape in ("hybrid", "map"):
        print(f"\nbriefing.shape = {shape}")
        live(scratch / shape, shape)


def live(scratch, shape):
    with contextlib.ExitStack() as stack:
        users = {name: stack.enter_context(contextlib.closing(User(scratch / name))) for name in ("laptop", "desktop")}
        hosts, subjects = set_up(stack, scratch, users)
        for user in users.values():
            user.ctl("config", "set", "briefing.shape", shape)
        tally, reached, last = defaultdict(Counter), Counter(), {}
        for number, session in enumerate(SESSIONS, 1):
            user, where = users[session.device], (session.device, session.repository)
            sync(*users.values(), user)
            user.rpc("wait")
            host = hosts[session.device, session.host]
            request = host.session(user.folder / session.repository, session.prompt, *session.script)[-1]
            user.rpc("wait")
            print(f"\n## {number}. {' '.join(session[:4])}: {session.prompt}")
            told = blocks_in(request)
            for block in told:
                weigh(block, session.subject, subjects, last.get(where) == session.subject, tally)
            wanted = [text for text, its in subjects.items() if its == session.subject]
            reached.update(any(text[:40] in block for block in told) for text in wanted)
            subjects |= {its.arguments["text"]: session.subject for its in session.script if isinstance(its, CallLore)}
            last[where] = session.subject if session.subject != "question" else last.get(where)
    report(tally, reached)


def set_up(stack, scratch, users):
    personal, team, hosts = Remote(scratch), Remote(scratch, "team.git"), {}
    with contextlib.closing(User(scratch / "teammate")) as teammate:
        teammate.ctl("store", "add", "acme", team)
        for _, repository, text in FROM_THE_TEAM:
            teammate.remember(text, scope=f"repo::acme/{repository}", store="acme")
        sync(teammate)
    for device, user in users.items():
        for sort in (Claude, Codex, Opencode):
            hosts[device, sort.name] = sort(user, stack.enter_context(contextlib.closing(ScriptedModel())))
        with_model(user).ctl("init", "--yes", "--no-service")
        user.ctl("backup", "--init", personal, "--yes")
        user.ctl("store", "add", "acme", team)
        hosts[device, "codex"].trust_hooks()
        for repository, files in FILES.items():
            root = user.repository(repository, f"git@github.com:acme/{repository}.git")
            for name, text in files.items():
                write(root / name, text)
            user.git("add", "-A", cwd=root)
            user.git("commit", "-qm", "Add the sources", cwd=root)
    for _, scope, text, fields in KNOWN:
        users["laptop"].remember(text, scope=scope if scope == "global" else f"repo::acme/{scope}", **fields)
    return hosts, {text: subject for subject, _, text, *_ in KNOWN + FROM_THE_TEAM}


def blocks_in(request):
    """A host may nest a tool's output, and so escape it twice."""
    found = re.findall(r"<lore-recall>\\+n.*?</lore-recall>", request)
    while any("\n" not in block for block in found):
        found = [block if "\n" in block else json.loads(f'"{block}"') for block in found]
    return found


def weigh(block, subject, subjects, continues, tally):
    """Tags and headings count as the frame. A fix is relevant to setting up; a hand-off, to work that goes on."""
    lines = block.splitlines()
    channel = next(name for words, name in HEADINGS.items() if words in lines[1])
    for number, line in enumerate(lines):
        if line.startswith("- ") or (channel == "Rules" and 1 < number < len(lines) - 1):
            known = next((its for text, its in subjects.items() if text[:40] in line), "setup" if "fix" in line else "")
            verdict = "relevant" if known in (ALWAYS, subject) else "other"
        elif channel in ("Hand-off", "Overlap") and 1 + (channel == "Hand-off") <= number < len(lines) - 1:
            verdict = "relevant" if continues else "other"
        else:
            verdict = "frame"
        tally[channel][verdict] += len(line) + 1
        print(f"{verdict:9}{line}")


def report(tally, reached):
    print("\n| | Characters a session | Relevant | Not relevant | Frame |\n|---|---|---|---|---|")
    for channel, counts in [*tally.items(), ("All", sum(tally.values(), Counter()))]:
        shares = " | ".join(f"{counts[its] / counts.total():.0%}" for its in ("relevant", "other", "frame"))
        print(f"| {channel} | {counts.total() / len(SESSIONS):,.0f} | {shares} |")
    print(f"\nOf the memories on a session's subject, {reached[True]} of {reached.total()} reached the model.")
