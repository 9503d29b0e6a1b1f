"""What a run says when it has published: first what needs a person, then what was done."""

from collections.abc import Iterator

from cdss_pipeline.assets.doubts import standing_doubts
from cdss_pipeline.cli.console import say
from cdss_pipeline.doubts.doubt import HOW_TO_ACCEPT, told
from cdss_pipeline.engine.run import Run
from cdss_pipeline.home import Home
from cdss_pipeline.messages import counted, listed
from cdss_pipeline.planning.outcomes import FLAGS
from cdss_pipeline.sources.rejections import DESCRIBED
from cdss_pipeline.warehouse.results import Record, Results, open_results
from cdss_pipeline.warehouse.sql import literal
from cdss_pipeline.weeks import Weeks

_MOST_REASONS = 12
_WHO_AND_WHEN = """list(DISTINCT patient_id ORDER BY patient_id) AS patients, min(week) AS first, max(week) AS last,
    count(*) AS times"""


def say_summary(run: Run, home: Home, weeks: Weeks, checks_passed: int) -> None:
    snapshot, raised = run.read_inputs(), standing_doubts(run)
    with open_results(home) as published:
        action = [
            *(["Doubted input:", *told(raised), HOW_TO_ACCEPT] if raised else []),
            *_held(published, weeks),
            *_rejected(published),
            *_revised(published, weeks, run.run_id),
            # Those that list rows are about rejections, which are named above.
            *(f"Warning: {f.message}" for f in snapshot.findings.found if f.severity == "warning" and not f.rows),
            *(f"Flagged {flag}: {who}: {FLAGS[flag]}" for flag, who in _grouped(published, weeks, "unnest(flags)")),
        ]
        say(*action, *[""] * bool(action), *_totals(published, weeks))
        say(*(f"Paused: {who}: {why}" for why, who in _grouped(published, weeks, "reason", "branch = 'paused'")))
        reported = published.latest_of(list(weeks))
    say(*snapshot.findings.messages("note"), f"Newest session: {snapshot.newest_session or 'none'}")
    say(f"Checks passed: {checks_passed:,}", f"Results: {home.published}")
    if (report := home.reports / str(reported) / "index.html").exists():
        say(f"Report: {report}")


def _totals(published: Results, weeks: Weeks) -> Iterator[str]:
    (total,) = published.records(
        f"""SELECT count(plan_id) AS plans, count(DISTINCT patient_id) FILTER (plan_id IS NOT NULL) AS patients,
               count(*) AS due, (SELECT count(replaces) FROM weekly_recommendations WHERE {weeks.sql}) AS swaps,
               (SELECT min(next_due) FROM published_weeks WHERE {weeks.sql}) AS next_due
        FROM patient_weeks WHERE {weeks.sql}"""
    )
    plans = f" ({counted(total['plans'], 'plan')})" if len(weeks) > 1 else ""
    patients, swaps = counted(total["patients"], "patient"), counted(total["swaps"], "swap")
    yield f"Published {weeks}: {patients} planned{plans}, {swaps}."
    if total["next_due"]:
        yield f"Plans that start on {total['next_due']} or later wait for their day."
    elif not total["due"]:
        yield "Nobody was due. `--week DATE` or `--all` chooses other weeks."


def _held(published: Results, weeks: Weeks) -> Iterator[str]:
    held = _grouped(published, weeks, "reason", "branch = 'held'")
    if len(held) > _MOST_REASONS:  # Without each patient's particulars, only a few reasons are left.
        held = _grouped(published, weeks, "split_part(reason, ': ', 1)", "branch = 'held'")
    return (f"Held: {who}: {reason}" for reason, who in held)


def _rejected(published: Results) -> Iterator[str]:
    for row in published.records(
        f"""SELECT "column", count(DISTINCT (file, row)) AS rows, arg_min({DESCRIBED}, (file, row)) AS first
        FROM rejected_rows GROUP BY input_table, "column" ORDER BY rows DESC, first"""
    ):
        such_as = f"{row['rows']:,} rows for their {row['column']}, such as " if row["rows"] > 1 else ""
        yield f"Rejected: {such_as}{row['first']}"


def _revised(published: Results, weeks: Weeks, run_id: str) -> Iterator[str]:
    for row in published.records(
        f"""SELECT CASE WHEN plan_id IS NULL AND earlier IS NULL THEN 'Still no plan, other details'
                    WHEN plan_id = earlier THEN 'Same plan, other scores'
                    WHEN plan_id IS NULL THEN 'Plan withdrawn'
                    WHEN earlier IS NULL THEN 'Plan added, review it'
                    ELSE 'Plan changed, review again' END AS change,
               {_WHO_AND_WHEN}
        FROM (SELECT *, lag(plan_id) OVER (PARTITION BY week, patient_id ORDER BY revision) AS earlier
              FROM plan_revisions SEMI JOIN (FROM plan_revisions WHERE {weeks.sql} AND revision > 1)
                  USING (week, patient_id))
        WHERE run_id = {literal(run_id)} AND revision > 1 GROUP BY change ORDER BY change"""
    ):
        yield f"{row['change']}: {_who_and_when(row, weeks)}"


def _grouped(published: Results, weeks: Weeks, cause: str, condition: str = "true") -> list[tuple[str, str]]:
    """Each value of `cause` in `patient_weeks`, with whom it is about and when."""
    rows = published.records(
        f"""SELECT cause, {_WHO_AND_WHEN}
        FROM (SELECT week, patient_id, {cause} AS cause FROM patient_weeks WHERE {weeks.sql} AND {condition})
        GROUP BY cause ORDER BY last DESC, len(patients) DESC, cause"""
    )
    return [(row["cause"], _who_and_when(row, weeks)) for row in rows]


def _who_and_when(row: Record, weeks: Weeks) -> str:
    span = Weeks(row["first"], row["last"])
    throughout = row["times"] == len(span) * len(row["patients"])
    return listed(row["patients"]) + f" ({'in' if throughout else 'at times in'} {span})" * (len(weeks) > 1)
