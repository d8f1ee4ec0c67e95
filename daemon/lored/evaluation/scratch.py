"""A throwaway home with its own daemon, so that an evaluation neither reads nor changes the user's memories."""

import contextlib
import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from lore_client import embedding, transport
from lore_client.cli.calls import Failed, Reply, call
from lore_client.cli.daemon import stop_daemon

_LINES_PER_CALL = 500


@contextlib.contextmanager
def scratch_home(*, text_only: bool) -> Iterator[None]:
    """Point this process at a temporary home that uses the user's embedding model. `os.environ` is not restored."""
    settings = {setting["key"]: setting["value"] for setting in call("config")["settings"]}
    model_folder = embedding.folder_of(transport.find_home(), settings["semantic.model"])
    enabled = settings["semantic.enabled"] and not text_only
    with tempfile.TemporaryDirectory(prefix="lore-eval-") as home:
        model = json.dumps(str(model_folder), ensure_ascii=False)
        config = f"wiki = false\n[semantic]\nenabled = {json.dumps(enabled)}\nmodel = {model}\n"
        Path(home, "config.toml").write_text(config, encoding="utf-8")
        for name in (*transport.CALLER_VARIABLES, *transport.HOST_VARIABLES):
            os.environ.pop(name, None)
        os.environ["LORED_HOME"] = home
        try:
            yield
        finally:
            stop_daemon()


def call_from_root(operation: str, **fields: object) -> Reply:
    """Call an operation from the root folder, so that the user's working directory cannot affect the scores."""
    return call(operation, cwd=os.path.abspath(os.sep), **fields)


def import_all(operation: str, items: list[Reply], scope: str) -> None:
    lines = [json.dumps(item) for item in items]
    for start in range(0, len(lines), _LINES_PER_CALL):
        reply = call(operation, lines=lines[start : start + _LINES_PER_CALL], scope=scope)
        if reply["errors"]:
            raise Failed(f"A line could not be imported: {reply['errors'][0]['message']}")
