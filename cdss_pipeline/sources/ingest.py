"""Reading the whole input into the input tables, as one snapshot."""

import hashlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from cdss_pipeline.errors import CdssError
from cdss_pipeline.messages import listed
from cdss_pipeline.settings import Settings
from cdss_pipeline.sources.findings import Findings
from cdss_pipeline.sources.loader import Loader
from cdss_pipeline.sources.origin import Origin, open_origin
from cdss_pipeline.sources.tables.assessments import load_assessments
from cdss_pipeline.sources.tables.catalogue import apply_whitelist, load_catalogue, read_whitelist
from cdss_pipeline.sources.tables.exclusions import load_exclusions
from cdss_pipeline.sources.tables.orders import load_orders
from cdss_pipeline.sources.tables.patients import load_patients, stage_patients
from cdss_pipeline.sources.tables.scales import Subscale, read_subscales
from cdss_pipeline.sources.tables.sessions import load_sessions
from cdss_pipeline.sources.tables.trial_scores import trial_scores
from cdss_pipeline.warehouse.input_tables import INPUT_TABLES, PRESCRIPTIONS, SESSIONS
from cdss_pipeline.warehouse.sql import Db, connect, literal, scalar


@dataclass(frozen=True)
class Snapshot:
    findings: Findings
    fingerprint: str = ""
    first_enrolment: date | None = None
    newest_session: date | None = None


def ingest(
    db: Db, data: Path, settings: Settings, today: date, erased: Callable[[str], bool] | None = None
) -> Snapshot:
    """Create the input tables in the connection's default database, as if `erased` patients were not in the input."""
    findings = Findings()
    with findings.gathering("patients"), ThreadPoolExecutor(1) as background:
        origin = open_origin(data, settings)
        signature = origin.folder.signature()
        files_fingerprint = background.submit(origin.folder.fingerprint)
        newest = _load(Loader(db, settings, erased), origin, findings, today)
        if origin.folder.signature() != signature:
            raise CdssError(
                f"A file in {data} changed while it was being read. Run again when the export has finished."
            )
        if not findings.messages("error"):
            db.execute("CREATE TABLE newest_session AS SELECT ?::DATE AS day", [newest])
            fingerprint = hashlib.sha256(
                (files_fingerprint.result() + origin.database_fingerprint).encode()
            ).hexdigest()
            return Snapshot(findings, fingerprint, scalar(db, "SELECT min(start_date) FROM patients"), newest)
    return Snapshot(findings)


def first_enrolment(data: Path, settings: Settings) -> date | None:
    """Reads the patients alone."""
    with connect() as db:
        _stage_patients(Loader(db, settings), open_origin(data, settings, patients_only=True), Findings())
        day: date | None = scalar(db, "SELECT min(start_date)::DATE FROM patient_rows")
        return day


def _stage_patients(loader: Loader, origin: Origin, findings: Findings) -> bool:
    """Returns whether they came from `clinical_trials`, which holds their scores too."""
    trials = origin.has("clinical_trials")
    if trials and (origin.has("patients") or origin.has("clinical_scores")):
        raise CdssError("clinical_trials stands in place of patients and clinical_scores. Keep one form or the other.")
    stage_patients(loader, origin.read("clinical_trials" if trials else "patients"), findings, with_scores=trials)
    return trials


def _load(loader: Loader, origin: Origin, findings: Findings, today: date) -> date | None:
    db, data = loader.db, origin.folder.path
    db.execute("CREATE TABLE IF NOT EXISTS patient_keys (patient_key INTEGER, patient_id VARCHAR)")
    for table in INPUT_TABLES:
        if table not in (SESSIONS, PRESCRIPTIONS):
            db.execute(f"CREATE TABLE {table.name} ({table.stored_definition})")
    with findings.gathering("exclusions"):
        if others := origin.folder.unread():
            findings.add("patients", "warning", f"Not read, as no input has that name: {listed(others)}.")
    if unread := origin.unread_files:
        findings.add("patients", "warning", f"The RGS database is read, and not the folder's {listed(unread)}.")

    subscales: list[Subscale] = []
    with findings.gathering("subscales"):
        subscales = read_subscales(data, loader.settings, findings)
        rows = (f"({literal(s.name)}, {i}, {s.maximum!r}, {s.higher_is_worse})" for i, s in enumerate(subscales, 1))
        db.execute(f"INSERT INTO subscales VALUES {', '.join(rows)}")
    with findings.gathering("protocol_attributes"):
        catalogue = origin.read("protocol_attributes")
        if subscales:
            load_catalogue(loader, catalogue, subscales)
    with findings.gathering("protocols"):
        if (whitelist := read_whitelist(data)) and scalar(db, "SELECT count(*) FROM protocols"):
            apply_whitelist(db, whitelist, findings)

    trials, known_so_far = None, len(findings.found)
    with findings.gathering("patients"):
        trials = _stage_patients(loader, origin, findings)
        load_patients(db, findings)
    # Without patients, the other files are still read for faults of their own.
    db.execute("CREATE TEMP TABLE IF NOT EXISTS planned (patient_key INTEGER, patient_id VARCHAR)")
    db.execute("CREATE TEMP TABLE IF NOT EXISTS listed_patients (patient_id VARCHAR)")
    with findings.gathering("clinical_scores"):
        if subscales and trials:
            load_assessments(loader, trial_scores(db, subscales, findings), subscales, findings)
        elif not origin.has("clinical_trials") and (scores := origin.read("clinical_scores")) and subscales:
            load_assessments(loader, scores, subscales, findings)
    with findings.gathering("exclusions"):
        if exclusions := origin.read("exclusions", required=False):
            load_exclusions(loader, exclusions, findings)
    with findings.gathering("orders"):
        if orders := origin.read("orders", required=False):
            load_orders(loader, orders, findings)
    newest = None
    with findings.gathering("sessions"):
        prescriptions = origin.read("prescriptions", required=False)
        newest = load_sessions(loader, origin.read("sessions"), prescriptions, findings, today)
    if trials is None:  # With no patients to match, only errors mean anything.
        findings.found[known_so_far:] = [found for found in findings.found[known_so_far:] if found.severity == "error"]
    return newest
