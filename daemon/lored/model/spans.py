"""Removing tagged spans, such as `<private>…</private>`, from a text."""

import re


def without_spans(text: str, names: str, *, to_the_end: bool, keep_lines: bool = False) -> str:
    """Remove each `<name>…</name>`, nested or not, whose name matches the regex `names`.

    With `to_the_end`, a span that is never closed extends to the end of the text.
    """
    parts = []
    position = depth = span_start = 0
    span_name = ""
    for tag in re.finditer(rf"<\s{{0,9}}(/?)\s{{0,9}}({names})(?:\s[^<>]{{0,500}})?>", text, re.IGNORECASE):
        slash, name = tag[1], tag[2].lower()
        if not depth and not slash:
            span_name, span_start = name, tag.start()
            depth = 1
        elif depth and name == span_name:
            depth += -1 if slash else 1
            if not depth:
                newline_count = text.count("\n", span_start, tag.end()) if keep_lines else 0
                parts.append(text[position:span_start] + "\n" * newline_count)
                position = tag.end()
    return "".join(parts) + text[position : span_start if depth and to_the_end else None]
