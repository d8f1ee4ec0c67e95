"""The part of `init` that fetches the model for search by meaning."""

import contextlib
import sys
import tomllib
from pathlib import Path
from typing import Any

from lore_client import embedding, files
from lore_client.cli import output


def lacking(home: str) -> str | None:
    """The name of the model that is to be fetched, if one is. No daemon is asked, since a dry run starts none."""
    settings: Any = {}
    with contextlib.suppress(OSError, ValueError):
        settings = tomllib.loads(files.decode(Path(home, "config.toml").read_bytes()).text).get("semantic", {})
    if not isinstance(settings, dict) or settings.get("enabled", True) is not True or not embedding.is_installed():
        return None
    name = str(settings.get("model", embedding.DEFAULT))
    return name if embedding.is_on_the_hub(name) and not embedding.model_in(embedding.folder_of(home, name)) else None


def describe(name: str) -> str:
    size = f" ({embedding.DEFAULT_BYTES / 1e6:.0f} MB)" * (name == embedding.DEFAULT)
    return f"For search by meaning, init fetches {name}{size} from Hugging Face, once. --no-model declines."


def fetch(home: str, name: str) -> list[str]:
    """Returns a note for the user if it fails, which fails nothing else."""
    try:
        embedding.fetch(home, name, progress=sys.stderr.isatty() and not output.wants_json())
    except embedding.NotFetched as error:
        return [f"The model {name} was not fetched: {error}. Search goes by words until `lorectl init` gets it."]
    return []
