"""`pseudocount`, and `python -m pseudocount_jax`."""

import gc
import sys


def run() -> None:
    # Importing and tracing make many objects that last. Searching them takes a quarter of a short
    # command's time, and more as Python exits.
    gc.freeze()
    gc.set_threshold(200_000)
    from pseudocount_jax.cli import main

    status = main()
    gc.freeze()
    sys.exit(status)


if __name__ == "__main__":
    run()
