"""Telling apart things that have the same name, by the project or the folder that each is at home in."""

from collections.abc import Collection

from lored.model.graph.claims import slug


def parts_of(path: str) -> list[str]:
    """Return the slugs of a path's folders, or of a scope's owner and repository."""
    return [part for part in map(slug, path.rpartition("::")[2].split("/")) if part]


def _parts_before(path: str, name: str) -> list[str]:
    """Return a path's parts, less a last one that only repeats the name that a label goes before in an id."""
    parts = parts_of(path)
    return parts[:-1] if parts[-1:] == [name] and len(parts) > 1 else parts


def short_label(path: str, name: str) -> str:
    return "".join(_parts_before(path, name)[-1:])


def short_labels(paths: Collection[str], name: str) -> dict[str, str]:
    """Label each path with as few of its last parts as tell them all apart. A single path needs no label."""
    if len(paths) < 2:
        return {}
    parts = {path: _parts_before(path, name) for path in paths}
    for depth in range(1, max(map(len, parts.values())) + 1):
        labels = {path: "/".join(own[-depth:]) for path, own in parts.items()}
        if len(set(labels.values())) == len(labels):
            return labels
    # Only case, punctuation or the kind of scope sets these apart, so they are numbered.
    return {path: "/".join([*parts[path][-1:], str(number)]) for number, path in enumerate(sorted(paths), 1)}


def label_for(folder: str, labels: dict[str, str]) -> str:
    """Return the label of a folder that is given whole, as a page gives it, or by the part of it that was in an id."""
    if folder in labels:
        return labels[folder]
    if folder in labels.values():
        return folder
    return next((labels[path] for path in sorted(labels) if has_parts(path, folder)), "")


def has_parts(path: str, label: str) -> bool:
    """Whether a label's parts follow one another somewhere in a path."""
    return f"/{'/'.join(parts_of(label))}/" in f"/{'/'.join(parts_of(path))}/"


def shared_folders(first: str, second: str) -> int:
    """Count the folders that two pages' paths start with."""
    count = 0
    for one, other in zip(first.split("/")[:-1], second.split("/")[:-1], strict=False):
        if one != other:
            break
        count += 1
    return count
