"""The past has not shrunk."""

from collections.abc import Iterator

from cdss_pipeline.doubts import emptied, gone, history
from cdss_pipeline.doubts.believed import Believed
from cdss_pipeline.doubts.coverage import late_export
from cdss_pipeline.doubts.doubt import Doubt
from cdss_pipeline.engine.context import Context

RULES = (
    gone.gone_patients,
    gone.doubts_of_the_unplanned,
    gone.gone_exclusions,
    gone.gone_orders,
    history.lost_sessions,
    history.lost_prescriptions,
    history.lost_assessments,
    emptied.gone_whitelist,
    emptied.gone_optional_inputs,
    emptied.gone_amendment,
    emptied.emptied_patient_columns,
    emptied.emptied_features,
)


def shrunk_past(context: Context) -> Iterator[Doubt]:
    believed = Believed(context, context.home) if context.home and context.home.published.exists() else None
    if not believed or not believed.latest:
        yield from late_export(context)
    if believed:
        for rule in RULES:
            yield from rule(context, believed)
