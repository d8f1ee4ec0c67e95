"""Locating and downloading the embedding model for search by meaning. Only the client ever downloads it."""

import contextlib
import hashlib
import importlib.util
import os
import re
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from lore_client import files

DEFAULT = "Xenova/all-MiniLM-L6-v2"
# The folder in `index/` that holds the vectors that the model has computed.
VECTORS_FOLDER = "vectors"
DEFAULT_BYTES = 23_684_031
_DEFAULT_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_TOKENIZER = "tokenizer.json"
# Where a model's weights may be, in order of preference.
_WEIGHTS = ("onnx/model_quantized.onnx", "model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_POOLING = "1_Pooling/config.json"
_DEFAULT_CHECKSUMS = {
    _TOKENIZER: "da0e79933b9ed51798a3ae27893d3c5fa4a201126cef75586296df9b4d2c62a0",
    _WEIGHTS[0]: "afdb6f1a0e45b715d0bb9b11772f032c399babd23bfc31fed1c170afc848bdb1",
}
_HUB_NAME = re.compile(r"\w[\w.-]*/\w[\w.-]*")


class FetchError(Exception):
    """A download failed. The message is one line that says why."""


class ModelFiles(NamedTuple):
    tokenizer: Path
    weights: Path
    # The pooling configuration is optional, so this file may not exist.
    pooling: Path


def is_installed() -> bool:
    """Whether the packages of the `semantic` extra are installed."""
    return all(map(importlib.util.find_spec, ("onnxruntime", "tokenizers", "numpy", "huggingface_hub")))


def is_on_the_hub(setting: str) -> bool:
    """Whether the `semantic.model` setting names a model on Hugging Face, rather than a local folder."""
    return _HUB_NAME.fullmatch(setting) is not None


def folder_of(home: str, setting: str) -> Path:
    if is_on_the_hub(setting):
        return Path(home, "models", setting.replace("/", "--"))
    return Path(home, os.path.expanduser(setting))


def model_in(folder: Path) -> ModelFiles | None:
    weights = next((folder / name for name in _WEIGHTS if os.path.isfile(folder / name)), None)
    if weights and os.path.isfile(folder / _TOKENIZER):
        return ModelFiles(folder / _TOKENIZER, weights, folder / _POOLING)
    return None


def fetch(home: str, name: str, *, progress: bool) -> None:
    """Download a model into the home, whole or not at all. Hugging Face is sent only file names, and no token."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    os.environ["HF_HUB_DISABLE_PROGRESS_BARS"] = "0" if progress else "1"
    import huggingface_hub as hub
    from huggingface_hub.errors import RemoteEntryNotFoundError

    folder = folder_of(home, name)
    revision = _DEFAULT_REVISION if name == DEFAULT else None
    partial = folder.with_name(f"{folder.name}.partial")

    def download(file: str) -> bool:
        try:
            hub.hf_hub_download(name, file, revision=revision, local_dir=partial, token=False)
        except RemoteEntryNotFoundError:
            return False
        return True

    def copy_from_cache(file: str) -> bool:
        if not isinstance(cached := hub.try_to_load_from_cache(name, file, revision=revision), str):
            return False
        (partial / file).parent.mkdir(parents=True, exist_ok=True)
        return bool(shutil.copyfile(cached, partial / file))

    def collect(get_file: Callable[[str], bool]) -> bool:
        complete = get_file(_TOKENIZER) and any(map(get_file, _WEIGHTS))
        if complete and name != DEFAULT:
            get_file(_POOLING)
        return complete

    try:
        if not (collect(copy_from_cache) or collect(download)):
            raise FetchError(f"it has no {_TOKENIZER}, or no ONNX weights")
        for file, digest in _DEFAULT_CHECKSUMS.items() if name == DEFAULT else ():
            if hashlib.sha256((partial / file).read_bytes()).hexdigest() != digest:
                raise FetchError(f"its {file} is not the one that Lore was tested with")
        for old in (partial / ".cache", folder):
            files.remove_folder(old)
        partial.rename(folder)
    except Exception as error:  # huggingface_hub also lets the exceptions of its HTTP library through.
        # A failed clean-up must not hide the original error. The partial folder holds no user data.
        with contextlib.suppress(OSError):
            files.remove_folder(partial)
        raise FetchError(str(error).strip().partition("\n")[0].rstrip(".") or type(error).__name__) from None
