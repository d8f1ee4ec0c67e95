"""Users who type the manual's commands."""

from tests.client.wiring import write


def equip(user, remotes):
    """Lead the manual's addresses to `remotes`, which are given by owner, and hide any real service manager."""
    programs = user.folder / "bin"
    for name in ("systemctl", "launchctl"):
        write(programs / name, "#!/bin/sh\nexit 1\n").chmod(0o755)
    user.env["PATH"] = f"{programs}:{user.env['PATH']}"
    for owner, remote in remotes.items():
        user.git("config", "--global", f"url.{remote}.insteadOf", f"git@github.com:{owner}/lore.git", cwd=user.folder)
    return user
