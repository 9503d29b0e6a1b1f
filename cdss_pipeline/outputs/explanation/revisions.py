"""What other revisions and last week's proposal have to say about a plan."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date, timedelta

from cdss_pipeline.errors import CdssError
from cdss_pipeline.messages import listed
from cdss_pipeline.outputs.explanation.shown import Shown, settings_of
from cdss_pipeline.outputs.explanation.words import long_day, sentence
from cdss_pipeline.warehouse.days import days_until
from cdss_pipeline.warehouse.differences import what_changed
from cdss_pipeline.warehouse.results import Record
from cdss_pipeline.warehouse.sql import among, column, literal, scalar
from cdss_pipeline.weeks import ONE_WEEK, consecutive

NOT_KEPT = (
    "Release 0.1.0 made this, and did not keep its input. So the sessions, adherence, reasons for exclusions and "
    "source of the dose cannot be shown, and the games have their latest names."
)


def require(shown: Shown, patients: Sequence[str]) -> None:
    """Say why one of these patients has no plan to show, if one has none."""
    db, week = shown.results.db, shown.week
    for patient in sorted(set(patients) - set(shown.rows(patients))):
        theirs = f"patient_id = {literal(patient)}"
        latest = scalar(db, f"SELECT max(revision) FROM plan_revisions WHERE week = DATE '{week}' AND {theirs}")
        if latest and shown.revision is not None and not 1 <= shown.revision <= latest:
            raise CdssError(
                f"Patient {patient} has no revision {shown.revision} in week {week}. Their last is {latest}."
            )
        if gone := column(db, f"SELECT revision FROM chosen WHERE week = DATE '{week}' AND {theirs}"):
            changes = "; ".join(what_changed(shown.results, week, patient, gone[0] - 1, gone[0]))
            raise CdssError(
                f"Revision {gone[0]} withdrew patient {patient} from week {week}{f' ({changes})' * bool(changes)}. "
                f"See what they had with --revision {gone[0] - 1}."
            )
        if latest:
            raise CdssError(f"Patient {patient} is not among those of the given --site or --clinician.")
        others = consecutive(column(db, f"SELECT week FROM patient_weeks WHERE {theirs}"))
        remedy = "Check the id, its case, RECOMMEND and --home, and that they were not erased."
        if others:
            remedy = f"They are in {listed(others)}; choose with --week."
        raise CdssError(f"Patient {patient} is not due in week {week}, or their plan still waits for its day. {remedy}")


def run_failed(week: date) -> str:
    return f"The latest run of the week of {long_day(week)} failed, so the plan may be out of date. See cdss status."


def notices(shown: Shown, patients: Sequence[str]) -> dict[str, list[str]]:
    revisions = shown.by_patient(
        f"""SELECT patient_id, revision, plan_id, made_at FROM plan_revisions
        SEMI JOIN (FROM shown WHERE latest_revision > 1 AND {among(patients)}) USING (week, patient_id) ORDER BY ALL"""
    )
    said: dict[str, list[str]] = {}
    for patient, row in shown.rows(patients).items():
        said[patient] = [_other_revision(shown, row, revisions[patient])] if revisions[patient] else []
        if row["week"] < shown.week and not row["ends_enrolment"]:
            next_day = long_day(row["plan_end"] + timedelta(days=1))
            said[patient].append(
                f"The plan that starts on {next_day} has not been made yet. This is the one before it."
            )
        if row["input_id"] is None:
            said[patient].append(NOT_KEPT)
    return said


def _other_revision(shown: Shown, row: Record, revisions: list[Record]) -> str:
    """An older revision is compared with the latest, and the latest with the one before."""
    own, latest = row["revision"], row["latest_revision"]
    other = revisions[latest - 1 if own < latest else own - 2]
    plan = "no plan" if not other["plan_id"] else "the same plan" if other["plan_id"] == row["plan_id"] else None
    plan = plan or ("a different plan" if row["plan_id"] else "a plan")
    which = f"Revision {other['revision']}, made on {long_day(other['made_at'].date())},"
    said = f"This is revision {own} of {latest}. {which} {'replaces it, and has' if own < latest else 'had'} {plan}."
    if row["issued_revision"] < own:
        said += f" This one was made after the plan had ended; revision {row['issued_revision']} stands as issued."
    changes = what_changed(shown.results, row["week"], row["patient_id"], *sorted((own, other["revision"])))
    return f"{said} {sentence('What changed: ' + '; '.join(changes))}" if changes else said


def proposed_last_week(shown: Shown, patients: Sequence[str]) -> dict[str, set[int]]:
    """The protocols of the week before's proposal that had a day which applied.

    It is the last revision made before this plan's day, or else the first, and never one made after this revision.
    """
    proposed: dict[str, set[int]] = defaultdict(set)
    if not (results := shown.preview.published if shown.preview else shown.results):
        return proposed
    plans = ", ".join(
        f"""({literal(patient)}, DATE '{row["week"] - ONE_WEEK}', DATE '{row["plan_start"]}',
        TIMESTAMP '{row["made_at"]}', {literal(settings_of(row).timezone)})"""
        for patient, row in shown.rows(patients).items()
    )
    scope = (
        f"week BETWEEN DATE '{shown.first_week - ONE_WEEK}' AND DATE '{shown.week - ONE_WEEK}' AND {among(patients)}"
    )
    rows = results.db.execute(
        f"""WITH offered AS (
            SELECT week, patient_id, next_start, max(revision) AS latest,
                   coalesce(max(revision) FILTER (
                       made_at <= until AND timezone(zone, timezone('UTC', made_at)) < next_start), 1) AS revision,
                   min(made_at) <= min(until) AS existed
            FROM plan_revisions JOIN (VALUES {plans}) plans(patient_id, week, next_start, until, zone)
                USING (week, patient_id)
            WHERE {scope} GROUP BY ALL
        ), proposals AS (
            SELECT patient_id, protocol_id, days, plan_start, next_start
            FROM weekly_recommendations JOIN patient_weeks USING (week, patient_id)
            JOIN offered USING (week, patient_id) WHERE {scope} AND existed AND revision = latest
            UNION ALL
            SELECT patient_id, protocol_id, days, plan_start, next_start
            FROM superseded_weekly_recommendations JOIN superseded_patient_weeks USING (week, patient_id, revision)
            JOIN offered USING (week, patient_id, revision) WHERE {scope} AND existed
        )
        SELECT patient_id, protocol_id FROM (SELECT *, unnest(days) AS weekday FROM proposals)
        WHERE {days_until("weekday", since="plan_start")} < next_start - plan_start"""
    )
    for patient, protocol in rows.fetchall():
        proposed[patient].add(protocol)
    return proposed
