"""The `CLINICAL_SCORES` JSON of `clinical_trials`, laid out as a table of assessments."""

from collections.abc import Sequence

import pyarrow.compute as pc

from cdss_pipeline.sources.cells.fields import problem
from cdss_pipeline.sources.raw import RawTable, from_arrow
from cdss_pipeline.sources.tables.assessments import DATE
from cdss_pipeline.sources.tables.intake import Intake
from cdss_pipeline.sources.tables.scales import Subscale
from cdss_pipeline.spelling import spelling
from cdss_pipeline.warehouse.sql import identifier, literal

MAX_CHARACTERS = 1_000_000
MAX_DEPTH = 16


def trial_scores(intake: Intake, subscales: Sequence[Subscale]) -> list[RawTable]:
    db = intake.db

    def bad(reason: str) -> str:
        return problem("CLINICAL_SCORES", "'(JSON)'", reason)

    # Removing the innermost brackets MAX_DEPTH times leaves some only if they are nested deeper.
    brackets = r"""regexp_replace(clinical_scores, '"(\\.|[^"\\])*"|[^\[\]{}"]+', '', 'g')"""
    for _ in range(MAX_DEPTH):
        brackets = rf"regexp_replace({brackets}, '\[\]|\{{\}}', '', 'g')"
    db.execute(
        f"""CREATE TEMP TABLE score_lists AS
        SELECT file, row, patient_id, clinical_scores, CASE
            WHEN length(clinical_scores) > {MAX_CHARACTERS} THEN {bad(f"over {MAX_CHARACTERS:,} characters long")}
            WHEN NOT json_valid(clinical_scores) THEN {bad("not valid JSON")}
            WHEN {brackets} <> '' THEN {bad(f"nested over {MAX_DEPTH} levels deep")}
            WHEN json_type(clinical_scores) <> 'ARRAY' OR NOT list_has_all(['OBJECT'],
                json_type(clinical_scores, '$[*]'))
                THEN {bad("not a list of assessments")} END::VARCHAR AS problems
        FROM patient_rows WHERE clinical_scores IS NOT NULL AND patient_id IS NOT NULL"""
    )
    intake.reject("clinical_scores", "score_lists")

    # Two spellings that disagree make a value that cannot be read, which holds the patient.
    wanted = {"EVALUATION_DATE": (*DATE.headers, *DATE.fallbacks)} | {
        subscale.name: subscale.spellings for subscale in subscales
    }
    cells = (
        f"string_agg(DISTINCT value, ' or ') FILTER (spelled IN ({', '.join(literal(spelling(n)) for n in names)}))"
        f" AS {identifier(header)}"
        for header, names in wanted.items()
    )
    assessments = db.sql(
        rf"""WITH assessments AS (
            SELECT file, row, patient_id, unnest(list) AS assessment, generate_subscripts(list, 1) AS place
            FROM (SELECT *, CASE WHEN problems IS NULL THEN json_extract(clinical_scores, '$[*]') END AS list
                  FROM score_lists)
        ), instruments AS (
            SELECT * EXCLUDE (assessment), unnest(json_keys(assessment)) AS instrument,
                   unnest(json_extract(assessment, '$.*')) AS content
            FROM assessments
        ), entries AS (
            SELECT * EXCLUDE (content), unnest(json_keys(content)) AS key, unnest(content ->> '$.*') AS value
            FROM instruments WHERE json_type(content) = 'OBJECT'
            UNION ALL
            SELECT * EXCLUDE (content), '', content ->> '$' FROM instruments WHERE json_type(content) <> 'OBJECT'
        )
        SELECT file_name, row, patient_id, {", ".join(cells)}
        FROM (SELECT *, upper(regexp_replace(instrument || key, '[^\pL\pN]', '', 'g')) AS spelled FROM entries)
        JOIN files USING (file) GROUP BY file, file_name, row, place, patient_id ORDER BY file, row, place"""
    ).to_arrow_table()
    names = pc.unique(assessments["file_name"]).to_pylist() or ["clinical_trials"]
    parts = ((name, assessments.filter(pc.field("file_name") == name)) for name in names)
    return [from_arrow(name, part.drop_columns(["file_name", "row"]), part["row"]) for name, part in parts]
