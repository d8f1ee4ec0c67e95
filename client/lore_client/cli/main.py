"""The entry point of `lorectl`. It imports Click and the commands only if it needs them."""

import gc
import os
import sys

from lore_client.cli import printing, quick_search


def main() -> None:
    printing.use_utf8()
    try:
        code = 0 if sys.argv[1:2] == ["search"] and quick_search.search(sys.argv[2:]) else _run_command()
        sys.stdout.flush()
    except KeyboardInterrupt:
        code = printing.report_failure("cancelled", "Cancelled.")
    except BrokenPipeError:
        # The reader, such as `head`, has closed the pipe. Redirecting keeps Python's flush at exit from failing too.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 0
    except OSError as error:
        code = printing.report_failure("failed", f"{error.filename or 'A file'}: {error.strerror}. Check the path.")
    # Python would otherwise search all its objects for garbage on its way out.
    gc.freeze()
    sys.exit(code)


def _run_command() -> int:
    from lore_client.cli.commands import run

    return run()
