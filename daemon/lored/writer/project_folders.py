"""Finding the project that a folder is bound to.

A binding follows its folder when that is moved, and does not pass to a new folder that is made at the same path.
The folder is recognised by its mark: see `mark_of_folder`.
"""

import os
from typing import NamedTuple

from lored.model import scopes
from lored.model.places import Binding
from lored.model.scope_directory import ScopeDirectory
from lored.system import native
from lored.system.config.workdirs import Workdir
from lored.system.repositories import folders_above
from lored.writer.bindings import journal_name_of


class BoundFolder(NamedTuple):
    path: str
    # The binding has the folder's present path, which differs from the journal's if the folder has been moved.
    binding: Binding


def mark_of_folder(folder: str) -> str:
    """Return what identifies a folder: its creation time and inode. Empty if the file system records no such time."""
    birth = native.birth_of(folder)
    return "born-{}-{}".format(*birth) if birth else ""


def is_same_folder(binding: Binding, mark: str) -> bool:
    """Whether the folder at a binding's path, which has this mark, is still the one that was bound.

    Only the creation times are compared, since some file systems renumber their inodes.
    """
    return not (binding.mark and mark) or binding.mark.rpartition("-")[0] == mark.rpartition("-")[0]


def binding_of(directory: ScopeDirectory, folder: str) -> Binding | None:
    mark = mark_of_folder(folder)
    binding = directory.projects.get(journal_name_of(folder))
    if binding is None or not is_same_folder(binding, mark):
        binding = directory.by_mark.get(mark)
    if binding is None or scopes.kind_of(binding.scope) != "project":
        return None
    return Binding(journal_name_of(folder), binding.scope, mark or binding.mark, binding.deliberate, binding.alone)


def project_of(directory: ScopeDirectory, workdir: Workdir) -> BoundFolder | None:
    """Return the nearest folder, from the working directory upwards, whose project applies there."""
    if not (directory.projects and workdir.cwd):
        return None
    checkout = workdir.checkout
    for folder in folders_above(workdir.cwd):
        binding = binding_of(directory, folder)
        if binding is None or (binding.alone and folder != workdir.root):
            continue
        # Ignore an automatic binding above a repository, or a write in ~/code would put all its clones in one project.
        if binding.deliberate or not checkout or len(folder) >= len(checkout.root):
            return BoundFolder(folder, binding)
    # A linked worktree may lie anywhere, and still belongs to its repository's project.
    if checkout and (binding := binding_of(directory, os.path.dirname(checkout.common_dir))):
        return BoundFolder(checkout.root, binding)
    return None
