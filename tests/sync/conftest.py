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


@pytest.fixture
def team(tmp_path):
    return Remote(tmp_path, "team.git")


@pytest.fixture
def member(new_user, team):
    """Makes users who have joined the team store `acme`."""

    def make(name, *options):
        user = new_user(name)
        user.env["LOGNAME"] = name
        user.ctl("store", "add", "acme", team, *options)
        return user

    return make
