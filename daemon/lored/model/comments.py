"""HTML comments, which a model reads and a person does not see wherever Markdown is rendered.

Lore itself shows text as it is, so in a memory a comment hides nothing and is ordinary text. Markdown files and
conversations are rendered, so there a comment is invisible unless it is inside code. Lore leaves such a comment out of
what it reads, and escapes it in a file that it writes.
"""

import re
from collections.abc import Callable

_OPENING = "<!--"
# Code, which Markdown shows verbatim: a fenced block, an escaped character, or a span between backticks. A span cannot
# outlast its paragraph, which ends at a blank line or at a line that starts with a tag or another block.
_CODE = (
    r"^[ \t>]*+(?:[-*+] |\d++\. )?(?P<fence>`{3,}+(?=[^`\n]*+$)|~{3,}+)"
    r"(?s:.*?)(?:\n[ \t>]*+(?P=fence)[`~]*+[ \t]*+$|\Z)"
    r"|\\[\\`<]"
    r"|(?P<ticks>`{1,4}+)(?!`)(?:(?!\n[ \t]*+(?:[\n<#>|]|[-*+] ))[\s\S]){1,1000}?(?<!`)(?P=ticks)(?!`)|`++"
)
# Matches code, to skip it, or else a `<!--` that may have been escaped any number of times.
_CODE_OR_OPENING = re.compile(rf"{_CODE}|(?P<opening><!--|&(?:amp;)*+lt;!--)", re.MULTILINE)
# A comment at a line's start may go on to the paragraph's end, and one within a sentence to the sentence's end.
_BLOCK_COMMENT = r"^[ \t]*+<!--(?:(?!<!--|-->|\n[ \t]*+\n)[\s\S]){0,500}+-->"
_INLINE_COMMENT = r" ?<!--(?:(?!<!--|-->|[.?!] ).){0,500}+-->"
_CODE_OR_WHOLE_COMMENT = re.compile(rf"{_CODE}|(?P<comment>{_BLOCK_COMMENT}|{_INLINE_COMMENT})", re.MULTILINE)
# A one-word comment, such as `<!-- prettier-ignore -->`, is meant for a tool and hides no message.
_ONE_WORD = re.compile(r"\s*<!-- ?\S{0,40} ?-->")
# Obsidian hides what is between two `%%`. Elsewhere `%%` is text, so only a pair that is set off by spaces counts, and
# one that spans paragraphs must start and end a line.
_CODE_OR_OBSIDIAN_COMMENT = re.compile(
    rf"{_CODE}|(?P<comment>^%%(?:(?!%%)[\s\S])*+%%[ \t]*+$|(?<!\S)%%(?:(?!%%|\n[ \t]*+\n)[\s\S])*+%%(?!\w))",
    re.MULTILINE,
)
_BLANK_LINE = re.compile(r"\n[ \t]*+\n")
_STARTS_BLOCK = re.compile(r"[ \t>]*+(?:(?:[-*+]|\d++[.)]) ++)?<")


def escape_comments(text: str) -> str:
    """Escape each `<!--` for a Markdown file that Lore writes, so that renderers show it. Reading undoes this."""
    return _replace_openings(text, lambda opening: "&lt;!--" if opening == _OPENING else f"&amp;{opening[1:]}")


def mark_comments(markdown: str, mark: str) -> str:
    """Put a mark in place of the `<` of each comment that a renderer would hide."""
    return _replace_openings(markdown, lambda opening: f"{mark}!--" if opening == _OPENING else _unescape(opening))


def without_comments(markdown: str, *, keep_lines: bool = False) -> str:
    """Remove the comments that a renderer would hide, and restore escaped ones. An unclosed `<!--` stays as text."""
    if "!--" not in markdown:
        return markdown
    parts = []
    copied_to = position = 0
    # The next `-->` and the next blank line are cached, so that many unclosed `<!--` cost no more than one.
    closing = paragraph_end = -1
    while match := _CODE_OR_OPENING.search(markdown, position):
        start, position = match.span()
        if not match["opening"]:
            continue
        replacement = _unescape(match["opening"])
        if match["opening"] == _OPENING:
            if closing < start + 2:
                closing = markdown.find("-->", start + 2)
                if closing < 0:
                    closing = len(markdown)
            if paragraph_end < start:
                blank_line = _BLANK_LINE.search(markdown, start)
                paragraph_end = blank_line.start() if blank_line else len(markdown)
            if closing < paragraph_end or (closing < len(markdown) and _is_in_html_block(markdown, start)):
                position = closing + len("-->")
                newline_count = markdown.count("\n", start, closing) if keep_lines else 0
                # The space keeps the text on the two sides from joining into a new `<!--`.
                replacement = "\n" * newline_count + " "
        parts += [markdown[copied_to:start], replacement]
        copied_to = position
    return "".join(parts) + markdown[copied_to:]


def without_obsidian_comments(markdown: str) -> str:
    """Remove each `%% comment %%` that is not in code. What remains keeps its line numbers."""
    if "%%" not in markdown:
        return markdown
    return _CODE_OR_OBSIDIAN_COMMENT.sub(
        lambda match: "\n" * match[0].count("\n") if match["comment"] else match[0], markdown
    )


def without_whole_comments(turn: str) -> str:
    """Remove only the unmistakable comments from a conversation, where people also discuss `<!--` and draw arrows."""
    if "<!--" not in turn:
        return turn

    def replacement(match: re.Match[str]) -> str:
        return "" if match["comment"] and not _ONE_WORD.fullmatch(match[0]) else match[0]

    return _CODE_OR_WHOLE_COMMENT.sub(replacement, turn)


def _is_in_html_block(markdown: str, position: int) -> bool:
    """Whether the line at `position` starts with a tag. Only there can a comment continue past a blank line."""
    line = markdown[max(position - 1_000, 0) : position + 1].rpartition("\n")[2]
    return _STARTS_BLOCK.match(line) is not None


def _unescape(opening: str) -> str:
    return opening.replace("&amp;", "&", 1) if opening.startswith("&amp;") else _OPENING


def _replace_openings(text: str, replace: Callable[[str], str]) -> str:
    if "!--" not in text:
        return text
    return _CODE_OR_OPENING.sub(lambda match: replace(match[0]) if match["opening"] else match[0], text)
