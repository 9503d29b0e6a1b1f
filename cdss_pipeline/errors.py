"""The error that users read."""


class CdssError(Exception):
    """A few plain lines that name the cause and the remedy. The CLI prints it with no traceback."""
