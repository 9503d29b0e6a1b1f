"""Runs the tables in examples/, where each example is one patient and the plan for this week.

There are eight games. Game 1 scores best and game 8 worst, and 5 to 8 are below the mean. The nearer two numbers, the
more similar the games. Game 99 is a diagnostic that is not in the catalogue. The standard is three games, two a day
from Monday to Wednesday, for 300 seconds: 30 minutes. `min_one_swap` is off.

What happened:
    enrolled     by default, eight weeks ago
    usual        the weeks, counted back, in which the usual plan was prescribed: 1 Mon Tue, 2 Mon Wed, 3 Tue Wed
    prescribed   other prescriptions: last week, from Monday to Monday, and played, unless they say otherwise
    orders, exclusions, settings, assessed
What is expected: any of the names in `proposed`.

A day is this week's ("Wed"), another's ("last Wed", "next Mon", "Wed 2 weeks ago"), and may have a time.
"""

import re
from datetime import datetime, time, timedelta
from functools import cache
from pathlib import Path

import pytest
import yaml

from cdss_pipeline_tests.clinic import Clinic, week
from cdss_pipeline_tests.strategies import WEEKDAYS

THIS_WEEK = week(8)
USUAL = {1: "Mon Tue", 2: "Mon Wed", 3: "Tue Wed"}
EXAMPLES = {
    f"{path.stem}: {title}": example
    for path in sorted(Path(__file__).with_name("examples").glob("*.yaml"))
    for title, example in yaml.safe_load(path.read_text()).items()
}
PATIENTS = {title: str(number) for number, title in enumerate(EXAMPLES, 1)}


def moment(words):
    which, name, clock, back = re.fullmatch(r"(last |next )?(\w+)(?: ([\d:]{8}))?(?: (\d) weeks ago)?", words).groups()
    weeks = {"last ": -1, "next ": 1}.get(which, -int(back or 0))
    date = THIS_WEEK + timedelta(weeks=weeks, days=WEEKDAYS.index(name))
    return datetime.combine(date, time.fromisoformat(clock)) if clock else date


def prescribe(clinic, patient, game, days, *, seconds=None, weeks_ago=1, starts=None, ends=None, played=True):
    starts, ends = starts and moment(starts), "2100-01-01" if ends == "never" else ends and moment(ends)
    for name in days.split() or [None]:
        on = moment(f"{name or 'Mon'} {weeks_ago} weeks ago")
        adherence = 1 if played and name and str(starts or on) <= str(on) < str(ends or THIS_WEEK) else None
        row = clinic.prescribe(patient, game, on, adherence=adherence, starts=starts, ends=ends, seconds=seconds)
        if not name:
            row["WEEKDAY_INDEX"] = None


def enrol(clinic, patient, example):
    start = moment(example.get("enrolled", "Mon 8 weeks ago"))
    clinic.enrol(patient, start, scores=example.get("assessed", True) and (18, 0, 0))
    for weeks_ago in example.get("usual", []):
        for game, days in USUAL.items():
            prescribe(clinic, patient, game, days, weeks_ago=weeks_ago)
    for prescription in example.get("prescribed", []):
        prescribe(clinic, patient, **prescription)
    for table in ("orders", "exclusions"):
        for row in example.get(table, []):
            span = [row.get(name) and moment(row[name]) for name in ("from", "until")]
            said = {name: value for name, value in row.items() if name not in ("from", "until")}
            clinic.add(table, patient, from_date=span[0], until_date=span[1], **said)


def settings_of(example):
    return yaml.safe_dump(example.get("settings", {}))


def cohort(folder, settings):
    """All the examples that have these settings."""
    clinic = Clinic(folder)
    clinic.settings |= {"weights": [0, 0, 1], "min_one_swap": False} | yaml.safe_load(settings)
    clinic.rows["protocol_attributes"].clear()
    for game in range(1, 9):
        clinic.add("protocol_attributes", game, f"Game {game}", game / 10, game / 10, 1, 0)
    for title, example in EXAMPLES.items():
        if settings_of(example) == settings:
            enrol(clinic, PATIENTS[title], example)
    return clinic.write()


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    return cache(lambda settings: tables(cohort(tmp_path_factory.mktemp("examples"), settings).publish(THIS_WEEK)))


def tables(clinic):
    names = ("patient_weeks", "weekly_recommendations", "swap_decisions")
    return {name: [row for (row,) in clinic.query(f"SELECT entry FROM {name} entry")] for name in names}


def proposed(tables, patient):
    own = {name: [row for row in rows if row["patient_id"] == patient] for name, rows in tables.items()}
    (summary,), plan = own["patient_weeks"], {row["protocol_id"]: row for row in own["weekly_recommendations"]}
    return {
        "branch": summary["branch"],
        "plan": {game: " ".join(WEEKDAYS[number] for number in row["days"]) for game, row in plan.items()},
        "games": sorted(plan),
        "per_day": [sum(number in row["days"] for row in plan.values()) for number in range(7)],
        "seconds": {game: row["session_seconds"] for game, row in plan.items()},
        "outcomes": {row["protocol_id"]: row["outcome"] for row in own["swap_decisions"]},
        "flags": sorted(summary["flags"]),
        "minutes": {"prior": summary["prior_minutes"], "planned": summary["planned_minutes"]},
        "sessions": {"prior": summary["prior_sessions"], "planned": summary["planned_sessions"]},
    }


@pytest.mark.parametrize("title", EXAMPLES)
def test_example(published, title):
    given = {"enrolled", "usual", "prescribed", "orders", "exclusions", "settings", "assessed"}
    expected = {name: value for name, value in EXAMPLES[title].items() if name not in given}
    found = proposed(published(settings_of(EXAMPLES[title])), PATIENTS[title])
    assert expected and {name: found[name] for name in expected} == expected
