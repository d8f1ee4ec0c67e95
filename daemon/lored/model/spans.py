"""Finding and removing tagged spans, such as `<private>…</private>`, in a text."""

import re
from collections.abc import Iterator


def find_spans(text: str, names: str, *, to_the_end: bool) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each outermost `<name>…</name>` whose name matches the regex `names`.

    With `to_the_end`, a span that is never closed extends to the end of the text.
    """
    depth = span_start = 0
    span_name = ""
    for tag in re.finditer(rf"<\s{{0,9}}(/?)\s{{0,9}}({names})(?:\s[^<>]{{0,500}})?>", text, re.IGNORECASE):
        slash, name = tag[1], tag[2].lower()
        if not depth and not slash:
            span_name, span_start = name, tag.start()
            depth = 1
        elif depth and name == span_name:
            depth += -1 if slash else 1
            if not depth:
                yield span_start, tag.end()
    if depth and to_the_end:
        yield span_start, len(text)


def without_spans(text: str, names: str, *, to_the_end: bool, keep_lines: bool = False) -> str:
    """Remove the spans that `find_spans` finds. With `keep_lines`, the remaining text keeps its line numbers."""
    parts = []
    position = 0
    for start, end in find_spans(text, names, to_the_end=to_the_end):
        newline_count = text.count("\n", start, end) if keep_lines else 0
        parts.append(text[position:start] + "\n" * newline_count)
        position = end
    return "".join(parts) + text[position:]
