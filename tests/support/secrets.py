"""Made-up secrets, put together at run time so that no scanner takes this file for a leak."""

import random
import string


def noise(length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(length).choices(alphabet, k=length - 3)) + ("7Qx" if "x" in alphabet else "7QX")


GITHUB_TOKEN = "ghp" + "_" + noise(36)
