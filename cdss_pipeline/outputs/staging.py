"""Writing a week's plans to the RGS database: whole, once, and never over a clinician's work."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import TYPE_CHECKING, NamedTuple

from cdss_pipeline.errors import CdssError
from cdss_pipeline.messages import listed
from cdss_pipeline.outputs.rgs_rows import PENDING, rgs_queries
from cdss_pipeline.sources.rgs.connection import rgs_connection
from cdss_pipeline.warehouse.results import Results
from cdss_pipeline.warehouse.sql import column
from cdss_pipeline.weeks import ONE_WEEK

if TYPE_CHECKING:
    from sqlalchemy import Connection

LOCK_WAIT_SECONDS = 600
UUID_LENGTH = 36
_ROWS_PER_STATEMENT = 4_000  # Well within the smallest usual max_allowed_packet.
_DATE_COLUMNS = {"prescription_staging": "STARTING_DATE", "recsys_metrics": "METRIC_DATE"}
# DuckDB and MySQL read these alike.
_IDS = "CAST(PATIENT_ID AS CHAR), CAST(RECOMMENDATION_ID AS CHAR)"
_CONTENT = f"""{_IDS}, CONCAT_WS(' ', PROTOCOL_ID, UPPER(WEEKDAY)),
    CONCAT_WS(' ', CAST(STARTING_DATE AS DATE), CAST(ENDING_DATE AS DATE), ROUND(SESSION_DURATION))"""


class Session(NamedTuple):
    """The content of a staged row."""

    plan_id: str
    protocol_day: str
    terms: str


@dataclass
class Staged:
    sessions: list[Session] = field(default_factory=list)
    row_ids: list[int] = field(default_factory=list)
    acted_on: bool = False
    measured: set[str] = field(default_factory=set)
    """The plans that have metrics. These are written last, so such a plan was once staged whole."""

    @property
    def plan_ids(self) -> set[str]:
        return {session.plan_id for session in self.sessions}


@dataclass
class StagingOutcome:
    """Patients by what is done for them."""

    written: list[str] = field(default_factory=list)
    replaced: list[str] = field(default_factory=list)
    withdrawn: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    differences: list[str] = field(default_factory=list)
    """A sentence for each patient whose plan differs from rows that a clinician has acted on."""
    plans: dict[str, list[Session]] = field(default_factory=dict)

    @property
    def counts(self) -> dict[str, int]:
        return {name: len(value) for name, value in vars(self).items() if name != "plans"}


def stage_week(published: Results, week: date, *, dry_run: bool) -> StagingOutcome:
    queries = rgs_queries(week)
    plans: dict[str, list[Session]] = defaultdict(list)
    for patient, *content in published.db.execute(
        f"SELECT {_CONTENT} FROM ({queries['prescription_staging']})"
    ).fetchall():
        plans[patient].append(Session(*content))
    ours = set(column(published.db, f"SELECT plan_id FROM plan_revisions WHERE week = DATE '{week}'"))

    with rgs_connection() as rgs:
        rgs.exec_driver_sql("SET SESSION sql_mode = 'STRICT_ALL_TABLES'")
        # Row locks cannot keep two writers from both finding a week empty. The lock ends with the connection.
        if not rgs.exec_driver_sql(f"SELECT GET_LOCK(MD5(CONCAT('cdss:', DATABASE())), {LOCK_WAIT_SECONDS})").scalar():
            raise CdssError("Another writer has been staging for ten minutes. Run again when it has finished.")
        takes_null_metrics = _check_tables(rgs)
        staged = _read_staged(rgs, week, lock=not dry_run)
        outcome = _reconcile(dict(plans), staged, ours)
        if dry_run:
            return outcome

        _remove(rgs, week, {patient: staged[patient] for patient in outcome.replaced + outcome.withdrawn})
        if not takes_null_metrics:
            queries["recsys_metrics"] = f"FROM ({queries['recsys_metrics']}) WHERE METRIC_VALUE IS NOT NULL"
        if patients := outcome.written + outcome.replaced:
            _delete_metrics(rgs, week, [(patient, plans[patient][0].plan_id) for patient in patients])
            for table, query in queries.items():
                _insert(rgs, published, table, query, patients, week)
        rgs.commit()
    return outcome


def _reconcile(plans: dict[str, list[Session]], staged: dict[str, Staged], ours: set[str]) -> StagingOutcome:
    outcome = StagingOutcome(plans=plans)
    # Without a plan now, a patient matters only if one of this home's earlier plans is staged.
    for patient in [
        *plans,
        *(patient for patient in staged if patient not in plans and staged[patient].plan_ids & ours),
    ]:
        plan, found = plans.get(patient, []), staged.get(patient)
        if not found:
            outcome.written.append(patient)
        elif sorted(found.sessions) == sorted(plan) or (
            found.acted_on and plan and found.plan_ids == {plan[0].plan_id}
        ):
            outcome.unchanged.append(patient)
        elif found.acted_on or (plan and found.plan_ids == {plan[0].plan_id} <= found.measured):  # Or edited them.
            outcome.differences.append(_difference(patient, found.sessions, plan))
        else:
            (outcome.replaced if plan else outcome.withdrawn).append(patient)
    return outcome


def _difference(patient: str, staged: Sequence[Session], plan: Sequence[Session]) -> str:
    old, new = ({session.protocol_day for session in sessions} for sessions in (staged, plan))
    changes = [
        f"{verb} {listed(sorted(days), most=12)}" for verb, days in (("adds", new - old), ("drops", old - new)) if days
    ]
    change = f"Against them, the plan {' and '.join(changes) or 'has other dates, another length or another id'}"
    change = change if plan else "There is now no plan"
    return f"Patient {patient}: a clinician has acted on the staged rows, so they stay. {change}."


def _check_tables(rgs: "Connection") -> bool:
    """Refuses tables that would lose an id or half a week. Returns whether a metric's value may be NULL."""
    columns = rgs.exec_driver_sql(
        """SELECT c.TABLE_NAME, UPPER(COLUMN_NAME), DATA_TYPE, CHARACTER_MAXIMUM_LENGTH, IS_NULLABLE, ENGINE,
            TRANSACTIONS
        FROM information_schema.COLUMNS c JOIN information_schema.TABLES t USING (TABLE_SCHEMA, TABLE_NAME)
        LEFT JOIN information_schema.ENGINES USING (ENGINE)
        WHERE c.TABLE_SCHEMA = DATABASE() AND t.TABLE_SCHEMA = DATABASE() AND c.TABLE_NAME IN %s""",
        (tuple(_DATE_COLUMNS),),
    ).all()
    for table, name, kind, length, _, engine, transactions in columns:
        if transactions == "NO":
            raise CdssError(
                f"{table} uses {engine}, which cannot write a week whole or not at all. Convert it to InnoDB."
            )
        if name == "RECOMMENDATION_ID" and kind != "uuid" and (length or 0) < UUID_LENGTH:
            raise CdssError(f"{table}.RECOMMENDATION_ID is {kind}, too small for a UUID. Make it CHAR({UUID_LENGTH}).")
    return any(name == "METRIC_VALUE" and nullable == "YES" for _, name, _, _, nullable, _, _ in columns)


def _within(table: str, week: date) -> str:
    return f"{_DATE_COLUMNS[table]} >= '{week}' AND {_DATE_COLUMNS[table]} < '{week + ONE_WEEK}'"


def _read_staged(rgs: "Connection", week: date, *, lock: bool) -> dict[str, Staged]:
    staged: dict[str, Staged] = defaultdict(Staged)
    for row_id, status, patient, *content in rgs.exec_driver_sql(
        f"""SELECT PRESCRIPTION_STAGING_ID, STATUS, {_CONTENT} FROM prescription_staging
        WHERE {_within("prescription_staging", week)} {"FOR UPDATE" * lock}"""
    ):
        staged[patient].sessions.append(Session(*(cell or "" for cell in content)))
        staged[patient].row_ids.append(row_id)
        staged[patient].acted_on |= str(status).strip().upper() != PENDING
    metrics = f"SELECT {_IDS} FROM recsys_metrics WHERE {_within('recsys_metrics', week)}"
    for patient, plan_id in rgs.exec_driver_sql(f"{metrics} GROUP BY PATIENT_ID, RECOMMENDATION_ID") if staged else ():
        if patient in staged:
            staged[patient].measured.add(plan_id)
    return dict(staged)


def _chunks(items: Sequence[object]) -> Iterable[tuple[object, ...]]:
    return (tuple(items[start : start + _ROWS_PER_STATEMENT]) for start in range(0, len(items), _ROWS_PER_STATEMENT))


def _remove(rgs: "Connection", week: date, staged: dict[str, Staged]) -> None:
    for row_ids in _chunks([row_id for rows in staged.values() for row_id in rows.row_ids]):
        rgs.exec_driver_sql("DELETE FROM prescription_staging WHERE PRESCRIPTION_STAGING_ID IN %s", (row_ids,))
    _delete_metrics(rgs, week, [(patient, plan_id) for patient, rows in staged.items() for plan_id in rows.plan_ids])


def _delete_metrics(rgs: "Connection", week: date, plans: Sequence[tuple[str, str]]) -> None:
    for chunk in _chunks(plans):
        rgs.exec_driver_sql(
            f"""DELETE FROM recsys_metrics WHERE {_within("recsys_metrics", week)}
            AND ({_IDS}) IN %s""",
            (chunk,),
        )


def _insert(rgs: "Connection", published: Results, table: str, query: str, patients: list[str], week: date) -> None:
    rows = published.db.sql(query)
    # DuckDB spells out the rows, since the driver spends its time per cell. The only free text, the patient's id, is
    # quoted by the driver.
    cells = ", ".join(f"""coalesce('''' || {name} || '''', 'NULL')""" for name in rows.columns[1:])
    found = rows.aggregate(
        f"PATIENT_ID, any_value(RECOMMENDATION_ID), list(concat_ws(',', {cells}))", "PATIENT_ID"
    ).fetchall()
    plans = {patient: (plan_id, values) for patient, plan_id, values in found}
    quote = rgs.connection.dbapi_connection.escape  # type: ignore[union-attr]
    tuples = [f"({quoted},{row})" for patient in patients for quoted in [quote(patient)] for row in plans[patient][1]]
    for chunk in _chunks(tuples):
        statement = f"INSERT INTO {table} ({', '.join(rows.columns)}) VALUES {','.join(map(str, chunk))}"
        rgs.exec_driver_sql(statement, execution_options={"no_parameters": True})

    stored = rgs.exec_driver_sql(
        f"SELECT {_IDS}, COUNT(*) FROM {table} WHERE {_within(table, week)} GROUP BY PATIENT_ID, RECOMMENDATION_ID"
    )
    counts = Counter({(patient, plan_id): count for patient, plan_id, count in stored})
    if wrong := [patient for patient in patients if counts[patient, plans[patient][0]] != len(plans[patient][1])]:
        raise CdssError(
            f"{table} did not keep what was written for patient {listed(wrong)}, so nothing was staged. "
            "Check its triggers, and that PATIENT_ID and RECOMMENDATION_ID can hold their ids."
        )
