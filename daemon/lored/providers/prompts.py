"""A prompt for a model, its answer, and the error that pauses all prompts."""

import time
from typing import Any

import msgspec
from msgspec import Struct

from lored.model.errors import Unavailable

# The limit on a reply at the first attempt: room for a little thinking and a reply of a few hundred tokens.
OUTPUT_TOKENS = 4_096
MOST_PROMPT_BYTES = 128 * 1024
# How long a pause lasts if only the user can mend its cause.
_RECHECK_SECONDS = 600


class Prompt(Struct, frozen=True):
    id: str
    instructions: str
    text: str
    schema: dict[str, Any]
    output_tokens: int = OUTPUT_TOKENS

    @property
    def instructions_with_schema(self) -> str:
        """The instructions with the schema in words, for an endpoint that cannot enforce one."""
        schema = msgspec.json.encode(self.schema).decode()
        return f"{self.instructions}\n\nReply with JSON alone, in this JSON Schema:\n{schema}"

    @property
    def size(self) -> int:
        return len(self.instructions_with_schema.encode()) + len(self.text.encode())


class ModelAnswer(Struct, frozen=True):
    """The decoded reply, or why this one reply was bad. The value has not been checked against the schema."""

    id: str
    value: object | None = None
    error: str | None = None


class Paused(Unavailable):
    """The model cannot be used for now. Send the unanswered prompts again at `retry_at` (seconds since 1970)."""

    def __init__(self, message: str, retry_at: float | None = None) -> None:
        super().__init__(message)
        self.retry_at = time.time() + _RECHECK_SECONDS if retry_at is None else retry_at
