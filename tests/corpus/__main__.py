"""Rewrites the two session files. Given tools or session ids, it only plays those and writes nothing.

It needs npm, cargo, git, make, cc and PostgreSQL's pg_config on PATH, and downloads a few wheels with pip.
The sessions themselves run offline, under TMPDIR.
"""

import importlib
import json
import random
import sys
import tempfile
from pathlib import Path

from tests.corpus.runner import Toolkit, record

TOOLS = "pip pytest npm cargo git make psql".split()
TARGET = Path(__file__).parents[2] / "daemon/lored/evaluation/corpus"
SEED = 1729


def choose_held_out(sessions: list[dict]) -> set[str]:
    """Draw the ids of a third of the sessions with fixes, and a third of those without, evenly across the tools.

    The places that rounding down leaves over go to the tools that lost the most by it.
    """
    shuffler = random.Random(SEED)
    chosen = set()
    for has_fix in (True, False):
        candidates = [session for session in sessions if bool(session["fixes"]) == has_fix]
        groups = [[session["id"] for session in candidates if session["tool"] == tool] for tool in TOOLS]
        shuffler.shuffle(groups)
        groups.sort(key=lambda group: -(len(group) % 3))
        spare = len(candidates) // 3 - sum(len(group) // 3 for group in groups)
        for rank, group in enumerate(groups):
            shuffler.shuffle(group)
            extra = 1 if rank < spare else 0
            chosen.update(group[: len(group) // 3 + extra])
    return chosen


def main(only: list[str]) -> int:
    sessions = []
    broken = 0
    with tempfile.TemporaryDirectory() as folder:
        kit = Toolkit(Path(folder).resolve())
        for tool in TOOLS:
            module = importlib.import_module(f"tests.corpus.{tool}_sessions")
            for number, session in enumerate(module.SESSIONS, 1):
                name = f"{tool}-{number:02}"
                if only and tool not in only and name not in only:
                    continue
                kit.prepare(tool)
                try:
                    sessions.append({"id": name, "tool": tool} | record(kit, module, tool, session))
                except AssertionError as error:
                    broken += 1
                    print(f"{name}: {error}", file=sys.stderr)
    print(f"{len(sessions)} sessions recorded, {broken} not as their scenarios say")
    if not broken and not only:
        held_out = choose_held_out(sessions)
        for part, is_held_out in (("tuning", False), ("held-out", True)):
            members = [session for session in sessions if (session["id"] in held_out) == is_held_out]
            lines = [json.dumps(session, ensure_ascii=False) + "\n" for session in members]
            (TARGET / f"sessions-{part}.jsonl").write_text("".join(lines), encoding="utf-8")
    return 1 if broken else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
