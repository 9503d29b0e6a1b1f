"""What the RGS database holds. Nothing here takes a lock, so no clinician waits for it."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from typing import TYPE_CHECKING, Any

from cdss_pipeline.errors import CdssError
from cdss_pipeline.outputs.rgs_rows import METRICS_TABLE, ROWS_TABLE
from cdss_pipeline.outputs.staging.rows import Row, Terms
from cdss_pipeline.weeks import ONE_WEEK

if TYPE_CHECKING:
    from sqlalchemy import Connection

UUID_LENGTH = 36
_IDS_AT_ONCE = 500


@dataclass(frozen=True)
class Target:
    name: str
    tables: Collection[str]
    """Those of the two that this user can see."""
    holds_uuid: Collection[str]
    without_transactions: Mapping[str, str]

    def require_transactions(self) -> None:
        for table, engine in self.without_transactions.items():
            raise CdssError(
                f"{table} uses {engine}, which cannot write a week whole or not at all. Convert it to InnoDB."
            )


def read_target(rgs: "Connection") -> Target:
    found = rgs.exec_driver_sql(
        """SELECT c.TABLE_NAME, DATA_TYPE, CHARACTER_MAXIMUM_LENGTH, ENGINE, TRANSACTIONS
        FROM information_schema.COLUMNS c JOIN information_schema.TABLES t USING (TABLE_SCHEMA, TABLE_NAME)
        LEFT JOIN information_schema.ENGINES USING (ENGINE)
        WHERE c.TABLE_SCHEMA = DATABASE() AND t.TABLE_SCHEMA = DATABASE() AND c.TABLE_NAME IN %s
          AND UPPER(COLUMN_NAME) = 'RECOMMENDATION_ID'""",
        ((ROWS_TABLE, METRICS_TABLE),),
    ).all()
    host, port, database = rgs.exec_driver_sql("SELECT @@hostname, @@port, DATABASE()").one()
    return Target(
        name=f"{host}:{port}/{database}",
        tables=[table for table, *_ in found],
        holds_uuid=[table for table, kind, length, *_ in found if kind == "uuid" or (length or 0) >= UUID_LENGTH],
        without_transactions={table: engine for table, _, _, engine, transactions in found if transactions == "NO"},
    )


def in_chunks(ids: Iterable[object]) -> Iterator[tuple[object, ...]]:
    ordered = list(ids)
    return (tuple(ordered[start : start + _IDS_AT_ONCE]) for start in range(0, len(ordered), _IDS_AT_ONCE))


def read_listed(rgs: "Connection", studies: Sequence[str]) -> set[str]:
    """The patients whose every row in the studies says RECOMMEND = 1."""
    answers = defaultdict(set)
    for patient, study, says_yes in rgs.exec_driver_sql(
        "SELECT PATIENT_ID, STUDY_ID, RECOMMEND = 1 FROM clinical_trials"
    ):
        if not studies or str(study) in studies:
            answers[str(patient)].add(says_yes)
    return {patient for patient, said in answers.items() if said == {1}}


def read_rows(rgs: "Connection", patients: Iterable[str], since: date) -> dict[str, list[Row]]:
    """The rows that had not ended before that day."""
    rows = defaultdict(list)
    for chunk in in_chunks(patients):
        found = rgs.exec_driver_sql(
            f"""SELECT * FROM {ROWS_TABLE} WHERE PATIENT_ID IN %s
            AND (ENDING_DATE >= %s OR STARTING_DATE >= %s OR ENDING_DATE IS NULL OR YEAR(ENDING_DATE) = 0)
            ORDER BY PRESCRIPTION_STAGING_ID""",
            (chunk, since, since),
        )
        names = [name.upper() for name in found.keys()]  # noqa: SIM118
        for values in found:
            cells = dict(zip(names, values, strict=True))
            try:
                rows[str(cells.pop("PATIENT_ID"))].append(_row(cells))
            except KeyError as missing:
                raise CdssError(f"{ROWS_TABLE} has no column {missing}. Check the database's tables.") from None
    return rows


def read_metrics(rgs: "Connection", patients: Iterable[str], week: date) -> dict[str, dict[int, str]]:
    """For each plan that has metrics in the week, the id of the first, and its `RECOMMENDATION_ID`."""
    metrics: dict[str, dict[int, str]] = defaultdict(dict)
    for chunk in in_chunks(patients):
        for patient, first_id, recommendation_id in rgs.exec_driver_sql(
            f"""SELECT PATIENT_ID, MIN(RECSYS_METRICS_ID), RECOMMENDATION_ID FROM {METRICS_TABLE}
            WHERE PATIENT_ID IN %s AND {dated_in(week)} GROUP BY PATIENT_ID, RECOMMENDATION_ID""",
            (chunk,),
        ):
            metrics[str(patient)][first_id] = str(recommendation_id)
    return metrics


def dated_in(week: date) -> str:
    return f"METRIC_DATE >= '{week}' AND METRIC_DATE < '{week + ONE_WEEK}'"


def _row(cells: dict[str, Any]) -> Row:
    """Takes the known columns out of `cells`. What remains counts too: a clinician's comment is an edit."""
    starts, ends = _moment(cells.pop("STARTING_DATE")), _moment(cells.pop("ENDING_DATE"))
    seconds, plan = cells.pop("SESSION_DURATION"), cells.pop("RECOMMENDATION_ID")
    weekday, status = _capitals(cells.pop("WEEKDAY")), _capitals(cells.pop("STATUS"))
    terms = Terms(cells.pop("PROTOCOL_ID"), starts, ends, weekday, None if seconds is None else float(seconds))
    row_id, weeks = cells.pop("PRESCRIPTION_STAGING_ID"), cells.pop("WEEKS_SINCE_START")
    others = {name: value for name, value in cells.items() if value is not None}
    as_json = json.dumps(others, default=str, sort_keys=True) if others else None
    return Row(row_id, terms, None if plan is None else str(plan), weeks, status, as_json)


def _moment(cell: object) -> datetime | None:
    """The driver gives the zero date, which is blank, as text."""
    if isinstance(cell, datetime):
        return cell
    return datetime.combine(cell, time()) if isinstance(cell, date) else None


def _capitals(cell: object) -> str | None:
    return None if cell is None else str(cell).strip().upper()
