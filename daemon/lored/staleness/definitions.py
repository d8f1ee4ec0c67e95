"""Finding where a source file defines a name, with tree-sitter or, failing that, with a regular expression.

Only the staleness worker may import this module, so that the daemon never loads a parser.
"""

import functools
import importlib
import importlib.util
import posixpath
from collections.abc import Sequence
from typing import NamedTuple

import regex
from tree_sitter import Language, Node, Parser

# Words that introduce a function or a type, and words that introduce a variable, as regular expressions.
KEYWORD = "(?:def|class|function|fn|func|fun|struct|enum|trait|interface|type|module|object|record|sub)"
BINDING = "(?:const|let|var|val|static)"
# A word that can stand before a call, and so is not the return type of a function that is being defined.
BEFORE_CALL = "(?:new|await|return|throw|yield|if|while|for|in|switch|match|else)"

# For each grammar, the file extensions that it parses. Grammar `x` is in the package `tree_sitter_x`, except that the
# TypeScript package also holds `tsx`.
_GRAMMARS = {
    "bash": ".sh .bash",
    "c": ".c",
    "c_sharp": ".cs",
    "cpp": ".h .cc .cpp .cxx .hh .hpp .hxx",
    "go": ".go",
    "java": ".java",
    "javascript": ".js .jsx .mjs .cjs",
    "kotlin": ".kt .kts",
    "php": ".php",
    "python": ".py .pyi",
    "ruby": ".rb .rake",
    "rust": ".rs",
    "scala": ".scala",
    "swift": ".swift",
    "tsx": ".tsx",
    "typescript": ".ts",
}

# The grammars name their nodes much alike, so each of the following lists of node types serves all languages.
_FUNCTIONS_AND_TYPES = """
    function_definition function_declaration function_item function_signature function_signature_item
    function_expression generator_function_declaration local_function_statement protocol_function_declaration
    method singleton_method method_definition class class_definition class_declaration abstract_class_declaration
    struct_item struct_declaration enum_item enum_definition enum_declaration trait_item trait_definition
    trait_declaration interface_declaration annotation_type_declaration record_declaration module object_definition
    object_declaration type_item type_spec type_alias type_alias_declaration type_definition associated_type
""".split()
# Without a body, these nodes only declare or mention something that is defined elsewhere.
_DEFINITIONS_IF_BODY = """
    method_declaration constructor_declaration class_specifier struct_specifier enum_specifier
""".split()
_VARIABLES = """
    assignment assignment_expression variable_assignment variable_declarator property_declaration const_item
    static_item const_spec var_spec const_element val_definition var_definition
""".split()
_CLASS_FIELDS = ("field_definition", "public_field_definition")
_FUNCTION_VALUES = ("arrow_function", "function_expression", "generator_function")
# Nodes that stand between a name and its definition, as in `char *Shop::name()`.
_NAME_WRAPPERS = """
    function_declarator pointer_declarator reference_declarator parenthesized_declarator qualified_identifier
    template_function template_type destructor_name scope_resolution setter pattern variable_declaration
""".split()
# The fields that hold a node's name, and the nodes that hold their name in no field.
_NAME_FIELDS = ("name", "declarator", "left", "pattern", "bound_identifier", "property")
_NAMED_WITHOUT_FIELD = """
    reference_declarator parenthesized_declarator destructor_name variable_declaration property_declaration
    const_element
""".split()
_ANNOTATIONS = ("annotation", "marker_annotation", "attribute", "attribute_list", "decorator")
_BODY_OPENERS = """
    { end function_body class_body enum_class_body field_declaration_list property_delegate getter computed_property
""".split()
_NAMED_NODES = {*_NAME_WRAPPERS, *_FUNCTIONS_AND_TYPES, *_DEFINITIONS_IF_BODY, *_VARIABLES, *_CLASS_FIELDS}
# Python's grammar crashes the process at about 500 levels of indentation.
_MAX_INDENTS = 400

_CONFLICT_MARKER = regex.compile(rb"^(?:<{7} .*|={7}|>{7} .*)$", regex.MULTILINE)

# These patterns match the text before and after a name where no parser can tell whether it is being defined.
_BRACKETS = r"(?P<brackets>\((?:[^()]++|(?&brackets))*+\))"
_KEYWORD_BEFORE = regex.compile(rf"(?!(?:import|from|use)\b)(?:[\w@()]+ +)*{KEYWORD} +(?:\w+[.:])?")
_GO_RECEIVER_BEFORE = regex.compile(rf"func {_BRACKETS} +")
_BINDING_BEFORE = regex.compile(rf"(?:[\w()]+ +)*{BINDING} +")
_TYPE_BEFORE = regex.compile(rf"(?!.*\b{BEFORE_CALL}\b)(?:[\w@](?:[^=(]|{_BRACKETS})*[\s*&:])?")
_SIGNATURE_AFTER = regex.compile(rf"(?:{_BRACKETS}|[^\n{{=(;])*+(?:=>?)?")
_PARAMETERS_AND_BLOCK = regex.compile(
    rf"(?:<[^()\n]*>)?\s*{_BRACKETS}(?:[^\n{{}}();=]|\n\s*(?=\{{|:|throws|where)){{0,300}}(?=\{{|=>)"
)


class Definition(NamedTuple):
    """The offsets in a file's text at which each part of a definition starts, and at which the definition ends."""

    signature: int
    name: int
    body: int
    end: int


def find_definitions(path: str, text: str, offsets: Sequence[int]) -> list[Definition]:
    """Return the definitions among the occurrences of a name, which start at `offsets` in the text."""
    # A guess would differ from what the grammar found before, or will find once it is installed.
    if lacks_grammar(path):
        return []
    grammar = _grammar_of(path)
    indents = {len(line) - len(line.lstrip()) for line in text.split("\n")}
    if grammar and len(indents) <= _MAX_INDENTS:
        root = _parse(grammar, text)
        definitions = [definition for offset in offsets if (definition := _parsed_definition(root, text, offset))]
        if definitions:
            return definitions
        if not root.has_error:
            offsets = [offset for offset in offsets if _is_unparsed(_node_at(root, text, offset))]
    return [definition for offset in offsets if (definition := _guessed_definition(text, offset))]


def lacks_grammar(path: str) -> bool:
    """Whether Lore was installed without the grammar for this file, as it may be on Linux for Arm."""
    grammar = _grammar_of(path)
    return grammar is not None and importlib.util.find_spec(_package_of(grammar)) is None


def _grammar_of(path: str) -> str | None:
    extension = posixpath.splitext(path)[1]
    return next((grammar for grammar, extensions in _GRAMMARS.items() if extension in extensions.split()), None)


def _package_of(grammar: str) -> str:
    return f"tree_sitter_{grammar.replace('tsx', 'typescript')}"


@functools.lru_cache(maxsize=2)
def _parse(grammar: str, text: str) -> Node:
    package = importlib.import_module(_package_of(grammar))
    language = getattr(package, f"language_{grammar}", None) or package.language
    # The markers of a merge conflict are blanked out, since a parser can misread all that follows them.
    source = _CONFLICT_MARKER.sub(lambda marker: b" " * len(marker[0]), f"{text}\n".encode())
    return Parser(Language(language())).parse(source).root_node


def _node_at(root: Node, text: str, offset: int) -> Node:
    start = len(text[:offset].encode())
    return root.named_descendant_for_byte_range(start, start + 1) or root


def _is_unparsed(node: Node) -> bool:
    """Whether a node is in the arguments of a Rust macro, which the grammar leaves as a list of tokens."""
    return node.parent is not None and node.parent.type == "token_tree"


def _parsed_definition(root: Node, text: str, offset: int) -> Definition | None:
    """Return the definition whose name is at `offset`, or None if the name is only used there."""
    name = _node_at(root, text, offset)
    node = _named_by(name)
    if node is None or not _is_definition(node, _line_before(text, offset)):
        return None
    source = text.encode()
    # After an unclosed brace, the parser may take a method for a function and its modifiers for an error.
    if (
        (previous := node.prev_sibling)
        and previous.is_error
        and b"\n" not in source[previous.end_byte : node.start_byte]
    ):
        return None
    body = _body_start(node)
    # The body of a Ruby method stops short of its `end`, which would otherwise count as a line that never changes.
    end = node.children[-1].start_byte if node.children[-1].type == "end" else node.end_byte
    start, body, end = (
        len(source[:byte].decode(errors="ignore")) for byte in (_signature_start(node, name), body, end)
    )
    # The parser may take a macro on an earlier line for a part of the signature.
    first_line = _first_line_of_signature(text, offset)
    if text[start:first_line].strip():
        start = first_line
    return Definition(start, offset, body, end)


def _first_line_of_signature(text: str, name_offset: int) -> int:
    """Return where the name's line starts, or the line before if the name comes first, as after a C return type."""
    before = _line_before(text, name_offset)
    line_start = name_offset - len(before)
    return line_start if before.strip() else text.rfind("\n", 0, max(line_start - 1, 0)) + 1


def _named_by(name: Node) -> Node | None:
    # A name may have a sign, as in `#private` or `valid?`. A word within a longer name, such as a test's, is skipped.
    if not (name.text or b"").decode().strip("#$?!`").isidentifier():
        return None
    node = name
    while parent := node.parent:
        # This comes first because finding a node's position is slow in a long list.
        if parent.type not in _NAMED_NODES and parent.type != "method_signature":
            return None
        position = parent.children.index(node)
        field = parent.field_name_for_child(position)
        is_value = any(sibling.type == "=" for sibling in parent.children[:position])
        if is_value or not (field in _NAME_FIELDS if field else parent.type in _NAMED_WITHOUT_FIELD):
            return None
        if parent.type not in _NAME_WRAPPERS:
            # A C typedef has its body before its name, so a new member would look like a new signature.
            return None if parent.type == "type_definition" and field == "declarator" else parent
        node = parent
    return None


def _is_definition(node: Node, line_before: str) -> bool:
    """Whether a named node counts as a definition. Local variables and fields that hold no function do not."""
    if node.type in _DEFINITIONS_IF_BODY:
        # PHP's abstract methods count all the same, like other functions that a keyword introduces.
        return bool(node.child_by_field_name("body")) or any(child.type == "function" for child in node.children)
    if node.type in _CLASS_FIELDS:
        return _function_value(node) is not None
    if node.type in _VARIABLES:
        return not line_before or bool(_BINDING_BEFORE.fullmatch(line_before))
    if node.type == "method_signature":
        # In a TypeScript class this is an overload. In an interface it is a declaration.
        return node.parent is not None and node.parent.type == "class_body"
    return node.type in _FUNCTIONS_AND_TYPES


def _function_value(node: Node) -> Node | None:
    """Return the function that a variable or a field is set to, if it is set to one."""
    value = node.child_by_field_name("value") or node.child_by_field_name("right")
    return value if value and value.type in _FUNCTION_VALUES else None


def _signature_start(node: Node, name: Node) -> int:
    """Return the byte at which a signature starts, which is after any annotations and after a Go method's receiver."""
    if receiver := node.child_by_field_name("receiver"):
        return receiver.end_byte
    keyword = node.prev_sibling
    if keyword and keyword.type in ("const", "let", "var", "type"):
        return keyword.start_byte
    modifiers = [modifier for child in node.children if child.type == "modifiers" for modifier in child.children]
    annotation_ends = (
        part.end_byte
        for part in (*node.children, *modifiers)
        if part.type in _ANNOTATIONS and part.end_byte <= name.start_byte
    )
    return max(annotation_ends, default=node.start_byte)


def _body_start(node: Node) -> int:
    """Return the byte at which a definition's body or value starts, or its end if it has neither."""
    if body := (_function_value(node) or node).child_by_field_name("body"):
        return body.start_byte
    # The members of a Go type are one level further down, in its `struct` or `interface`.
    go_type = node.child_by_field_name("type") if node.type == "type_spec" else None
    for child in (go_type or node).children:
        if child.type == "=":
            return child.end_byte
        if child.type in _BODY_OPENERS:
            return child.start_byte
    return node.end_byte


def _line_before(text: str, offset: int) -> str:
    return text[text.rfind("\n", 0, offset) + 1 : offset]


def _guessed_definition(text: str, offset: int) -> Definition | None:
    """Return the definition whose name is at `offset`, judging only by the words around it and by indentation."""
    line = _line_before(text, offset)
    before = line.lstrip()
    if len(before) > 200 or not (name := regex.compile(r"\w+").match(text, offset)):
        return None
    is_variable = _BINDING_BEFORE.fullmatch(line) if line else text[name.end() :].lstrip(" ").startswith(("=", ":"))
    signature = None
    has_receiver = _GO_RECEIVER_BEFORE.fullmatch(line)
    if is_variable or has_receiver or _KEYWORD_BEFORE.fullmatch(before):
        signature = _SIGNATURE_AFTER.match(text, name.end())
    elif _TYPE_BEFORE.fullmatch(before):
        signature = _PARAMETERS_AND_BLOCK.match(text, name.end())
    if not signature:
        return None
    # The body ends before the next line that is indented no further than the name's, unless that line opens a block.
    indent = len(line) - len(before)
    next_line = regex.compile(rf"\n[ \t]{{0,{indent}}}[^\s{{#/]").search(text, signature.end())
    start = offset if has_receiver else offset - len(before)
    return Definition(start, offset, signature.end(), next_line.start() if next_line else len(text))
