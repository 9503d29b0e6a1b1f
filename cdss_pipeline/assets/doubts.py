"""Everything about the input that cannot be believed."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING

import pyarrow as pa

from cdss_pipeline.assets.due_patients import scheduled
from cdss_pipeline.doubts import coverage
from cdss_pipeline.doubts.accepted import Accepted
from cdss_pipeline.doubts.cohort import many_patients_lost
from cdss_pipeline.doubts.doubt import HOW_TO_ACCEPT, Doubt, Kind, told
from cdss_pipeline.doubts.feed import stopped_feeds
from cdss_pipeline.doubts.past import shrunk_past
from cdss_pipeline.doubts.plausible import implausible_rows
from cdss_pipeline.engine.asset import whole_asset
from cdss_pipeline.engine.checks import Check, CheckResult
from cdss_pipeline.engine.context import Context
from cdss_pipeline.warehouse import input_tables as inputs
from cdss_pipeline.warehouse.doubt_tables import ACCEPTANCES, OPEN_DOUBTS
from cdss_pipeline.warehouse.revisions import synchronise
from cdss_pipeline.warehouse.schema import Column
from cdss_pipeline.warehouse.sql import Db, scalar
from cdss_pipeline.weeks import now

if TYPE_CHECKING:
    from cdss_pipeline.engine.run import Run

RULES: Sequence[Callable[[Context], Iterable[Doubt]]] = (
    shrunk_past,
    stopped_feeds,
    implausible_rows,
    coverage.missing_patients,
    coverage.future_assessments,
    coverage.blank_catalogue,
)
_JUDGED = (
    *("patients.end_date", "patients.site", "patients.study_id"),
    *("sessions.session_date", "sessions.performed", "sessions.adherence", "sessions.dm_value"),
    *("prescriptions.starts", "prescriptions.ends", "prescriptions.weekday", "prescriptions.session_seconds"),
    *("clinical_scores.evaluation_date", "clinical_scores.score"),
    *("protocols.allowed", "protocol_attributes.attribute"),
    *("exclusions.protocol_id", "orders.from_date", "rejected_rows.reason"),
)
_SOURCES = {
    "patient_id": ("patients.patient_id", "rejected_rows.patient_id"),
    "week": ("patients.start_date", "sessions.session_date", "prescriptions.starts"),
    "size": _JUDGED,
    "seen": _JUDGED,
    "site": ("patients.site",),
    "clinician": ("patients.clinician",),
    "since": ("exclusions.from_date", "patients.start_date"),
    "until": ("exclusions.until_date", "patients.end_date"),
}


@whole_asset(
    row="a doubt about a table or a patient",
    key=[],
    columns=[
        *(column.of(*_SOURCES.get(column.name, ())) for column in OPEN_DOUBTS.columns),
        Column("accepted", "BOOLEAN", "Whether `cdss accept` has recorded it as a true fact"),
        Column("only_warns", "BOOLEAN", "Whether it is about a preview's unfinished prior week, and so stops nothing"),
    ],
    deps=[table for table in inputs.INPUT_TABLES if table is not inputs.SUBSCALES],
    group="doubts",
    code_version="2",
    reads_home=True,
    settings=["closed_weeks"],
    figures={"raised": "count_if(NOT accepted)", "accepted": "count_if(accepted)"},
)
def doubts(context: Context) -> pa.Table:
    """Well-formed input can still be wrong. A doubt about a patient or a site holds those patients, and one about a
    whole table refuses the run, until the input is mended or `cdss accept` records that it is true.
    """
    if context.believing:
        return as_rows(context.db, [])
    context.db.execute(
        f"""CREATE OR REPLACE TEMP TABLE enrolled AS
        SELECT week, patient_key, patient_id, site, plan.start_date, plan_start
        FROM ({scheduled(context, "patients")}) plan
        JOIN patients USING (patient_key) JOIN patient_keys USING (patient_key)"""
    )
    accepted = Accepted(context.home)
    found = accepted.marked(doubt for rule in RULES for doubt in rule(context))
    if context.provisional:  # The week is not over, so nobody can yet say that its data are true.
        found = [replace(doubt, only_warns=doubt.week is not None) for doubt in found]
    context.db.register("raised", as_rows(context.db, found))
    return as_rows(context.db, found + accepted.marked(many_patients_lost(context)))


def as_rows(db: Db, found: Sequence[Doubt]) -> pa.Table:
    schema = db.sql(f"SELECT {doubts.stored_nulls} LIMIT 0").to_arrow_table().schema
    return pa.Table.from_pylist([vars(doubt) for doubt in found], schema)


def standing(rows: pa.Table) -> list[Doubt]:
    return [Doubt(**row) for row in rows.to_pylist() if not row["accepted"]]


def standing_doubts(run: "Run") -> list[Doubt]:
    """Those of the run's weeks that are not accepted, whether or not they refuse it."""
    if doubts not in run.results:
        run.check(doubts)
    return standing(run.rows(doubts))


def doubt_check(name: str, kind: Kind, meaning: str, *, weekly: bool) -> Check:
    """Its rows are the patients, and a doubt about a whole table violates it for all of them."""

    def evaluate(context: Context) -> list[CheckResult]:
        raised = [] if context.believing else standing(context.tables[doubts.name])
        patients = scalar(context.db, "SELECT count(*) FROM patients")
        weeks: Iterable[date | None] = context.weeks if weekly else [None]
        return [judge(week, raised, patients) for week in weeks]

    def judge(week: date | None, raised: list[Doubt], patients: int) -> CheckResult:
        found = [doubt for doubt in raised if doubt.kind == kind and doubt.week == week]
        # The doubts that only hold their patients are the cause when they hold too many.
        causes = [doubt for doubt in raised if kind == "cohort" and not doubt.refuses and doubt.week in (None, week)]
        doubted = {doubt.patient_id for doubt in found}
        violating = max(patients, 1) if None in doubted else len(doubted)
        message = "\n".join([*told(causes + found), HOW_TO_ACCEPT]) if found else ""
        refuses = any(doubt.refuses for doubt in found)
        return CheckResult(name, week, max(patients, violating), violating, message=message, blocking=refuses)

    return Check(name, meaning, evaluate)


doubts.checks.extend(
    [
        doubt_check(
            "past_has_not_shrunk",
            "past",
            "What the home last believed is still in the input, and the export reaches back to the patients' start.",
            weekly=False,
        ),
        doubt_check("tables_are_plausible", "values", "Each table's values are plausible as a rule.", weekly=False),
    ]
)


@doubts.at_publication(OPEN_DOUBTS, ACCEPTANCES)
def _keep_what_stands(db: Db, context: Context) -> None:
    """A published input is believed from then on, but for the patients' tables that are still doubted."""
    scope = f"(week IS NULL OR {context.weeks.sql})"
    synchronise(
        db,
        OPEN_DOUBTS,
        f"""SELECT {OPEN_DOUBTS.names} FROM (
            SELECT doubts.* REPLACE (coalesce(doubts.site, patients.site) AS site,
                                     coalesce(doubts.clinician, patients.clinician) AS clinician)
            FROM doubts LEFT JOIN patient_keys USING (patient_id) LEFT JOIN patients USING (patient_key)
        ) WHERE NOT accepted AND {scope}""",
        scope,
    )
    db.execute(
        f"""UPDATE draft.acceptances SET spent_at = TIMESTAMP '{now().replace(tzinfo=None)}'
        WHERE kind = 'past' AND spent_at IS NULL AND NOT EXISTS (
            FROM doubts WHERE NOT accepted AND doubts.kind = 'past' AND doubts.patient_id = acceptances.patient_id
                AND doubts.input_table = acceptances.input_table)"""
    )
