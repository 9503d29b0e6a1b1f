"""A text file's bytes, gzipped or not."""

import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from cdss_pipeline.spelling import decode

BLOCK_BYTES = 4 << 20  # Also the limit on a row's length.
_NON_ASCII = bytes(range(128, 256))


def unpacked_size(path: Path) -> int:
    """For a gzipped file, an estimate from how well its beginning is packed."""
    size = path.stat().st_size
    if path.suffix.lower() == ".gz" and size:
        with path.open("rb") as file, suppress(zlib.error):
            packed = file.read(1 << 16)
            return size * len(zlib.decompressobj(wbits=31).decompress(packed)) // len(packed)
    return size


@dataclass(frozen=True)
class TextFile:
    path: Path

    def open(self) -> pa.NativeFile:
        return pa.input_stream(self.path, compression="gzip" if self.path.suffix.lower() == ".gz" else None)

    def blocks(self) -> Iterator[bytes]:
        with self.open() as stream:
            yield from iter(lambda: stream.read(BLOCK_BYTES), b"")

    def beginning(self) -> tuple[str, str]:
        """The first block's text, and the file's encoding."""
        head = next(self.blocks(), b"")
        return decode(head if len(head) < BLOCK_BYTES else head.rstrip(_NON_ASCII))  # Not half a character.

    def ends_with_line_break(self) -> bool:
        (last,) = deque(self.blocks(), maxlen=1)
        return last.rstrip(b"\0").endswith((b"\r", b"\n"))

    def has_quotes_and_more_lines_than(self, rows: int) -> bool:
        if not any(b'"' in block for block in self.blocks()):
            return False
        ending = b"\n" if b"\n" in next(self.blocks()) else b"\r"
        return sum(block.count(ending) for block in self.blocks()) + (not self.ends_with_line_break()) > rows
