"""A folder of clean CSV files, as one plain record per patient."""

import re
from dataclasses import dataclass
from types import SimpleNamespace

import pandas as pd
import yaml

DAY = pd.Timedelta(days=1)
ALWAYS, NEVER = pd.Timestamp("1900-01-01"), pd.Timestamp("2100-01-01")
WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]


@dataclass
class Prescription:
    id: int
    protocol: int
    starts: pd.Timestamp
    ends: pd.Timestamp
    weekday: int | None
    seconds: int | None


@dataclass
class Order:
    first: pd.Timestamp
    last: pd.Timestamp
    pause: bool
    days_off: list[int]
    per_day: int | None
    per_week: int | None
    seconds: int | None
    keep: list[int]

    def covers(self, dates):
        return any(self.first <= date <= self.last for date in dates)

    @property
    def sets_dose(self):
        return bool(self.pause or self.days_off or self.per_day or self.per_week or self.seconds)


@dataclass
class Exclusion:
    protocol: int
    first: pd.Timestamp
    last: pd.Timestamp


@dataclass
class Patient:
    id: str
    enrolled: pd.Timestamp
    leaves: pd.Timestamp
    sessions: pd.DataFrame
    assessments: pd.DataFrame
    prescriptions: list[Prescription]
    orders: list[Order]
    exclusions: list[Exclusion]


def read_attributes(folder):
    """Protocols by mapped subscales."""
    mapping = yaml.safe_load((folder / "mapping.yaml").read_text())["data"]
    catalogue = pd.read_csv(folder / "protocol_attributes.csv", index_col="PROTOCOL_ID").sort_index()
    return pd.DataFrame({name: catalogue[features].mean(axis=1) for name, features in mapping.items()}).fillna(0)


def read_whitelist(folder):
    path = folder / "protocol_whitelist.yaml"
    return yaml.safe_load(path.read_text())["recommendations"]["allowed_protocols"] if path.exists() else None


def read_patients(folder):
    """Those who may get a plan."""
    tables = {name: _read(folder / f"{name}.csv") for name in ("sessions", "clinical_scores", "orders", "exclusions")}
    for row in _records(_read(folder / "patients.csv")):
        if row.get("RECOMMEND") == 0:
            continue
        own = {name: table[row["PATIENT_ID"] == table.PATIENT_ID] for name, table in tables.items()}
        prescribed = own["sessions"].dropna(subset="PRESCRIPTION_ID").drop_duplicates("PRESCRIPTION_ID")
        yield Patient(
            id=row["PATIENT_ID"],
            enrolled=row["START_DATE"],
            leaves=row.get("END_DATE", NEVER),
            sessions=own["sessions"].drop_duplicates(),
            assessments=own["clinical_scores"],
            prescriptions=[_prescription(cells) for cells in _records(prescribed)],
            orders=[_order(cells) for cells in _records(own["orders"])],
            exclusions=[Exclusion(cells["PROTOCOL_ID"], *_span(cells)) for cells in _records(own["exclusions"])],
        )


def amended(settings, monday):
    values = dict(settings)
    for amendment in sorted(settings.amendments, key=lambda amendment: amendment.starts):
        if amendment.starts <= monday:
            values |= {name: getattr(amendment, name) for name in amendment.model_fields_set}
    return SimpleNamespace(**values)


def _read(path):
    if not path.exists():
        return pd.DataFrame(columns=["PATIENT_ID"])
    table = pd.read_csv(path, dtype={"PATIENT_ID": str, "STATUS": object, "KEEP": str})
    for column in table.columns[table.columns.str.endswith("_DATE")]:
        table[column] = pd.to_datetime(table[column], format="ISO8601").astype("datetime64[us]")
    return table


def _records(table):
    """Each row's cells that are not blank."""
    return [{name: cell for name, cell in row.items() if pd.notna(cell)} for row in table.to_dict("records")]


def _span(cells):
    return cells.get("FROM_DATE", ALWAYS), cells.get("UNTIL_DATE", NEVER)


def _whole(cells, name):
    return int(cells[name]) if name in cells else None


def _prescription(cells):
    return Prescription(
        id=cells["PRESCRIPTION_ID"],
        protocol=int(cells["PROTOCOL_ID"]),
        starts=cells["PRESCRIPTION_STARTING_DATE"],
        ends=cells.get("PRESCRIPTION_ENDING_DATE", NEVER),
        weekday=_whole(cells, "WEEKDAY_INDEX"),
        seconds=_whole(cells, "PRESCRIBED_SESSION_DURATION") or None,
    )


def _order(cells):
    return Order(
        *_span(cells),
        pause=cells.get("PAUSE") == 1,
        days_off=[WEEKDAYS.index(name[:3].lower()) for name in re.findall(r"\w+", cells.get("DAYS_OFF", ""))],
        per_day=_whole(cells, "PROTOCOLS_PER_DAY"),
        per_week=_whole(cells, "PROTOCOLS_PER_WEEK"),
        seconds=_whole(cells, "SESSION_SECONDS"),
        keep=[int(protocol) for protocol in re.findall(r"\d+", cells.get("KEEP", ""))],
    )
