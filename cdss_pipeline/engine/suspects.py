"""Which published results may no longer be what a run would give, and why. Nothing is computed to find them."""

import json
from collections.abc import Mapping
from datetime import date

from cdss_pipeline import __version__
from cdss_pipeline.engine.graph import code_versions
from cdss_pipeline.engine.run import Run
from cdss_pipeline.home import Home
from cdss_pipeline.messages import listed
from cdss_pipeline.settings import Settings
from cdss_pipeline.warehouse.changes import changes
from cdss_pipeline.warehouse.results import Record
from cdss_pipeline.warehouse.sql import dates

WHITELIST = "the changed whitelist"
DOUBT = "a doubt raised or lifted"
_CAUSES = {
    "sessions": "late or corrected sessions",
    "prescriptions": "late or corrected prescriptions",
    "clinical_scores": "late or corrected scores",
    "whitelist": WHITELIST,
    "protocols": "the changed catalogue",
    "protocol_attributes": "the changed catalogue or mapping",
    "subscales": "the changed mapping or scales",
    "patients": "changed enrolment",
    "rejected_rows": "rows rejected or mended",
}


def changed_settings(run: Run, published: Record) -> dict[str, tuple[object, object]]:
    """For a row of `published_weeks`: each setting's value then and now."""
    return Settings.from_record(published["settings"]).differences(run.settings.for_week(published["week"]))


def find_suspects(run: Run, home: Home, published: Mapping[date, Record]) -> None:
    """Make the table `suspects(week, patient_id, cause)`, in which a NULL patient is everyone."""
    db = run.db
    db.execute("CREATE OR REPLACE TABLE suspects (week DATE, patient_id VARCHAR, cause VARCHAR)")
    if for_everyone := [(week, cause) for week, row in published.items() for cause in _causes_for_all(run, row)]:
        weeks, causes = map(list, zip(*for_everyone, strict=True))
        db.execute("INSERT INTO suspects SELECT unnest(?), NULL, unnest(?)", [weeks, causes])
    db.execute(
        f"""INSERT INTO suspects SELECT week, patient_id, '{DOUBT}' FROM published.doubted_patients
        WHERE week IN ({dates(published)})"""
    )
    if kept := {week: row["input_id"] for week, row in published.items() if row["input_id"]}:
        # A plan reads what was played and prescribed before its day, and the rest up to its seventh date.
        db.execute(
            f"""INSERT INTO suspects
            SELECT week, patient_id, coalesce(MAP {_CAUSES}[input_table], 'changed ' || input_table)
            FROM ({changes(db, home, set(kept.values()))}) JOIN published.published_weeks USING (input_id)
            LEFT JOIN (SELECT week, patient_id, plan_start FROM published.patient_weeks) USING (week, patient_id)
            WHERE week IN ({dates(kept)}) AND coalesce(first_day < coalesce(plan_start, week + 6) + CASE
                WHEN input_table IN ('sessions', 'prescriptions') THEN 0 ELSE 7 END, true)"""
        )


def _causes_for_all(run: Run, published: Record) -> list[str]:
    causes = []
    if settings := changed_settings(run, published):
        causes.append(f"changed settings ({listed(settings)})")
    if not published["input_id"] and published["input_fingerprint"] != run.read_inputs().fingerprint:
        causes.append("changed input")
    then, now = json.loads(published["code_versions"] or "{}"), json.loads(code_versions())
    if rewritten := [name for name, version in then.items() if now.get(name) != version]:
        causes.append(f"new code for {listed(rewritten)}")
    elif published["software_version"] != __version__:
        causes.append("this release")
    return causes
