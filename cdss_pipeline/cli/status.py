"""`cdss status`."""

import json
import shlex
from argparse import Namespace
from dataclasses import asdict, dataclass, field
from datetime import date
from pathlib import Path

from cdss_pipeline.assets.doubted_patients import doubted_patients
from cdss_pipeline.cli.console import say, say_table
from cdss_pipeline.cli.survey import doubts_in, open_weeks
from cdss_pipeline.doubts.doubt import HOW_TO_ACCEPT, Doubt, told
from cdss_pipeline.engine.attempts import failed_outputs, failed_weeks
from cdss_pipeline.engine.run import scratch_run
from cdss_pipeline.engine.status import WeekStatus, assess, weeks_in_force
from cdss_pipeline.errors import CdssError
from cdss_pipeline.home import Home
from cdss_pipeline.messages import listed
from cdss_pipeline.outputs.staging.hazards import staged_hazards
from cdss_pipeline.settings import load_settings
from cdss_pipeline.warehouse.doubt_tables import stored_in
from cdss_pipeline.warehouse.results import Record, published_weeks
from cdss_pipeline.weeks import ONE_WEEK, consecutive

RECENT = 4 * ONE_WEEK  # An old week that cannot be computed must not sound the alarm for ever.


@dataclass
class Status:
    home: Path
    data: Path
    failures: dict[date, str]
    failed_outputs: dict[date, str] = field(default_factory=dict)
    weeks: list[WeekStatus] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)
    held_by_doubt: list[Record] = field(default_factory=list)
    staged_hazards: list[str] = field(default_factory=list)
    needs_a_person: list[str] = field(default_factory=list)


def main(options: Namespace) -> int:
    home = Home(options.home)
    status = Status(home.path, options.data or home.require_runs(), failed_weeks(home))
    try:
        _look(status, home)
    except CdssError as error:
        status.needs_a_person = [str(error)]
        if options.json:
            _say_json(status, home)
        elif known := _known_weeks(status, home):
            say_table(known)
            say("Whether these weeks are current cannot be told:")
        raise
    if options.json:
        _say_json(status, home)
    else:
        _say_text(status)
    return int(options.check and bool(status.needs_a_person))


def _look(status: Status, home: Home) -> None:
    settings = load_settings(status.data)
    in_force = weeks_in_force(settings)
    with scratch_run(status.data, settings, home) as run:
        run.read_inputs().findings.raise_errors()
        status.doubts = doubts_in(run, open_weeks(run))
        status.staged_hazards = staged_hazards(run)
        status.weeks = assess(run, home, status.failures)
    status.held_by_doubt = held = stored_in(home, doubted_patients, f"{in_force.sql} ORDER BY ALL")
    recent = in_force.last - RECENT
    status.failed_outputs = {week: why for week, why in sorted(failed_outputs(home).items()) if week > recent}
    status.needs_a_person = [
        *(
            f"week {each.week} is {each.state}"
            for each in status.weeks
            if each.state != "current" and (each.week in in_force or (each.state == "failed" and each.week > recent))
        ),
        *(f"the report or staging of week {week} failed" for week in status.failed_outputs),
        *["staged rows break an exclusion or an order"] * bool(status.staged_hazards),
        *["the input is doubted"] * bool(status.doubts),
        *[f"held by a doubt: {listed(dict.fromkeys(row['patient_id'] for row in held))}"] * bool(held),
    ]


def _known_weeks(status: Status, home: Home) -> list[tuple[date, str]]:
    published = dict.fromkeys((row["week"] for row in published_weeks(home)), "published")
    return sorted((published | dict.fromkeys(status.failures, "failed")).items())


def _say_text(status: Status) -> None:
    say(f"{status.home}, against {status.data}")
    say_table([(each.week, each.state, each.why) for each in status.weeks])
    _say_reasons("Why {} failed:", status.failures)
    _say_reasons("Why the report or staging of {} failed:", status.failed_outputs)
    say(*status.staged_hazards)
    if status.doubts:
        say("Doubted input:", *told(status.doubts), HOW_TO_ACCEPT)
    advice = dict.fromkeys(each.advice for each in status.weeks if each.advice)
    say(*advice)
    states = {each.state for each in status.weeks if not each.advice}
    run = f"cdss run {shlex.quote(str(status.data))} --home {shlex.quote(str(status.home))}"
    if {"outdated", "failed"} & states:
        first = "After that, to recompute the others" if advice else "Then, to recompute" if status.doubts else ""
        say(f"{first or 'To recompute them'}: {run} --outdated")
    if "missing" in states:
        say(f"To fill a gap: {run} --from DATE --to DATE")
    if status.needs_a_person:
        say(f"Needs a person: {'; '.join(status.needs_a_person)}.")


def _say_reasons(heading: str, reasons: dict[date, str]) -> None:
    for reason in dict.fromkeys(reasons.values()):
        weeks = consecutive(week for week in reasons if reasons[week] == reason)
        say(heading.format(listed(weeks)), *(f"  {line}" for line in reason.splitlines()))


def _say_json(status: Status, home: Home) -> None:
    weeks = [asdict(each) for each in status.weeks] or [
        {"week": week, "state": state} for week, state in _known_weeks(status, home)
    ]
    shown = ("kind", "input_table", "patient_id", "week", "refuses", "seen", "advice")
    content = {
        "home": status.home,
        "data": status.data,
        "ok": not status.needs_a_person,
        "needs_a_person": status.needs_a_person,
        "weeks": [each | {"failure": status.failures.get(each["week"])} for each in weeks],
        "doubts": [{name: getattr(doubt, name) for name in shown} for doubt in status.doubts],
        "held_by_doubt": status.held_by_doubt,
        "failed_outputs": [{"week": week, "failure": why} for week, why in status.failed_outputs.items()],
        "staged_hazards": status.staged_hazards,
    }
    say(json.dumps(content, indent=2, default=str))
