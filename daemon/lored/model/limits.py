"""The sizes past which input is refused."""

TEXT_BYTES = 64 * 1024
KEY_CHARACTERS = 512
TITLE_CHARACTERS = 200
# The length of a tag, a path or an audience label, and how many of each a memory may have.
LABEL_CHARACTERS = 256
LABELS = 64
# The length of a cue, and how many a memory may have. Each has a vector, and is one more chance of a wrong match.
CUE_CHARACTERS = 200
CUES = 8
PATH_CHARACTERS = 4096
PATH_DEPTH = 128
REQUEST_BYTES = 4 * 1024 * 1024
# How many messages one MCP batch may hold.
BATCH_MESSAGES = 100
# How many lines one import call may hold.
IMPORT_LINES = 1_000
DOCUMENT_BYTES = 20_000_000
JSON_NESTING = 64
TTL_DAYS = 36_500
RULE_CHARACTERS = 500
# A rule that is taken from a file keeps its headings and examples, and so may be longer.
FILE_RULE_CHARACTERS = 2_000
# The length of a reason, a step, a rationale or a similar field.
DETAIL_CHARACTERS = 2_000


def is_path(text: str) -> bool:
    """Whether `text` is acceptable as a path. Depth is limited because resolving and matching are quadratic in it."""
    return len(text) <= PATH_CHARACTERS and "\0" not in text and text.count("/") + text.count("\\") <= PATH_DEPTH
