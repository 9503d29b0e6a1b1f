"""Whose row it is, when its id is not in the patients table as written."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from decimal import Decimal

import pyarrow as pa

from cdss_pipeline.sources.cells.fields import problem
from cdss_pipeline.spelling import spelling
from cdss_pipeline.warehouse.sql import Db, column

MISSPELT = problem(
    "PATIENT_ID", "written", "not spelled as in the patients table; correct it, or list that patient there too"
)
_SCIENTIFIC = re.compile(r"\d[.,]?\d*[eE]\+?\d\d?")


def loosely(patient_id: str) -> str:
    """What `9,001`, `09001`, `9001.0` and `9.001e3` have in common, and `P-07` and `p7`."""
    if _SCIENTIFIC.fullmatch(patient_id := unicodedata.normalize("NFKC", patient_id)):
        patient_id = f"{Decimal(patient_id.replace(',', '.')).normalize():f}"
    return re.sub(r"(?<!\d)0+(?=\d)", "", spelling(re.sub(r"(?<=\d)[.,]00?$", "", patient_id)))


@dataclass
class Identities:
    db: Db
    erased: Callable[[str], bool] | None = None
    _erased_spellings: set[str] = field(default_factory=set)

    def forget_erased(self, rows: str) -> None:
        """Takes erased patients out of the patients' own rows."""
        if erased := self.erased:
            ids = [i for i in column(self.db, f"SELECT DISTINCT patient_id FROM {rows}") if i and erased(i)]
            self._erased_spellings.update(map(loosely, ids))
            self.db.execute(f"DELETE FROM {rows} WHERE patient_id IN (SELECT unnest(?::VARCHAR[]))", [ids])

    def trace(self, ids: str, *, typed_by_hand: bool = False) -> int:
        """Fills `traced` with the unlisted ids of this query that are `meant` for a patient; NULL is an erased one."""
        unlisted = column(self.db, f"FROM ({ids}) ids(patient_id) ANTI JOIN listed_patients USING (patient_id)")
        owners: dict[str, list[str]] = {}
        for patient in column(self.db, "SELECT patient_id FROM planned") if unlisted else ():
            for form in {loosely(patient), *(_digits(patient) if typed_by_hand else ())}:
                owners.setdefault(form, []).append(patient)
        traced: list[dict[str, str | None]] = []
        for written in filter(None, unlisted):
            forms = {loosely(written), *(_hints(written, owners) if typed_by_hand else ())}
            meant = sorted({patient for form in forms for patient in owners.get(form, ())})
            is_erased = self._is_erased(written, forms, unclaimed=not meant)
            traced += [{"written": written, "meant": patient} for patient in ([None] if is_erased else meant)]
        schema = pa.schema({"written": pa.string(), "meant": pa.string()})
        self.db.register("traced", pa.Table.from_pylist(traced, schema))
        return len(traced)

    def settle(self, rows: str, *, typed_by_hand: bool = False) -> None:
        """A row for `7` or `p7`, who is not listed, may be meant for `007` or `P7`. It is rejected as theirs."""
        if self.trace(f"SELECT DISTINCT patient_id FROM {rows}", typed_by_hand=typed_by_hand):
            self.db.execute(
                f"""INSERT INTO {rows} BY NAME
                SELECT file, row, meant AS patient_id, {MISSPELT} AS problems
                FROM {rows} JOIN traced ON patient_id = written WHERE meant IS NOT NULL;
                DELETE FROM {rows} WHERE patient_id IN (SELECT written FROM traced)"""
            )

    def _is_erased(self, written: str, forms: set[str], *, unclaimed: bool) -> bool:
        """Only the exact id can be asked about, so the plain spellings are tried too, unless they are a patient's."""
        if not self.erased:
            return False
        guesses = {guess for form in forms for guess in (form, form.lower())} | {written.upper(), written.lower()}
        return any(map(self.erased, {written, *(guesses if unclaimed else ())})) or bool(forms & self._erased_spellings)


def _digits(text: str) -> list[str]:
    """The number in `P0016` or `patient 16`."""
    return [loosely(match[1])] if (match := re.fullmatch(r"\D*(\d+)\D*", text)) else []


def _hints(written: str, owners: dict[str, list[str]]) -> Iterator[str]:
    """For `9016 (Ana)`, `9016;218`, `no. 9016`, and `1.23E+11`, which is all that a spreadsheet left of a long id."""
    if _SCIENTIFIC.fullmatch(written):
        number = Decimal(written.replace(",", "."))
        places = len(number.as_tuple().digits) - 1
        yield from (form for form in owners if form.isdecimal() and Decimal(f"{Decimal(form):.{places}e}") == number)
    elif loosely(written) not in owners:
        yield from map(loosely, re.split(r"[^\w.-]+", written)[:1])
        yield from (number for number in _digits(written) if number in owners.get(number, ()))
