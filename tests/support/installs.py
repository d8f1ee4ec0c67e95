"""A second installation of Lore, with a version of its own."""

import re
import shutil
import site
import sys
import sysconfig
import venv
from pathlib import Path

import lore_client
import lored

UNITS = Path(__file__).parents[2] / "service-units"


class Install:
    """A virtual environment with a copy of Lore's packages. It borrows their dependencies from the tests' own."""

    def __init__(self, folder, version):
        venv.create(folder, symlinks=True)
        self.python = folder / "bin/python"
        self.packages = Path(sysconfig.get_path("purelib", "venv", {"base": folder}))
        (self.packages / "borrowed.pth").write_text("\n".join(site.getsitepackages([sys.prefix])))
        self.put(version)

    def put(self, version):
        """As an upgrade does: the old files go, and new ones come."""
        for package in (lored, lore_client):
            shutil.rmtree(target := self.packages / package.__name__, ignore_errors=True)
            shutil.copytree(Path(package.__file__).parent, target)
        shutil.copytree(UNITS, self.packages / "lore_client/setup/service-units", dirs_exist_ok=True)
        marker = self.packages / "lore_client/__init__.py"
        marker.write_text(re.sub(r'__version__ = ".*"', f'__version__ = "{version}"', marker.read_text()))

    @property
    def lorectl(self):
        return [self.python, "-c", "from lore_client.cli.main import main; main()"]
