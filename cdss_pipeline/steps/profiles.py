"""What does not depend on the week: patients' deficits after each assessment, and protocol similarity."""

from datetime import date

import numpy as np
import pyarrow as pa

from cdss_pipeline.metrics.fit import deficits
from cdss_pipeline.metrics.similarity import similarity
from cdss_pipeline.steps.batch import nullable
from cdss_pipeline.steps.context import attribute_matrix
from cdss_pipeline.warehouse.input_tables import DEFICIT_PROFILES, PROTOCOL_SIMILARITY
from cdss_pipeline.warehouse.schema import Table
from cdss_pipeline.warehouse.sql import Db


def build_deficit_profiles(db: Db, today: date) -> None:
    scales = db.execute("SELECT position, maximum, higher_is_worse FROM subscales ORDER BY position").fetchall()
    positions, maxima, worse = map(np.array, zip(*scales, strict=True))
    latest = db.sql(
        f"""SELECT patient_key, evaluation_date AS assessed_on,
                   {", ".join(f"last_value(s{i} IGNORE NULLS) OVER so_far AS s{i}" for i in positions)}
        FROM (SELECT patient_key, evaluation_date,
                     {", ".join(f"max(score) FILTER (position = {i}) AS s{i}" for i in positions)}
              FROM clinical_scores JOIN subscales USING (subscale) GROUP BY ALL)
        WINDOW so_far AS (PARTITION BY patient_key ORDER BY evaluation_date NULLS FIRST)"""
    ).to_arrow_table()
    values = deficits(np.column_stack([np.asarray(latest[f"s{i}"]) for i in positions]), maxima, worse).ravel()
    lists = pa.FixedSizeListArray.from_arrays(nullable(values), len(positions))
    _store(db, DEFICIT_PROFILES, latest.select(["patient_key", "assessed_on"]).append_column("deficits", lists))


def build_similarity(db: Db, today: date) -> None:
    ids, attributes = attribute_matrix(db, allowed_only=False)
    pairs = {"protocol_id": np.repeat(ids, len(ids)), "other_id": np.tile(ids, len(ids))}
    _store(db, PROTOCOL_SIMILARITY, pa.table({**pairs, "similarity": similarity(attributes).ravel()}))


def _store(db: Db, table: Table, rows: pa.Table) -> None:
    db.register("new_rows", rows)
    db.execute(f"CREATE TABLE {table.name} ({table.stored_definition}); INSERT INTO {table.name} BY NAME FROM new_rows")
