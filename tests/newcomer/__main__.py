"""A newcomer's first hour, by each way to install: `tests/run --newcomer`. It needs a package index."""

import argparse
import sys
import tempfile
from pathlib import Path

from tests.newcomer.hour import Newcomer
from tests.newcomer.releases import ROUTES, Releases


def main():
    parser = argparse.ArgumentParser("tests/run --newcomer")
    parser.add_argument("--python", default=sys.executable, help="one that any user may run; root runs it as nobody")
    parser.add_argument("routes", nargs="*", metavar="ROUTE", help=f"default: all of {', '.join(ROUTES)}")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o755)
        releases = Releases(Newcomer(Path(folder, "maker")), options.python)
        for route in options.routes or ROUTES:
            newcomer = Newcomer(Path(folder, route))
            try:
                print(f"{route}: {newcomer.spend_an_hour(releases, route)}", flush=True)
            finally:
                newcomer.close()


main()
