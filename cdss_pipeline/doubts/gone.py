"""Patients, exclusions and orders that the home believed are still in the input."""

from collections.abc import Iterator
from dataclasses import replace

from cdss_pipeline.doubts.believed import Believed
from cdss_pipeline.doubts.doubt import Doubt
from cdss_pipeline.engine.context import Context
from cdss_pipeline.warehouse.input_tables import EXCLUSIONS, ORDERS, PATIENTS
from cdss_pipeline.warehouse.schema import Table
from cdss_pipeline.weeks import monday_of

_NUMBERS = ("protocols_per_day", "protocols_per_week", "session_seconds")
_INSTRUCTIONS = ("pause", "days_off", *_NUMBERS, "keep")
# An edited order still gives each kind of instruction that it gave.
_STILL_SAYS = " AND ".join(
    [
        "(now.pause OR NOT was.pause)",
        *(f"(now.{name} <> [] OR was.{name} = [])" for name in ("days_off", "keep")),
        *(f"(now.{name} IS NOT NULL OR was.{name} IS NULL)" for name in _NUMBERS),
    ]
)


def gone_patients(context: Context, believed: Believed) -> Iterator[Doubt]:
    """One who is listed with RECOMMEND 0, or in another study, is not gone."""
    earlier: dict[str, list[Doubt]] = {}
    for doubt in context.fetch("FROM unresolved WHERE input_table <> 'patients'").to_pylist():
        earlier.setdefault(doubt["patient_id"], []).append(Doubt(**doubt))
    gone = context.db.execute(
        f"""SELECT patient_id, to_json({{'end_date': end_date, 'site': site, 'clinician': clinician}}), end_date, site,
               clinician, input_id
        FROM ({believed.input_ids(PATIENTS, believed.listed(PATIENTS))}) ANTI JOIN listed_patients USING (patient_id)
        WHERE coalesce(end_date >= DATE '{_first_day(context)}', true) ORDER BY patient_id"""
    )
    for patient, row, end, site, clinician, input_id in gone.fetchall():
        yield Doubt(
            kind="past",
            input_table=PATIENTS.name,
            subject=row,
            patient_id=patient,
            believed_input_id=input_id,
            until=end,
            site=site,
            clinician=clinician,
            seen="still enrolled, but gone from the patients table",
            advice="The export of patients is probably cut short. Restore their rows; to end a patient's plans, give "
            "an END_DATE or RECOMMEND 0.",
        )
        # Their other doubts cannot be judged while they are away, and must not be forgotten.
        for doubt in earlier.get(patient, ()):
            yield replace(doubt, until=min(filter(None, (doubt.until, end)), default=None))


def doubts_of_the_unplanned(context: Context, believed: Believed) -> Iterator[Doubt]:
    """Nothing is read of a listed patient who gets no plans. Their doubts must still stand if they get plans again."""
    waiting = """FROM unresolved SEMI JOIN listed_patients USING (patient_id)
        ANTI JOIN planned_patients USING (patient_id) WHERE input_table <> 'patients' ORDER BY ALL"""
    return (Doubt(**doubt) for doubt in context.fetch(waiting).to_pylist())


def gone_exclusions(context: Context, believed: Believed) -> Iterator[Doubt]:
    """A run of past weeks misses one that has ended since, but only in the weeks whose plans it touched. Once missed,
    it stays so in a run of any week.
    """
    missed = "SELECT patient_id, subject FROM unresolved WHERE input_table = 'exclusions'"
    still_to_run = f"""(coalesce(was.until_date >= DATE '{_first_day(context)}', true)
        OR (was.patient_id, subject::VARCHAR) IN ({missed}))"""
    query = _gone(believed, EXCLUSIONS, ("protocol_id",), "now.protocol_id = was.protocol_id", still_to_run)
    for patient, row, protocol, since, until in context.db.execute(
        f"""SELECT patient_id, subject, protocol_id,
               CASE WHEN until_date < DATE '{monday_of(context.today)}' AND from_date >= start_date + 7
                    THEN date_trunc('week', from_date - {context.anchor_offset})::DATE END,
               until_date
        FROM ({query}) JOIN patient_keys USING (patient_id) JOIN patients USING (patient_key) ORDER BY 1, 3, 2"""
    ).fetchall():
        doubt = _doubt(EXCLUSIONS, patient, row, f"the exclusion of protocol {protocol} is gone or begins later")
        yield replace(doubt, since=since, until=until)


def gone_orders(context: Context, believed: Believed) -> Iterator[Doubt]:
    """A lapsed order counts too, since it decides which week sets the dose."""
    query = _gone(believed, ORDERS, _INSTRUCTIONS, _STILL_SAYS, "true")
    for patient, row, first_day in context.db.execute(
        f"SELECT patient_id, subject, from_date FROM ({query}) ORDER BY 1, 3, 2"
    ).fetchall():
        order = f"the order from {first_day}" if first_day else "an order with no FROM_DATE"
        yield _doubt(ORDERS, patient, row, f"{order} is gone, begins later or has lost an instruction")


def _gone(believed: Believed, table: Table, content: tuple[str, ...], alike: str, wanted: str) -> str:
    """A believed row is still there if an equal one covers its dates, or a new one could be its edited form.

    A new row that differs from a believed one only in its end is that one's edited form, and no other's.
    """
    names = ("from_date", "until_date", *content)
    columns = ", ".join(("patient_id", *names))
    equal = " AND ".join(f"now.{name} IS NOT DISTINCT FROM was.{name}" for name in content)
    return f"""
        WITH was AS (
            SELECT DISTINCT {columns} FROM {believed.listed(table)} SEMI JOIN planned_patients USING (patient_id)
        ), present AS (SELECT {columns} FROM ({table.readable()})),
        now AS (
            SELECT *, false AS edited, false AS only_its_end FROM present
            UNION ALL
            SELECT *, true, EXISTS (
                FROM was WHERE now.patient_id = was.patient_id AND now.from_date IS NOT DISTINCT FROM was.from_date
                    AND {equal})
            FROM (FROM present EXCEPT FROM was) now
        )
        SELECT *, to_json({{{", ".join(f"'{name}': {name}" for name in names)}}}) AS subject
        FROM was WHERE {wanted} AND NOT EXISTS (
            FROM now WHERE now.patient_id = was.patient_id
                AND coalesce(now.from_date, '-infinity') <= coalesce(was.from_date, '-infinity')
                AND CASE WHEN edited THEN {alike} AND coalesce(now.until_date >= was.from_date, true)
                                          AND (NOT only_its_end OR now.from_date IS NOT DISTINCT FROM was.from_date)
                         ELSE {equal} AND coalesce(now.until_date >= was.until_date, now.until_date IS NULL) END
        )"""


def _doubt(table: Table, patient: str, row: str, seen: str) -> Doubt:
    advice = (
        f"The {table.name} file is probably missing, cut short or an older copy. Restore the rows; to lift one, keep "
        "it and give it an UNTIL_DATE."
    )
    return Doubt(kind="past", input_table=table.name, subject=row, patient_id=patient, seen=seen, advice=advice)


def _first_day(context: Context) -> str:
    return str(min(context.weeks.first, context.today))
