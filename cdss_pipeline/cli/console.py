"""Printing."""

import sys
from collections.abc import Sequence

from cdss_pipeline.messages import printable


def say(*lines: str) -> None:
    if lines:
        print(printable("\n".join(lines)), flush=True)


def say_aside(message: str) -> None:
    """Apart from the command's own output, which may be JSON."""
    print(message, file=sys.stderr)


def say_table(rows: Sequence[Sequence[object]]) -> None:
    cells = [[str(cell).replace("\n", " ") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    say(*("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells))
