"""Each asset's latest rows as a file of the home, with a hash of what they were made from."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from cdss_pipeline import __version__
from cdss_pipeline.engine.asset import Asset
from cdss_pipeline.settings import Settings
from cdss_pipeline.weeks import Weeks

LARGE_BYTES = 10_000_000


def basis_of(asset: Asset, settings: Settings, weeks: Weeks, today: date, upstream: Sequence[str]) -> str:
    """An asset is deterministic, so with the same basis it has the same rows."""
    made_from = [__version__, asset.code_version, settings.model_dump_json(), weeks, today, upstream]
    return hashlib.sha256(repr(made_from).encode()).hexdigest()


@dataclass(frozen=True)
class Ledger:
    folder: Path
    steps_apart: bool = False
    """Whether each step may have a process of its own. If not, a large table is not worth writing."""

    def file(self, asset: Asset) -> Path:
        return self.folder / f"{asset.name}.parquet"

    def write(self, asset: Asset, rows: pa.Table, weeks: Weeks, basis: str) -> None:
        draft = self.folder / ".draft"
        if rows.nbytes > LARGE_BYTES and not self.steps_apart:
            rows, basis = rows[:0], ""
        rows = rows.replace_schema_metadata({"basis": basis, "weeks": f"{weeks.first} {weeks.last}"})
        # The file lasts only until the next run, so compressing it would not pay.
        pq.write_table(rows, draft, compression="none", use_dictionary=False, write_statistics=False)
        draft.replace(self.file(asset))

    def read(self, asset: Asset, basis: str) -> pa.Table | None:
        """None unless the stored rows were made from this basis."""
        return pq.read_table(self.file(asset)) if self._entry(asset).get(b"basis") == basis.encode() else None

    def weeks(self, asset: Asset) -> Weeks | None:
        """Those of the run that stored its rows."""
        stored = self._entry(asset).get(b"weeks")
        return Weeks(*map(date.fromisoformat, stored.decode().split())) if stored else None

    def _entry(self, asset: Asset) -> dict[bytes, bytes]:
        try:
            return dict(pq.read_schema(self.file(asset)).metadata or {})
        except (OSError, pa.ArrowInvalid):  # It is then computed again.
            return {}
