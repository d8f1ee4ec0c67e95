"""On Linux for Arm, Lore may lack some grammars, and may gain or lose them at any install."""

import pytest

from tests.client.test_adding_packages import SITE_PACKAGES, PlainInstall
from tests.staleness.test_staleness import Code

pytestmark = pytest.mark.real_processes
# Without a grammar, the equals sign would count as a part of the signature.
SOURCE = "fun payUp(a: Int) = send(a)\nfun sendBack(a: Int) { send(a) }\n"


class Device(Code):
    def __init__(self, user, root):
        super().__init__(user, root)
        self.install = PlainInstall(user, "tree_sitter_kotlin")

    def restart(self, *, with_grammar):
        self.user.stop()
        link = self.install.packages / "tree_sitter_kotlin"
        link.unlink(missing_ok=True)
        if with_grammar:
            link.symlink_to(SITE_PACKAGES / link.name)
        self.install.ask("start")


def test_a_grammar_that_comes_or_goes_marks_no_memory(user, shop):
    code = Device(user, shop)
    code.commit({"a.kt": SOURCE})
    code.restart(with_grammar=False)
    saved_without = code.remember("Call `payUp` once")
    assert not code.stale(saved_without)

    code.restart(with_grammar=True)
    saved_with, removed = code.remember("Log each call of `payUp`"), code.remember("`sendBack` is slow")
    code.commit({"a.kt": f"{SOURCE}val one = 1\n"})
    assert not any(map(code.stale, (saved_without, saved_with, removed)))

    code.restart(with_grammar=False)
    code.commit({"a.kt": SOURCE.partition("fun sendBack")[0]})
    assert not code.stale(saved_with)
    assert "`sendBack` was removed" in str(code.stale(removed))

    code.restart(with_grammar=True)
    code.commit({"a.kt": SOURCE.replace("Int", "Long")})
    assert "`payUp` has another signature" in str(code.stale(saved_with))
