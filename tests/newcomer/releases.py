"""The last commit and a made-up later release, each as a wheel and a git URL, and the ways to install them."""

import re
from pathlib import Path

from tests.docs.examples import README, blocks

LATER = "99.0.0"
ROUTES = ["readme", *(f"{tool}-{source}" for tool in ("pip", "pipx", "uv") for source in ("wheel", "git"))]


class Releases:
    def __init__(self, maker, python):
        self.folder, self.python = maker.folder, python
        maker.git("clone", "-q", "--no-hardlinks", Path(__file__).parents[2], "now", cwd=self.folder)
        maker.git("clone", "-q", "--no-hardlinks", "now", "later", cwd=self.folder)
        marker = self.folder / "later/client/lore_client/__init__.py"
        marker.write_text(re.sub(r'__version__ = ".*"', f'__version__ = "{LATER}"', marker.read_text()))
        maker.git("commit", "-qam", "A later release", cwd=self.folder / "later")
        maker.take_over()
        self.tools = {name: self.folder / "tools/bin" / name for name in ("pipx", "uv")}
        maker.shell(f"{python} -m venv tools && tools/bin/pip install build pipx uv")
        # By way of a source archive, which must therefore be whole too.
        maker.shell("tools/bin/python -m build -o now.dist now && tools/bin/python -m build -o later.dist later")

    def install(self, route, release):
        """The commands that install that release, over an earlier one if there is one."""
        tool, _, source = route.partition("-")
        clone, (wheel,) = self.folder / release, (self.folder / f"{release}.dist").glob("*.whl")
        if tool == "readme":
            commands = blocks(README, "sh")[0].replace("lorectl init", "lorectl --version")
            return f"cp -r {clone} {release} && cd {release} && {commands}"
        # The pip that comes with Python 3.11 takes no URL without a host.
        url = f"git+file://{'localhost' * (tool == 'pip')}{clone}"
        wanted = url if source == "git" else wheel
        return {
            "pip": f"python3 -m venv ~/.lore-venv && ~/.lore-venv/bin/pip install {wanted}",
            "pipx": f"pipx install --force {wanted}",
            "uv": f"uv tool install --force --python {self.python} {wanted}",
        }[tool]

    def remove(self, route):
        return {"pipx": "pipx uninstall lored", "uv": "uv tool uninstall lored"}.get(
            route.partition("-")[0], "rm -r ~/.lore-venv"
        )
