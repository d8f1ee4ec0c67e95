"""Turning a text into a vector with an ONNX model."""

import contextlib
import json

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

from lore_client.embedding import Model

Vector = NDArray[np.float32]

_TOKENS = 128
_CHARACTERS = 1_000
# Models spread their similarities very differently. So each is stretched until these pairs, and the same texts
# paired wrongly, score what they do with the default model, for which the thresholds were set.
_PAIRS = (
    ("the build is really slow", "Compilation takes ages unless the compiler's cache is switched on."),
    ("users keep getting logged out", "Sessions end early when the token is not refreshed in time."),
    ("totals are a cent off", "Keep money as integers, since floating point rounds wrongly."),
    ("how do I ship this to production", "A release is made by tagging the main branch."),
    ("dates show the day before", "Store times in UTC, and convert them to the local zone for display."),
    ("the query takes a minute", "The orders table needs an index, or the database scans all of it."),
)
_RELATED, _UNRELATED = 0.4, 0.05


class Encoder:
    """May be used from several threads."""

    def __init__(self, model: Model) -> None:
        self._tokenizer = Tokenizer.from_file(str(model.tokenizer))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_TOKENS)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_cpu_mem_arena, options.log_severity_level = False, 4
        onnxruntime.disable_telemetry_events()
        self._session = onnxruntime.InferenceSession(str(model.weights), options, providers=["CPUExecutionProvider"])
        self._inputs = [its.name for its in self._session.get_inputs()]
        self._takes_first = False
        with contextlib.suppress(OSError, ValueError, LookupError):
            self._takes_first = bool(json.loads(model.pooling.read_bytes())["pooling_mode_cls_token"])
        asked, told = (np.array([self.encode(pair[side]) for pair in _PAIRS]) for side in (0, 1))
        scores, count = asked @ told.T, len(_PAIRS)
        related, self._unrelated = scores.trace() / count, (scores.sum() - scores.trace()) / (count * count - count)
        if not related > self._unrelated:
            raise ValueError("it does not tell related texts from unrelated ones")
        self._stretch, self.dimensions = (_RELATED - _UNRELATED) / (related - self._unrelated), asked.shape[1]
        # What all of a model's vectors have in common, which would make their signs say little.
        self.centre: Vector = np.concatenate([asked, told]).mean(0) * max(float(self._unrelated), 0) ** 0.5

    def encode(self, text: str) -> Vector:
        """One text at a time: in a batch, a quantised model's result would depend on the others."""
        ids = np.array([self._tokenizer.encode(text[:_CHARACTERS]).ids], dtype=np.int64)
        given = {
            name: ids if name == "input_ids" else np.full_like(ids, name == "attention_mask") for name in self._inputs
        }
        states = self._session.run(None, given)[0][0]
        vector: Vector = states if states.ndim == 1 else states[0] if self._takes_first else states.mean(0)
        return vector / np.float32(np.linalg.norm(vector) or 1)

    def similarity(self, cosines: Vector) -> Vector:
        scaled: Vector = (cosines - self._unrelated) * self._stretch + _UNRELATED
        return scaled
