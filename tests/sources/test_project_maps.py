import os
import shutil

import pytest


@pytest.mark.parametrize("deaths", [1, 9])
@pytest.mark.real_processes
def test_a_project_whose_worker_died_is_tried_once_more(user, shop, tmp_path, deaths):
    # Only the project worker lists a repository's files, and this git kills it there.
    git, tries = tmp_path / "bin/git", tmp_path / "tries"
    git.parent.mkdir()
    git.write_text(f"""#!/bin/sh
case "$*" in *ls-files*)
    echo >> '{tries}'
    [ "$(wc -l < '{tries}')" -le {deaths} ] && kill -9 $PPID ;;
esac
exec {shutil.which("git")} "$@"
""")
    git.chmod(0o700)
    user.ctl("start", env={"PATH": f"{git.parent}{os.pathsep}{user.env['PATH']}"})
    user.hook("SessionStart", shop)
    for _ in range(4):
        problems = user.rpc("wait")["problems"]
    mapped = [project["scope"] for project in user.rpc("projects")["projects"]]
    assert len(tries.read_text()) == 2
    assert (mapped, bool(problems)) == (([], True) if deaths > 1 else (["repo::acme/shop"], False))
