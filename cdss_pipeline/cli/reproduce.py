"""`cdss reproduce`."""

from argparse import Namespace
from datetime import date

from cdss_pipeline.cli.console import say
from cdss_pipeline.engine.reproduction import Reproduction, reproduce
from cdss_pipeline.errors import CdssError
from cdss_pipeline.home import Home
from cdss_pipeline.messages import counted, listed
from cdss_pipeline.warehouse.integrity import verify
from cdss_pipeline.warehouse.results import Results, open_results
from cdss_pipeline.warehouse.sql import scalar


def main(options: Namespace) -> int:
    home = Home(options.home)
    verify(home)
    with open_results(home) as results:
        week = results.week(options.week)
        _choose(results, week, options)
        outcomes = list(reproduce(results, week))
    for outcome in outcomes:
        say(*_described(outcome))
    total = sum(len(outcome.revisions) for outcome in outcomes)
    equal = sum(len(outcome.revisions) - len(outcome.differing) for outcome in outcomes if outcome.input_id)
    say(f"Week {week}: {equal:,} of {counted(total, 'result')} reproduced.")
    return int(equal < total)


def _choose(results: Results, week: date, options: Namespace) -> None:
    patients = None if options.patient is None else [options.patient]
    results.choose([week], revision=options.revision, as_issued=options.as_issued, patients=patients)
    if scalar(results.db, "SELECT count(*) FROM chosen"):
        return
    results.choose([week], patients=patients)
    whose = f"Week {week}" if patients is None else f"In week {week}, patient {options.patient}"
    if latest := scalar(results.db, "SELECT max(revision) FROM chosen"):
        raise CdssError(f"{whose} has no revision {options.revision}. The latest is {latest}.")
    raise CdssError(f"{whose} has no result. Check the week and the patient's id.")


def _described(outcome: Reproduction) -> list[str]:
    def named(*, differing: bool) -> str:
        rows = [row for row in outcome.revisions if (row["patient_id"] in outcome.differing) == differing]
        return listed(f"{row['patient_id']} (revision {row['revision']})" for row in rows)

    if outcome.input_id is None:
        return [
            f"Older than kept input: {named(differing=False)}. Release 0.1.0 kept only a hash of its input, so what "
            "it made cannot be recomputed. `cdss explain` shows it."
        ]
    equal = named(differing=False)
    lines = [f"Equal, from kept input {outcome.input_id}: {equal}"] if equal else []
    if outcome.differing:
        tables = sorted({table for tables in outcome.differing.values() for table in tables})
        lines.append(f"Different, from kept input {outcome.input_id}: {named(differing=True)}, in {listed(tables)}.")
        if updated := outcome.updated_since:
            release = outcome.revisions[0]["software_version"]
            lines.append(f"  The code of {listed(updated)} has changed since. Try again with release {release}.")
    return lines
