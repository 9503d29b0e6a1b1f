"""Who gets plans, from `patients` or `clinical_trials`."""

from collections.abc import Sequence
from dataclasses import replace

from cdss_pipeline.errors import CdssError
from cdss_pipeline.messages import listed
from cdss_pipeline.sources.cells.fields import PATIENT_ID, Rule, all_blank, named, problem, row_shape
from cdss_pipeline.sources.cells.kinds import UNPRINTABLE, Kind
from cdss_pipeline.sources.cells.moments import OPEN_END
from cdss_pipeline.sources.raw import RawTable
from cdss_pipeline.sources.tables.intake import Intake
from cdss_pipeline.sources.tables.orders import refuse_orders_in
from cdss_pipeline.sources.tables.precedence import require_known_order
from cdss_pipeline.spelling import spelling
from cdss_pipeline.warehouse.sql import Db, column, scalar

MAX_ID_LENGTH = 200
START = named("START_DATE", Kind.MOMENT, "CLINICAL_TRIAL_START_DATE")
END = named("END_DATE", Kind.END, "CLINICAL_TRIAL_END_DATE")
RECOMMEND = named("RECOMMEND", Kind.FLAG, optional=True, like="^RECOM")
STUDY = named("STUDY_ID", Kind.LABEL, optional=True)
SITE = named("SITE", Kind.LABEL, optional=True)
CLINICIAN = named("CLINICIAN", Kind.LABEL, optional=True)
SCORES = named("CLINICAL_SCORES", Kind.TEXT)
_RULES = (
    PATIENT_ID.missing(),
    Rule(PATIENT_ID, f"length(patient_id) > {MAX_ID_LENGTH}", f"longer than {MAX_ID_LENGTH} characters"),
    Rule(PATIENT_ID, f"contains(patient_id, '{UNPRINTABLE}')", "broken by a line break or an unprintable character"),
    START.missing(),
    START.unreadable(),
    END.unreadable(),
    Rule(END, "end_date::DATE < start_date::DATE", "before START_DATE"),
    RECOMMEND.unreadable(),
)
_UNDECIDED = problem("RECOMMEND", "NULL", "blank; write 1 for a patient who gets plans, and 0 for one who does not")
_FOOTNOTE = r"^[#*]|^[^\pL\pN]+$|: |\S+ \S+ \S+"


def stage_patients(intake: Intake, raws: Sequence[RawTable], *, with_scores: bool, from_database: bool) -> None:
    """Fills `patient_rows` with the rows that count: those of the studies, from each patient's latest file."""
    db = intake.db
    study = replace(STUDY, optional=not intake.settings.study_id)
    fields = [PATIENT_ID, START, END, RECOMMEND, study, SITE, CLINICIAN, SCORES if with_scores else SCORES.unread()]
    for raw in raws:
        refuse_orders_in(raw, fields)
    more = (f"{all_blank([START, END, RECOMMEND, SCORES])} AS only_id", f"{RECOMMEND.blank} AS undecided")
    intake.loader.load("patient_rows", raws, fields, row_shape(fields, _RULES, *more))
    db.execute(f"DELETE FROM patient_rows WHERE only_id AND regexp_matches(patient_id, '{_FOOTNOTE}')")
    intake.skip_unlabelled_totals("patient_rows", "start_date")
    if not scalar(db, "SELECT count(*) FROM patient_rows"):
        raise CdssError(f"{raws[-1].name}: it lists no patients. Check that the export is complete.")
    intake.identities.forget_erased("patient_rows")
    intake.skip_lone_ids("patient_rows")
    db.execute("INSERT INTO listed_patients SELECT DISTINCT patient_id FROM patient_rows WHERE patient_id IS NOT NULL")

    # Files that are split by a column that is read are parts of one export, and none is the later.
    read = {spelling(field.headers[0]) for field in fields}
    one_export = any(spelling(header) in read for raw in raws for header in raw.partition)
    says_yes = "SELECT 1 FROM patient_rows other WHERE recommend" + " AND other.file = own.file" * (not one_export)
    db.execute(
        f"""UPDATE patient_rows own SET problems = concat_ws(',', problems, {_UNDECIDED})
        WHERE undecided AND NOT only_id AND ({from_database} OR EXISTS ({says_yes}))"""
    )
    if in_order := len(raws) > 1 and not one_export:
        require_known_order(intake.loader, raws, "patient_rows", "patient_id")
    _choose_studies(intake, raws[-1].name, in_order=in_order)
    lost_in_later_file = in_order and _keep_latest_rows(db)
    some_refused = scalar(db, "SELECT bool_or(NOT recommend) FROM patient_rows")
    if some_refused is not None and not lost_in_later_file:
        intake.optional["RECOMMEND"] = some_refused
    terms = f"(start_date::DATE, coalesce(end_date, {OPEN_END})::DATE, coalesce(recommend, true))"
    twice = problem("PATIENT_ID", "patient_id", "listed twice with different values; keep one row")
    db.execute(
        f"""UPDATE patient_rows SET problems = concat_ws(',', problems, {twice}) WHERE patient_id IN (
            SELECT patient_id FROM patient_rows GROUP BY patient_id
            HAVING count(DISTINCT {terms}) > 1);
        DELETE FROM patient_rows WHERE patient_id IN (
            SELECT patient_id FROM patient_rows GROUP BY patient_id HAVING NOT bool_or(coalesce(recommend, true)))"""
    )


def load_patients(intake: Intake) -> None:
    intake.db.execute(
        f"""INSERT INTO patient_keys
        SELECT row_number() OVER (ORDER BY length(patient_id), patient_id), patient_id
        FROM (SELECT DISTINCT patient_id FROM patient_rows WHERE patient_id IS NOT NULL);

        -- A date that cannot be trusted is left open, so that the patient shows as held and is not forgotten.
        INSERT INTO patients
        SELECT patient_key, min(start_date),
               CASE WHEN bool_and(coalesce(end_date::DATE >= coalesce(start_date, end_date)::DATE, false))
                    THEN nullif(max(end_date), {OPEN_END}) END,
               arg_max(site, (file, row)), arg_max(clinician, (file, row)), min(study_id)
        FROM patient_rows JOIN patient_keys USING (patient_id) GROUP BY patient_key ORDER BY patient_key;

        INSERT INTO planned SELECT patient_key, patient_id FROM patients JOIN patient_keys USING (patient_key)"""
    )
    intake.reject("patients", "patient_rows", no_fault_of_file=f"problems = {_UNDECIDED}::VARCHAR")


def _keep_latest_rows(db: Db) -> bool:
    """A patient who had RECOMMEND 0 is held if their latest file has no such answers. Returns whether any is."""
    undecided = scalar(
        db,
        f"""UPDATE patient_rows own SET problems = concat_ws(',', problems, {_UNDECIDED})
        WHERE file = (SELECT max(file) FROM patient_rows WHERE patient_id = own.patient_id)
          AND file NOT IN (SELECT file FROM patient_rows WHERE recommend IS NOT NULL)
          AND NOT (SELECT arg_max(recommend, file) FROM patient_rows WHERE patient_id = own.patient_id)""",
    )
    db.execute(
        """DELETE FROM patient_rows earlier USING patient_rows later
        WHERE earlier.patient_id = later.patient_id AND earlier.file < later.file"""
    )
    return bool(undecided)


def _choose_studies(intake: Intake, name: str, *, in_order: bool) -> None:
    db, chosen = intake.db, list(intake.settings.study_id)
    studies = column(db, "SELECT DISTINCT study_id FROM patient_rows WHERE study_id IS NOT NULL ORDER BY ALL")
    if not chosen and len(studies) > 1:
        raise CdssError(
            f"{name}: it holds several studies: {listed(studies, most=50)}. Name those that get plans in cdss.yaml, "
            f"as in `study_id: [{listed(studies[:1])}]`."
        )
    if absent := [study for study in chosen if study not in studies]:
        raise CdssError(
            f"{name}: no patient is in study {listed(absent)}. "
            f"Set study_id in cdss.yaml to one or more of: {listed(studies, most=50)}."
        )
    if chosen and in_order:
        # A later file that has nobody of a study may be another study's, and then says nothing about this one.
        db.execute(
            """DELETE FROM patient_rows earlier USING (
                SELECT patient_id, file, count(study_id) = 0 AS blank, max(start_date) AS start_date FROM patient_rows
                GROUP BY ALL HAVING NOT list_has_any(list(study_id), ?)) later
            WHERE earlier.patient_id = later.patient_id AND earlier.file < later.file
              AND coalesce(later.start_date >= earlier.start_date, true)
              AND (later.blank OR (later.file, earlier.study_id) IN (SELECT file, study_id FROM patient_rows))""",
            [chosen],
        )
    if chosen:
        # A row with no study may belong to a chosen one, so its patient is held unless another row settles it.
        unsure = problem("STUDY_ID", "NULL", "blank, while study_id is set")
        db.execute(
            """DELETE FROM patient_rows WHERE study_id NOT IN (SELECT unnest(?)) OR (study_id IS NULL
                AND patient_id IN (SELECT patient_id FROM patient_rows WHERE study_id IS NOT NULL))""",
            [chosen],
        )
        db.execute(f"UPDATE patient_rows SET problems = concat_ws(',', problems, {unsure}) WHERE study_id IS NULL")
