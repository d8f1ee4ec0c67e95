"""A scripted model's replies to the prompts of extraction."""

import re

NOTHING = {"entities": [], "relations": []}


def thing(typed_name, **fields):
    type_, _, name = typed_name.partition(":")
    return {"name": name, "type": type_, **fields}


def link(source, relation, target, **fields):
    return {"source": source, "relation": relation, "target": target, **fields}


def found(*items):
    return {
        "entities": [its for its in items if "relation" not in its],
        "relations": [its for its in items if "relation" in its],
    }


def literally(text):
    """Reads sentences such as `team:A owns service:api since 2026-03-01`."""
    stated = re.findall(r"(\w+:(\w+)) (\w+) (\w+:(\w+))(?: since ([\d-]+))?", text)
    return found(
        *(
            item
            for subject, source, relation, object_, target, since in stated
            for item in (thing(subject), thing(object_), link(source, relation, target, since=since or None))
        )
    )
