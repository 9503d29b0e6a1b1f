"""What a run says when it has published."""

from cdss_pipeline.cli.console import say
from cdss_pipeline.home import Home
from cdss_pipeline.messages import counted, listed
from cdss_pipeline.planning.outcomes import FLAGS
from cdss_pipeline.sources.ingest import Snapshot
from cdss_pipeline.warehouse.results import Results, open_results
from cdss_pipeline.warehouse.sql import literal
from cdss_pipeline.weeks import Weeks

_REASONS_SHOWN = 12


def say_summary(home: Home, weeks: Weeks, snapshot: Snapshot, checks_passed: int, run_id: str) -> None:
    say(
        *(f"Warning: {message}" for message in snapshot.findings.messages("warning")),
        *snapshot.findings.messages("note"),
    )
    with open_results(home) as published:
        (total,) = published.records(
            f"""SELECT count(plan_id) AS plans, count(DISTINCT patient_id) FILTER (plan_id IS NOT NULL) AS patients,
                   count(*) AS due, (SELECT count(replaces) FROM weekly_recommendations WHERE {weeks.sql}) AS swaps,
                   (SELECT min(next_due) FROM published_weeks WHERE {weeks.sql}) AS next_due
            FROM patient_weeks WHERE {weeks.sql}"""
        )
        plans = f" ({counted(total['plans'], 'plan')})" if len(weeks) > 1 else ""
        say(
            "",
            f"Published {weeks}: {counted(total['patients'], 'patient')} planned{plans}, "
            f"{counted(total['swaps'], 'swap')}.",
        )
        if total["next_due"]:
            say(f"Plans that start on {total['next_due']} or later wait for their day.")
        elif not total["due"]:
            say("Nobody was due. `--week DATE` or `--all` chooses other weeks.")
        _say_revised(published, weeks, run_id)
        _say_attention(published, weeks)
        reported = published.latest_of(list(weeks))
    say(f"Newest session: {snapshot.newest_session or 'none'}")
    say(f"Checks passed: {checks_passed:,}", f"Results: {home.published}")
    say(f"Report: {home.reports / str(reported) / 'index.html'}")


def _say_revised(published: Results, weeks: Weeks, run_id: str) -> None:
    for row in published.records(
        f"""SELECT CASE WHEN plan_id IS NOT DISTINCT FROM earlier THEN 'Same plan, other scores'
                    WHEN plan_id IS NULL THEN 'Plan withdrawn' ELSE 'Plan changed, review again' END AS change,
               list(DISTINCT patient_id ORDER BY patient_id) AS patients
        FROM (SELECT *, lag(plan_id) OVER (PARTITION BY week, patient_id ORDER BY revision) AS earlier
              FROM plan_revisions SEMI JOIN (FROM plan_revisions WHERE {weeks.sql} AND revision > 1)
                  USING (week, patient_id))
        WHERE run_id = {literal(run_id)} AND revision > 1 GROUP BY change ORDER BY change"""
    ):
        say(f"{row['change']}: {listed(row['patients'])}")


def _say_attention(published: Results, weeks: Weeks) -> None:
    def grouped(cause: str) -> list[tuple[str, str]]:
        rows = published.records(
            f"""SELECT cause, list(DISTINCT patient_id ORDER BY patient_id) AS patients, min(week) AS first,
                max(week) AS last
            FROM (SELECT week, patient_id, {cause} AS cause FROM patient_weeks WHERE {weeks.sql})
            WHERE cause IS NOT NULL GROUP BY cause ORDER BY last DESC, len(patients) DESC, cause"""
        )
        when = [f" (in {Weeks(row['first'], row['last'])})" if len(weeks) > 1 else "" for row in rows]
        return [(row["cause"], listed(row["patients"]) + span) for row, span in zip(rows, when, strict=True)]

    held = grouped("reason")
    for reason, who in held[:_REASONS_SHOWN]:
        say(f"Held: {who}: {reason}")
    if len(held) > _REASONS_SHOWN:
        say(f"Held: others, for {counted(len(held) - _REASONS_SHOWN, 'more reason')}; see the report.")
    for flag, who in grouped("unnest(flags)"):
        say(f"Flagged {flag}: {who}: {FLAGS[flag]}")
