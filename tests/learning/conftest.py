import pytest


@pytest.fixture
def lore(user):
    """A user whose daemon follows the hosts' transcripts."""
    user.record_sessions().start()
    return user
