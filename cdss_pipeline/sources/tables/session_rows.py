"""The query that makes `session_rows`: the export, typed and judged in one pass."""

from cdss_pipeline.settings import Settings
from cdss_pipeline.sources.cells.fields import Field, all_blank, any_broken, problems
from cdss_pipeline.sources.cells.kinds import INTEGER_TYPES, STATUSES, Kind, typed
from cdss_pipeline.sources.cells.loader import Types
from cdss_pipeline.sources.cells.moments import OPEN_END
from cdss_pipeline.sources.tables.session_rules import (
    DATE,
    ENDS,
    PRESCRIPTION_ID,
    ROW_RULES,
    SESSION_ID,
    STARTS,
    STATUS,
    WEEKDAY,
    session_rules,
)

_PRESCRIBES = f"NOT {all_blank([STARTS, ENDS, WEEKDAY])}"


def export_shape(settings: Settings, types: Types, *, borrow: bool = False) -> str:
    """The rows of `session_rows`. With `borrow`, a session takes what it does not name from its prescription.

    `session_ok` and `prescription_ok` are NULL if the row has none that counts, and false if it is rejected.
    `stranger` is the id of a patient who gets no plans.
    """
    rules = session_rules(settings)
    prescription_label = _text_id(PRESCRIPTION_ID, types)
    # Without an id, a session is known by its values.
    patient = typed(Kind.LABEL, "patient_id_raw", types["patient_id"])
    values = f"json_array({patient}, protocol_id, prescription_id, session_date, status, adherence, dm_value)::VARCHAR"
    return f"""
        WITH identified AS NOT MATERIALIZED (
            SELECT * REPLACE (coalesce(prescription_id, {_numbered(prescription_label)}) AS prescription_id),
                   {_text_id(SESSION_ID, types)} AS session_label, status <> {STATUSES["NOT_PERFORMED"]} AS performed
            FROM typed
        ), owned AS NOT MATERIALIZED (
            {_borrowed(_owned(types)) if borrow else _owned(types)}
        ), parts AS NOT MATERIALIZED (
            SELECT *, CASE WHEN performed THEN true WHEN NOT performed THEN NOT {DATE.blank}
                           ELSE NOT {all_blank([SESSION_ID, DATE, STATUS])} END AS has_session,
                   CASE WHEN prescription_id IS NULL THEN NOT has_session AND {_PRESCRIBES}
                        WHEN starts IS NOT NULL THEN true
                        ELSE {_PRESCRIBES} OR (NOT has_session AND performed IS NULL) END AS has_prescription
            FROM owned
        ), judged AS NOT MATERIALIZED (
            SELECT *, {any_broken(ROW_RULES)} AS bad_row, {any_broken(rules)} AS bad_session FROM parts
        )
        SELECT file, row, patient_key, stranger, protocol_id,
               prescription_id, starts, coalesce(ends, {OPEN_END}) AS ends, weekday,
               nullif(session_seconds, 0) AS session_seconds,
               CASE WHEN session_id IS NOT NULL THEN session_id
                    WHEN has_session THEN {_numbered(f"coalesce(session_label, {values})")} END AS session_id,
               session_label, session_date, performed, status = {STATUSES["CLOSED"]} AS closed,
               CASE WHEN performed THEN adherence END AS adherence, CASE WHEN performed THEN dm_value END AS dm_value,
               CASE WHEN has_session AND stranger IS NULL THEN NOT (bad_row OR bad_session) END AS session_ok,
               CASE WHEN has_prescription AND stranger IS NULL THEN NOT bad_row END AS prescription_ok,
               CASE WHEN (bad_row OR bad_session) AND stranger IS NULL
                    THEN {problems(ROW_RULES + rules)} END AS problems
        FROM judged"""


def _text_id(field: Field, types: Types) -> str:
    if types[field.name] in INTEGER_TYPES - {"UBIGINT"}:
        return "NULL::VARCHAR"
    text = typed(Kind.LABEL, f"{field.name}_raw", types[field.name])
    return f"CASE WHEN {field.name} IS NULL AND {field.name}_raw IS NOT NULL THEN {text} END"


def _numbered(text: str) -> str:
    """A negative number that stands for the text, the same in every release."""
    return f"-1 - (md5_number_lower({text}) >> 1)::BIGINT"


def _owned(types: Types) -> str:
    """Most ids are written just as the patients table has them, and are matched without being tidied."""
    as_written = "patient_id_raw" if types["patient_id"] in INTEGER_TYPES else "patient_id_raw::VARCHAR"
    same_type = "try_cast(patient_id AS BIGINT)" if types["patient_id"] in INTEGER_TYPES else "patient_id"
    label = typed(Kind.LABEL, "patient_id_raw", types["patient_id"])
    return f"""
        SELECT matched.* EXCLUDE (patient_key, tidied),
               coalesce(matched.patient_key, planned.patient_key) AS patient_key,
               CASE WHEN planned.patient_key IS NULL THEN tidied END AS stranger
        FROM (
            SELECT identified.* EXCLUDE (patient_id), patient_key,
                   CASE WHEN patient_key IS NULL THEN {label} END AS tidied
            FROM identified LEFT JOIN (
                SELECT patient_key, {same_type} AS id FROM planned WHERE id::VARCHAR = patient_id
            ) ON id = {as_written}
        ) matched LEFT JOIN planned ON planned.patient_id = tidied"""


def _borrowed(owned: str) -> str:
    nobody = "own.patient_key IS NULL AND own.stranger IS NULL"
    return f"""
        SELECT own.* REPLACE (
            coalesce(own.protocol_id, owner.protocol_id) AS protocol_id,
            CASE WHEN {nobody} THEN owner.patient_key ELSE own.patient_key END AS patient_key,
            CASE WHEN {nobody} THEN owner.stranger ELSE own.stranger END AS stranger)
        FROM ({owned}) own LEFT JOIN owners owner ON owner.prescription_id = own.prescription_id"""
