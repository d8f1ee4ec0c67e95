"""Code references that the first release stored still load, and mark only code that has changed."""

import msgspec
import pytest

from lored.staleness.references import CodeReference, update_verdict

SOURCE = "fun payUp(a: Int) = send(a)\n"
# The first release counted the equals sign as part of this signature, so its digest differs from today's.
STORED = '{"sort":"symbol","name":"payUp","path":"a.kt","shapes":[[["af6c.be43.363f.9c51.a39c."],["3acd.be43."]]]}'


class OneFileTree:
    def __init__(self, commit, text, path="a.kt"):
        self.commit = self.state = commit
        self.ids = {path: text}
        self.read = self.ids.get

    def may_define(self, names):
        return {name: [] for name in names}


def verdict(reference, now, before):
    update_verdict(reference, now, lambda: before, lambda _: True)
    return reference.fault


@pytest.mark.parametrize("committed", [True, False])
def test_only_a_change_marks_a_stored_reference(committed):
    reference = msgspec.json.decode(STORED, type=CodeReference)
    reference.committed = committed
    reference.seen = SOURCE
    before = OneFileTree("first", SOURCE if committed else "")
    for text, fault in [
        (SOURCE, None),
        (f"{SOURCE}val other = 1\n", None),
        (SOURCE.replace("Int", "Long"), "`payUp` has another signature"),
        ("", "`payUp` was removed from a.kt"),
        (SOURCE, None),
    ]:
        assert verdict(reference, OneFileTree(f"with {text}", text), before) == fault


def test_a_mark_survives_when_the_memorys_commit_was_pruned():
    reference = msgspec.json.decode(STORED, type=CodeReference)
    reference.fault = "`payUp` has another signature"
    tip = OneFileTree("tip", SOURCE.replace("Int", "Long"))
    assert verdict(reference, tip, tip) == "`payUp` has another signature"


def test_a_use_that_was_stored_as_a_definition_is_not_reported_as_removed():
    stored = '{"sort":"symbol","name":"payUp","path":"a.c","shapes":[[["d72e.265b.86f1."],[]]]}'
    before = OneFileTree("first", "struct payUp *one;\n", "a.c")
    now = OneFileTree("second", "struct payUp *one;\nint two;\n", "a.c")
    assert verdict(msgspec.json.decode(stored, type=CodeReference), now, before) is None


@pytest.mark.parametrize("committed", [True, False])
def test_a_change_since_the_last_check_is_marked_though_the_old_code_cannot_be_read(committed):
    reference = msgspec.json.decode(STORED, type=CodeReference)
    reference.committed, reference.seen = committed, SOURCE
    tip = OneFileTree("tip", SOURCE.replace("a: Int", "a: Int, b: Int"))
    assert verdict(reference, tip, tip) == "`payUp` has another signature"
