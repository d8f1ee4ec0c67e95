import contextlib

import pytest

from tests.support.agents import Agent


@pytest.fixture
def new_agent(lore, shop):
    lore.ctl("config", "set", "review.notify", "false")
    with contextlib.ExitStack() as stack:
        yield lambda session="one", **env: stack.enter_context(Agent(lore, shop, session, **env))


@pytest.fixture
def agent(new_agent):
    return new_agent()


@pytest.fixture
def ctl(lore, shop):
    """`lorectl`, in the repository."""
    return lambda *arguments, **options: lore.ctl(*arguments, cwd=shop, **options)
