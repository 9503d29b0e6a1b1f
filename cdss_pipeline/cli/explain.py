"""`cdss explain`."""

import json
import textwrap
from argparse import Namespace
from dataclasses import asdict

from cdss_pipeline.cli.console import say, say_table
from cdss_pipeline.home import Home
from cdss_pipeline.messages import counted
from cdss_pipeline.outputs.explanation.gather import explain_one
from cdss_pipeline.outputs.explanation.model import Explanation, Protocol
from cdss_pipeline.outputs.explanation.words import length, long_day, minutes, sentence
from cdss_pipeline.warehouse.results import open_results

WIDTH = 100


def main(options: Namespace) -> None:
    with open_results(Home(options.home)) as published:
        week = published.week(options.week)
        e = explain_one(published, week, options.patient, revision=options.revision, as_issued=options.as_issued)
    if options.json:
        print(json.dumps(asdict(e), indent=2, default=str))
        return
    say_plan(e)
    for change in ("came", "went", "stayed"):
        if protocols := e.changes(change):
            say("", change.title())
        _say_wrapped(*(f"{p.label}: {p.sentence} {p.scoring or ''}" for p in protocols), indent="  ")
    if resting := [protocol for protocol in e.protocols if protocol.resting and not protocol.change]:
        say("", "Resting")
        _say_wrapped(
            *(f"{p.label}: stopped on {long_day(p.stopped_on)}." for p in resting if p.stopped_on), indent="  "
        )


def say_plan(e: Explanation) -> None:
    _say_wrapped(f"Patient {e.patient_id}, {e.plan_start} to {e.plan_end}", *e.notices, e.summary)
    if e.last_week and e.plan_start > e.start_date:
        share = f"; adherence {e.last_week.adherence}" * bool(e.last_week.due)
        idle = not e.last_week.played + e.last_week.extra
        last = f" The last session was on {long_day(e.last_session)}." if idle and e.last_session else ""
        _say_wrapped(f"Last week: {e.last_week.told}{share}.{last}")
    _say_wrapped(*(sentence(f"{c.title}: {c.detail}") for c in e.concerns if c.title not in ("Held", "Paused")))
    _say_wrapped(*(f"To do: {step}" for step in e.to_do))
    if e.plan:
        _say_grid(e)
    _say_wrapped(*e.dose)
    if e.plan:
        say("This is a proposal for a clinician to review.")


def _say_grid(e: Explanation) -> None:
    def row(protocol: Protocol) -> list[str]:
        marks = (("x" if day in e.applying_days else "(x)") if day in protocol.days else "." for day in weekdays)
        new = (
            "new" + f", for {protocol.replaces}" * (protocol.replaces is not None) if protocol.change == "came" else ""
        )
        return [
            protocol.label,
            *(mark.center(3) for mark in marks),
            length(protocol.session_seconds or 0),
            f"{protocol.score:z.3f}",
            ", ".join(filter(None, [new, "kept by order" * protocol.pinned])),
        ]

    weekdays = [day.weekday() for day in e.dates]
    say("")
    say_table([["Game", *(f"{day:%a}" for day in e.dates), "Length", "Score", ""], *map(row, e.plan)])
    if len(e.applying_days) < 7:
        say("  (x) does not apply: the day is outside the plan's dates.")
    dose = f"{minutes(e.minutes)} minutes in {counted(e.sessions, 'session')}"
    if e.planned_minutes and e.minutes != e.planned_minutes:
        dose += f" on the days that apply ({minutes(e.planned_minutes)} in a full week)"
    say("")
    _say_wrapped(dose + (f", against {minutes(e.prior_minutes)} a week last prescribed." if e.prior_minutes else "."))


def _say_wrapped(*paragraphs: str, indent: str = "") -> None:
    say(*(textwrap.fill(each, WIDTH, initial_indent=indent, subsequent_indent=indent + "    ") for each in paragraphs))
