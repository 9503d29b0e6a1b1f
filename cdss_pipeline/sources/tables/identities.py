"""Whose row it is, when its id is not in the patients table as written."""

import re
from collections.abc import Iterable
from decimal import Decimal

import pyarrow as pa

from cdss_pipeline.sources.loader import Loader, problem
from cdss_pipeline.spelling import spelling
from cdss_pipeline.warehouse.sql import column

_SCIENTIFIC = re.compile(r"\d[.,]?\d*[eE]\+?\d\d?")
MISSPELT = problem("PATIENT_ID", "written", "not spelled as in the patients table")


def loosely(patient_id: str) -> str:
    """What `9,001`, `09001` and `9.001e3` have in common."""
    if _SCIENTIFIC.fullmatch(patient_id):
        patient_id = f"{Decimal(patient_id.replace(',', '.')).normalize():f}"
    return spelling(patient_id).lstrip("0")


def forget_erased(loader: Loader, rows: str) -> None:
    """Takes erased patients out of the patients' own rows, and remembers how their ids are spelled."""
    if erased := loader.erased:
        ids = [i for i in column(loader.db, f"SELECT DISTINCT patient_id FROM {rows}") if i and erased(i)]
        loader.erased_spellings.update(map(loosely, ids))
        loader.db.execute(f"DELETE FROM {rows} WHERE patient_id IN (SELECT unnest(?::VARCHAR[]))", [ids])


def trace_unlisted(loader: Loader, ids: Iterable[str]) -> None:
    """Fills `traced` with those ids that are `meant` for a planned patient, or for an erased one (NULL)."""
    db = loader.db
    owners: dict[str, list[str]] = {}
    for patient in column(db, "SELECT patient_id FROM planned") if (ids := list(ids)) else ():
        owners.setdefault(loosely(patient), []).append(patient)
    traced: list[dict[str, str | None]] = []
    for written in ids:
        loose = loosely(written)
        if (erased := loader.erased) and (
            erased(written)
            or loose in loader.erased_spellings
            or (loose not in owners and (erased(loose) or erased(loose.lower())))
        ):
            traced.append({"written": written, "meant": None})
        else:
            traced += [{"written": written, "meant": patient} for patient in owners.get(loose, ())]
    db.register("traced", pa.Table.from_pylist(traced, pa.schema({"written": pa.string(), "meant": pa.string()})))


def settle_ids(loader: Loader, rows: str) -> None:
    """A row for `7` or `p7`, who is not listed, may be meant for `007` or `P7`. It is rejected as theirs."""
    db = loader.db
    unlisted = f"FROM {rows} ANTI JOIN listed_patients USING (patient_id) WHERE patient_id IS NOT NULL"
    trace_unlisted(loader, column(db, f"SELECT DISTINCT patient_id {unlisted}"))
    db.execute(
        f"""INSERT INTO {rows} BY NAME
        SELECT file, row, meant AS patient_id, {MISSPELT} AS problems
        FROM {rows} JOIN traced ON patient_id = written WHERE meant IS NOT NULL;
        DELETE FROM {rows} WHERE patient_id IN (SELECT written FROM traced)"""
    )
