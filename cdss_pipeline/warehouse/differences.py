"""What changed in the settings and the input between two revisions of a patient's week."""

import json
from collections import defaultdict
from datetime import date

from cdss_pipeline.messages import counted
from cdss_pipeline.settings import Settings
from cdss_pipeline.warehouse.kept import in_input, lasting_rows
from cdss_pipeline.warehouse.kept_tables import KEPT, Kept
from cdss_pipeline.warehouse.results import Record, Results
from cdss_pipeline.warehouse.sql import among, column, scalar

# For each table: what a reader calls a row, and the columns by which it is the same one.
_ROWS = {
    "patients": ("enrolment", "patient_id"),
    "sessions": ("session", "session_id"),
    "prescriptions": ("prescription", "prescription_id"),
    "clinical_scores": ("assessment", "evaluation_date"),
    "exclusions": ("exclusion", "protocol_id"),
    "orders": ("order", "from_date"),
    "rejected_rows": ("rejected row", '"column", value'),
    "subscales": ("subscale", "subscale"),
    "protocol_attributes": ("catalogue row", "protocol_id"),
}
Phrases = dict[str | None, list[str]]
"""By patient; those under None concern everyone."""


def what_changed(results: Results, week: date, patient: str, from_revision: int, to_revision: int) -> list[str]:
    """Phrases such as `2 sessions added`, from the earlier revision to the later. Rows too late to matter are left out.

    The answer is worked out for all the chosen patients at once.
    """
    if ("revisions", week, patient) not in results.remembered:
        _remember_revisions(results, week, patient)
    revisions, patients = results.remembered["revisions", week, patient]
    earlier, later = (revisions[number] for number in sorted((from_revision, to_revision)))
    phrases = _settings(earlier["settings"], later["settings"])
    inputs = (earlier["input_id"], later["input_id"])
    if None in inputs:
        if earlier["input_fingerprint"] != later["input_fingerprint"]:
            phrases.append("the input differed, and release 0.1.0 did not keep it")
    elif inputs[0] != inputs[1]:
        if (key := ("input", week, inputs, patients)) not in results.remembered:
            results.remembered[key] = _input(results, week, patients, *inputs)
        phrases += results.remembered[key][patient] + results.remembered[key][None]
    if earlier["software_version"] != later["software_version"]:
        phrases.append(f"release {later['software_version']} in place of {earlier['software_version']}")
    elif earlier["code_versions"] != later["code_versions"]:
        phrases.append("the program's rules were updated")
    return phrases


def _remember_revisions(results: Results, week: date, patient: str) -> None:
    db, patients = results.db, {patient}
    if scalar(db, "SELECT count(*) FROM duckdb_tables() WHERE temporary AND table_name = 'chosen'"):
        patients.update(column(db, f"SELECT patient_id FROM chosen WHERE week = '{week}' AND latest_revision > 1"))
    condition = among(sorted(patients))
    revisions: dict[str, dict[int, Record]] = {each: {} for each in patients}
    for row in results.records(f"FROM plan_revisions WHERE week = '{week}' AND {condition}"):
        revisions[row["patient_id"]][row["revision"]] = row
    results.remembered.update({("revisions", week, each): (rows, condition) for each, rows in revisions.items()})


def _settings(earlier: str, later: str) -> list[str]:
    if earlier == later:
        return []
    changed = Settings.from_record(earlier).differences(Settings.from_record(later))

    def shown(value: object) -> str:
        return "not set" if value is None else value if isinstance(value, str) else json.dumps(value)

    return [f"{name} from {shown(was)} to {shown(now)}" for name, (was, now) in changed.items()]


def _input(results: Results, week: date, patients: str, earlier: int, later: int) -> Phrases:
    phrases: Phrases = defaultdict(list)
    for name, (noun, identity) in _ROWS.items():
        kept = KEPT[name]
        rows = _differing(results, kept, earlier, later)
        if kept.has_patients:
            rows = f"""FROM (FROM ({rows}) WHERE {patients})
                LEFT JOIN ({_plan_starts(week, patients)}) USING (patient_id)
                WHERE coalesce({kept.day} < plan_start + {_days_ahead(name)}, true)"""
        counts = f"""SELECT whose, change, count(*) FROM (
            SELECT {"patient_id" if kept.has_patients else "NULL"} AS whose, {identity},
                   CASE WHEN bool_and(added) THEN 'added' WHEN bool_or(added) THEN 'changed'
                        ELSE 'removed' END AS change
            FROM ({rows}) GROUP BY ALL) GROUP BY ALL ORDER BY ALL"""
        for whose, change, count in results.db.execute(counts).fetchall():
            phrases[whose].append(f"the {noun} {change}" if name == "patients" else f"{counted(count, noun)} {change}")
    allowed = f"SELECT protocol_id FROM ({_differing(results, KEPT['protocols'], earlier, later)}) WHERE allowed"
    if column(results.db, f"{allowed} GROUP BY protocol_id HAVING count(*) = 1"):
        phrases[None].append("the allowed protocols changed")
    return phrases


def _differing(results: Results, kept: Kept, earlier: int, later: int) -> str:
    """A query for the rows that only one of two inputs has; `added` ones are the later's."""
    return f"""SELECT {kept.table.names}, bool_and(first_input > {earlier}) AS added
        FROM ({lasting_rows(results.db, results.home, kept)}) WHERE {in_input(earlier)} <> {in_input(later)}
        GROUP BY ALL HAVING count(*) = 1"""


def _plan_starts(week: date, patients: str) -> str:
    return f"""SELECT patient_id, max(plan_start) AS plan_start
        FROM (FROM patient_weeks UNION ALL BY NAME FROM superseded_patient_weeks)
        WHERE week = '{week}' AND {patients} GROUP BY ALL"""


def _days_ahead(table: str) -> int:
    """A plan reads the rows dated before this many days after its start."""
    return {"sessions": 0, "clinical_scores": 1, "rejected_rows": 1}.get(table, 7)
