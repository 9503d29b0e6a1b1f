"""Reading the whole input into the input tables, as one snapshot."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from cdss_pipeline.errors import CdssError
from cdss_pipeline.messages import listed
from cdss_pipeline.settings import Settings
from cdss_pipeline.sources.findings import Findings
from cdss_pipeline.sources.optional import note_optional_inputs
from cdss_pipeline.sources.origin import Origin, open_origin
from cdss_pipeline.sources.tables.assessments import load_assessments
from cdss_pipeline.sources.tables.catalogue import apply_whitelist, load_catalogue, read_whitelist
from cdss_pipeline.sources.tables.exclusions import load_exclusions
from cdss_pipeline.sources.tables.intake import Intake
from cdss_pipeline.sources.tables.orders import load_orders
from cdss_pipeline.sources.tables.patients import load_patients, stage_patients
from cdss_pipeline.sources.tables.scales import Subscale, read_subscales
from cdss_pipeline.sources.tables.sessions import load_sessions
from cdss_pipeline.sources.tables.trial_scores import trial_scores
from cdss_pipeline.warehouse.input_tables import INPUT_TABLES, PRESCRIPTIONS, SESSIONS
from cdss_pipeline.warehouse.sql import Db, connect, literal, scalar
from cdss_pipeline.weeks import today


@dataclass(frozen=True)
class Snapshot:
    findings: Findings
    fingerprint: str = ""
    first_enrolment: date | None = None
    newest_session: date | None = None


def ingest(
    db: Db,
    data: Path,
    settings: Settings,
    today: date,
    erased: Callable[[str], bool] | None = None,
    *,
    files_only: bool = False,
) -> Snapshot:
    """Create the input tables in the connection's default database, as if `erased` patients were not in the input."""
    intake = Intake(db, settings, today, erased)
    findings = intake.findings
    with findings.gathering("patients"):
        origin = open_origin(data, settings, files_only=files_only)
        signature = origin.folder.signature()
        newest = _load(intake, origin)
        content = "" if findings.messages("error") else origin.folder.fingerprint() + origin.database.fingerprint
        if content:
            note_optional_inputs(intake, data)
        if origin.folder.signature() != signature:
            raise CdssError(
                f"A file in {data} changed while it was being read. Run again when the export has finished."
            )
        if content:
            first = scalar(db, "SELECT min(start_date) FROM patients")
            return Snapshot(findings, hashlib.sha256(content.encode()).hexdigest(), first, newest)
    return Snapshot(findings)


def first_enrolment(data: Path, settings: Settings) -> date | None:
    """Reads the patients alone."""
    with connect() as db:
        _stage_patients(Intake(db, settings, today(settings.timezone)), open_origin(data, settings, patients_only=True))
        day: date | None = scalar(db, "SELECT min(start_date)::DATE FROM patient_rows")
        return day


def _stage_patients(intake: Intake, origin: Origin) -> bool:
    """Returns whether they came from `clinical_trials`, which holds their scores too."""
    intake.db.execute("CREATE TABLE listed_patients (patient_id VARCHAR)")
    trials = origin.has("clinical_trials")
    if trials and (origin.has("patients") or origin.has("clinical_scores")):
        raise CdssError("clinical_trials stands in place of patients and clinical_scores. Keep one form or the other.")
    raws = origin.read("clinical_trials" if trials else "patients")
    stage_patients(intake, raws, with_scores=trials, from_database=bool(origin.database.tables))
    return trials


def _load(intake: Intake, origin: Origin) -> date | None:
    db, findings = intake.db, intake.findings
    for name in ("TABLE patient_keys", "TEMP TABLE planned"):
        db.execute(f"CREATE {name} (patient_key INTEGER, patient_id VARCHAR)")
    for table in INPUT_TABLES:
        if table not in (SESSIONS, PRESCRIPTIONS):
            db.execute(f"CREATE TABLE {table.name} ({table.stored_definition})")
    with findings.gathering("exclusions"):
        if others := origin.folder.unread():
            findings.add("patients", "warning", f"Not read, as no input has that name: {listed(others)}.")
    if unread := origin.unread_files:
        findings.add("patients", "warning", f"The RGS database is read, and not the folder's {listed(unread)}.")
    findings.found += origin.database.findings
    subscales = _load_catalogue(intake, origin)

    trials, known_so_far = None, len(findings.found)
    with findings.gathering("patients"):
        trials = _stage_patients(intake, origin)
        load_patients(intake)
    # Without patients, the other files are still read for faults of their own.
    with findings.gathering("clinical_scores"):
        if subscales and trials:
            load_assessments(intake, trial_scores(intake, subscales), subscales)
        elif not origin.has("clinical_trials") and (scores := origin.read("clinical_scores")) and subscales:
            load_assessments(intake, scores, subscales)
    for name, load in (("exclusions", load_exclusions), ("orders", load_orders)):
        with findings.gathering(name):
            if raws := origin.read(name, required=False):
                load(intake, raws)
    newest = None
    with findings.gathering("sessions"):
        newest = load_sessions(intake, origin.read("sessions"), origin.read("prescriptions", required=False))
    if trials is None:  # With no patients to match, only errors mean anything.
        findings.found[known_so_far:] = [found for found in findings.found[known_so_far:] if found.severity == "error"]
    return newest


def _load_catalogue(intake: Intake, origin: Origin) -> list[Subscale]:
    db, findings, data = intake.db, intake.findings, origin.folder.path
    subscales: list[Subscale] = []
    with findings.gathering("subscales"):
        subscales = read_subscales(data, intake.settings, findings)
        rows = (f"({literal(s.name)}, {i}, {s.maximum!r}, {s.higher_is_worse})" for i, s in enumerate(subscales, 1))
        db.execute(f"INSERT INTO subscales VALUES {', '.join(rows)}")
    with findings.gathering("protocol_attributes"):
        catalogue = origin.read("protocol_attributes")
        if subscales:
            load_catalogue(intake, catalogue, subscales)
    with findings.gathering("protocols"):
        if (whitelist := read_whitelist(data)) and scalar(db, "SELECT count(*) FROM protocols"):
            intake.has_whitelist = True
            apply_whitelist(db, whitelist, findings)
    return subscales
