"""The dose: the standard, lowered to what was prescribed, and then changed by orders.

Arrays have a row for each plan, and those by weekday begin with Monday. NaN is where nothing is said.
"""

from dataclasses import dataclass

import numpy as np

from cdss_pipeline.arrays import Floats, Ints, Mask
from cdss_pipeline.planning.outcomes import Source
from cdss_pipeline.settings import Settings


@dataclass(frozen=True)
class Said:
    """What prescriptions or orders say, as plans × weekdays, or as one column for the whole week."""

    protocols: Floats
    per_day: Floats
    seconds: Floats


@dataclass(frozen=True)
class Dose:
    protocols: Ints
    per_day: Ints
    session_seconds: Ints
    longest_seconds: Ints
    protocols_from: Ints
    per_day_from: Ints
    seconds_from: Ints
    reduced_by_order: Mask


def standard_dose(settings: Settings) -> Said:
    per_day = np.where(np.arange(7) < settings.days_per_week, settings.protocols_per_day, 0.0)
    return Said(np.array(settings.protocols_per_week, float), per_day, np.array(settings.session_seconds, float))


def weekly_dose(prescribed: Said, ordered: Said, off: Mask, settings: Settings) -> Dose:
    standard = standard_dose(settings)
    lowered_per_day = np.fmin(standard.per_day, prescribed.per_day)
    changed_days = (lowered_per_day > 0) & (off | ~np.isnan(ordered.per_day))
    per_day = np.where(changed_days, np.where(off, 0, ordered.per_day), lowered_per_day)
    per_day_from = _source(changed_days, lowered_per_day < standard.per_day)

    protocols, protocols_from = _least_of_seven(standard.protocols, prescribed.protocols, ordered.protocols)
    seconds, seconds_from = _least_of_seven(standard.seconds, prescribed.seconds, ordered.seconds)
    longest, _ = _least_of_seven(standard.seconds, np.full_like(prescribed.seconds, np.nan), ordered.seconds)
    places = per_day.sum(axis=1).astype(np.int32)

    lower = [
        off & (np.fmax(standard.per_day, prescribed.per_day) > 0),
        ordered.protocols < np.fmax(standard.protocols, prescribed.protocols),
        ordered.per_day < np.fmax(standard.per_day, prescribed.per_day),
        ordered.seconds < np.fmax(standard.seconds, prescribed.seconds),
    ]
    return Dose(
        protocols=np.minimum(protocols, places),
        per_day=per_day.astype(np.int32),
        session_seconds=seconds,
        longest_seconds=longest,
        protocols_from=np.where(places < protocols, per_day_from, protocols_from),
        per_day_from=per_day_from,
        seconds_from=seconds_from,
        reduced_by_order=np.count_nonzero(np.hstack(lower), axis=1) > 0,
    )


def _least_of_seven(standard: Floats, prescribed: Floats, ordered: Floats) -> tuple[Ints, Ints]:
    """The number, and where it came from."""
    least = np.where(np.isnan(ordered), np.fmin(standard, prescribed), ordered).min(axis=1)
    return least.astype(np.int32), _source(ordered == least[:, None], least[:, None] < standard)


def _source(by_order: Mask, lowered: Mask) -> Ints:
    on_any_day = [by_order.any(axis=1), lowered.any(axis=1)]
    return np.select(on_any_day, [Source.order, Source.prescription], Source.standard).astype(np.int8)
