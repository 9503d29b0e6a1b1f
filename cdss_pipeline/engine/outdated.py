"""Whether a rerun would change published results. Only the suspected patients and weeks are computed to find out."""

import json
from collections.abc import Collection, Mapping
from datetime import date
from itertools import groupby

from cdss_pipeline.engine.graph import computed_assets, layout
from cdss_pipeline.engine.run import Run
from cdss_pipeline.engine.suspects import DOUBT, find_suspects
from cdss_pipeline.home import Home
from cdss_pipeline.warehouse.migration import stored_columns
from cdss_pipeline.warehouse.results import Record
from cdss_pipeline.warehouse.revisions import changed_results
from cdss_pipeline.warehouse.schema import Table
from cdss_pipeline.warehouse.sql import column, dates, scalar
from cdss_pipeline.weeks import Weeks

# Of a result of release 0.1.0, whose flags and counts followed other rules.
_OLD_RESULT = {"patient_weeks": {"plan_start", "branch", "plan_id"}, "scores": {"score", "usage"}}

Outdated = dict[date, tuple[int | None, list[str]]]


def find_outdated(run: Run, home: Home, published: Mapping[date, Record], in_force: Collection[date]) -> Outdated:
    """By week: how many patients' results would change, or None if a doubt refuses the week, and the causes."""
    find_suspects(run, home, published)
    # Sessions that no plan reads yet can still raise a doubt, or clear one.
    fingerprint = run.read_inputs().fingerprint
    weeks = {week for week in in_force if week in published and published[week]["input_fingerprint"] != fingerprint}
    weeks.update(column(run.db, "SELECT DISTINCT week FROM suspects"))
    if not weeks:
        return {}
    span = Weeks(min(weeks), max(weeks))
    refused = _compute_suspects(run, span) & weeks
    outdated: Outdated = {week: (None, []) for week in refused}
    for _, group in groupby(sorted(weeks - refused), lambda week: published[week]["code_versions"]):
        alike = list(group)
        outdated |= _differences(run, alike, _comparable(run, published[alike[0]]["code_versions"]))
    return outdated


def _compute_suspects(run: Run, span: Weeks) -> set[date]:
    """Returns the weeks that a doubt refuses."""
    assets = {asset.name: asset for asset in computed_assets()}
    doubts, doubted = assets["doubts"], assets["doubted_patients"]
    run.choose(span)
    if any(result.blocks for result in run.check(doubts)):
        return set(span)
    raised = run.rows(doubts)
    run.db.execute(
        f"""INSERT INTO suspects SELECT weeks.week, patient_id, '{DOUBT}'
        FROM doubts JOIN (SELECT unnest([{dates(span)}]) AS week) weeks ON coalesce(doubts.week = weeks.week, true)
        WHERE NOT accepted AND patient_id IS NOT NULL"""
    )
    everyone = scalar(run.db, "SELECT count(*) FROM suspects WHERE patient_id IS NULL")
    run.choose(span, only=None if everyone else "FROM suspects")
    run.provide(doubts, raised)
    refused = {result.week for result in run.check(doubted) if result.blocks and result.week}
    run.results[doubted] = []  # The other weeks can still be told.
    run.compute()
    return refused


def _comparable(run: Run, versions: str | None) -> list[Table]:
    """A table or a column that was added since a week was published does not outdate it."""
    stored = stored_columns(run.db, "published")
    names = {name: stored.get(name, ()) for name in json.loads(versions)} if versions else _OLD_RESULT
    return [
        Table(table.name, table.row, table.key, tuple(each for each in table.values if each.name in names[table.name]))
        for table in layout().results
        if names.get(table.name)
    ]


def _differences(run: Run, weeks: list[date], tables: list[Table]) -> Outdated:
    scope = f"week BETWEEN DATE '{weeks[0]}' AND DATE '{weeks[-1]}' AND week IN ({dates(weeks)})"
    rows = run.db.execute(
        f"""WITH changed AS MATERIALIZED ({changed_results(tables, "published", scope, run.only)})
        SELECT week, count(DISTINCT patient_id), list(DISTINCT cause ORDER BY cause) FROM (
            SELECT week, patient_id, cause FROM changed JOIN suspects USING (week, patient_id)
            UNION ALL
            SELECT week, changed.patient_id, cause
            FROM changed JOIN (FROM suspects WHERE patient_id IS NULL) USING (week)
        ) GROUP BY week"""
    ).fetchall()
    return {week: (patients, causes) for week, patients, causes in rows}
