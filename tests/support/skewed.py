"""A daemon whose clock is wrong: `python skewed.py SECONDS lored --home HOME`."""

import sys
import time

import time_machine

from lored.serve.main import main

time_machine.travel(time.time() + float(sys.argv[1])).start()
del sys.argv[:2]
main()
