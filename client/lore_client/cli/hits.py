"""How a search's hits and a list's items are shown. `quick_search` imports this, so it loads nothing slow."""

from lore_client.cli import printing

TYPE_CHECKING = False
if TYPE_CHECKING:
    from lore_client.cli.calls import Reply


def print_hits(reply: "Reply", scope: object) -> None:
    printing.memories([(hit["id"], address_of(hit), details_of(hit), hit["snippet"]) for hit in reply["hits"]])
    if reply["doubt"]:
        printing.note(reply["doubt"])
    if not reply["hits"]:
        printing.note("Nothing matches." + ("" if scope == "*" else " Add --scope '*' to search every scope."))


def address_of(item: "Reply") -> str:
    if item["kind"] == "episode":
        return f"{item['scope']}, {item['source'][:14] if item['source'].startswith('commit:') else 'a session'}"
    if item.get("in_document") or item.get("standing") or item["kind"] in ("fact", "entity"):
        return str(item["source"])
    return f"{item['scope']}, {item['title']}" if item["kind"] == "passage" else f"{item['scope']}::{item['key']}"


def details_of(item: "Reply") -> str:
    details = [item["kind"], printing.local_time(item["updated"], "%Y-%m-%d")]
    if item["status"] != "active":
        details.append(item["status"])
    if item.get("shadowed_by"):
        details.append("shadowed")
    details += [f"#{tag}" for tag in item["tags"]]
    if item["remarks"]:
        details.append(f"({', '.join(item['remarks'])})")
    return " ".join(details)
