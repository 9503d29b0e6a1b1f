"""In whose name an acceptance, an erasure or a staging is recorded."""

import getpass
import os


def account() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container may run under a number that has no name.
        return str(os.getuid())
