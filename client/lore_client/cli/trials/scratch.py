"""A throwaway home, so that an evaluation neither reads nor changes the user's memories."""

import contextlib
import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from lore_client import embedding, transport
from lore_client.cli.calls import Failed, Reply, call
from lore_client.cli.daemon import stop_daemon

_LINES_AT_ONCE = 500


@contextlib.contextmanager
def scratch_home(*, text_only: bool) -> Iterator[None]:
    """Every call within it goes there. It uses the user's own model."""
    settings = {its["key"]: its["value"] for its in call("config")["settings"]}
    folder = embedding.folder_of(transport.find_home(), settings["semantic.model"])
    enabled = settings["semantic.enabled"] and not text_only
    own = dict(os.environ)
    with tempfile.TemporaryDirectory(prefix="lore-eval-") as home:
        model = json.dumps(str(folder), ensure_ascii=False)
        config = f"wiki = false\n[semantic]\nenabled = {json.dumps(enabled)}\nmodel = {model}\n"
        Path(home, "config.toml").write_text(config, encoding="utf-8")
        for name in (*transport.CALLER_VARIABLES, *transport.HOST_VARIABLES):
            os.environ.pop(name, None)
        os.environ["LORED_HOME"] = home
        try:
            yield
        finally:
            stop_daemon()
            os.environ.clear()
            os.environ.update(own)


def import_all(operation: str, lines: list[Reply], scope: str) -> None:
    for start in range(0, len(lines), _LINES_AT_ONCE):
        reply = call(operation, lines=[json.dumps(its) for its in lines[start : start + _LINES_AT_ONCE]], scope=scope)
        if reply["errors"]:
            raise Failed(f"A line could not be imported: {reply['errors'][0]['message']}")
