"""The worker that reads a trusted worktree's rule files."""

import os
import time
from datetime import UTC, datetime
from pathlib import Path

from msgspec.structs import replace

from lored.index.terms import fold
from lored.model.caller import PUBLIC, Provenance
from lored.model.details import RULE, Details
from lored.model.entries import derive_id
from lored.model.errors import LoreError
from lored.model.memories import Memory, derive_key, memory_id, one_line, shorten
from lored.model.passages import wrap_as_memory
from lored.model.screen import is_clean, sanitize
from lored.model.stores import RULE_FILES
from lored.repo_files.folder import blob_id_of
from lored.repo_files.requests import MemoryFiles, ReadRuleFiles
from lored.repo_files.rule_files import FileRule, evidence_for, is_rule_file, read_rule_files
from lored.repo_files.rule_units import SEPARATOR
from lored.repo_files.vetting import strangers_files
from lored.store.layout import blob_id
from lored.system.config.subfolders import Exclusions
from lored.system.git import Git, GitFailed
from lored.system.home import Home
from lored.system.repositories import checkout_at

_CHECKOUT_SECONDS = 10.0
# The rule files in these folders are other projects'.
_OTHERS_FOLDERS = frozenset({"node_modules", "vendor", "third_party", "site-packages"})


def answer(task: ReadRuleFiles) -> MemoryFiles:
    """Wait out a checkout: git writes a branch's files before it moves HEAD, so they would look like the user's."""
    root = os.fsdecode(task.root)
    deadline = time.monotonic() + _CHECKOUT_SECONDS
    try:
        while checkout := checkout_at(root):
            commit = checkout.commit
            result = _read(task, root)
            is_locked = os.path.exists(os.path.join(checkout.git_dir, "index.lock"))
            if (not is_locked and commit == checkout.commit) or time.monotonic() > deadline:
                return result
            time.sleep(0.2)
    except (LoreError, GitFailed, OSError) as error:
        return MemoryFiles(faults=[sanitize(f"The repository's rule files cannot be read: {error}")[:500]])
    return MemoryFiles()


def _read(task: ReadRuleFiles, root: str) -> MemoryFiles:
    listed = Git(Path(root)).run("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    paths = {path for path in listed.decode(errors="replace").split("\0") if is_rule_file(path) and is_clean(path)}
    own = sorted(path for path in paths if _OTHERS_FOLDERS.isdisjoint(path.split("/")))
    exclusions = Exclusions(Home(Path(task.home)), root)
    allowed = [path for path in own if os.path.lexists(os.path.join(root, path)) and not exclusions.cover(path)]
    # The first reading finds out which files are imported or linked to. Those are vetted too.
    found = read_rule_files(root, allowed, lambda path: not exclusions.cover(path))
    watched = [path for path in found.watched if not exclusions.cover(path)]
    blob_ids = {fold(path): _blob_id(Path(root, path)) for path in watched}
    strangers = strangers_files(Path(root), blob_ids, watched, may_move=False) if watched else {}
    waiting = {path: id_ for path in watched if (id_ := strangers.get(fold(path))) and id_ not in task.vouched}
    if waiting:
        found = read_rule_files(root, allowed, lambda path: path not in waiting and not exclusions.cover(path))
    held = [f"{path} comes from another branch, and waits for `lorectl trust`." for path in waiting]
    memories = [_memory(task, root, rule) for rule in found.rules]
    return MemoryFiles(memories, list(waiting.values()), left_out=held + found.left_out, watched=watched)


def _blob_id(path: Path) -> str:
    return blob_id(os.fsencode(path.readlink())) if path.is_symlink() else blob_id_of(path)


def _memory(task: ReadRuleFiles, root: str, rule: FileRule) -> Memory:
    # The same words may be a rule for two folders.
    identity = derive_id(ascii([rule.text, rule.paths, rule.triggers]), digits=6)
    *context, body = rule.text.split(SEPARATOR)
    # Without what stands just above it, such as "Never:", a title could say the opposite of its rule.
    title = SEPARATOR.join([*(shorten(one_line(above), 40) for above in context[-1:]), one_line(body)])
    memory = wrap_as_memory(
        id=memory_id(RULE_FILES, derive_id(RULE_FILES, ascii(task.root), rule.text, identity, digits=20)),
        store=RULE_FILES,
        namespace=PUBLIC,
        scope=task.scope,
        # Like any derived key, it ends in a digest of the whole text.
        key=f"{derive_key(body).rpartition('-')[0]}-{identity}-{derive_key(rule.text).rpartition('-')[2]}",
        title=shorten(title, 100),
        text=rule.text,
        time=datetime.fromtimestamp(os.stat(os.path.join(root, rule.file)).st_mtime, UTC),
        provenance=Provenance(kind="file", cwd=sanitize(root), file=rule.file),
        kind=RULE,
    )
    details = Details(evidence=evidence_for(rule.file, rule.line), triggers=rule.triggers, loaded_by=rule.loaded_by)
    return replace(memory, paths=rule.paths, details=details)
