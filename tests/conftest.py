import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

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


@pytest.fixture
def new_user(tmp_path):
    """Makes users. Their daemons are ended with the test."""
    users = []

    def make(name="user", lore_home=None):
        users.append(User(tmp_path / name, lore_home))
        return users[-1]

    yield make
    for made in users:
        made.close()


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
