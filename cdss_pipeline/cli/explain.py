"""`cdss explain`."""

import json
import textwrap
from argparse import Namespace
from dataclasses import asdict

from cdss_pipeline.cli.console import say, say_table
from cdss_pipeline.home import Home
from cdss_pipeline.outputs.explanation import Explanation, explain
from cdss_pipeline.warehouse.results import open_results
from cdss_pipeline.weeks import WEEKDAYS

WIDTH = 100


def main(options: Namespace) -> None:
    with open_results(Home(options.home)) as published:
        (explanation,) = explain(published, published.week(options.week), [options.patient])
    if options.json:
        print(json.dumps(asdict(explanation), indent=2, default=str))
        return
    say_plan(explanation)
    for change in ("came", "went", "stayed"):
        if protocols := explanation.changes(change):
            say("", change.title())
        for protocol in protocols:
            say(
                textwrap.fill(
                    f"{protocol.label}: {protocol.sentence}", WIDTH, initial_indent="  ", subsequent_indent="      "
                )
            )


def say_plan(explanation: Explanation) -> None:
    say(f"Patient {explanation.patient_id}, {explanation.plan_start} to {explanation.plan_end}", explanation.summary)
    for flag, meaning in explanation.flags.items():
        say(f"Flag {flag}: {meaning}.")
    if not explanation.plan:
        return
    marks = ["x" if day in explanation.applying_days else "(x)" for day in range(7)]
    rows = [
        [
            protocol.label,
            *((marks[day] if day in protocol.days else ".").center(3) for day in range(7)),
            f"{protocol.score:.3f}",
            ""
            if protocol.change == "stayed"
            else "new" + f", for {protocol.replaces}" * (protocol.replaces is not None),
        ]
        for protocol in explanation.plan
    ]
    say("")
    say_table([["Protocol", *(name[:3] for name in WEEKDAYS), "Score", ""], *rows])
    if len(explanation.applying_days) < 7:
        say("  (x) does not apply: the day is outside the plan's dates.")
    say("", f"Sessions last {explanation.session_seconds} s. This is a proposal for a clinician to review.")
