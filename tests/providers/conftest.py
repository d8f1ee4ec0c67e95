import threading

import pytest

from tests.support.asking import asking


@pytest.fixture
def asker(user):
    with asking(user) as made:
        yield made


@pytest.fixture
def provider(asker):
    return asker.provider


@pytest.fixture
def released(provider):
    """For replies to wait on."""
    yield (event := threading.Event())
    event.set()
