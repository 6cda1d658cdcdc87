"""Fine-tuning for the server, as a program: DATASET MODEL RUN. It prints only a refusal."""

import os
import sys
import threading
from contextlib import redirect_stdout

import hullsight
from hullsight.core.errors import HullsightError
from hullsight.util.malloc import keep_freed_memory

_NICENESS = 10


def _end_with_server() -> None:
    """The server holds the other end of standard input, which closes even if it is killed."""
    os.read(0, 1)
    os._exit(1)


def main(dataset: str, model: str, run: str) -> None:
    if hasattr(os, "nice"):  # jobs and the page come first
        os.nice(_NICENESS)
    threading.Thread(target=_end_with_server, daemon=True).start()
    keep_freed_memory()
    try:
        with redirect_stdout(sys.stderr):
            hullsight.train(dataset, from_model=model, output=run, processes=1)
    except HullsightError as error:
        print(error)
        sys.exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
