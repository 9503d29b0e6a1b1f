"""Clinical scores: one per patient, date and mapped subscale."""

from collections.abc import Sequence

from cdss_pipeline.errors import CdssError
from cdss_pipeline.messages import listed
from cdss_pipeline.sources.cells import Kind
from cdss_pipeline.sources.findings import Findings
from cdss_pipeline.sources.loader import PATIENT_ID, Field, Loader, Rule, named, row_shape
from cdss_pipeline.sources.raw import RawTable
from cdss_pipeline.sources.rejections import note_left_out, reject
from cdss_pipeline.sources.tables.identities import settle_ids
from cdss_pipeline.sources.tables.scales import Subscale
from cdss_pipeline.spelling import spelling
from cdss_pipeline.warehouse.sql import Db, column, literal, scalar

DATE = named("EVALUATION_DATE", Kind.MOMENT, "ASSESSMENT_DATE", "EVAL_DATE", "DATE", optional=True)


def load_assessments(
    loader: Loader, raws: Sequence[RawTable], subscales: Sequence[Subscale], findings: Findings
) -> None:
    db = loader.db
    scores = {s: Field(f"score{index}", Kind.NUMBER, s.spellings, optional=True) for index, s in enumerate(subscales)}
    for raw in raws:
        _check_headers(raw, list(scores.values()), findings)
    rules = [PATIENT_ID.missing(), DATE.unreadable()]
    for subscale, score in scores.items():
        outside = f"{score.name} NOT BETWEEN 0 AND {subscale.maximum!r}"
        rules += [score.unreadable(), Rule(score, outside, f"outside 0 to {subscale.maximum:g}")]
    fields = [PATIENT_ID, DATE, *scores.values()]
    loader.load("score_rows", raws, fields, row_shape(fields, rules))

    settle_ids(loader, "score_rows")
    others = scalar(
        db, "DELETE FROM score_rows WHERE patient_id IS NOT NULL AND patient_id NOT IN (SELECT patient_id FROM planned)"
    )
    note_left_out(findings, "clinical_scores", others)
    if len(raws) > 1:
        _drop_corrected_rows(db, list(scores.values()))
    rows = "SELECT file, row, problems, patient_id, evaluation_date::DATE AS affects_from FROM score_rows"
    reject(db, findings, "clinical_scores", rows)
    db.execute(
        f"""INSERT INTO clinical_scores
        SELECT patient_key, evaluation_date::DATE, subscale, arg_max(score, place)
        FROM (SELECT (file::HUGEINT << 96) + (row::HUGEINT << 48) + rowid AS place, patient_id, evaluation_date,
                     unnest([{", ".join(literal(subscale.name) for subscale in scores)}]) AS subscale,
                     unnest([{", ".join(score.name for score in scores.values())}]) AS score
              FROM score_rows WHERE problems IS NULL)
        JOIN planned USING (patient_id) WHERE score IS NOT NULL GROUP BY ALL"""
    )
    undated = "SELECT count(*) FROM score_rows WHERE evaluation_date IS NULL GROUP BY patient_id"
    if scalar(db, f"SELECT max(#1) > 1 FROM ({undated})"):
        message = f"{raws[-1].name}: some patients have several undated assessments, and the later row counts."
        findings.add("clinical_scores", "warning", f"{message} Give each its EVALUATION_DATE.")
    if never := column(db, "SELECT subscale FROM subscales ANTI JOIN clinical_scores USING (subscale) ORDER BY ALL"):
        message = f"{raws[-1].name}: nobody has a score for {listed(never)}, so PPF leaves it out."
        findings.add("clinical_scores", "warning", f"{message} If it has another spelling, add that under `keys:`.")


def _drop_corrected_rows(db: Db, scores: Sequence[Field]) -> None:
    """A bad row no longer holds its patient once a later file has all of its scores for that date."""
    replaced = (
        f"""(later.{score.name} IS NOT NULL
            OR (earlier.{score.name} IS NULL
                AND NOT contains(earlier.problems, to_json({literal(score.headers[0])}))))"""
        for score in scores
    )
    db.execute(
        f"""DELETE FROM score_rows earlier USING score_rows later
        WHERE earlier.problems IS NOT NULL AND earlier.file < later.file AND earlier.patient_id = later.patient_id
          AND earlier.evaluation_date::DATE IS NOT DISTINCT FROM later.evaluation_date::DATE
              AND {" AND ".join(replaced)}"""
    )


def _check_headers(raw: RawTable, scores: Sequence[Field], findings: Findings) -> None:
    if all(score.position(raw) is None for score in scores):
        raise CdssError(
            f"{raw.name}: it has no column for any mapped subscale, such as {scores[0].headers[0]}. "
            "Correct the header, or add its spellings under `keys:` in mapping.yaml."
        )
    if DATE.position(raw) is None and (dates := [header for header in raw.headers if "DATE" in spelling(header)]):
        message = f"{raw.name}: it has no EVALUATION_DATE, so its assessments count as undated."
        findings.add("clinical_scores", "warning", f"{message} If that is {dates[0]!r}, rename the column.")
