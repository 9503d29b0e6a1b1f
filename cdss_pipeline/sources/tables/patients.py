"""Who gets plans, from `patients` or `clinical_trials`."""

from collections.abc import Sequence

from cdss_pipeline.errors import CdssError
from cdss_pipeline.messages import listed
from cdss_pipeline.sources.cells import Kind
from cdss_pipeline.sources.findings import Findings
from cdss_pipeline.sources.loader import PATIENT_ID, Loader, Rule, named, problem, row_shape
from cdss_pipeline.sources.raw import RawTable
from cdss_pipeline.sources.rejections import reject
from cdss_pipeline.sources.tables.identities import forget_erased
from cdss_pipeline.sources.tables.orders import INSTRUCTIONS
from cdss_pipeline.spelling import spelling
from cdss_pipeline.warehouse.sql import Db, column, literal, scalar

MAX_ID_LENGTH = 200
START = named("START_DATE", Kind.MOMENT, "CLINICAL_TRIAL_START_DATE")
END = named("END_DATE", Kind.MOMENT, "CLINICAL_TRIAL_END_DATE")
RECOMMEND = named("RECOMMEND", Kind.FLAG, optional=True)
_RULES = (
    PATIENT_ID.missing(),
    Rule(PATIENT_ID, f"length(patient_id) > {MAX_ID_LENGTH}", f"longer than {MAX_ID_LENGTH} characters"),
    START.missing(),
    START.unreadable(),
    END.unreadable(),
    Rule(END, "end_date::DATE < start_date::DATE", "before START_DATE"),
    RECOMMEND.unreadable(),
)


def stage_patients(loader: Loader, raws: Sequence[RawTable], findings: Findings, *, with_scores: bool) -> None:
    """Fills `patient_rows` with the rows that count: those of the study, from each patient's latest file."""
    db, study = loader.db, next(iter(loader.settings.study_id), None)
    for raw in raws:
        if orders := [raw.headers[i] for field in INSTRUCTIONS if (i := field.position(raw)) is not None]:
            raise CdssError(f"{raw.name}: {listed(orders)} is not read here. Move it to the orders table, orders.csv.")
        if RECOMMEND.position(raw) is None and (near := [h for h in raw.headers if spelling(h).startswith("RECOM")]):
            raise CdssError(
                f"{raw.name}: {near[0]!r} would not be read. Rename it to RECOMMEND, or to something unlike it."
            )
    fields = [
        *(PATIENT_ID, START, END, RECOMMEND),
        named("STUDY_ID", Kind.LABEL, optional=study is None),
        named("SITE", Kind.LABEL, optional=True),
        named("CLINICIAN", Kind.LABEL, optional=True),
        named("CLINICAL_SCORES", Kind.TEXT, optional=not with_scores),
    ]
    loader.load("patient_rows", raws, fields, row_shape(fields, _RULES))
    if not scalar(db, "SELECT count(*) FROM patient_rows"):
        raise CdssError(f"{raws[-1].name}: it lists no patients. Check that the export is complete.")
    forget_erased(loader, "patient_rows")
    db.execute("CREATE TEMP TABLE listed_patients AS SELECT patient_id FROM patient_rows WHERE patient_id IS NOT NULL")
    _choose_study(db, raws[-1].name, study, findings)
    twice = problem("PATIENT_ID", "patient_id", "listed twice with different values; keep one row, or set study_id")
    db.execute(
        f"""DELETE FROM patient_rows earlier USING patient_rows later
            WHERE earlier.patient_id = later.patient_id AND earlier.file < later.file;
        UPDATE patient_rows SET problems = concat_ws(',', problems, {twice}) WHERE patient_id IN (
            SELECT patient_id FROM patient_rows GROUP BY patient_id
            HAVING count(DISTINCT (start_date::DATE, end_date::DATE, coalesce(recommend, true))) > 1);
        DELETE FROM patient_rows WHERE patient_id IN (
            SELECT patient_id FROM patient_rows GROUP BY patient_id HAVING NOT bool_or(coalesce(recommend, true)))"""
    )


def load_patients(db: Db, findings: Findings) -> None:
    # A key is never reused, so weeks stored from an earlier input still mean the same patients.
    db.execute(
        """INSERT INTO patient_keys
        SELECT (SELECT count(*) FROM patient_keys) + row_number() OVER (ORDER BY length(patient_id), patient_id),
               patient_id
        FROM (SELECT DISTINCT patient_id FROM patient_rows WHERE patient_id IS NOT NULL)
        ANTI JOIN patient_keys USING (patient_id);

        -- A date that cannot be trusted is left open, so that the patient shows as held and is not forgotten.
        INSERT INTO patients
        SELECT patient_key, min(start_date),
               CASE WHEN bool_and(coalesce(end_date::DATE >= coalesce(start_date, end_date)::DATE, false))
                    THEN max(end_date) END,
               arg_max(site, row), arg_max(clinician, row), min(study_id)
        FROM patient_rows JOIN patient_keys USING (patient_id) GROUP BY patient_key ORDER BY patient_key;

        CREATE TEMP TABLE planned AS SELECT patient_key, patient_id FROM patients JOIN patient_keys
            USING (patient_key)"""
    )
    reject(db, findings, "patients", "SELECT file, row, problems, patient_id, NULL AS affects_from FROM patient_rows")


def _choose_study(db: Db, name: str, study: str | None, findings: Findings) -> None:
    studies = column(db, "SELECT DISTINCT study_id FROM patient_rows WHERE study_id IS NOT NULL ORDER BY ALL")
    if study is None:
        if len(studies) > 1:
            findings.add(
                "patients", "note", f"{name}: all of the studies {listed(studies)} get plans; study_id picks one."
            )
    elif study in studies:
        if blank := column(db, "SELECT patient_id FROM patient_rows WHERE study_id IS NULL ORDER BY ALL"):
            findings.add("patients", "warning", f"{name}: {listed(blank)} get no plans, having no STUDY_ID.")
        db.execute(f"DELETE FROM patient_rows WHERE study_id IS DISTINCT FROM {literal(study)}")
    else:
        raise CdssError(
            f"{name}: no patient is in study {study}. Set study_id in cdss.yaml to one of: {listed(studies)}."
        )
