"""Turning a text into a vector with an ONNX model."""

import contextlib
import json

import numpy as np
import onnxruntime
from numpy.typing import NDArray
from tokenizers import Tokenizer

from lore_client.embedding import ModelFiles

Vector = NDArray[np.float32]

_MAX_TOKENS = 128
_MAX_CHARACTERS = 1_000
# Models spread their similarities very differently, and Lore's thresholds were set for the default model. So a model's
# similarities are rescaled until these pairs average `_RELATED`, and the same texts paired wrongly `_UNRELATED`.
_PAIRS = (
    ("the build is really slow", "Compilation takes ages unless the compiler's cache is switched on."),
    ("users keep getting logged out", "Sessions end early when the token is not refreshed in time."),
    ("totals are a cent off", "Keep money as integers, since floating point rounds wrongly."),
    ("how do I ship this to production", "A release is made by tagging the main branch."),
    ("dates show the day before", "Store times in UTC, and convert them to the local zone for display."),
    ("the query takes a minute", "The orders table needs an index, or the database scans all of it."),
)
_RELATED, _UNRELATED = 0.4, 0.05
# A text of a few words counts as scraps if its tokens average fewer letters than this.
_LETTERS_IN_A_PIECE = 2.5
_MOST_SCRAP_WORDS = 4


class Encoder:
    """A loaded embedding model. It may be used from several threads."""

    def __init__(self, model: ModelFiles) -> None:
        self._tokenizer = Tokenizer.from_file(str(model.tokenizer))
        self._tokenizer.no_padding()
        self._tokenizer.enable_truncation(_MAX_TOKENS)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.enable_cpu_mem_arena = False
        options.log_severity_level = 4
        onnxruntime.disable_telemetry_events()
        self._session = onnxruntime.InferenceSession(str(model.weights), options, providers=["CPUExecutionProvider"])
        self._inputs = [node.name for node in self._session.get_inputs()]
        self._pools_first_token = False
        with contextlib.suppress(OSError, ValueError, LookupError):
            self._pools_first_token = bool(json.loads(model.pooling.read_bytes())["pooling_mode_cls_token"])
        questions, answers = (np.array([self.encode(text) for text in texts]) for texts in zip(*_PAIRS, strict=True))
        scores = questions @ answers.T
        count = len(_PAIRS)
        related = scores.trace() / count
        self._unrelated = (scores.sum() - scores.trace()) / (count * count - count)
        if not related > self._unrelated:
            raise ValueError("it does not tell related texts from unrelated ones")
        self._stretch = (_RELATED - _UNRELATED) / (related - self._unrelated)
        self.dimensions = questions.shape[1]
        # The part that all of this model's vectors share. `vectors.py` subtracts it before it takes a vector's signs,
        # or most vectors would have the same signs.
        self.centre: Vector = np.concatenate([questions, answers]).mean(0) * max(float(self._unrelated), 0) ** 0.5

    def encode(self, text: str) -> Vector:
        """A text's unit vector. Texts are never batched: a quantised model's result would depend on the other texts."""
        ids = np.array([self._tokenizer.encode(text[:_MAX_CHARACTERS]).ids], dtype=np.int64)
        values = {"input_ids": ids, "attention_mask": np.ones_like(ids)}
        zeros = np.zeros_like(ids)
        vector: Vector = self._session.run(None, {name: values.get(name, zeros) for name in self._inputs})[0][0]
        if vector.ndim != 1:  # The model gave a vector for each token.
            vector = vector[0] if self._pools_first_token else vector.mean(0)
        return vector / np.float32(np.linalg.norm(vector) or 1)

    def anagrams(self, text: str) -> list[str]:
        """A text's letters in other orders, if the model reads it as mere scraps of words. Otherwise none.

        The vector of such a text may stand for a name that the model has learned ("nginx"), or for nothing but its
        letters. In the second case the anagrams are about as near to any other text as it is.
        """
        words = text.split()
        if not text.isascii() or len(words) > _MOST_SCRAP_WORDS:
            return []
        pieces = len(self._tokenizer.encode(text[:_MAX_CHARACTERS], add_special_tokens=False).ids)
        if pieces <= len(words) or sum(map(len, words)) >= _LETTERS_IN_A_PIECE * pieces:
            return []
        half = len(text) // 2
        return [text[::-1], text[half:] + text[:half], text[1::2] + text[::2]]

    def similarity(self, cosines: Vector) -> Vector:
        scaled: Vector = (cosines - self._unrelated) * self._stretch + _UNRELATED
        return scaled
