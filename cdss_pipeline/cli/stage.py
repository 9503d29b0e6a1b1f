"""`cdss stage`."""

import json
from argparse import Namespace
from contextlib import nullcontext
from typing import Any

from cdss_pipeline.cli.console import say, say_aside
from cdss_pipeline.errors import CdssError
from cdss_pipeline.home import Home
from cdss_pipeline.messages import counted, listed
from cdss_pipeline.outputs.current import present_input
from cdss_pipeline.outputs.staging.decision import Action
from cdss_pipeline.outputs.staging.outcome import Outcome
from cdss_pipeline.outputs.staging.week import stage_week
from cdss_pipeline.outputs.staging.wording import sessions
from cdss_pipeline.settings import load_settings
from cdss_pipeline.warehouse.results import open_results
from cdss_pipeline.weeks import monday_of, today

_GROUPS = {
    Action.replaced: "Replacing pending rows",
    Action.withdrawn: "Withdrawing pending rows, as there is no plan to stage",
    Action.unchanged: "Already staged",
    Action.no_plan: "No plan (`cdss explain` says why)",
    Action.ended: "The plan has ended",
}


def main(options: Namespace) -> None:
    if options.replace and not options.patient:
        raise CdssError("--replace sets aside what a clinician did, so it needs --patient ID for each patient.")
    home = Home(options.home)
    last_data = home.require_runs()
    data = options.data or last_data
    with nullcontext() if options.dry_run else home.turn(say_aside):
        week = monday_of(options.week or today(load_settings(data).timezone))
        with open_results(home) as published:
            published.week(week)
        with present_input(data, home, week) as run:
            outcome = stage_week(
                run, home, week, patients=options.patient, override=options.replace, dry_run=options.dry_run
            )
    if options.json:
        print(json.dumps(_as_json(outcome, dry_run=options.dry_run), indent=2))
    else:
        _tell(outcome, dry_run=options.dry_run)
    if outcome.problems:
        raise CdssError("\n".join(outcome.problems))


def _tell(outcome: Outcome, *, dry_run: bool) -> None:
    staged = [entry for entry in outcome.entries if entry.decision.writes]
    rows = counted(sum(len(entry.case.plan) for entry in staged), "row")
    verb = "Dry run: would stage" if dry_run else "Staged"
    say(f"{verb} {rows} for {counted(len(staged), 'patient')} in week {outcome.week}.")
    if dry_run:
        say(*(f"  {each.patient}, plan {each.case.plan_id}: {', '.join(sessions(each.case.plan))}" for each in staged))
    say(*(f"{title}: {listed(group)}" for action, title in _GROUPS.items() if (group := outcome.patients(action))))
    if not dry_run and any(entry.decision.overridden and entry.decision.removes for entry in outcome.entries):
        say("A copy of the rows that were removed is in the home's table staged_rows.")
    say(*outcome.notes)


def _as_json(outcome: Outcome, *, dry_run: bool) -> dict[str, Any]:
    patients = [
        {
            "patient_id": entry.patient,
            "status": entry.decision.action,
            "reason": entry.decision.obstacle,
            "plan_id": entry.case.plan_id,
            "revision": entry.case.revision,
            "rows_written": len(entry.case.plan) if entry.decision.writes else 0,
            "rows_removed": len(entry.decision.removes),
            "note": entry.note,
        }
        for entry in outcome.entries
    ]
    summary = {"week": str(outcome.week), "dry_run": dry_run, "counts": outcome.counts}
    return summary | {"patients": patients, "problems": outcome.problems}
