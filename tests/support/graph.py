"""Documents in a user's `raw/`, and the graph as sentences."""

from tests.support.transcripts import append


def raw(user, path, text=None):
    """Save a document, or with no text delete it."""
    file = user.home / "stores/personal/raw" / path
    file.unlink(missing_ok=True)
    return file if text is None else append(file, text)


def page(type_, body="", **fields):
    lines = "".join(f"{name}: {value}\n" for name, value in fields.items())
    return f"---\ntype: {type_}\n{lines}---\n{body}"


def facts(user, entity=None, view=None, **fields):
    reply = user.rpc("graph", entity=entity, view=view or ("entity" if entity else "at"), **fields)
    return [fact["sentence"] for fact in reply["facts"]]


def tell(user, subject, relation=None, other=None, **fields):
    return user.rpc("relate", subject=subject, relation=relation, object=other, **fields)


def inbox(user):
    return [(item["kind"], item["text"]) for item in user.rpc("review")["items"]]


def derived(user):
    """Every derived file's bytes."""
    user.rpc("wait")
    return {path.name: path.read_bytes() for folder in ("wiki", "graph") for path in (user.home / folder).iterdir()}
