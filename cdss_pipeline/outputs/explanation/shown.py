"""Which plan of each patient is shown for a week, and where its rows and its input are read from."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

from cdss_pipeline.engine.attempts import failed_weeks
from cdss_pipeline.outputs.selection import narrow_chosen
from cdss_pipeline.settings import Settings
from cdss_pipeline.warehouse.allowed import is_allowed
from cdss_pipeline.warehouse.input_tables import PATIENTS, PROTOCOLS
from cdss_pipeline.warehouse.kept import kept_rows
from cdss_pipeline.warehouse.results import Record, Results
from cdss_pipeline.warehouse.schema import Table
from cdss_pipeline.warehouse.sql import among, column, scalar
from cdss_pipeline.weeks import ONE_WEEK, today

_NO_INPUT = 0  # Input ids begin at 1, so this one has no rows. Release 0.1.0 kept none.
_settings = lru_cache(maxsize=64)(Settings.from_record)


@dataclass(frozen=True)
class Preview:
    day: date
    """Sessions due from this day on are still to come."""
    published: Results | None
    """The real home's results, for what was proposed the week before."""


class Names(dict[int, str]):
    """A catalogue's names, by protocol id."""

    def __init__(self, protocols: list[Record]) -> None:
        super().__init__({row["protocol_id"]: row["protocol_name"] or self[row["protocol_id"]] for row in protocols})
        self.allowed = {row["protocol_id"] for row in protocols if row["allowed"]}

    def __missing__(self, protocol_id: int) -> str:
        return f"Protocol {protocol_id}"


def settings_of(row: Record) -> Settings:
    return _settings(row["settings"])


class Shown:
    """Makes the table `shown`: each patient's row of `patient_weeks` and of `plan_revisions`, with a `number`.

    Where plans start on the weekday of enrolment, a patient whose day has not come has the plan still in force.
    """

    def __init__(
        self,
        results: Results,
        week: date,
        *,
        revision: int | None = None,
        as_issued: bool = False,
        patients: Sequence[str] | None = None,
        sites: Sequence[str] = (),
        clinicians: Sequence[str] = (),
        preview: Preview | None = None,
    ) -> None:
        self.results, self.week, self.preview = results, week, preview
        self.revision, self.as_issued, self.sites, self.clinicians = revision, as_issued, sites, clinicians
        settings = results.settings(week)
        self.by_enrolment = settings.week_anchor == "enrolment"
        self.finished = week + ONE_WEEK <= today(settings.timezone)
        self.first_week = week - ONE_WEEK * self.by_enrolment
        self.latest_input = scalar(results.db, f"SELECT input_id FROM published_weeks WHERE week = DATE '{week}'")
        self._names: dict[tuple[int | None, str], Names] = {}
        self.weeks = {self.first_week, week}
        results.choose(self.weeks, revision=revision, as_issued=as_issued, patients=patients)
        narrow_chosen(results, self.weeks, sites, clinicians)
        enrolments = kept_rows(results.db, results.home, PATIENTS, "FROM chosen")
        results.db.execute(
            f"""CREATE OR REPLACE TEMP TABLE shown AS
            SELECT row_number() OVER (ORDER BY length(patient_id), patient_id)::INTEGER AS number, plans.*,
                   chosen.* EXCLUDE (week, patient_id, plan_id),
                   (settings ->> 'session_seconds')::INTEGER AS usual_seconds,
                   CASE WHEN (settings ->> 'week_anchor') = 'enrolment' THEN plan_start ELSE week END AS first_of_week,
                   coalesce(end_date = plan_end, plan_end < first_of_week + 6) AS ends_enrolment
            FROM chosen_patient_weeks plans JOIN chosen USING (week, patient_id)
            LEFT JOIN (SELECT patient_id, input_id, end_date FROM ({enrolments})) USING (patient_id, input_id)
            WHERE week = DATE '{week}' OR (plan_end >= DATE '{week}' AND patient_id NOT IN (
                SELECT patient_id FROM plan_revisions WHERE week = DATE '{week}'))"""
        )

    def failed_weeks(self) -> list[date]:
        """Of this week and those of the plans shown, the ones whose latest run failed."""
        weeks = {self.week, *column(self.results.db, "SELECT DISTINCT week FROM shown")}
        return sorted(weeks.intersection(failed_weeks(self.results.home)))

    def rows(self, patients: Sequence[str] | None = None) -> dict[str, Record]:
        query = f"SELECT * EXCLUDE (deficits, code_versions) FROM shown WHERE {among(patients)} ORDER BY number"
        return {row["patient_id"]: row for row in self.results.records(query)}

    def result(self, table: str, patients: Sequence[str] | None = None) -> str:
        """A query for the shown revisions' rows of a result table."""
        return f"FROM chosen_{table} SEMI JOIN shown USING (week, patient_id) WHERE {among(patients)}"

    def kept(
        self, table: Table, patients: Sequence[str] | None = None, *, since: date | None = None, latest: bool = False
    ) -> str:
        """A query for each patient's rows of their revision's own input, or of the week's `latest`."""
        db, home = self.results.db, self.results.home
        picks = (self.latest_input or _NO_INPUT) if latest else "FROM shown"
        return f"SELECT {table.names} FROM ({kept_rows(db, home, table, picks, since=since)}) WHERE {among(patients)}"

    def plan_spans(self, patients: Sequence[str]) -> str:
        """The days on which each plan applies, for `outputs.played`."""
        return f"""SELECT number AS span, patient_id, plan_start AS first_day, plan_end AS last_day, usual_seconds
            FROM shown WHERE {among(patients)}"""

    def names(self, input_id: int | None, settings: Settings) -> Names:
        """With no kept input, the latest names are all there is."""
        key = (input_id, is_allowed(settings))
        if key not in self._names:
            rows = kept_rows(self.results.db, self.results.home, PROTOCOLS, input_id) if input_id else "FROM protocols"
            amended = f"SELECT * REPLACE ({is_allowed(settings)} AS allowed) FROM ({rows})"
            self._names[key] = Names(self.results.records(amended))
        return self._names[key]

    def by_patient(self, query: str) -> dict[str, list[Record]]:
        grouped = defaultdict(list)
        for row in self.results.records(query):
            grouped[row["patient_id"]].append(row)
        return grouped
