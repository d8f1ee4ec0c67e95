import pytest
from hypothesis import HealthCheck, settings

from tests.support.user import User

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=150, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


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
