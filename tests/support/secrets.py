"""Made-up secrets, put together at run time so that no scanner takes this file for a leak."""

import random
import re
import string


def noise(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length - 3)) + ("7Qx" if "x" in alphabet else "7QX")


GITHUB_TOKEN = "ghp" + "_" + noise(36)


class Secrets:
    """A different token for each way in, so that one that turns up says where it came from."""

    # It survives being lower-cased, stemmed or made into a slug.
    _SERIAL = re.compile(rb"zqxj(\d{6})", re.IGNORECASE)

    def __init__(self):
        self.ways = []

    def __call__(self, *way):
        self.ways.append(" ".join(map(str, way)))
        return f"ghp_zqxj{len(self.ways) - 1:06}{noise(26)}"

    def found_in(self, data):
        return {self.ways[int(serial)] for serial in self._SERIAL.findall(data)}
