"""Clinical scores: one per patient, date and mapped subscale."""

import difflib
from collections.abc import Sequence
from dataclasses import replace

from cdss_pipeline.errors import CdssError
from cdss_pipeline.messages import listed
from cdss_pipeline.sources.cells.fields import PATIENT_ID, Field, Rule, named, row_shape
from cdss_pipeline.sources.cells.headers import refuse_unread_dates, spare_columns, would_not_be_read
from cdss_pipeline.sources.cells.kinds import Kind
from cdss_pipeline.sources.raw import RawTable
from cdss_pipeline.sources.tables.intake import Intake
from cdss_pipeline.sources.tables.precedence import require_known_order, same_day
from cdss_pipeline.sources.tables.scales import PUBLISHED_MAXIMA, Subscale
from cdss_pipeline.spelling import spelling, words
from cdss_pipeline.warehouse.sql import Db, column, literal, scalar

DATE = replace(named("EVALUATION_DATE", Kind.MOMENT, optional=True), fallbacks=("ASSESSMENT_DATE", "EVAL_DATE", "DATE"))


def load_assessments(intake: Intake, raws: Sequence[RawTable], subscales: Sequence[Subscale]) -> None:
    db, findings = intake.db, intake.findings
    scores = {s: Field(f"score{index}", Kind.NUMBER, s.spellings, optional=True) for index, s in enumerate(subscales)}
    for raw in raws:
        _check_headers(raw, list(scores.values()))
    rules = [PATIENT_ID.missing(), DATE.unreadable()]
    for subscale, score in scores.items():
        outside = f"{score.name} NOT BETWEEN 0 AND {subscale.maximum!r}"
        rules += [score.unreadable(), Rule(score, outside, f"outside 0 to {subscale.maximum:g}")]
    fields = [PATIENT_ID, DATE, *scores.values()]
    intake.loader.load("score_rows", raws, fields, row_shape(fields, rules))
    for raw in raws:
        refuse_unread_dates(db, raw, fields)

    intake.skip_unlabelled_totals("score_rows", "evaluation_date")
    no_score = " AND ".join(f"{score.name} IS NULL" for score in scores.values())
    db.execute(f"DELETE FROM score_rows WHERE problems IS NULL AND {no_score}")
    intake.identities.settle("score_rows")
    others = scalar(
        db, "DELETE FROM score_rows WHERE patient_id IS NOT NULL AND patient_id NOT IN (SELECT patient_id FROM planned)"
    )
    intake.note_left_out("clinical_scores", others)
    require_known_order(intake.loader, raws, "score_rows", "patient_id, evaluation_date")
    if len(raws) > 1:
        _drop_corrected_rows(db, list(scores.values()))
    intake.reject("clinical_scores", "score_rows", affects_from="evaluation_date::DATE")
    db.execute(
        f"""INSERT INTO clinical_scores
        SELECT patient_key, evaluation_date::DATE, subscale, arg_max(score, place)
        FROM (SELECT place, patient_id, evaluation_date,
                     unnest([{", ".join(literal(subscale.name) for subscale in scores)}]) AS subscale,
                     unnest([{", ".join(score.name for score in scores.values())}]) AS score
              FROM (SELECT *, row_number() OVER (ORDER BY file, row, rowid) AS place FROM score_rows)
              WHERE problems IS NULL)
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
    """A bad row no longer holds its patient once a later file has all of its scores for that date.

    A row whose date cannot be read is known by its scores.
    """
    replaced, same = [], []
    for score in scores:
        was, now, wrong = f"earlier.{score.name}", f"later.{score.name}", score.faulted("earlier")
        replaced.append(f"({now} IS NOT NULL OR ({was} IS NULL AND NOT {wrong}))")
        same.append(f"({was} = {now} OR {was} IS NULL OR {wrong})")
    db.execute(
        f"""DELETE FROM score_rows earlier USING score_rows later
        WHERE earlier.problems IS NOT NULL AND earlier.file < later.file AND earlier.patient_id = later.patient_id
          AND NOT {PATIENT_ID.faulted("earlier")} AND {" AND ".join(replaced)}
          AND ({same_day(DATE)} OR ({DATE.unknown("earlier")} AND {" AND ".join(same)}))"""
    )


def _check_headers(raw: RawTable, scores: Sequence[Field]) -> None:
    absent = {spelling(score.headers[0]): score for score in scores if score.position(raw) is None}
    if len(absent) == len(scores):
        raise CdssError(
            f"{raw.name}: it has no column for any mapped subscale, such as {scores[0].headers[0]}. "
            "Correct the header, or add its spellings under `keys:` in mapping.yaml."
        )
    other_subscales = set(map(spelling, PUBLISHED_MAXIMA))
    for header in spare_columns(raw, scores).values():
        name = spelling(header)
        near = [right for right in absent if words(header)[:-1] == words(absent[right].headers[0])]
        near += difflib.get_close_matches(name, absent, n=1, cutoff=0.88)
        if near and name not in other_subscales:
            raise CdssError(would_not_be_read(raw, header, absent[near[0]]))
