"""The formulas and rules written plainly with pandas and scipy, one patient and week at a time, for clean CSV files.

It shares no code with the engine. The property tests compare the two, and the benchmark times it as the baseline.
"""

import pandas as pd

from cdss_pipeline_tests.reference import doses, flags
from cdss_pipeline_tests.reference.earlier_weeks import earlier_weeks, protocols, stopped_when_last_prescribed
from cdss_pipeline_tests.reference.inputs import DAY, amended, read_attributes, read_patients, read_whitelist
from cdss_pipeline_tests.reference.metrics import deficits, delta_dm, history, recent_adherence, score_table, similarity
from cdss_pipeline_tests.reference.plan import choose_protocols, lay_out, ranked

__all__ = ["delta_dm", "recent_adherence", "reference_tables"]
TABLES = ("patient_weeks", "weekly_doses", "scores", "swap_decisions", "weekly_recommendations")


def reference_tables(folder, settings, weeks, today):
    """Each table's rows, as dictionaries. A held or paused patient's has only the columns that say so."""
    attributes, whitelist = read_attributes(folder), read_whitelist(folder)
    similar = similarity(attributes)
    tables = {name: [] for name in TABLES}
    for patient in read_patients(folder):
        for week in weeks:
            rules = amended(settings, week)
            listed = rules.allowed_protocols or whitelist or attributes.index
            allowed = [protocol for protocol in attributes.index if protocol in listed]
            if start := plan_start(patient, pd.Timestamp(week), pd.Timestamp(today), settings):
                for table, row in patient_week(patient, start, allowed, attributes, similar, rules):
                    tables[table].append({"week": week, "patient_id": patient.id} | row)
    return tables


def plan_start(patient, monday, today, settings):
    anchor = patient.enrolled.weekday() if settings.week_anchor == "enrolment" else 0
    start = max(patient.enrolled, monday + anchor * DAY)
    due = start < monday + 7 * DAY and start <= patient.leaves
    return start if due and (start <= today or start == patient.enrolled) else None


def patient_week(patient, start, allowed, attributes, similar, settings):
    """Yields each row with the name of its table."""
    dates, orders = [start + number * DAY for number in range(7)], patient.orders
    barred = {e.protocol for e in patient.exclusions if e.first <= dates[6] and e.last >= start}
    available = [protocol for protocol in allowed if protocol not in barred]
    weeks = earlier_weeks(patient, start, allowed)
    prior_week = weeks[0] if weeks else None
    resting = stopped_when_last_prescribed(weeks[: settings.rest_weeks])
    pinned = {p for order in orders if order.covers(dates) for p in order.keep if p in available}

    dose_week = doses.find_dose_week(weeks, orders, dates, allowed) if settings.dose == "prescribed" else None
    standard = doses.standard_dose(settings)
    prescribed = doses.prescribed_dose(dose_week) if dose_week else standard
    dose = doses.with_orders(doses.lowered(standard, prescribed), orders, dates)
    ordered_less = any(doses.orders_ask_for_less(each, orders, dates) for each in (standard, prescribed))

    deficit = deficits(patient.assessments, list(attributes), start, settings)
    paused = not dose.protocols and any(doses.is_off(orders, date) for date in dates)
    if not dose.protocols or not (pinned or set(available) - resting) or len(deficit) < min(2, len(list(attributes))):
        yield "patient_weeks", {"plan_start": start.date(), "branch": "paused" if paused else "held", "threshold": None}
        return
    first_day = dose_week and dose_week.dates[0].date()
    row = {"protocols": dose.protocols, "per_day": dose.per_day, "session_seconds": dose.seconds}
    yield "weekly_doses", row | {"dose_week": first_day, "pinned": sorted(pinned)}

    played = history(patient, start)
    scores = score_table(played, deficit, attributes, available, settings)
    for row in scores.reset_index(names="protocol_id").to_dict("records"):
        yield "scores", row

    branch, decisions, plan = choose_protocols(
        scores=scores,
        similar=similar,
        prior=prior_plan(prior_week, available, settings),
        stopped=prior_week.stopped if prior_week else set(),
        resting=resting,
        pinned=pinned,
        performed=set(played.protocol[~played.missed & (played.day >= start - 7 * DAY)]),
        n=dose.protocols,
        settings=settings,
    )
    for protocol in protocols(prior_week.overlapping) if prior_week else ():
        outcome, reason, substitute = decisions.get(protocol, ("unavailable", None, None))
        row = {"protocol_id": protocol, "outcome": outcome, "reason": reason, "substitute": substitute}
        yield "swap_decisions", row

    replaces = {substitute: protocol for protocol, (*_, substitute) in decisions.items()}
    planned = []
    for protocol, days in lay_out(plan, ranked(scores), dose.per_day).items():
        seconds = dose.length(replaces.get(protocol, protocol))
        planned += [(day, seconds) for day in days]
        row = {"protocol_id": protocol, "days": sorted(days), "replaces": replaces.get(protocol)}
        yield "weekly_recommendations", row | {"session_seconds": seconds}

    prior = flags.prescribed_load(prior_week, settings)
    raised = {
        "load_increase": flags.load_increase(planned, prior),
        "reduced_dose": flags.fewer_minutes(planned, prior, settings) and not ordered_less,
        "all_stopped": flags.all_stopped(prior_week, orders),
        "was_stopped": set(plan) & stopped_when_last_prescribed(weeks),
        "few_protocols": len(plan) < dose.protocols,
        "weak_fit": not deficit.any() or len(deficit) < len(list(attributes)) / 2,
        "no_prior_plan": branch == "bootstrap" and start > patient.enrolled,
    }
    row = {
        "plan_start": start.date(),
        "branch": branch,
        "threshold": scores.score.mean(),
        "flags": sorted(flag for flag in raised if raised[flag]),
        "prior_sessions": len(prior),
        "planned_sessions": len(planned),
        "prior_minutes": flags.total_seconds(prior) / 60,
        "planned_minutes": flags.total_seconds(planned) / 60,
    }
    yield "patient_weeks", row


def prior_plan(week, available, settings):
    """Each protocol's weekdays."""
    if not week:
        return {}
    giving_days = week.standing if settings.dose == "prescribed" else week.prescriptions
    return {
        protocol: {p.weekday for p in giving_days if p.protocol == protocol and p.weekday is not None}
        for protocol in protocols(week.prescriptions)
        if protocol in available
    }
