"""The rows of the cohort page."""

from collections.abc import Collection
from typing import NamedTuple

from cdss_pipeline.messages import counted
from cdss_pipeline.outputs.explanation.activity import Fortnight, fortnights
from cdss_pipeline.outputs.explanation.breaches import Breaches, breaches
from cdss_pipeline.outputs.explanation.concerns import NEEDS_ATTENTION, Concern, concerns
from cdss_pipeline.outputs.explanation.shown import Shown
from cdss_pipeline.outputs.explanation.words import minutes, short_day
from cdss_pipeline.outputs.report.folder import page_name
from cdss_pipeline.outputs.selection import assignments
from cdss_pipeline.warehouse.days import APPLYING_DAYS
from cdss_pipeline.warehouse.input_tables import PATIENTS
from cdss_pipeline.warehouse.results import Record


class Row(NamedTuple):
    patient: str
    page: str | None
    site: str
    clinician: str
    groups: str = ""
    urgency: int = 0
    concerns: Collection[Concern] = ()
    plan: str = ""
    plan_note: str = ""
    minutes: str = "–"
    minutes_note: str = ""
    played: str = "–"
    adherence: str = "–"


def cohort_rows(shown: Shown, with_pages: Collection[str]) -> list[Row]:
    """The most urgent first."""
    shown.results.db.execute(f"CREATE OR REPLACE TEMP TABLE assigned AS {assignments(shown.results, shown.weeks)}")
    plans, activity = _plans(shown), fortnights(shown)
    broken = breaches(shown, latest=shown.revision is None and not shown.as_issued)
    rows = [_row(shown, plan, activity, broken, has_page=plan["patient_id"] in with_pages) for plan in plans]
    rows += _withdrawn(shown)
    sites, clinicians = chosen_names(shown, rows)
    waiting = [row for row in _waiting(shown) if not sites or row.site in sites]
    rows += [row for row in waiting if not clinicians or row.clinician in clinicians]
    return sorted(rows, key=lambda row: -row.urgency)


def chosen_names(shown: Shown, rows: list[Row]) -> tuple[list[str], list[str]]:
    """The sites and the clinicians that were asked for, as the input spells them."""
    sites = sorted({row.site for row in rows}) if shown.sites else []
    return sites, sorted({row.clinician for row in rows}) if shown.clinicians else []


def _plans(shown: Shown) -> list[Record]:
    return shown.results.records(
        f"""WITH games AS (
            SELECT patient_id, count(*) AS games, sum(applying * seconds) / 60 AS minutes FROM (
                SELECT patient_id, plan.session_seconds AS seconds, len({APPLYING_DAYS}) AS applying
                FROM chosen_weekly_recommendations plan JOIN shown USING (week, patient_id))
            GROUP BY patient_id
        ), decisions AS (
            SELECT patient_id, count_if(outcome = 'kept')::INTEGER AS stayed,
                   count_if(outcome <> 'kept')::INTEGER AS went,
                   count_if(outcome <> 'kept' AND still_prescribed)::INTEGER AS running_on
            FROM ({shown.result("swap_decisions")}) GROUP BY patient_id
        )
        SELECT patient_id, week, plan_start, plan_end, branch, reason, flags, assessed_on, prior_minutes,
               planned_minutes, revision, latest_revision, input_id, ends_enrolment, site, clinician, minutes,
               games - coalesce(stayed, 0) AS came, coalesce(went, 0) AS went, running_on
        FROM shown LEFT JOIN games USING (patient_id) LEFT JOIN decisions USING (patient_id)
        LEFT JOIN assigned USING (week, patient_id) ORDER BY number"""
    )


def _row(
    shown: Shown, plan: Record, activity: dict[str, Fortnight], broken: dict[str, Breaches], *, has_page: bool
) -> Row:
    patient, branch, planned = plan["patient_id"], plan["branch"], plan["minutes"] is not None
    did = activity.get(patient, Fortnight()) if plan["input_id"] else None
    found = concerns(plan, did, broken[patient], so_far=bool(shown.preview))
    groups = ["planned" if planned else branch] + ["attention"] * bool(found and found[0].urgency >= NEEDS_ATTENTION)
    changes = ", ".join(f"{plan[key]} {word}" for key, word in (("came", "in"), ("went", "out")) if plan[key])
    notes = [f"{plan['running_on']} still prescribed"] * bool(plan["running_on"])
    if plan["week"] < shown.week:
        notes.append(f"in force until {short_day(plan['plan_end'])}")
    elif plan["plan_start"] > shown.week:
        notes.append(f"from {short_day(plan['plan_start'])}")
    if plan["latest_revision"] > 1:
        notes.append(f"revision {plan['revision']} of {plan['latest_revision']}")
    week = did.last_week if did else None
    return Row(
        patient,
        page_name(patient) if has_page else None,
        plan["site"] or "",
        plan["clinician"] or "",
        groups=" ".join(groups),
        urgency=sum(concern.urgency for concern in found),
        concerns=found,
        plan="No plan" if not planned else "New plan" if branch == "bootstrap" else changes or "Same games",
        plan_note="; ".join(notes),
        minutes=minutes(plan["minutes"]) if planned else "–",
        minutes_note=_against_last_week(plan) if planned else "",
        played="unknown" if not week else f"{week.played} of {week.due}" if week.due else "none due",
        adherence=(week.adherence or "–") if week else "unknown",
    )


def _against_last_week(plan: Record) -> str:
    if (days := (plan["plan_end"] - plan["plan_start"]).days + 1) < 7:
        return f"for {counted(days, 'day')}"
    prior = plan["prior_minutes"]
    return f"was {minutes(prior)}" if prior and minutes(prior) != minutes(plan["minutes"]) else ""


def _withdrawn(shown: Shown) -> list[Row]:
    rows = shown.results.db.execute(
        f"""SELECT patient_id, site, clinician, revision, latest_revision FROM (FROM chosen WHERE week = '{shown.week}')
        ANTI JOIN shown USING (patient_id) JOIN assigned USING (week, patient_id) ORDER BY ALL"""
    )
    return [
        Row(
            patient,
            None,
            site or "",
            clinician or "",
            plan="Withdrawn",
            plan_note=f"by revision {revision} of {latest}",
        )
        for patient, site, clinician, revision, latest in rows.fetchall()
    ]


def _waiting(shown: Shown) -> list[Row]:
    """Those whose day has not come, and whose plan before it was never published."""
    if not shown.by_enrolment or shown.revision is not None:
        return []
    week = f"DATE '{shown.week}'"
    rows = shown.results.db.execute(
        f"""SELECT patient_id, site, clinician, {week} + (isodow(start_date) - 1)::INTEGER AS day
        FROM ({shown.kept(PATIENTS, latest=True)}) ANTI JOIN assigned USING (patient_id)
        WHERE start_date < {week} AND coalesce(end_date >= day, true) ORDER BY ALL"""
    )
    return [
        Row(patient, None, site or "", clinician or "", plan="Not made yet", plan_note=f"due {short_day(day)}")
        for patient, site, clinician, day in rows.fetchall()
    ]
