import pytest


@pytest.fixture
def user(new_user):
    return new_user().record_sessions()
