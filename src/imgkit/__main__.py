"""The `imgkit` command. Ctrl-C is taken care of here, before anything else is imported."""

import os
import signal


def main() -> None:
    """While no command runs, there is nothing to clean up, so Ctrl-C ends the process at once."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:  # a background job has it ignored
        signal.signal(signal.SIGINT, lambda number, _: os._exit(128 + number))
    from imgkit import cli

    cli.main()


if __name__ == "__main__":
    main()
