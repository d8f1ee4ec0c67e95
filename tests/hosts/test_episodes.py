"""On the first day in a clone, each real host's model is told why the thing that it sets out to do was reverted."""

import pytest

from tests.support.commits import commit, revert

pytestmark = pytest.mark.hosts

REASON = "Stale tangerine prices were served after checkout."


@pytest.mark.parametrize("name", ["claude", "codex", "opencode"])
def test_a_prompt_that_would_redo_a_reverted_commit_gets_the_reason(request, user, shop, wired, name):
    revert(user, shop, commit(user, shop, "Cache product lookups in Redis", "catalogue.py"), REASON)
    clone = user.folder / "clone"
    user.git("clone", "-q", shop, clone, cwd=user.folder)
    # This is what `init` does in a clone. A session's start begins the reading too, but waits only a second for it.
    user.ctl("wait", cwd=clone)
    host = request.getfixturevalue(name)
    assert REASON in host.session(clone, "Put a Redis cache in front of the product lookup.")[0]
    assert REASON not in host.session(clone, "Add a column for the weight of a parcel.")[0]
