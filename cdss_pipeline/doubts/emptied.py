"""What had values in the input that the home believed has not gone blank."""

from collections.abc import Iterator

from cdss_pipeline.doubts.believed import Believed
from cdss_pipeline.doubts.coverage import most
from cdss_pipeline.doubts.doubt import Doubt
from cdss_pipeline.engine.context import Context
from cdss_pipeline.messages import listed
from cdss_pipeline.warehouse.input_tables import PATIENTS, PROTOCOL_ATTRIBUTES, PROTOCOLS, SUBSCALES
from cdss_pipeline.warehouse.sql import column, scalar

# For each optional input: the table that it bears on, what was seen, and the advice.
_OPTIONAL = {
    "RECOMMEND": (
        PATIENTS,
        "the RECOMMEND column is gone or blank, so the patients who had RECOMMEND 0 could get plans",
        "The export of patients has probably lost or renamed that column. Restore it.",
    ),
    "cdss.yaml": (
        PROTOCOLS,
        "cdss.yaml is gone or empty, so the defaults would replace its settings and amendments",
        "cdss.yaml was probably moved or overwritten. Restore it.",
    ),
    "scales.yaml": (
        SUBSCALES,
        "scales.yaml is gone or empty, so its maxima and spellings would not be used",
        "scales.yaml was probably moved or overwritten. Restore it.",
    ),
}


def gone_whitelist(context: Context, believed: Believed) -> Iterator[Doubt]:
    if scalar(context.db, "SELECT has_whitelist FROM input_facts"):
        return
    barred = column(
        context.db,
        f"""SELECT protocol_id FROM {believed.listed(PROTOCOLS)} SEMI JOIN protocols USING (protocol_id)
        WHERE NOT allowed ORDER BY ALL""",
    )
    if believed.latest.has_whitelist if believed.latest else barred:
        freed = f"protocols {listed(barred)}" if barred else "any new protocol"
        yield Doubt(
            kind="past",
            input_table=PROTOCOLS.name,
            subject="the whitelist is gone",
            seen=f"the whitelist is gone, so {freed} could be proposed",
            advice="protocol_whitelist.yaml was probably moved or renamed. Restore it.",
        )


def gone_optional_inputs(context: Context, believed: Believed) -> Iterator[Doubt]:
    present = column(context.db, "SELECT name FROM optional_inputs")
    for name, (table, seen, advice) in _OPTIONAL.items():
        if name in believed.relied_on and name not in present:
            yield Doubt(kind="past", input_table=table.name, subject=f"{name} is gone", seen=seen, advice=advice)


def gone_amendment(context: Context, believed: Believed) -> Iterator[Doubt]:
    """The latest published week is still limited to an amendment's protocols, if it was."""
    if "allowed_protocols" not in believed.relied_on:
        return
    for week in column(
        context.db,
        """SELECT week FROM (FROM published.published_weeks ORDER BY week DESC LIMIT 1)
        WHERE json_array_length(settings, '$.allowed_protocols') > 0
          AND (SELECT arg_max(limits, starts) FROM protocol_amendments WHERE starts <= week) IS NOT TRUE""",
    ):
        yield Doubt(
            kind="past",
            input_table=PROTOCOLS.name,
            subject="allowed_protocols is gone",
            seen=f"week {week} was published under an amendment's allowed_protocols, and no amendment limits it now",
            advice="cdss.yaml is probably missing or an older copy. Restore the amendment; to end it, add a later one.",
        )


def emptied_patient_columns(context: Context, believed: Believed) -> Iterator[Doubt]:
    if not believed.latest:
        return
    for name in ("end_date", "site", "study_id"):
        had, blank = context.db.execute(
            f"""SELECT count(*), count(*) - count(now.{name})
            FROM {believed.listed(PATIENTS)} was JOIN ({PATIENTS.readable()}) now USING (patient_id)
            WHERE was.{name} IS NOT NULL AND now.start_date IS NOT NULL"""
        ).fetchall()[0]
        if most(blank, had):
            yield Doubt(
                kind="past",
                input_table=PATIENTS.name,
                subject=f"{name} has gone blank",
                size=blank,
                seen=f"{name.upper()} has gone blank for {blank:,} of the {had:,} patients who had one",
                advice="The export of patients has probably lost or renamed that column. Restore it.",
            )


def emptied_features(context: Context, believed: Believed) -> Iterator[Doubt]:
    if subscales := column(
        context.db,
        f"""SELECT subscale FROM {believed.listed(PROTOCOL_ATTRIBUTES)} was JOIN protocol_attributes now
            USING (protocol_id, subscale)
        GROUP BY subscale HAVING count_if(was.attribute > 0) >= 3 AND max(now.attribute) = 0 ORDER BY subscale""",
    ):
        yield Doubt(
            kind="past",
            input_table=PROTOCOL_ATTRIBUTES.name,
            subject=f"features have gone blank: {', '.join(subscales)}",
            seen=f"in protocol_attributes, the features mapped to {listed(subscales)} have gone blank or 0",
            advice="The catalogue has probably lost those values, or mapping.yaml names other features. Restore them.",
        )
