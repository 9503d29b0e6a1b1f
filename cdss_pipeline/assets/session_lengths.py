"""The protocols that keep a session length of their own."""

import numpy as np

from cdss_pipeline.arrays import Ints
from cdss_pipeline.assets.common.prescribed import read_prescribed
from cdss_pipeline.assets.weekly_doses import weekly_doses
from cdss_pipeline.engine.asset import weekly_query
from cdss_pipeline.engine.batch import Batch
from cdss_pipeline.engine.context import Context
from cdss_pipeline.warehouse.input_tables import PRESCRIPTIONS
from cdss_pipeline.warehouse.schema import PAIR_KEY, Column

SESSION_SECONDS = Column("session_seconds", "INTEGER", "The length of each of its sessions")


@weekly_query(
    row="a protocol whose sessions are longer than those of the patient's dose",
    key=PAIR_KEY,
    columns=[SESSION_SECONDS.of("prescriptions.session_seconds", "weekly_doses.longest_seconds")],
    deps=[weekly_doses, PRESCRIPTIONS],
    group="dose",
    code_version="1",
)
def session_lengths(context: Context) -> str:
    """A protocol of the dose week keeps its shortest length of that week, as far as the standard and orders allow."""
    read_prescribed(context)
    return """
        SELECT dose.week, dose.patient_key, protocol_id, least(shortest, longest_seconds) AS session_seconds
        FROM (FROM weekly_doses WHERE longest_seconds > session_seconds) dose
        JOIN longer_protocols prescribed
          ON prescribed.patient_key = dose.patient_key AND prescribed.week = date_trunc('week', dose_week)::DATE
        WHERE shortest > dose.session_seconds ORDER BY dose.patient_key, dose.week, protocol_id"""


def lengths(batch: Batch) -> Ints:
    """The length that each protocol would have."""
    own, usual = batch.read(session_lengths), batch.read(weekly_doses)["session_seconds"]
    return np.where(own.present, own["session_seconds"], usual[:, None])


@session_lengths.sql_check
def never_longer_than_prescribed(context: Context) -> str:
    """A protocol's own length is within the dose's limit, and it was prescribed at least as long in the dose week."""
    return """SELECT week, patient_key, protocol_id, own.session_seconds <= longest_seconds AND EXISTS (
            FROM prescriptions WHERE prescriptions.patient_key = own.patient_key
             AND prescriptions.protocol_id = own.protocol_id AND prescriptions.session_seconds >= own.session_seconds
             AND starts < dose_week + 7 AND ends > dose_week) AS holds
        FROM session_lengths own JOIN weekly_doses USING (week, patient_key)"""
