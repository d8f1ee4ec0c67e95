import contextlib
import threading

import pytest

from tests.support.asking import asking
from tests.support.quick import QuickUser
from tests.support.quick_daemon import forking_api_workers


@pytest.fixture
def asker(user):
    workers = forking_api_workers() if isinstance(user, QuickUser) else contextlib.nullcontext()
    with workers, asking(user) as made:
        yield made


@pytest.fixture
def provider(asker):
    return asker.provider


@pytest.fixture
def released(provider):
    """For replies to wait on."""
    yield (event := threading.Event())
    event.set()
