"""The files that come with a session's first task."""

import pytest

from tests.support.commits import commit
from tests.support.transcripts import Claude

TASK = "Refunds for yen invoices get the wrong rounding, can you mend that?"


@pytest.fixture
def history(lore, shop):
    """The id of the commit that is like the task."""
    for subject in ("toolbar icons", "login throttle", "sitemap dates", "mail bounces", "dark theme", "export zip"):
        commit(lore, shop, f"Rework the {subject}", f"app/{subject.split()[0]}.py")
    id_ = commit(lore, shop, "Round refunds of invoices half up", "billing/refunds.py", "billing/money.py")
    lore.rpc("wait", cwd=shop)
    return id_


def test_the_first_task_gets_the_closest_work_with_its_files(lore, shop, history, agent):
    assert (agent.start(), agent.prompt("hello")) == ("", "")
    told = agent.prompt(TASK)
    citation = f'commit {history[:7]}, "Round refunds of invoices half up"'
    assert told.splitlines()[2:-1] == [f"- billing/refunds.py, billing/money.py, changed by {citation}"]
    assert lore.rpc("context", prompt=TASK, cwd=shop)["text"] == told
    assert agent.prompt("The login throttle locks people out too early, loosen it") == ""


def test_an_unrelated_task_gets_nothing(history, agent):
    assert agent.prompt("Write a haiku about penguins for the newsletter") == ""


def test_a_file_that_is_gone_or_that_the_prompt_or_its_plan_names_is_not_told(shop, history, new_agent):
    assert "billing/refunds.py" not in new_agent("one").prompt(f"{TASK} It is in refunds.py.")
    ending = "If you need specific details from before exiting plan mode, read the transcript."
    plan = f"Implement the following plan:\n\n# Round refunds of invoices\n\nEdit billing/refunds.py.\n\n{ending}"
    assert "billing/refunds.py" not in new_agent("two").prompt(plan)
    (shop / "billing/money.py").unlink()
    told = new_agent("three").prompt(TASK)
    assert ("billing/refunds.py" in told, "billing/money.py" in told) == (True, False)


def test_an_earlier_session_is_cited_with_its_check_and_can_be_read(user, shop):
    user.record_sessions().start()
    user.configure("sessions.handoff = false")
    (shop / "refunds.py").write_text("pass\n")
    earlier = Claude(user, shop).say("Round refunds of invoices half up").edited("refunds.py")
    earlier.ran("make test", "3 passed").say("They now round half up.", "assistant")
    user.rpc("wait")
    line = user.hook("UserPromptSubmit", shop, prompt=TASK).splitlines()[2]
    cited, _, id_ = line.removesuffix("]").partition(" [")
    assert cited == '- refunds.py, changed by the request "Round refunds of invoices half up", checked with `make test`'
    assert user.read(id_)["text"].endswith("Outcome: They now round half up.")
