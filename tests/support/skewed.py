"""A daemon whose clock is wrong: `python skewed.py FILE lored --home HOME`.

The file holds the error in seconds, and is read again at each SIGUSR1.
"""

import signal
import sys
import time
from pathlib import Path

import time_machine

from lored.serve.main import main


def jump(*_):
    traveller.move_to(time_machine.escape_hatch.time.time() + float(file.read_text()))


file, traveller = Path(sys.argv[1]), time_machine.travel(time.time()).start()
jump()
signal.signal(signal.SIGUSR1, jump)
del sys.argv[:2]
main()
