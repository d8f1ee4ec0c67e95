import pytest


@pytest.mark.parametrize("has_commit", [False, True])
def test_a_remote_in_the_sha256_format_is_refused_with_that_cause(lore, has_commit):
    lore.git("init", "-q", "--object-format=sha256", "remote", cwd=lore.folder)
    remote = lore.folder / "remote"
    if has_commit:
        lore.git("commit", "-q", "--allow-empty", "-m", "Start", cwd=remote)
    assert "SHA-256 format" in lore.ctl("backup", "--init", remote, code=1).stderr
