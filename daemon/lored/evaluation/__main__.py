"""The program behind `lorectl eval coding` and `lorectl eval locomo`, since the client may not import the daemon.

Its arguments are a scorer's name and that scorer's options as JSON. It writes the pickled scores to stdout, or else
the pickled exception, which `lorectl` raises again and reports like its own.
"""

import json
import pickle
import sys

from lore_client.cli import output
from lore_client.cli.calls import Failed
from lore_client.transport import TransportError
from lored.evaluation import coding, locomo

output.use_utf8()
scorer = {"coding": coding, "locomo": locomo}[sys.argv[1]]
try:
    outcome = scorer.evaluate(**json.loads(sys.argv[2]))
except (Failed, TransportError, OSError, KeyboardInterrupt) as error:
    outcome = error
pickle.dump(outcome, sys.stdout.buffer)
