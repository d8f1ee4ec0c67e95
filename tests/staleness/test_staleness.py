"""A memory is marked when the code that it names changes, and by nothing else."""

import os
import time

import pytest

from tests.support.agents import Agent
from tests.support.user import until

TOTAL = """def total_due(order, rate):
    net = sum(line.price for line in order.lines)
    tax = round(net * rate, 2)
    fee = shipping(order, 'standard')
    return net + tax + fee
"""
OTHERS = "".join(f"\n\ndef helper_{n}(x):\n    return x * {n}\n" for n in range(6))
FORMATTED = (
    """def total_due(
        order,
        rate,
):
  """
    + '"""What is owed."""'
    + """
  net = sum(
      line.price
      for line in order.lines
  )  # Before tax.
  tax = round(net*rate,2)
  fee = shipping(order, "standard")
  return (net + tax
          + fee)
"""
)
LESSON = "Call total_due in src/billing.py only after the order is locked"


class Code:
    """A repository, and a user who writes memories about it."""

    def __init__(self, user, root):
        self.user = user
        self.root = root

    def git(self, *arguments):
        return self.user.git(*arguments, cwd=self.root)

    def write(self, path, text):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).write_bytes(text if isinstance(text, bytes) else text.encode())

    def commit(self, files=()):
        for path, text in dict(files).items():
            self.write(path, text)
        self.git("add", "-A")
        self.git("commit", "-qm", "Work")

    def remember(self, text=LESSON, **fields):
        return self.user.remember(text, cwd=self.root, **fields)["id"]

    def stale(self, id_):
        assert self.user.rpc("wait", cwd=self.root)["problems"] == []
        return self.user.read(id_)["stale"]


@pytest.fixture
def code(lore, shop):
    code = Code(lore, shop)
    code.commit({"src/billing.py": TOTAL + OTHERS, "README.md": "Shop"})
    return code


def test_deleting_a_function_marks_its_memory_and_renaming_its_file_does_not(code, lore, shop):
    other = code.remember("An order is locked by the checkout, and only there", key="other")
    id_ = code.remember(key="total")
    assert lore.found("order locked call", cwd=shop)[0] == "total"
    (shop / "src/billing.py").rename(shop / "src/invoices.py")
    assert code.stale(id_) == []
    code.commit()
    assert code.stale(id_) == []
    code.commit({"src/invoices.py": OTHERS})
    assert (code.stale(id_), code.stale(other)) == (["`total_due` was removed from src/billing.py"], [])

    briefing = lore.hook("SessionStart", shop)
    assert "possibly out of date: `total_due` was removed from src/billing.py" in briefing
    assert briefing.index("checkout") < briefing.index("total_due")
    assert lore.found("order locked", cwd=shop) == ["other", "total"]
    lore.ctl("reindex")
    assert [item["id"] for item in lore.json("list", "--stale", cwd=shop)["items"]] == [id_]
    with Agent(lore, shop) as agent:
        assert "confirm or edit it" in agent.call("read", ids=[id_])
        agent.call("revise", id=id_, action="confirm")
    assert lore.read(id_)["stale"] == code.stale(id_) == []


def test_only_a_change_of_substance_counts(code):
    id_ = code.remember()
    for text, reasons in [
        (FORMATTED + OTHERS, []),
        ((TOTAL + OTHERS).replace("\n", "\r\n").encode("utf-16"), []),
        (TOTAL + "\n\nclass Rewritten:\n    pass\n", []),
        (TOTAL.replace("2)", "4)") + "    log(order)\n" * 9, []),
        (TOTAL.replace("rate)", "rate, currency)"), ["`total_due` has another signature"]),
        (TOTAL.replace("2)", "4)").replace("price", "cents"), ["half or more of `total_due` was replaced"]),
        (f"async {TOTAL}", ["`total_due` has another signature"]),
        (TOTAL, []),
    ]:
        code.commit({"src/billing.py": text})
        assert code.stale(id_) == reasons, text
    code.commit({"src/billing.py": "from money import total_due\n", "src/money.py": TOTAL})
    assert code.stale(id_) == []


def test_files_scripts_and_rules_are_checked_too(code, lore, shop):
    scripts = '{"scripts": {"e2e": "playwright test", "dev": "vite"}}'
    code.commit({"Makefile": "seed: db\n\tpsql -f seed.sql\n\ndb:\n\tcreatedb shop\n", "package.json": scripts})
    code.commit({"scripts/reset.sh": "stop app\nrm cache\nstart app\necho done\n"})
    ids = [code.remember(text) for text in ("First make seed", "Use pnpm e2e, to make sure", "Try reset.sh when stuck")]
    rule = code.remember("Round only in `helper_1`", kind="rule")
    code.commit({"package.json": scripts.replace("vite", "next").replace(", ", ",\n")})
    assert [code.stale(id_) for id_ in ids] == [[], [], []]
    code.commit(
        {"Makefile": "db:\n\tcreatedb shop\n", "package.json": scripts.replace("playwright test", "cypress run")}
    )
    code.commit({"scripts/reset.sh": "stop app\nflush queue\nreboot now\necho done\n", "src/billing.py": TOTAL})
    assert [code.stale(id_) for id_ in ids] == [
        ["the script `seed` was removed from Makefile"],
        ["half or more of the script `e2e` was replaced"],
        ["half or more of scripts/reset.sh was replaced"],
    ]
    assert "possibly out of date: `helper_1` was removed" in lore.hook("SessionStart", shop)
    (shop / "scripts/reset.sh").unlink()
    assert code.stale(ids[2]) == ["scripts/reset.sh was removed"]
    lore.ctl("edit", rule, "--text", "Round only in `total_due`", cwd=shop)
    assert lore.read(rule)["stale"] == []


def test_a_branch_switch_raises_nothing_until_the_change_is_merged(code):
    id_ = code.remember()
    code.git("switch", "-qc", "ancient", "HEAD~")
    assert code.stale(id_) == []
    code.git("switch", "-qc", "feature", "main")
    code.commit({"src/billing.py": OTHERS, "src/tax.py": "def vat_rate():\n    return 20\n"})
    new = code.remember("vat_rate is in percent")
    assert code.stale(id_) == []
    code.git("switch", "-q", "main")
    code.commit({"README.md": "The shop"})
    assert code.stale(id_) == code.stale(new) == []
    code.git("merge", "-q", "feature", "-m", "Merge")
    assert (len(code.stale(id_)), code.stale(new)) == (1, [])
    code.commit({"src/tax.py": "RATE = 20\n"})
    assert code.stale(new) == ["`vat_rate` was removed from src/tax.py"]


def test_a_memory_about_work_that_is_not_committed_yet_refers_to_that_work(code, shop):
    code.write("src/billing.py", TOTAL.replace("rate)", "rate, currency)") + "\n\ndef refund_all():\n    pass\n")
    os.utime(shop / "src/billing.py", (time.time() - 5,) * 2)
    id_ = code.remember("total_due takes a currency, and refund_all does not")
    code.commit()
    assert code.stale(id_) == []
    code.commit({"src/billing.py": TOTAL})
    assert code.stale(id_) == ["`refund_all` was removed from src/billing.py"]


def test_the_check_runs_by_itself_and_can_be_switched_off(code, lore):
    id_ = code.remember()
    code.commit({"src/billing.py": OTHERS})
    until(lambda: lore.read(id_)["stale"], seconds=60, pause=0.2)
    code.write(".lore.toml", "staleness = false")
    assert code.stale(id_) == []


@pytest.mark.parametrize("how", ["--no-ff", "--ff-only", "--squash"])
def test_a_merged_branchs_memories_are_offered_to_the_repository(code, lore, shop, how):
    def offered():
        lore.rpc("wait")
        return {item["text"]: item["id"] for item in lore.rpc("review")["items"] if item["kind"] == "merged"}

    code.git("switch", "-qc", "dropped")
    code.remember("Fax is the future", scope="branch")
    code.commit({"fax.py": "pass"})
    code.git("switch", "-qc", "Feat/Refunds", "main")
    code.git("branch", "-qD", "dropped")
    code.remember("Refunds need a reason", key="reason", scope="branch", tags=["money"])
    code.remember("The spike is in scratch", scope="branch")
    assert offered() == {}
    code.commit({"src/refunds.py": "pass"})
    code.commit({"src/billing.py": TOTAL + OTHERS + "\n\nRATE = 1\n"})
    code.git("switch", "-q", "main")
    if how != "--ff-only":
        code.commit({"src/billing.py": f"import os\n\n\n{TOTAL}{OTHERS}"})
    assert offered() == {}
    code.git("merge", "-q", how, "Feat/Refunds", "-m", "Merge")
    if how == "--squash":
        code.commit()
        code.git("branch", "-qD", "Feat/Refunds")
    items = offered()
    lore.ctl("review", "approve", items.pop("Refunds need a reason"))
    lore.ctl("review", "reject", items.pop("The spike is in scratch"))
    assert items == offered() == {}
    assert [(item["scope"], item["key"], item["tags"]) for item in lore.rpc("list", cwd=shop)["items"]] == [
        ("repo::acme/shop", "reason", ["money"])
    ]


def test_a_java_method_with_a_qualified_exception_is_checked(code):
    loader = """class Loader {
    java.util.List<String> loadAll(Path path)
            throws java.io.IOException {
        return Files.readAllLines(path);
    }
}
"""
    code.commit({"src/Loader.java": loader})
    id_ = code.remember("loadAll reads the whole file at once")
    for text, reasons in [
        (loader.replace("    java.util", "    @Override\n    java.util").replace("\n", "\r\n").encode("utf-8-sig"), []),
        (f"// Café\n{loader}class Broken {{ void (".encode("latin-1"), []),
        (loader.replace("java.io.IOException", "java.sql.SQLException"), ["`loadAll` has another signature"]),
        ("class Loader {}\n", ["`loadAll` was removed from src/Loader.java"]),
    ]:
        code.commit({"src/Loader.java": text})
        assert code.stale(id_) == reasons, text


def test_work_that_gathers_on_develop_is_not_missed_on_main_and_no_text_stalls_the_check(code):
    code.git("switch", "-qc", "feature")
    code.commit({"src/tax.py": "def vat_rate():\n    return 20\n"})
    id_ = code.remember(f"vat_rate is in percent, says {'aBc' * 40}-x")
    code.git("branch", "-m", "develop")
    code.git("switch", "-q", "main")
    code.write("README.md", "A hotfix")
    code.git("commit", "-qam", "Later")
    code.user.run(
        ["git", "-c", "user.name=d", "-c", "user.email=d@example.com", "commit", "--amend", "--no-edit"],
        cwd=code.root,
        env={"GIT_COMMITTER_DATE": "2099-01-01T00:00:00Z"},
    )
    assert code.stale(id_) == []
