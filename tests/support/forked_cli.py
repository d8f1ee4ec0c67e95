"""`lorectl` in a fork. Where it would start a daemon's process, it asks the test to start a quick daemon."""

from lore_client import native
from lore_client.cli import main as cli
from tests.support import forks


def main():
    def spawn(argv, environment, stderr):
        forks.send(forks.requester, {"home": argv[argv.index("--home") + 1], "env": environment}, [stderr])

    native.spawn = spawn
    cli.main()
