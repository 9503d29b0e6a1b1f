"""Printing."""

from collections.abc import Sequence

from cdss_pipeline.messages import printable


def say(*lines: str) -> None:
    if lines:
        print(printable("\n".join(lines)), flush=True)


def say_table(rows: Sequence[Sequence[object]]) -> None:
    cells = [[str(cell).replace("\n", " ") for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    say(*("  " + "  ".join(map(str.ljust, row, widths)).rstrip() for row in cells))
