"""One user who has all three hosts, and has run `lorectl init` once."""

import contextlib
from types import SimpleNamespace

import pytest

from tests.support.hosts import Claude, Codex, Opencode
from tests.support.model import ScriptedModel


@pytest.fixture
def unwired(user):
    """The hosts before `init`. Each has a model of its own."""
    with contextlib.ExitStack() as stack:
        models = (stack.enter_context(contextlib.closing(ScriptedModel())) for _ in range(3))
        yield SimpleNamespace(
            **{host.name: host(user, model) for host, model in zip((Claude, Codex, Opencode), models, strict=True)}
        )


@pytest.fixture
def wired(user, unwired):
    """The hosts after `init`. Codex's hooks are not trusted yet."""
    assert set(user.json("init", "--yes", "--no-service")["hosts"]) >= set(vars(unwired))
    return unwired


@pytest.fixture
def claude(wired):
    return wired.claude


@pytest.fixture
def codex(wired):
    wired.codex.trust_hooks()
    return wired.codex


@pytest.fixture
def opencode(wired):
    return wired.opencode
