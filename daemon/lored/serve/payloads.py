"""Recording hooks' payloads for a bug report, while the setting `debug.payloads` is on."""

import json
from datetime import UTC, datetime
from typing import Any

from lored.callers.call import Daemon
from lored.callers.origin import Origin
from lored.hosts.events import text_in
from lored.model.limits import is_path
from lored.model.screen import sanitize
from lored.model.secrets import mask
from lored.system.config.reading import read_layer
from lored.system.config.workdirs import workdir_of

_FILE_BYTES = 5_000_000
_KEPT_CHARACTERS = 2_000
# More of a text is screened than is kept, so that a secret which spans the cut is still recognised.
_SCREENED_CHARACTERS = 12_000
_MOST_MEMBERS = 50


def record_payload(daemon: Daemon, origin: Origin, payload: object, answer: bytes) -> None:
    if not read_layer("user", str(daemon.runtime.home.config)).values.get("debug.payloads"):
        return
    roots = payload.get("workspace_roots") if isinstance(payload, dict) else None
    for cwd in {origin.cwd, text_in(payload, "cwd"), *map(str, roots if isinstance(roots, list) else ())}:
        if not is_path(cwd or "") or daemon.callers.config_for(origin, workdir_of(cwd)).settings.mode == "off":
            return
    record = {"time": datetime.now(UTC).isoformat(), "host": origin.host, "payload": payload, "answer": answer.decode()}
    path = daemon.runtime.home.logs / "payloads.jsonl"
    if path.exists() and path.stat().st_size > _FILE_BYTES:
        path.replace(path.with_name("payloads.1.jsonl"))
    with path.open("a", encoding="utf-8") as file:
        print(json.dumps(_screened(record), ensure_ascii=False), file=file)


def _screened(value: Any, name: str = "") -> Any:
    """Shorten a JSON value and mask its secrets. `name` is the field that holds it."""
    if isinstance(value, dict):
        return {_screened(key): _screened(item, key) for key, item in list(value.items())[:_MOST_MEMBERS]}
    if isinstance(value, list):
        return [_screened(item, name) for item in value[:_MOST_MEMBERS]]
    if not isinstance(value, str):
        return value
    # The answer is only masked, since `sanitize` removes text that Lore has injected, which is all of the answer.
    text = (mask(value).text if name == "answer" else sanitize(value[:_SCREENED_CHARACTERS]))[:_KEPT_CHARACTERS]
    # A field's name may be all that shows its value to be a secret.
    return "[masked:field]" if mask(json.dumps({name[:100]: text[:200]})).kinds and "[masked:" not in text else text
