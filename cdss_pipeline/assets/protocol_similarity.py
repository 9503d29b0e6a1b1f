"""How alike two protocols are."""

import numpy as np
import pyarrow as pa

from cdss_pipeline.arrays import Floats
from cdss_pipeline.assets.common.attributes import attribute_matrix
from cdss_pipeline.engine.asset import whole_asset
from cdss_pipeline.engine.batch import Batch
from cdss_pipeline.engine.columns import numbers
from cdss_pipeline.engine.context import Context
from cdss_pipeline.metrics.similarity import similarity
from cdss_pipeline.warehouse.input_tables import PROTOCOL_ATTRIBUTES
from cdss_pipeline.warehouse.revisions import synchronise
from cdss_pipeline.warehouse.schema import PROTOCOL, Column
from cdss_pipeline.warehouse.sql import Db


@whole_asset(
    row="a pair of protocols of the catalogue",
    key=[PROTOCOL, Column("other_id", "INTEGER", "The other protocol").of("protocol_attributes.protocol_id")],
    columns=[Column("similarity", "DOUBLE", "1 − Gower distance, 0 to 1").of("protocol_attributes.attribute")],
    deps=[PROTOCOL_ATTRIBUTES],
    group="metrics",
    code_version="1",
)
def protocol_similarity(context: Context) -> pa.Table:
    """```
    similarity(p, q) = 1 − mean over subscales of |pₛ − qₛ| / rangeₛ
    ```
    """
    ids, attributes = attribute_matrix(context.fetch)
    pairs = {"protocol_id": np.repeat(ids, len(ids)), "other_id": np.tile(ids, len(ids))}
    return pa.table({**pairs, "similarity": similarity(attributes).ravel()})


def similarity_matrix(batch: Batch) -> Floats:
    """Of the allowed protocols."""
    rows = batch.tables[protocol_similarity.name]
    allowed = np.isin(numbers(rows["protocol_id"]), batch.protocols) & np.isin(
        numbers(rows["other_id"]), batch.protocols
    )
    return numbers(rows["similarity"])[allowed].reshape(len(batch.protocols), -1)


@protocol_similarity.sql_check
def similarity_is_symmetric(context: Context) -> str:
    """Similarity is in [0, 1], the same both ways, and 1 for a protocol and itself."""
    return """SELECT a.protocol_id,
        a.similarity = b.similarity AND a.similarity BETWEEN (a.protocol_id = a.other_id)::INTEGER AND 1 AS holds
    FROM protocol_similarity a
    LEFT JOIN protocol_similarity b ON a.protocol_id = b.other_id AND a.other_id = b.protocol_id"""


@protocol_similarity.at_publication(protocol_similarity)
def _publish_the_latest(db: Db, context: Context) -> None:
    synchronise(db, protocol_similarity, "FROM protocol_similarity")
