"""The staleness check finds a symbol's definition, and tells its signature from its body, in each language."""

import re
import subprocess
import sys

import pytest

from lored.staleness.definitions import find_definitions
from lored.staleness.shapes import symbol_snapshot
from lored.staleness.trees import _definition_rank

# Each source marks a definition of `payUp` as «signature¦body».
DEFINITIONS = [
    ("A.java", "class A { «void payUp() throws java.io.IOException ¦{ send(); }» }"),
    ("A.java", 'class A {\n  @Get("/a")« public <T> java.util.List<T> payUp(\n    T a)\n  ¦{ send(); }»\n}'),
    ("A.java", "class A { «int payUp() ¦{ return 1; }» «int payUp(int a) ¦{ return payUp(); }» }"),
    ("A.java", 'class A { String s = "é€😀"; «record payUp(int a) implements a.B ¦{}» }'),
    ("A.cs", "class A {\n  [Get(1)]« public System.IO.Stream payUp<T>(T a) where T : B.C ¦=> Send(a);»\n}"),
    ("a.kt", "@Throws(E::class)«\nfun <T> a.B.payUp(a: T): a.C ¦{ send(a) }»"),
    ("a.scala", "object A {\n  @inline« def payUp[T](a: T): a.B = ¦send(a)»\n}"),
    ("a.swift", "@objc« func payUp(a: Int) throws -> A.B ¦{ send(a) }»"),
    ("a.cpp", "«std::vector<int> &Shop::payUp(int a) const ¦{ return all; }»"),
    ("a.c", "int payUp(int);\n«static char *\npayUp(int a)\n¦{ return 0; }»"),
    ("a.c", "«struct payUp ¦{ int a; }»;\nstruct payUp *one;"),
    ("a.go", "package a\nfunc (t *T)« payUp(a io.Reader) (*http.Request, error) ¦{ return send(a) }»"),
    ("a.go", "package a\n«type payUp struct ¦{ a int }»"),
    ("a.rs", "#[inline]\n«pub(crate) fn payUp<T>(a: T) -> io::Result<T>\nwhere T: Copy ¦{ send(a) }»"),
    ("a.rs", "with_net! {\n    «pub fn payUp(a: u8) ¦{\n        send(a)»\n    }\n}"),
    ("a.php", "<?php class A { #[Get]« public function payUp(): \\A\\B ¦{ send(); }» }"),
    ("a.php", "<?php abstract class A { «abstract function payUp();¦» }"),
    ("a.py", "@overload\n«def payUp(a: int) -> a.B: ¦...»\n@cache(1)\n«async def payUp(\n    a,\n):\n    ¦send(a)»"),
    ("a.py", "«payUp: a.B =¦ 1»\nother = payUp\npayUp"),
    ("a.rb", "class A\n  «def payUp?(a)\n    ¦send(a)\n  »end\nend"),
    ("a.sh", "«payUp() ¦{ send; }»\npayUp"),
    ("a.ts", "class A { «payUp(a: A): a.B¦»; @Get() «payUp(a: any): a.B<{ c: C }> ¦{ send(a) }» }"),
    ("a.ts", "export «type payUp<T> =¦ A | B;»"),
    ("a.tsx", "export «const payUp = (a: A): JSX.Element => ¦<b>{a}</b>»;"),
    ("a.js", "class A { «#payUp(a) ¦{ send(a) }» }"),
    # These languages have no grammar.
    ("a.dart", "class A {\n  «io.File payUp(int a) async ¦{\n    send(a);»\n  }\n}"),
    ("a.groovy", "«void payUp(a)\n    throws java.io.IOException ¦{\n  send(a)»\n}"),
    ("a.lua", "«function Shop:payUp(a)¦\n  send(a)»\nend"),
    ("a.ex", "defmodule A do\n  «def payUp(a) do¦\n    send(a)»\n  end\nend"),
    ("a.pm", "«sub payUp ¦{\n  send();»\n}"),
    ("a.vue", "<script setup>\n«const payUp =¦ 1»\n</script>"),
]


@pytest.mark.parametrize(("path", "marked"), DEFINITIONS)
def test_a_definition_is_split_into_its_signature_and_its_body(path, marked):
    text = re.sub("[«¦»]", "", marked)
    definitions = find_definitions(path, text, [match.start() for match in re.finditer("payUp", text)])
    parts = [(text[signature:body], text[body:end]) for signature, _, body, end in definitions]
    assert parts == re.findall("«(.*?)¦(.*?)»", marked, re.DOTALL)
    assert len(symbol_snapshot(path, text, "payUp").shape.signatures) == len(parts)


@pytest.mark.parametrize(("path", "marked"), DEFINITIONS)
def test_the_search_for_a_definitions_file_accepts_one_of_its_lines(path, marked):
    assert any(_definition_rank(path, line, "payUp") for line in re.sub("[«¦»]", "", marked).split("\n"))


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("A.java", "@payUp(1)\nclass A { void f() { a.payUp(); new payUp() {}; } }"),
        ("a.c", "int payUp(int a);"),
        ("a.py", "from a import payUp\ndef f(payUp):\n    payUp = 1\n# def payUp():\n'def payUp(): pass'"),
        ("a.ts", "import type { payUp } from 'a';\nfunction f() { const payUp = 1; }"),
        ("a.kt", "fun `calls payUp twice`() {\n  payUp(1) { send() }\n}\nval other = payUp"),
        ("a.dart", "void f() {\n  if (payUp(1)) {\n    return payUp(2);\n  }\n}"),
    ],
)
def test_a_use_is_not_a_definition(path, text):
    assert symbol_snapshot(path, text, "payUp") is None


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", "def payUp(a):\n    return send(a)\n"),
        ("a.ts", "function payUp(a: A): B {\n  return send(a);\n}\n"),
        ("a.go", "func (t *T) payUp(a A) (B, error) {\n\treturn send(a)\n}\n"),
    ],
)
@pytest.mark.parametrize(
    "broken", ["x = foo(1,\n\n{}", "func f() {{\n{}", "{}\n)) {{ é", "<<<<<<< HEAD\n{}=======\n>>>>>>> other\n"]
)
def test_a_syntax_error_elsewhere_leaves_a_definition_as_it_is(path, text, broken):
    before = symbol_snapshot(path, text, "payUp")
    after = symbol_snapshot(path, broken.format(text), "payUp")
    assert (after.shape.signatures, after.share_kept(before.shape)) == (before.shape.signatures, 1)


@pytest.mark.parametrize(
    ("path", "compact", "spread"),
    [
        (
            "a.ts",
            "export const payUp = async (a: Cart) => { return send(a, 'x') }",
            'export const payUp = async (\n  a: Cart,\n) => {\n  return send(a, "x");\n};',
        ),
        (
            "a.js",
            "class T {\n  payUp(a) { return send(a) }\n}",
            "class T {\n    // Pays.\n    payUp(a)\n    {\n        return send(a);\n    }\n}",
        ),
        (
            "a.go",
            "func (t *T) payUp(a Cart) error { return send(a) }",
            "func (t *T) payUp(\n\ta Cart,\n) error {\n\treturn send(a)\n}",
        ),
        (
            "a.rs",
            "pub fn payUp<'x>(a: &'x Cart) -> u8 { send(a) }",
            "pub fn payUp<'x>(\n    a: &'x Cart,\n) -> u8 {\n    send(a)\n}",
        ),
        (
            "a.c",
            "static int payUp(int a) { return send(a); }",
            "static int\npayUp(int a)\n{\n\treturn send(a); /* Pays. */\n}",
        ),
        (
            "A.java",
            "class A {\n  int payUp(int a) throws E { return send(a); }\n}",
            "class A {\n  int payUp(int a)\n      throws E {\n    return send(a);\n  }\n}",
        ),
        ("b.rb", "def self.payUp(a)\n  send(a, 1_000)\nend", "def self.payUp(a)\n    send(a, 1000)\nend"),
        (
            "b.ts",
            "class T {\n  async payUp<T>(a) { send(a, 0.50) }\n}",
            "class T {\n  async payUp<T>(a) {\n    send(a, 0.5);\n  }\n}",
        ),
        ("c.ts", "class T {\n  payUp = async (a) => send(a)\n}", "class T {\n  payUp = async (a) =>\n    send(a);\n}"),
        ("a.rb", "def payUp(a)\n  send(a, 'x')\nend", 'def payUp(a)\n    send(a, "x") # Pays.\nend'),
    ],
)
def test_a_definition_is_found_in_other_languages_however_it_is_laid_out(path, compact, spread):
    before, after = (symbol_snapshot(path, f"{text}\n\nother(payUp(1));\n", "payUp") for text in (compact, spread))
    assert (before.shape.signatures, after.share_kept(before.shape)) == (after.shape.signatures, 1)
    assert (
        symbol_snapshot(path, re.sub(r"\ba\b", "b", compact, count=1), "payUp").shape.signatures
        != before.shape.signatures
    )
    assert symbol_snapshot(path, spread.replace("send", "post"), "payUp").share_kept(before.shape) <= 0.5
    assert symbol_snapshot(path, "x = 1;\nif (payUp(1)) { y = payUp(2); }\n", "payUp") is None


def test_the_daemon_does_not_load_a_parser():
    program = "import sys, lored.serve.main, lored.serve.daemon; sys.exit('tree_sitter' in sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    ("path", "text", "old", "new"),
    [
        ("a.cpp", "class A {\n\n  void payUp(int a) { send(a); }\n};\n", "{\n\n", "{\n  Q_OBJECT\n"),
        ("a.cpp", "\nvoid payUp(int a) { send(a); }\n", "\nvoid", "QT_BEGIN_NAMESPACE\nvoid"),
        ("a.c", "\nint payUp(int a) { return a; }\n", "\nint", "DECLARE(x)\nint"),
        ("A.cs", "class A {\n\n  public void payUp() { Send(); }\n}\n", "{\n\n", "{\n#if X\n  [Get]\n#endif\n"),
        ("a.kt", "val payUp by lazy { send(1) }\n", "send(1)", "send(2)"),
        ("a.kt", "val payUp: Int get() { return 1 }\n", "return 1", "return 2"),
        ("a.swift", "var payUp: Int { return 1 }\n", "return 1", "return 2"),
    ],
)
def test_a_change_above_a_definition_or_in_its_body_leaves_its_signature(path, text, old, new):
    before, after = (symbol_snapshot(path, source, "payUp") for source in (text, text.replace(old, new, 1)))
    assert after.shape.signatures == before.shape.signatures


def test_a_file_that_is_too_deep_for_the_parser_is_read_without_it():
    nested = "".join(f"{' ' * depth}if a:\n" for depth in range(600))
    text = f"def payUp(a):\n    return a\n\n{nested}{' ' * 600}x = 'a'\n"
    (definition,) = find_definitions("a.py", text, [4])
    assert text[definition.signature : definition.body] == "def payUp(a):"
