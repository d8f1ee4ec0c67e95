import contextlib
import gc
import os
import tempfile
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

from tests.support import forks
from tests.support.agents import Agent
from tests.support.quick import QuickUser
from tests.support.user import User

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
# For a search that finds new examples each time: `pytest --hypothesis-profile=long --timeout=0 tests/model`.
settings.register_profile(
    "long", settings.get_profile("seeded"), derandomize=False, max_examples=1_500, print_blob=True
)
settings.load_profile("seeded")
# Hypothesis also draws on the literals of whichever modules are loaded, and has no setting against it. So a seeded
# test's examples would change with the tests before it and with any edit, and could name this machine's folders.
providers.is_local_module_file = lambda path: False


# All that the session keeps of this machine's environment: where programs and scratch space are, and how to print.
_KEPT = ("PATH", "TMPDIR", "DOTNET_ROOT", "TERM", "COLUMNS", "NO_COLOR", "CI")


def pytest_configure(config):
    """Daemons run in this process too, so it gives up this machine's home. xdist's workers inherit the result."""
    if hasattr(config, "workerinput"):
        forks.folder = config.workerinput["forks"]
        return
    session = contextlib.ExitStack()
    config.add_cleanup(session.close)
    forks.folder, home = (session.enter_context(tempfile.TemporaryDirectory(prefix="lore-")) for _ in range(2))
    kept = {name: value for name, value in os.environ.items() if name in _KEPT or name.startswith("PYTEST_")}
    session.enter_context(mock.patch.dict(os.environ, kept | {"HOME": home, "LANG": "C.UTF-8"}, clear=True))
    session.enter_context(forks.servers_running())


@pytest.hookimpl(optionalhook=True)
def pytest_configure_node(node):
    node.workerinput["forks"] = forks.folder


def pytest_collection_modifyitems(items):
    """The longest tests go first, or one worker would still be at them when the others have finished."""
    items.sort(key=lambda item: not item.nodeid.startswith(("tests/soak/", "tests/sync/test_simulation.py")))


def pytest_collection_finish():
    # All that is loaded by now stays, so the collector need not walk it again and again.
    gc.freeze()


@pytest.fixture
def new_user(request, tmp_path):
    """Makes users, who are quick ones unless the test is marked. Their daemons are ended with the test."""
    is_real = any(map(request.node.get_closest_marker, ("real_processes", "hosts", "browser")))
    with contextlib.ExitStack() as users:

        def make(name="user", lore_home=None):
            return users.enter_context(contextlib.closing((User if is_real else QuickUser)(tmp_path / name, lore_home)))

        yield make


@pytest.fixture
def user(new_user):
    """A user whose daemon has never run."""
    return new_user()


@pytest.fixture
def lore(user):
    """A user whose daemon is running."""
    user.start()
    return user


@pytest.fixture
def shop(user):
    return user.repository("shop", "git@github.com:acme/shop.git")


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
