import pytest

from tests.support.remotes import Remote, connect


@pytest.fixture
def remote(tmp_path):
    return Remote(tmp_path)


@pytest.fixture
def laptop(new_user, remote):
    connect(remote, user := new_user("laptop"))
    return user


@pytest.fixture
def desktop(new_user, remote, laptop):
    connect(remote, user := new_user("desktop"))
    return user
