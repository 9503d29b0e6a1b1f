"""The cohort page: a row for each patient, with those who need attention first."""

from collections import Counter
from collections.abc import Collection
from datetime import timedelta
from typing import NamedTuple

from cdss_pipeline.doubts.notices import notices
from cdss_pipeline.messages import counted
from cdss_pipeline.outputs.explanation.activity import Fortnight, fortnights
from cdss_pipeline.outputs.explanation.concerns import NEEDS_ATTENTION, Concern, concerns
from cdss_pipeline.outputs.explanation.shown import Shown
from cdss_pipeline.outputs.explanation.words import minutes, short_day
from cdss_pipeline.outputs.report.folder import page_name
from cdss_pipeline.outputs.report.templates import render
from cdss_pipeline.outputs.selection import assignments
from cdss_pipeline.warehouse.input_tables import PATIENTS
from cdss_pipeline.warehouse.kept import latest_input
from cdss_pipeline.warehouse.results import Record

GROUPS = {"attention": "Need attention", "planned": "With a plan", "held": "Held", "paused": "Paused"}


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


def cohort_page(shown: Shown, with_pages: Collection[str]) -> str:
    shown.results.db.execute(f"CREATE OR REPLACE TEMP TABLE assigned AS {assignments(shown.results, shown.weeks)}")
    plans, activity = _plans(shown), fortnights(shown)
    rows = [_row(shown, plan, activity, has_page=plan["patient_id"] in with_pages) for plan in plans]
    rows += _withdrawn(shown)
    # As the input spells them.
    sites = sorted({row.site for row in rows}) if shown.sites else []
    clinicians = sorted({row.clinician for row in rows}) if shown.clinicians else []
    rows += [
        row
        for row in _waiting(shown)
        if row.site in (sites or [row.site]) and row.clinician in (clinicians or [row.clinician])
    ]
    rows.sort(key=lambda row: -row.urgency)
    choices = {name: sorted({getattr(row, name) for row in rows}) for name in ("site", "clinician")}
    return render(
        "cohort.html",
        week=shown.week,
        previewed_on=shown.preview and shown.preview.day,
        rows=rows,
        groups=GROUPS,
        counts=Counter(group for row in rows for group in row.groups.split()),
        choices={name: values for name, values in choices.items() if any(values)},
        doubts=notices(shown.results, shown.week, sites=sites, clinicians=clinicians) if _doubts_apply(shown) else [],
        notices=_notices(shown, plans, {"Site": sites, "Clinician": clinicians}),
        followed=_followed(shown),
        has_every_page=len(with_pages) == len(plans),
    )


def _plans(shown: Shown) -> list[Record]:
    return shown.results.records(
        f"""WITH games AS (
            SELECT patient_id, count(*) AS games, sum(applying * seconds) / 60 AS minutes FROM (
                SELECT patient_id, plan.session_seconds AS seconds, CASE WHEN plan_end - plan_start = 6 THEN len(days)
                    ELSE len([day FOR day IN days IF (day + 8 - isodow(plan_start)) % 7 <= plan_end - plan_start])
                    END AS applying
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


def _row(shown: Shown, plan: Record, activity: dict[str, Fortnight], *, has_page: bool) -> Row:
    patient, branch, planned = plan["patient_id"], plan["branch"], plan["minutes"] is not None
    did = activity.get(patient, Fortnight()) if plan["input_id"] else None
    found = concerns(plan, did, so_far=bool(shown.preview))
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


def _notices(shown: Shown, plans: list[Record], filters: dict[str, Collection[str]]) -> list[str]:
    said = [f"{name}: only {', '.join(values)}." for name, values in filters.items() if values]
    if shown.revision is not None:
        said.append(f"Revision {shown.revision} of each plan. Patients who have no such revision are left out.")
    elif shown.as_issued:
        said.append("Each plan as it was issued: the last revision made by its end, or else the first.")
    if any(plan["revision"] < plan["latest_revision"] for plan in plans):
        said.append("Some of these plans have a later revision. Their pages say what changed.")
    if any(plan["input_id"] is None for plan in plans):
        said.append("Release 0.1.0 kept no input, so for its plans the sessions and adherence are unknown.")
    return [" ".join(said)] if said else []


def _doubts_apply(shown: Shown) -> bool:
    """The open doubts are about the latest input, of which a finished week's page must not tell."""
    latest = latest_input(shown.results.db, shown.results.home)
    return not shown.finished or (latest is not None and latest.input_id == shown.latest_input)


def _followed(shown: Shown) -> tuple[int, int] | None:
    """Later input changes concordance, so it is left off the pages of an earlier revision."""
    if shown.revision is not None or shown.as_issued:
        return None
    ((followed, patients),) = shown.results.db.execute(
        f"""SELECT count_if(followed), count(*) FROM concordance SEMI JOIN shown USING (patient_id)
        WHERE week = DATE '{shown.week - timedelta(days=7)}'"""
    ).fetchall()
    return (followed, patients) if patients else None
